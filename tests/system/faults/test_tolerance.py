# SPDX-License-Identifier: GPL-2.0-or-later
"""A healthy card is neither reset nor refused, whatever it declines and whatever a process does."""

import re

import pytest

from helpers.cards import (DRIVER, Card, alone, cabled, carries_traffic, quick, reload_module,
                           variants)
from helpers.programs import LONG_SECONDS, carries_loopback_traffic, cases_of

PINGPONG = "lab-pingpong {} mthca0 mthca1 --iters 3 {}"


@cabled
@variants("command", ["2RST_QP"], ["HW2SW_CQ", "HW2SW_SRQ", "HW2SW_MPT", "UNMAP_ICM"])
def test_what_the_firmware_keeps_is_not_reused(guest, card, iommu, command):
    if (card, command) == ("tavor", "UNMAP_ICM"):
        pytest.skip("a Tavor has no ICM")
    hca = Card(guest)
    guest.run("lab-sm start")
    resets = hca.stats()["resets"]
    hca.fault(f"status status=6 at={command} count=2")
    # The model objects if a later run gets a number, a page or a translation that it still has.
    for _ in range(2):
        guest.run(PINGPONG.format("srq", "--num-qp 2"))
    # A QP that is kept goes to ERR instead, and its last-WQE event finds no owner.
    stale = {"stale_event": 1} if command == "2RST_QP" else {}
    assert hca.new_faults() == {"command_error": 2, "teardown_refused": 1, **stale}
    assert hca.count_log(f"The firmware refuses {command}; what it keeps is unusable") == 1
    assert hca.stats()["resets"] == resets

    guest.run(f"lab-sm stop; echo {hca.address} > {DRIVER}/unbind")
    hca.assert_holds_nothing()
    guest.run(f"echo {hca.address} > {DRIVER}/bind")
    carries_traffic(guest)


@alone
@variants("fault, shown", [
    ("lie at=QUERY_DEV_LIM only=replies word=24 mask=0xff value=12", r"max_mcast_grp:\s+4096"),
    ("status at=MAP_EQ count=2", "PORT_DOWN"),
], [
    ("lie at=QUERY_DEV_LIM only=replies word=24 mask=0xff value=0", r"max_mcast_grp:\s+8192"),
    ("lie at=QUERY_DEV_LIM only=replies word=7 mask=0xff000000 value=0x0f000000",
     r"max_cq:\s+(32640|65408)"),
    ("lie at=QUERY_DEV_LIM only=replies word=35 mask=0xffff value=0", "PORT_DOWN"),
    ("status at=MAP_EQ after=2", "PORT_DOWN"),
    ("status at=MAP_EQ after=2 count=2", "PORT_DOWN"),
])
def test_probe_goes_on(guest, iommu, fault, shown):
    card = Card(guest)
    guest.run(f"echo {card.address} > {DRIVER}/unbind")
    resets = card.stats()["resets"]
    card.fault(fault)
    guest.run(f"echo {card.address} > {DRIVER}/bind; hcactl 0 clear")
    assert re.search(shown, guest.run("ibv_devinfo -v").stdout)
    carries_loopback_traffic(guest)
    assert card.stats()["resets"] == resets + 1
    card.reload()


@alone
@quick
def test_a_nop_that_is_refused_twice_is_no_death(guest, iommu):
    card = Card(guest)
    guest.run("hcactl 0 fault status at=NOP count=2; sleep 20")
    assert card.new_faults() == {"command_error": 2}


@pytest.mark.parametrize("card", ["sinai"])
def test_non_fatal_aer_error_costs_no_connection(guest, card):
    hca = Card(guest)
    traffic = guest.start("lab-sm start; exec fault_victim traffic")
    traffic.wait_for("ready")
    resets = hca.stats()["resets"]
    hca.fault("aer fatal=0")
    guest.wait_for_console("AER: device recovery successful")
    traffic.wait_for(rf"(\.\n){{{traffic.output.count('.') + 1}}}")
    assert hca.new_faults() == {"pci_error": 1}
    assert hca.stats()["resets"] == resets


@pytest.mark.parametrize("card", ["sinai"])
def test_a_process_that_floods_an_eq_resets_nothing(guest, card):
    reload_module(guest, "num_cq=256")
    hca = Card(guest)
    resets = hca.stats()["resets"]
    # The lost interrupts stand for a CPU that is too busy to keep up.
    guest.run("""hcactl 0 fault drop-msix vector=0; chmod a+rw /dev/infiniband/uverbs*
        setpriv --reuid 1000 flood_events 1000; hcactl 0 clear""")
    assert hca.new_faults() == {"eq_flooded": 1}

    # The model's EQ takes no more events, so these are the driver's.
    guest.run("smpquery -C mthca0 -D nodeinfo 0,1; " + PINGPONG.format("rc", "--events"))
    assert hca.stats()["resets"] == resets
    reload_module(guest)


def test_the_asynchronous_eq_is_repaired_after_a_flood(guest):
    hca = Card(guest)
    guest.run("lab-sm start")
    resets = hca.stats()["resets"]
    output = guest.run("missed_events", LONG_SECONDS).stdout
    assert re.findall(r"(?m)^ok (\w+)", output) == cases_of("missed_events")
    faults = hca.new_faults()
    assert faults.pop("stale_event") and faults == {"eq_flooded": 6, "cq_overrun": 2}

    # The card's own events arrive again.
    guest.clear_console()
    guest.run("hcactl 0 link 1 up; lab-sm start")
    hca.await_log("Port 1: link up")
    assert hca.stats()["resets"] == resets

    # A Tavor now has two such EQs, for a reset and then an unbind to get rid of.
    hca.fault("catas")
    hca.await_recovery()
    guest.run(f"""lab-sm start; missed_events cq_overrun
        lab-sm stop; echo {hca.address} > {DRIVER}/unbind""", LONG_SECONDS)
    hca.assert_holds_nothing()
    guest.run(f"echo {hca.address} > {DRIVER}/bind")
    carries_traffic(guest)
