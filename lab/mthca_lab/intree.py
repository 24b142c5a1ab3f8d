# SPDX-License-Identifier: GPL-2.0-or-later
"""Keep the working tree's driver inside a cached kernel source, as make in-tree puts it."""

import contextlib
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from . import CHECKOUT, DRIVER_C, cache, host

FOLDER = "drivers/infiniband/hw/mthca"
SCRIPT = "scripts/in-tree"
SOURCES = ("Kbuild", "Kconfig", ".kunitconfig", *DRIVER_C, "tests/kunit/*", SCRIPT)


def read_sources(checkout: Path = CHECKOUT) -> cache.Sources:
    return cache.read_sources(checkout, SOURCES)


def stock_source(tree: Path) -> Path:
    """Return the copy of stock's folder that is taken before ours first replaces it."""
    def copy(folder: Path) -> None:
        shutil.copytree(tree / FOLDER, folder, dirs_exist_ok=True)

    return cache.ensure(tree.with_name("stock"), FOLDER, copy)


@contextlib.contextmanager
def holding(tree: Path, sources: cache.Sources) -> Iterator[None]:
    """Have the tree to ourselves, with these sources in it."""
    stock_source(tree)
    manual = cache.read_sources(CHECKOUT, ("Documentation/*.rst",))
    with cache.locked(tree):
        with tempfile.TemporaryDirectory() as snapshot:
            cache.sync_sources(sources | manual, Path(snapshot))
            host.output(["bash", Path(snapshot, SCRIPT), tree])
        yield
