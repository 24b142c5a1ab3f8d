# SPDX-License-Identifier: GPL-2.0-or-later
"""Headers of Linux 6.12 for machines and configurations that the lab does not boot.

It is 6.12 because Debian 12's sparse is too old for later kernels.
"""

from dataclasses import dataclass
from pathlib import Path

from . import cache, host, kernels

# SRAM and NETDEVSIM select genalloc and devlink, which have no prompt.
LEAST = "MODULES PCI NET INET INFINIBAND SRAM GENERIC_ALLOCATOR"
USUAL = (f"{LEAST} CC_OPTIMIZE_FOR_PERFORMANCE SMP PRINTK BUG SYSFS PCI_MSI SUSPEND PM_SLEEP "
         "INFINIBAND_USER_ACCESS DEBUG_FS NETDEVICES NETDEVSIM NET_DEVLINK "
         "FTRACE ENABLE_DEFAULT_TRACERS")


@dataclass(frozen=True)
class Target:
    arch: str
    options: str
    triplet: str = ""

    @property
    def variables(self) -> tuple[str, ...]:
        return (f"ARCH={self.arch}", f"CROSS_COMPILE={self.triplet and self.triplet + '-'}")


TARGETS = {
    "i386": Target("i386", f"{USUAL} X86_32 ACPI"),
    "arm64": Target("arm64", f"{USUAL} ARM64_64K_PAGES", "aarch64-linux-gnu"),
    "ppc64": Target("powerpc", f"{USUAL} PPC64 PPC_BOOK3S_64 PPC_PSERIES CPU_BIG_ENDIAN",
                    "powerpc64-linux-gnu"),
    "bare": Target("x86_64", LEAST),
}


def headers(name: str) -> kernels.Headers:
    target = TARGETS[name]
    source = kernels.source_tree()
    options = [f"CONFIG_{option}=y" for option in target.options.split()]
    host.need_packages(*kernels.BUILD_PACKAGES,
                       *([f"gcc-{target.triplet}"] if target.triplet else []))

    def prepare(folder: Path) -> None:
        build = kernels.Build(name, source, folder, target.variables)
        build.configure(options)
        build.make("preparing", "modules_prepare")

    key = cache.key_of(target, kernels.source_key(source))
    folder = cache.ensure(cache.ROOT / "headers" / name, key, prepare)
    # With no kernel to link against, every symbol is unresolved.
    return kernels.Headers(name, key, folder / "build",
                           variables=(*target.variables, "KBUILD_MODPOST_WARN=1"))
