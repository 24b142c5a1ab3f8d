# SPDX-License-Identifier: GPL-2.0-or-later
"""What --init systemd adds to the guest's layer: the lab's own set-up, as services."""

import shutil
from pathlib import Path

from . import LAB
from .kernels import Kernel
from .options import Options


def _enable(layer: Path, unit: str, target: str) -> None:
    wants = layer / f"etc/systemd/system/{target}.target.wants"
    wants.mkdir(parents=True, exist_ok=True)
    (wants / f"{unit}.service").symlink_to(f"/usr/lib/systemd/system/{unit}.service")


def add(options: Options, kernel: Kernel, init: Path, layer: Path) -> None:
    shutil.copytree(LAB / "guest/units", layer / "usr/lib/systemd/system")
    (layer / "usr/local/lib/lab").mkdir(parents=True)
    shutil.copy(init, layer / "usr/local/lib/lab")
    (layer / "etc/lab-steps").write_text(
        f"MACHINE={'share ' * bool(options.share)}{'cores' * bool(options.cores)}\n"
        f"FABRIC={'join subnet' if options.fabric else 'sm'}\n")
    _enable(layer, "lab-agent", "sysinit")
    _enable(layer, "lab-machine", "multi-user")
    if options.driver == "none":
        (layer / "etc/modprobe.d/lab-none.conf").write_text("blacklist ib_mthca\n")
    elif options.sm:
        _enable(layer, "lab-fabric", "multi-user")

    # For update-initramfs, and to boot what that makes.
    (layer / "boot").mkdir()
    shutil.copy(kernel.image, layer / f"boot/vmlinuz-{kernel.modules.name}")
    shutil.copy(kernel.kdir / ".config", layer / f"boot/config-{kernel.modules.name}")
