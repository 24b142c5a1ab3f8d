# SPDX-License-Identifier: GPL-2.0-or-later
"""The guest's root file system: Debian's packages, unpacked but never installed."""

import gzip
import os
import shutil
from pathlib import Path

from . import archive, cache, host
from .arch import X86_64, Arch
from .kernels import read_list

# Needed only by what the guest never runs: GPU plug-ins, services, maintainer scripts.
LEFT_OUT = ("libamdhip64-5", "libhsa-runtime64-1", "libhwloc-plugins", "openssh-client",
            "systemd", "init-system-helpers", "initramfs-tools", "adduser", "debconf", "ucf",
            "dpkg", "perl", "perl-base")
# What maintainer scripts would have made.
LINKS = {
    "usr/bin/awk": "mawk",
    "usr/bin/which": "which.debianutils",
    "usr/bin/mpirun": "mpirun.openmpi",
    "etc/mtab": "/proc/self/mounts",
}
# Programs that give up root for these.
USERS = ("tcpdump", "_rpc", "statd")
# The ibportstate of rdma-core 56 will not open a disabled port, and so cannot enable one.
FROM_BOOKWORM = ("usr/sbin/ibportstate",)
PYVERBS_TESTS = "usr/share/pyverbs/tests"
UNREAD = ("doc", "man", "info", "locale", "lintian")
LARGEST_PAGE = 64 << 10


def _unpack_pyverbs_tests(root: Path) -> None:
    shutil.copytree(root / "usr/share/doc/rdma-core/tests", root / PYVERBS_TESTS)
    for packed in (root / PYVERBS_TESTS).glob("*.gz"):
        packed.with_suffix("").write_bytes(gzip.decompress(packed.read_bytes()))
        packed.unlink()


def _compile_python(root: Path, native: Path, log: Path) -> None:
    """Run the Python of a root for the host's CPU: compiling under emulation takes minutes."""
    libraries = native / X86_64.libraries
    host.run_logged("compiling the guest's Python library",
                    [libraries / "ld-linux-x86-64.so.2", "--library-path", libraries,
                     native / "usr/bin/python3", "-m", "compileall", "-q", "-f", "-s", root,
                     "-p", "/", "--invalidation-mode", "unchecked-hash",
                     *root.glob("usr/lib/python3*"), root / PYVERBS_TESTS],
                    log, env={"PYTHONHOME": str(native / "usr"), "PYTHONPYCACHEPREFIX": ""})


def _compile_foreign_python(root: Path, scratch: Path, log: Path) -> None:
    """Byte code is the same on every architecture."""
    with archive.opened("trixie") as trixie:
        trixie.unpack_with_dependencies("Python for the host", ("python3",), LEFT_OUT, scratch)
    _compile_python(root, scratch, log)
    shutil.rmtree(scratch)


def _replace_from_bookworm(arch: Arch, root: Path, scratch: Path) -> None:
    with archive.opened("bookworm", arch) as bookworm:
        bookworm.unpack("older diagnostic tools", ("infiniband-diags",), scratch)
    for name in FROM_BOOKWORM:
        shutil.copy(scratch / name, root / name)
    shutil.rmtree(scratch)


def _write_accounts(root: Path) -> None:
    for name in ("passwd", "group"):
        shutil.copy(root / f"usr/share/base-passwd/{name}.master", root / "etc" / name)
    with (root / "etc/passwd").open("a") as passwd:
        for uid, user in enumerate(USERS, 100):
            print(f"{user}:*:{uid}:65534::/nonexistent:/usr/sbin/nologin", file=passwd)


def _assemble(arch: Arch, packages: list[str], folder: Path) -> None:
    host.need_packages("erofs-utils")
    root = folder / "root"
    with archive.opened("trixie", arch) as trixie:
        trixie.unpack_with_dependencies("the guest's packages", packages, LEFT_OUT, root)
    shutil.move(root / "packages.txt", folder)
    _replace_from_bookworm(arch, root, folder / "bookworm")
    for name, target in LINKS.items():
        (root / name).symlink_to(target)
    _write_accounts(root)
    # Every verbs program would otherwise load each provider to find ours.
    for provider in (root / "etc/libibverbs.d").iterdir():
        if provider.name != "mthca.driver":
            provider.unlink()
    _unpack_pyverbs_tests(root)
    for name in UNREAD:
        shutil.rmtree(root / "usr/share" / name)
    if arch is X86_64:
        _compile_python(root, root, folder / "build.log")
        host.output([root / "usr/sbin/ldconfig", "-r", root])
    else:
        # The host cannot run its ldconfig. Without a cache, the loader searches the usual folders.
        _compile_foreign_python(root, folder / "python", folder / "build.log")
    make_image(root, folder / "root.erofs")
    shutil.rmtree(root)


def make_image(tree: Path, image: Path) -> None:
    host.output(["mkfs.erofs", "--quiet", "--all-root", "-x-1", image, tree])
    # A kernel without buffer heads cannot read a page that ends beyond the disk.
    size = image.stat().st_size
    os.truncate(image, size + -size % LARGEST_PAGE)


def build(arch: Arch = X86_64) -> Path:
    packages = read_list("guest-packages.txt")
    key = cache.key_of(packages, LEFT_OUT, LINKS, USERS, FROM_BOOKWORM, PYVERBS_TESTS, UNREAD,
                       LARGEST_PAGE)
    return cache.product(arch.qualified("root"), key,
                         lambda folder: _assemble(arch, packages, folder)) / "root.erofs"


def _assemble_extras(arch: Arch, packages: list[str], folder: Path) -> None:
    host.need_packages("erofs-utils")
    root = folder / "root"
    with archive.opened("trixie", arch) as trixie:
        trixie.unpack_with_dependencies(", ".join(packages), packages,
                                        [name for name in LEFT_OUT if name not in packages], root)
    shutil.move(root / "packages.txt", folder)
    make_image(root, folder / "extras.erofs")
    shutil.rmtree(root)


def build_extras(names: list[str], arch: Arch = X86_64) -> Path:
    """A disk of the user's packages and all that they need, to go under the root."""
    packages = sorted(set(names))
    return cache.product(arch.qualified("extras"), cache.key_of(packages, LEFT_OUT),
                         lambda folder: _assemble_extras(arch, packages, folder)) / "extras.erofs"
