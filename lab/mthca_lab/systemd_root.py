# SPDX-License-Identifier: GPL-2.0-or-later
"""The disk of --init systemd: Debian's packages, installed as on a server."""

from pathlib import Path

from . import archive, cache, host
from .kernels import read_list

# Run under fakeroot, which keeps the files' owners. The disk is sparse.
# mmdebstrap leaves the host's own name and resolver in the root, and lab-sm runs OpenSM.
MAKE_DISK = """
mkdir root
tar -xpf root.tar -C root --numeric-owner --exclude='./dev/*'
echo lab >root/etc/hostname
rm -f root/etc/resolv.conf root/etc/systemd/system/*.wants/opensm.service
dpkg-query --admindir=root/var/lib/dpkg --show >packages.txt
mke2fs -q -t ext4 -E lazy_itable_init=0 -d root root.ext4 4G
rm -rf root root.tar
"""


def build(added: list[str]) -> Path:
    packages = sorted({*read_list("systemd-packages.txt"), *added})

    def install(folder: Path) -> None:
        host.need_packages("fakeroot", "e2fsprogs")
        with archive.opened("trixie") as trixie:
            trixie.bootstrap("a root with systemd", packages, folder / "root.tar")
        host.output(["fakeroot", "sh", "-ec", MAKE_DISK], folder)

    return cache.product("systemd-root", cache.key_of(packages, MAKE_DISK), install) / "root.ext4"
