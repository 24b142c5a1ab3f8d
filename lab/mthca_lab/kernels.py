# SPDX-License-Identifier: GPL-2.0-or-later
"""The guest's kernels: Debian's binaries, and our own builds of Debian's sources."""

import contextlib
import lzma
import os
import re
import shutil
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, replace
from pathlib import Path

from . import LAB, LabError, archive, cache, host, intree
from .arch import ARM64, I386, PPC64, X86_64, Arch

BUILD_PACKAGES = ("build-essential", "flex", "bison", "bc", "libelf-dev", "lz4", "kmod")
BUILD_ENVIRONMENT = {"KBUILD_BUILD_USER": "lab", "KBUILD_BUILD_HOST": "lab",
                     "KBUILD_BUILD_TIMESTAMP": "@0"}
# The rest of Linux would bury our races under its own, but its barriers must count.
KCSAN_BARRIERS_ONLY = "CFLAGS_KCSAN=-D__KCSAN_INSTRUMENT_BARRIERS__"


@dataclass(frozen=True)
class Headers:
    """What it takes to build modules for a kernel."""

    name: str
    key: str                         # Changes whenever modules must be rebuilt.
    kdir: Path
    _: KW_ONLY
    arch: Arch = X86_64
    variables: tuple[str, ...] = ()  # For make.
    tree: Path | None = None         # Its source, if our driver is built inside that.


@dataclass(frozen=True)
class Kernel(Headers):
    image: Path
    modules: Path                    # Laid out like /lib/modules/RELEASE, and named RELEASE.
    installed: Path                  # Has all of its modules, in lib/modules/RELEASE.


@dataclass(frozen=True)
class Build:
    """A kernel's objects, in folder/build."""

    name: str
    source: Path
    folder: Path
    variables: tuple[str, ...] = ()

    def make(self, activity: str, *targets: str) -> None:
        host.run_logged(f"{activity} the {self.name} kernel",
                        ["make", host.JOBS, f"O={self.folder}/build", *self.variables, *targets],
                        self.folder / "build.log", self.source, BUILD_ENVIRONMENT)

    def configure(self, options: list[str]) -> Path:
        """Write and return a .config that is tinyconfig with these lines."""
        config = self.folder / "build/.config"
        self.make("starting on", "tinyconfig")
        config.write_text(config.read_text() + "\n".join(options) + "\n")
        self.make("configuring", "olddefconfig")
        in_effect = config.read_text().splitlines()
        lost = [line for line in options if line.startswith("CONFIG_") and line not in in_effect]
        if lost:
            raise LabError(f"the {self.name} kernel does not accept {', '.join(lost)}")
        return config


def read_list(name: str) -> list[str]:
    """Read a file of lab/config that holds words and comments."""
    return re.sub("#.*", "", (LAB / "config" / name).read_text()).split()


def _indexed(installed: Path) -> Path:
    """Return the folder of the modules, with the index that Debian's package lacks."""
    host.need_packages("kmod")
    tree = next((installed / "lib/modules").iterdir())
    if not (tree / "modules.dep").exists():
        host.output(["depmod", "-b", installed, tree.name])
    return tree


def _pick_modules(installed: Path, names: list[str], result: Path) -> None:
    """Copy the named modules and all that they need, uncompressed for a quick load."""
    tree = _indexed(installed)
    wanted = set()
    for line in (tree / "modules.dep").read_text().splitlines():
        paths = line.replace(":", "").split()
        if module_name(Path(paths[0])) in names:
            wanted.update(paths)
    for path in wanted:
        content = (tree / path).read_bytes()
        copy = result / tree.name / path.removesuffix(".xz")
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_bytes(lzma.decompress(content) if path.endswith(".xz") else content)
    for name in ("modules.order", "modules.builtin", "modules.builtin.modinfo"):
        shutil.copy(tree / name, result / tree.name)


def module_name(path: Path) -> str:
    return path.name.partition(".")[0].replace("-", "_")


def _kernel(name: str, key: str, image: Path, kdir: Path, installed: Path) -> Kernel:
    names = read_list("guest-modules.txt")

    def collect(result: Path) -> None:
        shutil.copy(image, result / "vmlinuz")
        _pick_modules(installed, names, result / "modules")

    folder = cache.product(f"kernel-{name}", cache.key_of(key, names), collect)
    return Kernel(name, key, kdir, folder / "vmlinuz", next((folder / "modules").iterdir()),
                  installed)


def add_modules(kernel: Kernel, names: list[str], result: Path) -> None:
    """Copy more modules, with all that modprobe would load for them, into result/RELEASE."""
    for name in names:
        release = _indexed(kernel.installed).name
        try:
            steps = host.output(["modprobe", "--dirname", kernel.installed, "--config", os.devnull,
                                 "--set-version", release, "--show-depends", name])
        except LabError:
            raise LabError(f"the {kernel.name} kernel has no module '{name}'") from None
        _pick_modules(kernel.installed, [module_name(Path(path)) for path in
                                         re.findall(r"^insmod (.*\.ko)", steps, re.M)], result)


