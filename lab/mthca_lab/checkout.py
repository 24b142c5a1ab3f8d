# SPDX-License-Identifier: GPL-2.0-or-later
"""Build the working tree's own guest code: the driver, other modules, the provider and programs.

Sources are copied to a folder in the cache and built there, so the checkout stays
clean and only what has changed is compiled again.
"""

import contextlib
import shlex
import shutil
import tempfile
from pathlib import Path

from . import CHECKOUT, DRIVER_C, archive, cache, host, intree
from .arch import X86_64, Arch
from .kernels import Build, Headers, Kernel

DRIVER_SOURCES = ("Kbuild", *DRIVER_C, "tests/kunit/*")
PROGRAM_SOURCES = ("lab/guest/Makefile", "lab/guest/*.[ch]", "lab/guest/init/*.[ch]",
                   "tests/guest/*.[ch]", "tests/guest/lib/*.[ch]")
LIBRARY_PACKAGES = ("libibverbs-dev", "librdmacm-dev", "libibumad-dev")
PROGRAM_PACKAGES = ("build-essential", *LIBRARY_PACKAGES)
PROVIDER_SOURCES = ("provider/Makefile", "provider/mthca/*.[ch]", "formats/*.h", "uapi/*.h")
# What the provider needs of rdma-core's source, which is none of the other providers.
RDMA_CORE_PARTS = ("CMakeLists.txt", "buildlib", "ccan", "kernel-headers", "libibverbs", "util")
# Debian's kernel headers insist on the compiler that built the kernel.
MODULE_PACKAGES = ("build-essential", "gcc-12", "libelf-dev")
# Line numbers for reports, and a check that is too noisy for the whole kernel.
DEBUG_FLAGS = "KCFLAGS=-g -fsanitize=shift"
KUNIT = "CONFIG_INFINIBAND_MTHCA_KUNIT_TEST=m"
SUITES = "ib_mthca_test"  # Their module, which is built beside the driver's.
# Plain counters lose counts when two CPUs meet, and gcov then derives wrong ones.
PROFILE = ("GCOV_PROFILE=y", "CFLAGS_MODULE=-fprofile-update=atomic")
GCOV_NOTES = ("mthca_*.gcno", "*/*.gcno")
GCOV_ORIGIN = "origin"  # A file that names the folder in which the module was built.
STRICT = ("W=1", "CFLAGS_MODULE=-Werror", "KDOC_WERROR=1")
SPARSE = ("C=1", "CF=-Wsparse-error")
# The folders of the guest's other modules, by the name of their product.
GUEST_MODULES = {"lab-modules": "lab/guest/kmod", "test-modules": "tests/guest/kmod"}
LINK_ORDER = "ib_mthca.mod"  # Lists the objects as Kbuild does.


def _work_folder(kind: str) -> Path:
    """Each checkout has its own, or two of them would undo each other's objects."""
    folder = cache.ROOT / "work" / cache.key_of(str(CHECKOUT))
    folder.mkdir(parents=True, exist_ok=True)
    folder.touch()
    cache.prune(folder.parent, cache.KEEP_NEWEST, cache.KEEP_SECONDS)
    return folder / kind


def _modules(what: str, kind: str, sources: cache.Sources, kernel: Headers,
             variables: tuple[str, ...] = (), into: Path | None = None) -> Path:
    """Return a folder of the modules: a product of the cache, unless one is given."""
    kind = f"{kind}-{kernel.name}"
    variables += kernel.variables
    if kernel.name == "debug":
        variables += (DEBUG_FLAGS,)

    def compile_modules(result: Path) -> None:
        host.need_packages(*MODULE_PACKAGES, *kernel.arch.packages)
        # A build inside the kernel's tree rewrites files that this one reads.
        steady = cache.locked(kernel.tree) if kernel.tree else contextlib.nullcontext()
        with steady, cache.locked(_work_folder(kind)) as work:
            cache.sync_sources(sources, work)
            host.run_logged(f"building {what} for the {kernel.name} kernel",
                            ["make", host.JOBS, "-C", kernel.kdir, f"M={work}", *variables,
                             "modules"], work / "build.log")
            for line in (work / "modules.order").read_text().split():
                shutil.copy(work / Path(line).with_suffix(".ko"), result)
            if PROFILE[0] in variables:
                cache.sync_sources(cache.read_sources(work, (*DRIVER_C, *GCOV_NOTES)) |
                                   {GCOV_ORIGIN: bytes(work)}, result / "source")
            if SPARSE[0] in variables:
                names = [str(Path(line).relative_to(work))
                         for line in (work / LINK_ORDER).read_text().split()]
                cache.sync_sources(cache.read_sources(work, names) |
                                   {LINK_ORDER: "\n".join(names).encode()}, result / "objects")

    if into:
        compile_modules(into)
        return into
    return cache.product(kind, cache.key_of(sources, kernel.key, variables), compile_modules)


