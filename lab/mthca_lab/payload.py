# SPDX-License-Identifier: GPL-2.0-or-later
"""What differs from run to run in the guest: its initramfs, and a layer over its root."""

import os
import shutil
from collections.abc import Mapping
from pathlib import Path

from . import LAB, LabError, checkout, host, rootfs, systemd_layer
from .kernels import Kernel, add_modules, module_name
from .options import Options

PACKAGES = ("kmod", "cpio", "erofs-utils", "binutils")
# What init needs to mount the root, if the kernel does not have it built in.
BOOT_MODULES = ("virtio_pci", "virtio_console", "virtio_blk", "crc32c_generic", "erofs")
ROOT_MODULE = {"lab": "overlay", "systemd": "ext4"}


def _modinfo(module: Path, field: str) -> str:
    return host.output(["modinfo", "-F", field, module]).strip()


def _check_driver(module: Path, options: Options, kernel: Kernel) -> None:
    try:
        name, release = _modinfo(module, "name"), _modinfo(module, "vermagic").partition(" ")[0]
    except LabError:
        name = ""
    if name != "ib_mthca":
        raise LabError(f"{options.module} is not an ib_mthca module")
    if release != kernel.modules.name:
        raise LabError(f"{options.module} was built for Linux {release}, but the {kernel.name} "
                       f"kernel is {kernel.modules.name}")
    known = sorted({line.partition(":")[0] for line in _modinfo(module, "parm").splitlines()})
    for param in options.params:
        name = param.partition("=")[0].replace("-", "_")
        if name not in (*known, "dyndbg"):
            raise LabError(f"the driver has no parameter '{name}'; it has {', '.join(known)}")


def _install_modules(options: Options, kernel: Kernel, profiled: Path | None, layer: Path) -> Path:
    tree = layer / "usr/lib/modules" / kernel.modules.name
    shutil.copytree(kernel.modules, tree)
    add_modules(kernel, options.kernel_modules, tree.parent)
    (tree / "extra").mkdir()
    for module in checkout.guest_modules(kernel):
        shutil.copy(module, tree / "extra")
    driver = next(tree.rglob("ib_mthca.ko"))
    if options.module:
        driver.unlink()
        # A packaged module may be compressed, which kmod tells by the name.
        suffix = options.module.suffix if options.module.suffix in (".xz", ".zst") else ""
        driver = Path(shutil.copy(options.module, tree / f"extra/ib_mthca.ko{suffix}"))
    elif options.driver == "stock":
        shutil.copy(checkout.stock_driver(kernel), driver)
    else:
        driver.unlink()
        driver = tree / "extra/ib_mthca.ko"
        built = profiled or checkout.driver(kernel, options.kunit, top=options.checkout)
        checkout.copy_stripped(built.parent, driver.parent, kernel.arch)
    _check_driver(driver, options, kernel)
    host.output(["depmod", "-b", layer / "usr", tree.name])
    return tree


def _write_initramfs(options: Options, modules: Path, init: Path, folder: Path,
                     image: Path) -> None:
    dependencies = {}
    for line in (modules / "modules.dep").read_text().splitlines():
        paths = line.replace(":", "").split()
        dependencies[module_name(Path(paths[0]))] = paths
    in_order = dict.fromkeys(path for name in (*BOOT_MODULES, ROOT_MODULE[options.init])
                             for path in reversed(dependencies.get(name, [])))
    folder.mkdir()
    shutil.copy(init, folder)
    if options.init == "systemd":
        (folder / "has-systemd").touch()
    elif options.packages:
        (folder / "has-extras").touch()
    for position, path in enumerate(in_order):
        shutil.copy(modules / path, folder / f"{position:02}-{Path(path).name}")
    host.output(["cpio", "--quiet", "-o", "-H", "newc", "-R", "0:0", "-O", image], folder,
                "\n".join(os.listdir(folder)))


def write(options: Options, kernel: Kernel, files: Mapping[str, str], folder: Path,
          profiled: Path | None = None) -> None:
    """Write layer.erofs and initramfs.cpio into folder.

    The files are for /etc. A profiled driver takes the place of the usual build.
    """
    host.need_packages(*PACKAGES)
    programs = checkout.programs(options.arch)
    layer = folder / "layer"
    shutil.copytree(LAB / ("guest/root" if options.arch.debian else "guest/small-root"), layer)
    shutil.copytree(programs / "bin", layer / "usr/local/bin", dirs_exist_ok=True)
    if (options.checkout / "udev").exists():
        shutil.copytree(options.checkout / "udev", layer / "usr/lib/udev/rules.d")
    if options.provider == "ours" and options.arch.debian:
        providers = layer / options.arch.libraries / "libibverbs"
        providers.mkdir(parents=True)
        shutil.copy(checkout.provider(top=options.checkout, arch=options.arch), providers)
    modules = _install_modules(options, kernel, profiled, layer)
    (layer / "etc/modprobe.d").mkdir(parents=True, exist_ok=True)
    (layer / "etc/modprobe.d/lab.conf").write_text(
        "".join(f"options ib_mthca {param}\n" for param in options.params) +
        f"softdep ib_mthca post: {checkout.SUITES}\n" * options.kunit)
    if "rdma_rxe" in (name.replace("-", "_") for name in options.kernel_modules):
        files = {**files, "libibverbs.d/rxe.driver": "driver rxe\n"}
    for name, text in files.items():
        (layer / "etc" / name).parent.mkdir(exist_ok=True)
        (layer / "etc" / name).write_bytes(text.encode())
    if options.init == "systemd":
        systemd_layer.add(options, kernel, programs / "init", layer)
    rootfs.make_image(layer, folder / "layer.erofs")
    _write_initramfs(options, modules, programs / "init", folder / "initramfs",
                     folder / "initramfs.cpio")
