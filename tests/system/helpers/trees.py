# SPDX-License-Identifier: GPL-2.0-or-later
"""Source trees that a test may change, as they are before our code goes into them."""

import re
import shutil
from pathlib import Path

from mthca_lab import archive, cache, intree, kernels

LISTS = ("MAINTAINERS", "Documentation/infiniband/index.rst",
         "Documentation/networking/devlink/index.rst")


def small_linux(tree):
    """The little of a kernel's source that make in-tree and make patches look at."""
    cache.sync_sources({
        "Makefile": b"VERSION = 7\nPATCHLEVEL = 3\n",
        f"{intree.FOLDER}/Kconfig": b"", f"{intree.FOLDER}/mthca_gone.c": b"int gone;\n",
        LISTS[0]: b"MAINTAINERS\n\nMELLANOX MLX4 IB driver\n",
        LISTS[1]: b".. toctree::\n\n   ipoib\n   sysfs\n",
        LISTS[2]: b".. toctree::\n\n   mlxsw\n   mv88e6xxx\n"}, tree)
    return tree


def linux(tree):
    """The lab's mainline tree with stock back in it. Most of it is links to the lab's."""
    source = kernels.mainline_tree()
    shutil.copytree(intree.stock_source(source), tree / intree.FOLDER,
                    ignore=shutil.ignore_patterns(cache.STAMP))
    # Git follows no link to these.
    shutil.copytree(source / "LICENSES", tree / "LICENSES")
    (tree / ".mailmap").touch()
    for name in LISTS:
        (tree / name).parent.mkdir(parents=True, exist_ok=True)
        (tree / name).write_text(re.sub(r"(?m)^   mthca.*\n|^.*\(mthca\)\n(.+\n)+\n", "",
                                        (source / name).read_text()))
    for name in ("include/uapi/rdma", "Documentation/ABI/testing"):
        (tree / name).mkdir(parents=True)
    for folder in [tree, *filter(Path.is_dir, tree.rglob("*"))]:
        if folder != tree / intree.FOLDER:
            for path in (source / folder.relative_to(tree)).iterdir():
                ours = "mthca" in path.name and path.name != "mthca-abi.h"
                if not ours and not (folder / path.name).exists():
                    (folder / path.name).symlink_to(path)
    return tree


def rdma_core(tree):
    def fetch(folder):
        with archive.opened("trixie") as trixie:
            trixie.unpack_source("rdma-core", folder / "tree")

    return shutil.copytree(cache.product("rdma-core-source", "trixie", fetch) / "tree", tree,
                           symlinks=True)