def _driver_in_tree(kernel: Kernel, tree: Path, variables: tuple[str, ...], top: Path) -> Path:
    sources = intree.read_sources(top)

    def compile_driver(result: Path) -> None:
        with intree.holding(tree, sources):
            Build(kernel.name, tree, kernel.kdir.parent, variables).make(
                "building the driver inside", "modules")
            for name in ["ib_mthca"] + [SUITES] * (KUNIT in variables):
                shutil.copy(kernel.kdir / intree.FOLDER / f"{name}.ko", result)

    return cache.product(f"driver-{kernel.name}", cache.key_of(sources, kernel.key, variables),
                         compile_driver)


def driver(kernel: Kernel, kunit: bool = False, profiled: bool = False,
           top: Path = CHECKOUT) -> Path:
    """A profiled module has its sources and gcov's notes in the folder source beside it."""
    what, kind = "the driver", "driver"
    variables: tuple[str, ...] = ()
    if kunit:
        what, kind, variables = f"{what} and its KUnit suites", f"{kind}-kunit", (KUNIT,)
    if profiled:
        what, kind, variables = f"{what} with gcov", f"{kind}-gcov", variables + PROFILE
    if kernel.tree:
        return _driver_in_tree(kernel, kernel.tree, variables, top) / "ib_mthca.ko"
    sources = cache.read_sources(top, DRIVER_SOURCES)
    return _modules(what, kind, sources, kernel, variables) / "ib_mthca.ko"


def copy_stripped(built: Path, folder: Path, arch: Arch) -> None:
    """The kernel reads a whole module at each load, and most of it is debug information."""
    for module in built.glob("*.ko"):
        host.output([f"{arch.prefix}objcopy", "--strip-debug", module, folder / module.name])


def altered_driver(what: str, sources: cache.Sources, kernel: Kernel, kunit: bool,
                   folder: Path) -> None:
    """Build stripped modules among the objects of driver(), so only what differs is compiled."""
    kind, variables = ("driver-kunit", (KUNIT,)) if kunit else ("driver", ())
    with tempfile.TemporaryDirectory() as scratch:
        built = _modules(what, kind, sources, kernel, variables, Path(scratch))
        folder.mkdir()
        copy_stripped(built, folder, kernel.arch)


def stock_driver(kernel: Kernel) -> Path:
    if not kernel.tree:
        return next(kernel.modules.rglob("ib_mthca.ko"))
    sources = cache.read_sources(intree.stock_source(kernel.tree), ("Makefile", "*.[ch]"))
    return _modules("the stock driver", "stock", sources, kernel) / "ib_mthca.ko"


def checked_driver(kernel: Headers, sparse: bool) -> Path:
    """Build the driver outside the kernel's tree, and fail if W=1 or sparse warns."""
    if sparse:
        host.need_packages("sparse")
    return _modules(f"the driver with W=1{' and sparse' * sparse}", "check-driver",
                    cache.read_sources(CHECKOUT, DRIVER_SOURCES), kernel,
                    STRICT + SPARSE * sparse) / "ib_mthca.ko"


def driver_objects(kernel: Headers) -> Path:
    """Return a folder of the driver's objects, with their order in the file LINK_ORDER."""
    return checked_driver(kernel, sparse=True).with_name("objects")


