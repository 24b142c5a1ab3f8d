# SPDX-License-Identifier: GPL-2.0-or-later
"""Run the kernel's kunit.py on the in-tree driver, built into a small 32-bit kernel."""

import shlex
import shutil
from pathlib import Path

from . import cache, host, intree, kernels, machine, options, qemu

ARCH = "i386"
# The suites need only the driver's .kunitconfig. These let the kernel speak and find a card.
OPTIONS = ("PRINTK TTY SERIAL_8250 SERIAL_8250_CONSOLE BUG KALLSYMS SYSFS PCI_QUIRKS "
           "X86_UP_APIC X86_UP_IOAPIC ACPI")
# Defaults that would only lengthen the build.
LEFT_OUT = ("IPV6 INET_DIAG ETHTOOL_NETLINK WIRELESS VT INPUT LEGACY_PTYS SERIAL_8250_PCI "
            "INFINIBAND_ADDR_TRANS ACPI_AC ACPI_BATTERY ACPI_FAN ACPI_PROCESSOR VGA_ARB")
# Takes the kernel and its command line from kunit.py, and gives them the lab's machine.
LAUNCHER = """#!/bin/sh
while [ $# -gt 0 ]; do
    case $1 in -kernel) kernel=$2 ;; -append) append=$2 ;; esac
    shift
done
{machine} -kernel "$kernel" -append "$append no_timer_check"
cat {console}
"""


def _kunit_py(activity: str, folder: Path, log: Path, *arguments: str | Path,
              path: str = "") -> None:
    host.run_logged(activity, ["/usr/bin/python3", "tools/testing/kunit/kunit.py", *arguments,
                               f"--arch={ARCH}", f"--build_dir={folder}",
                               f"--kunitconfig={intree.FOLDER}"],
                    log, kernels.mainline_tree(),
                    {**kernels.BUILD_ENVIRONMENT, "PATH": path + host.environment()["PATH"]})


def _build(result: Path, sources: cache.Sources) -> None:
    tree = kernels.mainline_tree()
    host.need_packages(*kernels.BUILD_PACKAGES, "xz-utils")
    with intree.holding(tree, sources), cache.locked(cache.ROOT / "kernels/kunit") as folder:
        _kunit_py("checking the .kunitconfig alone", folder / "alone", result / "alone.log",
                  "config")
        small = kernels.Build("kunit", tree, folder / "small", (f"ARCH={ARCH}",))
        small.folder.mkdir(exist_ok=True)
        config = small.configure([*sources[".kunitconfig"].decode().splitlines(),
                                  *(f"CONFIG_{name}=y" for name in OPTIONS.split()),
                                  *(f"# CONFIG_{name} is not set" for name in LEFT_OUT.split())])
        _kunit_py("building a kernel with kunit.py", folder / "build", result / "build.log",
                  "build", f"--kunitconfig={config}")
        (result / "arch/x86/boot").mkdir(parents=True)
        shutil.copy(folder / "build/arch/x86/boot/bzImage", result / "arch/x86/boot")


def kernel() -> Path:
    """Return a folder that holds the kernel's image, where kunit.py looks for it."""
    sources = intree.read_sources()
    key = cache.key_of(sources, kernels.source_key(kernels.mainline_tree()), ARCH, OPTIONS,
                       LEFT_OUT)
    return cache.product("kunit-kernel", key, lambda result: _build(result, sources))


def run(logs: Path) -> None:
    """Run the suites beside one card, and leave kunit.log, console.log and model.log."""
    shutil.copytree(kernel() / "arch", logs / "arch")
    chosen = options.parse(["--card", "sinai", "--cpus", "1", "--memory", "512M"])
    launcher = logs / f"qemu-system-{ARCH}"
    launcher.write_text(LAUNCHER.format(
        machine=shlex.join(machine.hardware(chosen, qemu.build(), {}, logs)),
        console=shlex.quote(str(logs / "console.log"))))
    launcher.chmod(0o755)
    _kunit_py("running kunit.py", logs, logs / "kunit.log", "exec", path=f"{logs}:")
