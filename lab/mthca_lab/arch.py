# SPDX-License-Identifier: GPL-2.0-or-later
"""The processors that a guest can have, and the name that each tool knows them by."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Arch:
    name: str
    linux: str    # The kernel's ARCH.
    image: str    # What QEMU boots, within the kernel's objects.
    qemu: str     # The emulator's target.
    triplet: str  # Of its cross compiler, if the host's own will not do.
    debian: str = ""  # Debian's name, if the guest has Debian's user space.

    @property
    def prefix(self) -> str:
        """What stands before gcc, objcopy and the like."""
        return self.triplet and f"{self.triplet}-"

    @property
    def packages(self) -> tuple[str, ...]:
        return (f"gcc-{self.triplet}",) if self.triplet else ()

    @property
    def c_library(self) -> str:
        """The host's package for linking the programs of a guest without Debian's user space."""
        return f"libc6-dev-{self.name}-cross"

    @property
    def libraries(self) -> str:
        """Their folder in Debian's root."""
        return f"usr/lib/{self.triplet or 'x86_64-linux-gnu'}"

    def qualified(self, name: str) -> str:
        """The name in the cache of something that is built for each architecture."""
        return name if self is X86_64 else f"{name}-{self.name}"

    @property
    def variables(self) -> tuple[str, ...]:
        """For the kernel's make."""
        return () if self is X86_64 else (f"ARCH={self.linux}", f"CROSS_COMPILE={self.prefix}")


X86_64 = Arch("x86-64", "x86_64", "arch/x86/boot/bzImage", "x86_64", "", "amd64")
ARM64 = Arch("arm64", "arm64", "arch/arm64/boot/Image", "aarch64", "aarch64-linux-gnu", "arm64")
I386 = Arch("i386", "i386", "arch/x86/boot/bzImage", "x86_64", "i686-linux-gnu")
PPC64 = Arch("ppc64", "powerpc", "vmlinux", "ppc64", "powerpc64-linux-gnu")
ARCHES = {arch.name: arch for arch in (X86_64, ARM64, I386, PPC64)}
