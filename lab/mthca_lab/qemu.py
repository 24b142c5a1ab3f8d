# SPDX-License-Identifier: GPL-2.0-or-later
"""Build a minimal QEMU that has the card model in it."""

import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from . import LAB, LabError, archive, cache, host
from .arch import X86_64, Arch

PACKAGES = ("build-essential", "ninja-build", "pkg-config", "libglib2.0-dev", "zlib1g-dev",
            "libattr1-dev", "python3-venv", "python3-pip", "python3-setuptools", "patch")
CONFIGURE = (
    "--python=/usr/bin/python3", "--without-default-features", "--without-default-devices",
    "--enable-tcg", "--enable-virtfs", "--enable-attr", "--disable-download", "--disable-docs",
    "--disable-install-blobs", "--disable-debug-info", "--disable-qom-cast-debug",
    "--disable-pie", "--extra-ldflags=-no-pie", "--disable-werror",
)
MODEL_SOURCES = ("meson.build", "core/**/*", "qemu/**/*")
PATCH = LAB / "config/qemu-stale-sections.patch"
# A QEMU without this line has a fix of its own.
RACY_FILE, RACY_LINE = "accel/tcg/cputlb.c", "section = iotlb_to_section(cpu, xlat, attrs);"


@dataclass(frozen=True)
class Target:
    name: str
    devices: tuple[str, ...]
    configure: tuple[str, ...]
    packages: tuple[str, ...] = ()

    @property
    def binary(self) -> str:
        return f"qemu-system-{self.name}"


TARGETS = {target.name: target for target in (
    Target("x86_64", ("Q35", "HPET", "VTD", "SERIAL_ISA"), ("--enable-kvm",)),
    Target("aarch64", ("ARM_VIRT",), ("--enable-fdt=system",), ("libfdt-dev",)),
    Target("ppc64", ("PSERIES", "PCI_EXPRESS"), ("--enable-fdt=system",), ("libfdt-dev",)),
)}


@dataclass(frozen=True)
class Qemu:
    binary: Path
    firmware: tuple[Path, ...]


def _fetch(folder: Path) -> None:
    with archive.opened("trixie") as trixie:
        trixie.unpack_source("qemu", folder / "tree")
        # Debian 12's own meson is too old for this QEMU.
        trixie.unpack("QEMU's firmware", ("meson", "seabios", "qemu-system-data"), folder / "files")
    with (folder / "tree/hw/meson.build").open("a") as hardware:
        print("subdir('infinihost')", file=hardware)


def _apply(patch: Path, tree: Path, *options: str) -> bool:
    """Apply all of a patch or none of it, and tell which."""
    command = ["patch", "-p1", "--force", "--no-backup-if-mismatch", *options, "-i", str(patch)]
    fits = not subprocess.run([*command, "--dry-run"], cwd=tree, capture_output=True).returncode
    if fits:
        host.output(command, tree)
    return fits


def _patch(tree: Path) -> None:
    """Bring the tree to today's version of the patch, from the one that it keeps a copy of."""
    applied = tree / "lab-applied.patch"
    if applied.exists():
        if applied.read_bytes() == PATCH.read_bytes():
            return
        _apply(applied, tree, "--reverse")
        applied.unlink()
    if _apply(PATCH, tree, "--reverse", "--dry-run") or _apply(PATCH, tree):
        shutil.copy(PATCH, applied)
    elif RACY_LINE in (tree / RACY_FILE).read_text():
        raise LabError(f"{PATCH} does not apply to {tree}")
    else:
        host.say(f"{PATCH.name} is left out: the line that it mends is gone from {RACY_FILE}")


def _compile(target: Target, source: Path, model: cache.Sources, devices: str,
             result: Path) -> None:
    host.need_packages(*PACKAGES, *target.packages)
    options = (*CONFIGURE, *target.configure, f"--target-list={target.name}-softmmu",
               f"--with-devices-{target.name}=lab")
    tree = source / "tree"
    env = {"PYTHONPATH": str(source / "files/usr/lib/python3/dist-packages")}

    def configure(build: Path) -> None:
        (tree / f"configs/devices/{target.name}-softmmu/lab.mak").write_text(devices)
        host.run_logged("configuring QEMU", [tree / "configure", *options],
                        build / "configure.log", build, env)

    with cache.locked(tree):
        _patch(tree)
        cache.sync_sources(model, tree / "hw/infinihost")
        build = cache.ensure(cache.ROOT / "qemu" / target.name, cache.key_of(options, devices),
                             configure, resume=True)
        host.run_logged("building QEMU with the card model", ["ninja", host.JOBS, target.binary],
                        build / "build.log", build, env)
        shutil.copy(build / target.binary, result)


def build(arch: Arch = X86_64) -> Qemu:
    target = TARGETS[arch.qemu]
    source = cache.ensure(cache.ROOT / "qemu/source", "trixie", _fetch)
    model = cache.read_sources(LAB / "model", MODEL_SOURCES)
    devices = (LAB / "config/qemu-devices.mak").read_text()
    devices += "".join(f"CONFIG_{name}=y\n" for name in target.devices)
    version = (source / "tree/debian/changelog").read_text().partition("\n")[0]
    key = cache.key_of(version, CONFIGURE, target, devices, model, PATCH.read_text())
    folder = cache.product(f"qemu-{target.name}", key,
                           lambda result: _compile(target, source, model, devices, result))
    share = source / "files/usr/share"
    return Qemu(folder / target.binary, (share / "seabios", share / "qemu"))
