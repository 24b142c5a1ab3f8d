# SPDX-License-Identifier: GPL-2.0-or-later
"""Install our Debian package in a scratch root, where DKMS builds it for the lab's kernels."""

import shutil
import tempfile
from pathlib import Path

from . import archive, cache, host
from .kernels import Kernel

# The rest is what Debian's packages of kernel headers depend on.
PACKAGES = ("dkms", "gcc-12", "libelf1", "libssl3")
# Enter the root as its superuser. The arguments are the root, the headers, and a script.
ENTER = """
for folder in /dev /proc "$2"; do
    mkdir -p "$1$folder"
    mount --rbind "$folder" "$1$folder"
done
exec chroot "$1" env -i PATH=/usr/sbin:/usr/bin:/sbin:/bin sh -ec "$3"
"""
INSTALL_AND_PURGE = """
keep_what_modprobe_finds() {
    for release in $(ls /lib/modules); do
        mkdir -p /result/$release
        cp "$(modinfo -k $release -n ib_mthca)" /result/$release/$1.ko
    done
}
echo autoinstall_all_kernels=y >>/etc/dkms/framework.conf
dpkg --install /package.deb || { cat /var/lib/dkms/*/*/build/make.log; exit 1; }
keep_what_modprobe_finds installed
dpkg --purge ib-mthca-dkms
keep_what_modprobe_finds purged
find /usr/src /var/lib/dkms /lib/modules -path '*mthca*' ! -type d >/result/left
"""


def _tarball() -> Path:
    def bootstrap(folder: Path) -> None:
        with archive.opened("bookworm") as bookworm:
            bookworm.bootstrap("a root with DKMS", PACKAGES, folder / "root.tar")

    return cache.product("dkms-root", cache.key_of(PACKAGES), bootstrap) / "root.tar"


def try_package(package: Path, kernels: list[Kernel]) -> Path:
    """Install and purge the package, and return a folder of what that did.

    RELEASE/installed.ko and RELEASE/purged.ko are what modprobe would have loaded after
    each step, and "left" lists the files of any ib_mthca that remained.
    """
    def install(result: Path) -> None:
        with tempfile.TemporaryDirectory(dir=result) as scratch:
            root = Path(scratch)
            host.output(["tar", "-xf", _tarball(), "--no-same-owner", "--exclude=./dev/*"], root)
            shutil.copy(package, root / "package.deb")
            for kernel in kernels:
                modules = root / "lib/modules" / kernel.modules.name
                shutil.copytree(kernel.modules, modules)
                (modules / "build").symlink_to(kernel.kdir)
                host.output(["depmod", "-b", root, modules.name])
            host.run_logged(f"installing {package.name} in a scratch root",
                            ["unshare", "--map-root-user", "--mount", "sh", "-ec", ENTER, "sh",
                             root, cache.ROOT / "kernels", INSTALL_AND_PURGE], result / "dkms.log")
            shutil.copytree(root / "result", result, dirs_exist_ok=True)

    key = cache.key_of(package.read_bytes(), [kernel.key for kernel in kernels], PACKAGES, ENTER,
                       INSTALL_AND_PURGE)
    return cache.product("dkms", key, install)
