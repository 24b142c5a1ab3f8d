# SPDX-License-Identifier: GPL-2.0-or-later
"""What differs between the architectures' machines: the board, its console and its IOMMU."""

from collections.abc import Callable
from dataclasses import dataclass

from . import checkout, host
from .arch import ARM64, I386, PPC64, X86_64, Arch
from .options import Options

# Few features, since they cost time under emulation, but random numbers and large pages.
TCG_CPU = "Nehalem,+rdrand,+pdpe1gb"
# All of x86-64-v3, which glibc assumes beside AVX2. QEMU 7.2 boots with xsave only if it has
# xsaveopt too.
TCG_AVX = ",+xsave,+xsaveopt,+avx,+avx2,+bmi1,+bmi2,+abm,+movbe,+fma,+f16c,level=13"


@dataclass(frozen=True)
class Board:
    # For QEMU: the machine, its CPU and its IOMMU. The first serial port is the console.
    hardware: Callable[[Options], list[str]]
    # For Linux, with the name of that console.
    kernel_arguments: Callable[[Options], list[str]]
    # Whether its root bus takes PCI Express ports. If not, each card sits below a plain bridge.
    express: bool = True


def _q35(options: Options) -> list[str]:
    kvm = options.accel == "kvm"
    return [
        "-machine", "q35,sata=off,smbus=off,i8042=off,smm=off"
        + (",kernel-irqchip=split" if kvm and options.iommu else ""),
        "-cpu", "host" if kvm else TCG_CPU + TCG_AVX * options.avx,
        # Leave hot-plug and error reporting to the guest's native PCIe drivers.
        "-global", "ICH9-LPC.acpi-pci-hotplug-with-bridge-support=off",
        # Waking from S3 would reset the virtio devices. Without it, "mem" is suspend-to-idle.
        "-global", "ICH9-LPC.disable_s3=1",
        *["-device", "intel-iommu,intremap=on"] * options.iommu,
    ]


def _q35_kernel(options: Options) -> list[str]:
    # A busy host makes the emulated clocks look broken.
    arguments = ["console=ttyS0", "tsc=reliable", "no_timer_check"]
    if options.icount:
        # It would go on ticking unheard, and each tick cuts an idle skip short.
        arguments.append("hpet=disable")
    elif options.accel == "tcg":
        # On a busy host the kernel's own calibration can be out by a factor of ten.
        khz = host.output([checkout.programs() / "bin/tsc-khz"]).strip()
        arguments.append(f"tsc_early_khz={khz}")
    return arguments + ["intel_iommu=on"] * options.iommu


def _virt(options: Options) -> list[str]:
    # The CPU has atomic instructions. A loop of exclusive ones never ends under single steps.
    return ["-machine", "virt,gic-version=3" + ",iommu=smmuv3" * options.iommu,
            "-cpu", "neoverse-n1"]


def _virt_kernel(options: Options) -> list[str]:
    # hcactl maps the BAR of the lab's device, which is smaller than a page.
    arguments = ["console=ttyAMA0", "pci=resource_alignment=pci:1234:1bca"]
    if options.iommu and any(card.model == "tavor" for card in options.cards):
        # A PCI-X card's DMA has its bridge's ID. Linux's SMMU driver gives an ID to one device
        # only, and the bridge would take it when the driver of PCI Express ports tries it.
        arguments.append("pcie_ports=compat")
    return arguments


def _pseries(_: Options) -> list[str]:
    # Emulation has no guards against speculation. x-vof would boot sooner, but hides the bridges.
    return ["-machine", "pseries,usb=off,cap-cfpc=broken,cap-sbbc=broken,cap-ibs=broken,"
            "cap-ccf-assist=off", "-cpu", "power9"]


BOARDS: dict[Arch, Board] = {
    X86_64: Board(_q35, _q35_kernel),
    ARM64: Board(_virt, _virt_kernel),
    I386: Board(_q35, _q35_kernel),
    PPC64: Board(_pseries, lambda _: ["console=hvc0"], express=False),
}
