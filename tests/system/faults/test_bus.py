# SPDX-License-Identifier: GPL-2.0-or-later
"""The card is taken away, the bus reports an error, or the machine sleeps or stops."""

import re
import subprocess

import pytest

from helpers.cards import (DRIVER, Card, cabled, carries_traffic, finish_holder, parameter, slow,
                           start_holder)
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


def test_shutdown_stops_the_firmware(card, iommu, tmp_path):
    subprocess.run([LAB / "run", "--kernel", "debug", "--card", f"{card},trace=1", *iommu.split(),
                    "--no-sm", "--logs", tmp_path, "--timeout", "200", "--",
                    "sh", "-c", "echo o > /proc/sysrq-trigger; sleep 100"],
                   stdin=subprocess.DEVNULL, capture_output=True)
    assert "Power down" in (tmp_path / "console.log").read_text()
    trace = (tmp_path / "model.log").read_text()
    assert "violation" not in trace
    # Stopped firmware has no memory to reach.
    last = trace.splitlines()[-1]
    assert re.search("SYS_DIS" if card == "tavor" else "UNMAP_FA", last)
