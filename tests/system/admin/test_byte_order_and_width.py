# SPDX-License-Identifier: GPL-2.0-or-later
"""A big-endian host and a 32-bit one, each on a switch with an x86-64 host that runs OpenSM."""

import re

import pytest

from helpers.kunit import declared_cases, results
from mthca_lab import LabError, options
from testbed.kernel_verbs import CASES, FASTREG_CASES, why_not_on_stock

KVERBS = "/sys/kernel/debug/kverbs"
MACHINES = {"ppc64": "ppc64", "i386": "i686"}
BIG_ENDIAN = ("ppc64",)
each_arch = pytest.mark.parametrize("arch", MACHINES)
full = pytest.mark.full
# With two CPUs the halves of two doorbells could meet.
LAB = "--arch {arch} --hosts 2 --cpus 2 "
on_ours = pytest.mark.lab(LAB + "--kunit --card {card} --card {card}")
# With pages of 64 KiB, stock fails to map a smaller table of SRQs.
on_stock = pytest.mark.lab(LAB + "--driver stock --card sinai,log-srqs=11 --card tavor")


@pytest.fixture
def host(guest, arch):
    """The host under test. The guest is the other one."""
    host = guest.hosts["host2"]
    assert guest.run("modprobe kverbs; flood_groups; uname -m").stdout == "x86_64\n"
    assert host.run("modprobe kverbs; uname -m").stdout == f"{MACHINES[arch]}\n"
    # The KUnit suites have logged faults of their fake card.
    host.clear_console()
    return host


def check_cases(host, cases):
    verdicts = {case: host.run(f"cat {KVERBS}/{case}").stdout for case in cases}
    assert verdicts and verdicts == dict.fromkeys(cases, "ok\n")
    # The driver drops such entries, so the consumer cannot tell.
    assert "matches no request" not in host.console()


def check_between_hosts(*hosts):
    running = [host.start(f"cat {KVERBS}/remote_host") for host in hosts]
    lines = [host.wait_for_console(r"kverbs: reach me at (\S+)")[1] for host in hosts]
    for host, other, line in zip(hosts, hosts[::-1], lines[::-1]):
        host.run(f"echo {line},{other.options.arch.name in BIG_ENDIAN:d} "
                 ">/sys/module/kverbs/parameters/remote")
        host.wait_for_console("kverbs: connected")
    for host in hosts:
        host.run("echo 1 >/sys/module/kverbs/parameters/remote_ready")
    assert [case.wait().stdout for case in running] == ["ok\n", "ok\n"]


@full
@each_arch
@on_stock
def test_machine_with_stock(guest, host):
    check_cases(host, [case for case in CASES if not why_not_on_stock(case, "tavor")])
    check_between_hosts(guest, host)


@full
@each_arch
@pytest.mark.parametrize("card", ["sinai"])
@on_ours
def test_kunit(host):
    declared = declared_cases()
    for suite in dict(declared):
        ktap, verdicts = results(host, suite)
        assert verdicts == {case: ("ok", "") for each, case in declared if each == suite}, ktap


@full
@each_arch
@on_ours
def test_verbs(host):
    check_cases(host, CASES)


@full
@each_arch
@pytest.mark.lab(LAB + "--kunit --card sinai --card tavor "
                 "--param msi_x=0 --param fw_cmd_doorbell=1")
def test_verbs_with_intx_and_doorbell_commands(host):
    check_cases(host, CASES)
    assert "MSI" not in host.run("grep ib_mthca /proc/interrupts").stdout


@full
@each_arch
@on_ours
def test_fast_registration(host):
    check_cases(host, FASTREG_CASES)


@full
@each_arch
@on_ours
def test_atomics_and_data_between_hosts(guest, host):
    check_between_hosts(guest, host)


@full
@each_arch
@on_ours
@pytest.mark.spoils
def test_reset_in_place(guest, host):
    """BusyBox has no devlink to hold a recovery back, so the card fails to start for a while."""
    registration = "stat -c %i /sys/class/infiniband/mthca0/ports"
    before = host.run(registration).stdout
    consumer = host.start(f"cat {KVERBS}/reset_in_place_keeps_receives")
    host.wait_for_console("kverbs: waiting for a fault")
    host.run("hcactl 0 fault bad-flash resets=all; hcactl 0 fault catas")
    host.wait_for_console("kverbs: waiting for a recovery")
    host.run("hcactl 0 clear")
    assert consumer.wait().stdout == "ok\n"
    assert len(re.findall("Reset in place", host.console())) == 1
    assert host.run(registration).stdout == before
    # The card has been told its host's byte order anew.
    check_between_hosts(guest, host)


@each_arch
@pytest.mark.parametrize("more, message", [
    ("", "has no OpenSM"), ("--hosts 1", "needs a host besides"),
    ("--no-sm --package perftest", "cannot go with --package"),
    ("--no-sm --share /", "cannot go with --share"), ("--no-sm --iommu", "cannot go with --iommu")])
def test_what_cannot_work_is_refused(arch, more, message):
    with pytest.raises(LabError, match=message):
        options.parse(["--arch", arch, *more.split()])


def test_high_bars_are_refused_on_i386():
    with pytest.raises(LabError, match="cannot map a BAR above 4 GiB"):
        options.parse("--arch i386 --no-sm --card sinai --card tavor,high-bars=1".split())
    assert options.parse("--arch i386 --no-sm --card tavor,high-bars=off".split())


@each_arch
def test_the_command_runs_on_the_chosen_architecture(arch):
    assert options.parse(["--arch", arch, "--hosts", "2"]).on == "host2"
