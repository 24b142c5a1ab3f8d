# SPDX-License-Identifier: GPL-2.0-or-later
"""The root of a guest without Debian's user space: a static BusyBox from Debian's source."""

import re
import shutil
from pathlib import Path

from . import archive, cache, host, rootfs
from .arch import Arch
from .kernels import read_list

FOLDERS = ("dev", "etc", "proc", "root", "run", "sys", "tmp", "usr/lib")


def _assemble(arch: Arch, options: list[str], folder: Path) -> None:
    host.need_packages("build-essential", "bzip2", "erofs-utils", arch.c_library, *arch.packages)
    source, root = folder / "source", folder / "root"
    with archive.opened("trixie") as trixie:
        trixie.unpack_source("busybox", source)

    def make(activity: str, target: str) -> None:
        host.run_logged(f"{activity} BusyBox for {arch.name}",
                        ["make", host.JOBS, f"CROSS_COMPILE={arch.prefix}",
                         f"CONFIG_PREFIX={root}/usr", target], folder / "build.log", source)

    make("starting on", "allnoconfig")
    config = source / ".config"
    switches = re.findall(r"# CONFIG_(\w+) is not set", config.read_text())
    config.write_text("".join(f"CONFIG_{name}={'y' if name in options else 'n'}\n"
                              for name in switches))
    # Numbers and paths take their defaults.
    host.output(["make", "oldconfig"], source, "\n" * len(switches))
    make("building", "install")
    for name in FOLDERS:
        (root / name).mkdir()
    for name in ("bin", "lib", "sbin"):
        (root / name).symlink_to(f"usr/{name}")
    rootfs.make_image(root, folder / "root.erofs")
    shutil.rmtree(root)
    shutil.rmtree(source)


def build(arch: Arch) -> Path:
    options = read_list("busybox.txt")
    key = cache.key_of(options, FOLDERS, rootfs.LARGEST_PAGE)
    return cache.product(arch.qualified("root"), key,
                         lambda folder: _assemble(arch, options, folder)) / "root.erofs"
