# SPDX-License-Identifier: GPL-2.0-or-later
"""Keep the working tree's driver inside a cached kernel source, as make in-tree puts it."""

import contextlib
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from . import CHECKOUT, DRIVER_C, cache, host

FOLDER = "drivers/infiniband/hw/mthca"
SOURCES = ("Kbuild", "Kconfig", ".kunitconfig", *DRIVER_C, "tests/kunit/*")
INSTALLER = ("upstream/*.py",)
DOCUMENTS = ("upstream/linux/**/*", "Documentation/*.rst")


def read_sources(checkout: Path = CHECKOUT) -> cache.Sources:
    return cache.read_sources(checkout, SOURCES) | cache.read_sources(CHECKOUT, INSTALLER)


def stock_source(tree: Path) -> Path:
    """Return the copy of stock's folder that is taken before ours first replaces it."""
    def copy(folder: Path) -> None:
        shutil.copytree(tree / FOLDER, folder, dirs_exist_ok=True)

    return cache.ensure(tree.with_name("stock"), FOLDER, copy)


@contextlib.contextmanager
def holding(tree: Path, sources: cache.Sources) -> Iterator[None]:
    """Have the tree to ourselves, with these sources in it."""
    stock_source(tree)
    documents = cache.read_sources(CHECKOUT, DOCUMENTS)
    with cache.locked(tree):
        with tempfile.TemporaryDirectory() as snapshot:
            cache.sync_sources(sources | documents, Path(snapshot))
            host.output([sys.executable, "-m", "upstream", "in-tree", tree], Path(snapshot))
        yield
