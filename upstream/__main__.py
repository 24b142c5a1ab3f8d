# SPDX-License-Identifier: GPL-2.0-or-later
"""make in-tree and make patches. Usage: python3 -m upstream in-tree|patches SOURCE"""

import os
import re
import sys
from pathlib import Path

from . import CHECKOUT, Refusal, read
from .layout import LINUX, RDMA_CORE, Project

OLDEST_LINUX = (7, 3)


def check(project: Project, tree: Path, kind: str) -> None:
    for part in (*project.landmarks, *project.entries):
        if not (tree / part).is_file():
            raise Refusal(f"{tree} is not {kind}: it has no {part}")
    if project is LINUX:
        numbers = re.findall(r"^(?:VERSION|PATCHLEVEL) = (\d+)", read(tree / "Makefile"), re.M)
        if tuple(map(int, numbers)) < OLDEST_LINUX:
            raise Refusal(f"{tree} is Linux {'.'.join(numbers)}, and the in-tree driver needs "
                          f"{'.'.join(map(str, OLDEST_LINUX))}; build it outside with KDIR=")


def in_tree(tree: Path) -> None:
    check(LINUX, tree, "a kernel's source")
    if not all(os.access(tree / part, os.W_OK) for part in (LINUX.folder, *LINUX.entries)):
        raise Refusal(f"no permission to change {tree}")
    if CHECKOUT.is_relative_to((tree / LINUX.folder).resolve()):
        raise Refusal("this checkout is inside the folder that it would replace")
    LINUX.install(tree, LINUX.sources())
    print(f"The driver is in {tree / LINUX.folder}, and its page in Documentation/infiniband.")


def patches(tree: Path) -> None:
    from . import series  # It needs Python 3.11, which make in-tree does not.

    project = RDMA_CORE if (tree / "libibverbs").is_dir() else LINUX
    check(project, tree, "the source of a kernel or of rdma-core")
    folder = CHECKOUT / "dist/patches" / project.name
    print(f"A cover letter and {series.write(project, tree, folder)} patches are in {folder}.")


def main(target: str, tree: str) -> None:
    try:
        if not tree:
            raise Refusal(f"name the source tree: make {target} KSRC=DIR")
        {"in-tree": in_tree, "patches": patches}[target](Path(tree))
    except (Refusal, OSError) as error:
        sys.exit(f"{target}: {error}")


if __name__ == "__main__":
    main(*sys.argv[1:])
