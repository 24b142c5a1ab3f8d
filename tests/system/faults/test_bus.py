# SPDX-License-Identifier: GPL-2.0-or-later
"""The card is taken away, the bus reports an error, or the machine sleeps or stops."""

import re
import subprocess

import pytest

from helpers.cards import (DRIVER, PARAMETERS, Card, cabled, carries_traffic, finish_holder,
                           parameter, slow, start_holder)
from mthca_lab import LAB

pytestmark = slow


@cabled
def test_removal_with_a_process_attached(guest, iommu):
    card = Card(guest)
    holder = start_holder(guest)
    # The process stays stopped, so a removal that waited for it would never return.
    guest.run(f"echo {card.address} > {DRIVER}/unbind")
    card.assert_holds_nothing()
    finish_holder(guest, holder)
    guest.run(f"echo {card.address} > {DRIVER}/bind")
    carries_traffic(guest)


@pytest.mark.lab("--kernel debug --icount --card {card} --card {card} {iommu}")
def test_removal_while_the_firmware_answers_a_mad(guest, iommu):
    """The MAD layer's handler sleeps in the command, and then reposts its receive to QP0."""
    card = Card(guest)
    guest.run(f"""lab-sm stop; hcactl 0 fault late ms=4000 at=MAD_IFC count=all
        smpquery -C mthca1 -D nodeinfo 0,1 & deadline=$((SECONDS + 200))
        until grep -qs ib_mad_recv_done /proc/[0-9]*/stack; do ((SECONDS < deadline)); sleep 0.5
        done
        hcactl 0 clear; echo {card.address} > {DRIVER}/unbind
        sleep 4; echo {card.address} > {DRIVER}/bind""")
    carries_traffic(guest)


@cabled
@pytest.mark.spoils
def test_surprise_removal_with_a_process_attached(guest, card, iommu):
    hca = Card(guest)
    device = f"/sys/bus/pci/devices/{hca.address}"
    holder = start_holder(guest)
    hca.fault("remove")
    if card == "tavor":
        # PCI-X has no native hot-plug here: the driver notices, and an operator removes it.
        hca.await_log("Device lost")
        # Its bridge is part of the chip, and has left with it.
        guest.run(f"echo 1 > $(realpath {device}/..)/remove")
    guest.run(f"while [ -e {device} ]; do sleep 0.1; done", 30)
    finish_holder(guest, holder)

    # After any driver has let go, lockdep finds an inversion of two of pciehp's own locks.
    if problems := guest.take_problems():
        report = guest.console().partition("possible circular locking")[2]
        assert len(problems) == 1 and "mthca" not in report
        assert re.search(r"acquire lock:\s.*reset_lock.*pciehp_unconfigure_device", report)

    guest.run("hcactl 0 plug" + ("; echo 1 > /sys/bus/pci/rescan" if card == "tavor" else ""))
    carries_traffic(guest)


@cabled
@pytest.mark.parametrize("card", ["sinai", "arbel-compat"])
def test_fatal_aer(guest, card, iommu):
    hca = Card(guest)
    holder = start_holder(guest)
    hca.fault("aer fatal=1")
    hca.await_recovery()
    assert hca.new_faults() == {"pci_error": 1}
    assert hca.reporter()["state"] == "healthy"
    finish_holder(guest, holder, kept=True)
    carries_traffic(guest)


@cabled
@pytest.mark.parametrize("in_place", ["Y", "N"])
@pytest.mark.parametrize("command", ["lab-suspend", "echo 1 > /sys/bus/pci/devices/{}/reset"],
                         ids=["suspend", "pci-reset"])
def test_reset_that_is_no_fault(guest, iommu, command, in_place):
    card = Card(guest)
    resets = card.stats()["resets"]
    holder = start_holder(guest)
    with parameter(guest, "recover_in_place", in_place):
        guest.run(f"{command.format(card.address)}; lab-sm start")
    assert card.stats()["resets"] == resets + 1
    assert card.new_faults() == {}
    assert card.diagnose()["recoveries"] == card.before["recoveries"]
    finish_holder(guest, holder, kept=in_place == "Y")
    carries_traffic(guest)


def run_until_power_off(options, logs, *command):
    """Return the console and the model's log, which must show no violation."""
    subprocess.run([LAB / "run", *options.split(), "--logs", logs, "--timeout", "300", "--",
                    *command], stdin=subprocess.DEVNULL, capture_output=True)
    trace = (logs / "model.log").read_text()
    assert "violation" not in trace
    return (logs / "console.log").read_text(), trace


CONNECTED_TRAFFIC = """modprobe ib_ipoib; ip netns add far
    far=$(ls /sys/class/infiniband/mthca1/device/net | head -1)
    for link in ib0 $far; do echo connected >/sys/class/net/$link/mode; done
    ip link set $far netns far; ip -n far address add 192.0.2.2/24 dev $far
    ip -n far link set $far up; ip address add 192.0.2.1/24 dev ib0; ip link set ib0 up
    until ping -c 1 -W 1 192.0.2.2; do sleep 0.2; done
    ping -q -i 0.05 192.0.2.2 &"""


@pytest.mark.parametrize("card, in_place", [("sinai", "Y"), ("tavor", "N")])
def test_shutdown_resets_the_cards_and_leaves_their_consumers(card, iommu, in_place, tmp_path):
    """Taking the device from IPoIB could make it free its CQs before its connected QPs."""
    script = f"""echo {in_place} >{PARAMETERS}/recover_in_place; {CONNECTED_TRAFFIC}
        echo o >/proc/sysrq-trigger; sleep 100"""
    console, trace = run_until_power_off(f"--kernel debug {iommu}" + f" --card {card},trace=1" * 2,
                                         tmp_path, "bash", "-ec", script)
    assert "Power down" in console and not re.search("WARNING|BUG|Fatal error", console)
    assert "CLOSE_HCA" not in trace
    # Each card's first reset is the probe's.
    assert len(re.findall(r"time=\S+ reset$", trace, re.MULTILINE)) == 4


def test_reload_is_refused_during_a_shutdown(iommu, tmp_path):
    """A card in reset must not be touched. Later kernels hold the device's lock for a reload."""
    script = """devlink dev show; echo o >/proc/sysrq-trigger; sleep 0.5
        devlink dev reload pci/0000:02:00.0 || echo reload refused >/dev/kmsg; sleep 100"""
    console, _ = run_until_power_off(f"--kernel debian-6.1 --icount --no-sm {iommu}",
                                     tmp_path, "bash", "-c", script)
    assert re.search("reload refused.*Power down", console, re.DOTALL)
    assert not re.search("WARNING|BUG|has failed", console)
