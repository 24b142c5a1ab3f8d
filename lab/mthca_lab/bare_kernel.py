# SPDX-License-Identifier: GPL-2.0-or-later
"""Headers of a Linux 6.12 that has only what the driver cannot do without."""

from pathlib import Path

from . import cache, host, kernels

NAME = "bare"
# SRAM selects genalloc, which has no prompt.
OPTIONS = "MODULES PCI NET INET INFINIBAND SRAM GENERIC_ALLOCATOR"


def headers() -> kernels.Headers:
    source = kernels.source_tree()
    host.need_packages(*kernels.BUILD_PACKAGES)

    def prepare(folder: Path) -> None:
        build = kernels.Build(NAME, source, folder)
        build.configure([f"CONFIG_{option}=y" for option in OPTIONS.split()])
        build.make("preparing", "modules_prepare")

    key = cache.key_of(OPTIONS, kernels.source_key(source))
    folder = cache.ensure(cache.ROOT / "headers" / NAME, key, prepare)
    # With no kernel to link against, every symbol is unresolved.
    return kernels.Headers(NAME, key, folder / "build", variables=("KBUILD_MODPOST_WARN=1",))
