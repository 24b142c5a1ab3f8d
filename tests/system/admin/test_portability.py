# SPDX-License-Identifier: GPL-2.0-or-later
"""Other kernels, other machines and smaller configurations."""

import re

import pytest

from helpers.cards import Card
from helpers.kunit import declared_cases
from mthca_lab import CHECKOUT, bare_kernel, checkout, host, kernels, kunit_tool
from mthca_lab.arch import ARM64, I386, PPC64

pytestmark = pytest.mark.full
each_kernel = pytest.mark.parametrize("kernel", ["debian-6.1", "mainline"])
on_it = pytest.mark.lab("--kernel {kernel} --card sinai --card sinai")


def symbols(module, *options):
    return host.output(["nm", "--just-symbols", *options, module]).split()


def parameters(module):
    return re.findall(r"^(\w+):", host.output(["modinfo", "-F", "parm", module]), re.MULTILINE)


@each_kernel
@on_it
def test_main_job_and_recovery(guest, kernel):
    guest.run("lab-sm stop; rmmod ib_mthca")
    assert re.search(r"internal parity error.*Recovered as mthca0.*The copy is whole",
                     guest.run("lab-demo", 300).stdout, re.DOTALL)
    in_tree = "O" not in guest.run("cat /sys/module/ib_mthca/taint").stdout
    assert in_tree == (kernel == "mainline")


@each_kernel
@on_it
def test_what_the_compatibility_header_wraps(guest, kernel):
    card = Card(guest).address
    assert "driver ib_mthca" in guest.run(f"devlink dev info pci/{card}").stdout
    trace = guest.run(f"""
        cd /sys/kernel/tracing; echo 1 >events/ib_mthca/enable
        devlink dev reload pci/{card}
        echo 0 >events/ib_mthca/enable; cat trace""").stdout
    assert f"{card} INIT_HCA modifier=0x0 status=OK" in trace
    assert f"{card} stopped->running" in trace
    guest.run("lab-sm start; verbs_queues", 300)

    guest.clear_console()
    guest.run("hcactl 0 fault aer fatal=1")
    guest.wait_for_console("Recovered as mthca0")
    guest.run("lab-sm start")


@pytest.mark.parametrize("driver", ["external", "stock", "kunit"])
def test_other_drivers_on_mainline(boot, driver):
    option = f"--driver {driver}" if driver == "stock" else "--kunit"
    if driver == "external":
        option = f"--module {checkout.checked_driver(kernels.build('mainline'), sparse=False)}"
    [guest] = boot(f"--kernel mainline {option}")
    guest.run("lab-pingpong rc mthca0 mthca1 --events")
    ours = "catas_poll_ms" in guest.run("ls /sys/module/ib_mthca/parameters").stdout
    assert ours == (driver != "stock")
    suites = guest.run("cat /sys/kernel/debug/kunit/*/results", check=False).stdout
    assert ("\nok " in suites) == (driver == "kunit")
    assert "not ok" not in suites


def test_no_warning_on_the_oldest_kernel():
    assert "catas_poll_ms" in parameters(checkout.checked_driver(kernels.build("debian-6.1"),
                                                                 sparse=False))


@pytest.mark.parametrize("target, header", [
    ("i386", "ELF32.*little endian.*80386"), ("arm64", "ELF64.*little endian.*AArch64"),
    ("ppc64", "ELF64.*big endian.*PowerPC64")], ids=["i386", "arm64", "ppc64"])
def test_cross_build(target, header):
    module = checkout.checked_driver(kernels.build(target), sparse=target == "ppc64")
    assert re.search(header, host.output(["readelf", "--file-header", module]), re.DOTALL)
    # It has been linked against the kernel, which has no libgcc to do 64-bit division.
    assert {"devlink_register", "ib_umem_get"} <= set(symbols(module, "--undefined-only"))


@pytest.mark.parametrize("arch", [I386, ARM64, PPC64], ids=lambda arch: arch.name)
def test_cross_build_of_the_provider(tmp_path, arch):
    """The host has no libibverbs of those machines to link it with."""
    host.need_packages(*arch.packages, arch.c_library)
    source = checkout.rdma_core()
    objects = [tmp_path / f"{file.stem}.o" for file in CHECKOUT.glob("provider/mthca/*.c")]
    host.output(["make", "-f", "provider/Makefile", f"O={tmp_path}", f"CC={arch.prefix}gcc",
                 "CFLAGS=-O2 -Werror", f"RDMA_CORE={source}",
                 f"VERBS_H={source}/libibverbs/verbs.h", *objects], cwd=CHECKOUT)
    assert "mthca_post_send_tavor" in symbols(tmp_path / "send.o")


def test_without_msi_user_access_devlink_and_power_management():
    module = checkout.checked_driver(bare_kernel.headers(), sparse=False)
    assert "msi_x" not in parameters(module)
    assert not [name for name in symbols(module)
                if re.match("devlink_|ib_umem_(get|release)|mthca_suspend", name)]


def test_built_in_under_kunit_py(tmp_path):
    kunit_tool.run(tmp_path)
    console = (tmp_path / "console.log").read_text()
    for _, case in declared_cases():
        assert re.search(rf"^ +ok \d+ {case}\b", console, re.MULTILINE), case
    assert "ib_mthca: Initializing" in console
    assert not re.search(r"ib_mthca 0000:\S+ (Failed|probe)|WARNING:", console)
    assert "violation" not in (tmp_path / "model.log").read_text()