def _packaged(name: str, headers_metapackage: str) -> Kernel:
    def fetch(folder: Path) -> None:
        with archive.opened("bookworm") as bookworm:
            headers = bookworm.dependency(headers_metapackage, "linux-headers-.*-amd64")
            common = bookworm.dependency(headers, "linux-headers-.*-common")
            kbuild = bookworm.dependency(headers, "linux-kbuild-.*")
            image = headers.replace("headers", "image") + "-unsigned"
            bookworm.unpack(f"the {name} kernel", (image, headers, common, kbuild),
                            folder / "files")
        source = folder / "files/usr/src"
        (source / headers / "Makefile").write_text(f"include {source / common}/Makefile\n")
        # Without vmlinux, module builds skip BTF and so do not need pahole.
        (source / headers / "vmlinux").unlink(missing_ok=True)

    files = cache.ensure(cache.ROOT / "kernels" / name, headers_metapackage, fetch) / "files"
    image = next(files.glob("boot/vmlinuz-*"))
    return _kernel(name, image.name, image, next(files.glob("usr/src/linux-headers-*-amd64")),
                   files)


def source_tree(series: str = "6.12", release: str = "bookworm") -> Path:
    package = f"linux-source-{series}"
    patches = sorted(LAB.glob(f"config/linux-{series}-*.patch"))

    def fetch(folder: Path) -> None:
        with archive.opened(release) as debian:
            debian.unpack(package, (package,), folder)
        (folder / "tree").mkdir()
        # With new dates, or make would keep the objects of a file that is no longer patched.
        host.run_logged(f"unpacking {package}",
                        ["tar", "-xf", folder / f"usr/src/{package}.tar.xz", "--touch",
                         "--strip-components=1", "--no-same-owner"],
                        folder / "unpack.log", folder / "tree")
        shutil.rmtree(folder / "usr")
        for patch in patches:
            host.output(["patch", "-p1", "--batch", "-i", patch], folder / "tree")

    key = cache.key_of(package, [patch.read_text() for patch in patches])
    return cache.ensure(cache.ROOT / "linux" / series, key, fetch) / "tree"


def source_key(tree: Path) -> str:
    """Changes with the version of a tree from source_tree(), and with its patches."""
    return cache.key_of((tree / "Makefile").read_text(), (tree.parent / cache.STAMP).read_text())


def mainline_tree() -> Path:
    return source_tree("7.3", "trixie-backports")


def _options(fragments: tuple[str, ...]) -> list[str]:
    text = "".join((LAB / f"config/kernel-{name}.config").read_text() for name in fragments)
    last = {line[1]: line[0] for line in re.finditer(r"^(?:# )?CONFIG_(\w+).*", text, re.M)}
    return list(last.values())


def _compiled(name: str, source: Path, *fragments: str, arch: Arch = X86_64,
              variables: tuple[str, ...] = (), in_tree: bool = False) -> Kernel:
    """The variables are for the kernel and its own modules, but not for ours."""
    options = _options(("base", arch.name, *fragments))

    def compile_kernel(folder: Path) -> None:
        host.need_packages(*BUILD_PACKAGES, *arch.packages)
        build = Build(name, source, folder, arch.variables + variables)
        with intree.holding(source, intree.read_sources()) if in_tree else contextlib.nullcontext():
            build.configure(options)
            build.make("building", Path(arch.image).name, "modules")
            shutil.rmtree(folder / "installed", ignore_errors=True)
            build.make("installing", "modules_install", f"INSTALL_MOD_PATH={folder}/installed")

    key = cache.key_of(options, variables, source_key(source))
    folder = cache.ensure(cache.ROOT / "kernels" / name, key, compile_kernel, resume=True)
    kernel = _kernel(name, key, folder / "build" / arch.image, folder / "build",
                     folder / "installed")
    return replace(kernel, arch=arch, variables=arch.variables, tree=source if in_tree else None)


KERNELS: dict[str, Callable[[str], Kernel]] = {
    "debian": lambda name: _packaged(name, "linux-headers-6.12-amd64"),
    "debian-6.1": lambda name: _packaged(name, "linux-headers-amd64"),
    "debug": lambda name: _compiled(name, source_tree(), "server", "debug"),
    "mainline": lambda name: _compiled(name, mainline_tree(), "server", in_tree=True),
    "rt": lambda name: _compiled(name, source_tree(), "server", "rt"),
    "kcsan": lambda name: _compiled(name, source_tree(), "server", "kcsan",
                                    variables=(KCSAN_BARRIERS_ONLY,)),
}
# Each other architecture has one kernel, which goes by its name.
CROSS_KERNELS: dict[str, Callable[[str], Kernel]] = {
    "arm64": lambda name: _compiled(name, source_tree(), "server", arch=ARM64),
    "i386": lambda name: _compiled(name, source_tree(), arch=I386),
    "ppc64": lambda name: _compiled(name, source_tree(), arch=PPC64),
}
WITH_KUNIT = ("debug", "mainline")
WITH_SYSTEMD = ("debian", "debian-6.1")  # The others have no control groups.
WITH_CORE_FILES = ("debian", "debian-6.1")


def build(name: str) -> Kernel:
    return (KERNELS | CROSS_KERNELS)[name](name)