def guest_modules(kernel: Kernel, strict: bool = False) -> list[Path]:
    """Build the lab's and the tests' modules; if strict, fail when W=1 warns."""
    modules: list[Path] = []
    for kind, folder in GUEST_MODULES.items():
        sources = cache.read_sources(CHECKOUT / folder, ("Kbuild", "*.[ch]"))
        built = _modules(f"{folder}{' with W=1' * strict}", "check-" * strict + kind, sources,
                         kernel, STRICT * strict)
        modules += sorted(built.glob("*.ko"))
    return modules


def check_modules(kernel: Kernel) -> None:
    """Fail if W=1 warns about any of our kernel code, or sparse about the driver."""
    checked_driver(kernel, sparse=True)
    sources = cache.read_sources(CHECKOUT, DRIVER_SOURCES)
    # Debian's kernels lack KUnit, so the suites compile but their symbols stay unresolved.
    _modules("the KUnit suites with W=1", "check-kunit", sources, kernel,
             (*STRICT, KUNIT, "KBUILD_MODPOST_WARN=1"))
    guest_modules(kernel, strict=True)


def _compiler(arch: Arch) -> str:
    """The command that builds a program for the guest, with Debian's libraries if it has them."""
    host.need_packages(*PROGRAM_PACKAGES, *arch.packages)
    if arch is X86_64:
        return "gcc"
    if not arch.debian:
        host.need_packages(arch.c_library)
        return f"{arch.prefix}gcc -static"
    packages = ("libc6-dev", *LIBRARY_PACKAGES)

    def fetch(folder: Path) -> None:
        # The oldest release that a host may run, whose linker cannot read later libraries.
        with archive.opened("bookworm", arch) as bookworm:
            bookworm.unpack_with_dependencies(f"the libraries for {arch.name}", packages, (),
                                              folder)

    sysroot = cache.ensure(cache.ROOT / "sysroots" / arch.name, cache.key_of(packages), fetch)
    return shlex.join([f"{arch.prefix}gcc", f"--sysroot={sysroot}"])


def programs(arch: Arch = X86_64) -> Path:
    """Return a folder that holds init, and the other programs in bin."""
    sources = cache.read_sources(CHECKOUT, PROGRAM_SOURCES)
    kind = arch.qualified("programs")

    def compile_programs(result: Path) -> None:
        compiler = _compiler(arch)
        with cache.locked(_work_folder(kind)) as work:
            cache.sync_sources(sources, work)
            host.run_logged("building the guest's programs",
                            ["make", host.JOBS, "-f", "lab/guest/Makefile", "O=build",
                             f"CC={compiler}", f"DESTDIR={result}", "install",
                             # The tests' programs need rdma-core.
                             *["TESTS="] * (not arch.debian)],
                            work / "build.log", work)

    return cache.product(kind, cache.key_of(sources), compile_programs)


def rdma_core() -> Path:
    """Return the source of the guest's libibverbs."""
    def fetch(folder: Path) -> None:
        with archive.opened("trixie") as trixie:
            trixie.unpack_upstream("rdma-core", RDMA_CORE_PARTS, folder)

    return cache.ensure(cache.ROOT / "rdma-core", cache.key_of("trixie", RDMA_CORE_PARTS), fetch)


def provider(sanitizer: str = "", top: Path = CHECKOUT, arch: Arch = X86_64) -> Path:
    """Return our provider library for the guest, built with -fsanitize if one is named."""
    # A checkout of release 1.1 has none.
    sources = cache.read_sources(top if (top / "provider").exists() else CHECKOUT, PROVIDER_SOURCES)
    kind = arch.qualified(f"provider-{sanitizer}".rstrip("-"))
    flags = "-O2 -g -Werror" + f" -fsanitize={sanitizer}" * bool(sanitizer)

    def compile_provider(result: Path) -> None:
        compiler = _compiler(arch)
        source = rdma_core()
        with cache.locked(_work_folder(kind)) as work:
            cache.sync_sources(sources, work)
            host.run_logged("building the provider",
                            ["make", host.JOBS, "-f", "provider/Makefile", f"CC={compiler}",
                             f"CFLAGS={flags}", f"RDMA_CORE={source}",
                             f"VERBS_H={source}/libibverbs/verbs.h"],
                            work / "build.log", work)
            shutil.copy(next(work.glob("build/*.so")), result)

    return next(cache.product(kind, cache.key_of(sources, flags), compile_provider).glob("*.so"))
