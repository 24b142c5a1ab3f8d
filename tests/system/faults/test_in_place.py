# SPDX-License-Identifier: GPL-2.0-or-later
"""What becomes of each object and setting in a reset in place, and when there is none."""

import re

import pytest

from helpers.cards import (REPORTER, Card, all_cards, cabled, carries_traffic, finish_holder,
                           parameter, quick, slow, start_holder, variants)
from helpers.programs import cases_of
from mthca_lab import CHECKOUT

# provider/test_provider.py has what a process sees through our own provider.
pytestmark = pytest.mark.lab(
    "--kernel debug --icount --provider stock --card {card} --card {card} {iommu}")
KERNEL_CASES = re.findall(r"KV_CASE\(((?:reset|away)_\w+)\)",
                          (CHECKOUT / "tests/guest/kmod/kverbs_reset.c").read_text())
# The guest's clock races while the host looks at it, so a scenario is one script.
AWAIT = 'await() { until dmesg | grep -q "$1"; do sleep 0.1; done; }; dmesg --clear'


@quick
@all_cards
@pytest.mark.parametrize("case", cases_of("in_place"))
def test_process(guest, card, iommu, case):
    hca = Card(guest)
    registration = hca.registration()
    assert guest.run(f"lab-sm start; in_place {case}").stdout == f"ok {case}\n"
    assert hca.registration() == registration


def run_kernel_case(guest, case, when=""):
    hca = Card(guest)
    with parameter(guest, "catas_reset_disable", 1):
        assert guest.run(f"""{AWAIT}; lab-sm start; modprobe kverbs
            cat /sys/kernel/debug/kverbs/{case} &
            await 'waiting for a fault'; hcactl 0 fault catas {when}
            await 'waiting for a recovery'; await 'the card stays down'
            devlink health recover {hca.handle} {REPORTER}; wait""").stdout == "ok\n"
    assert hca.new_faults() == {"internal_error": 1}


@quick
@all_cards
@pytest.mark.parametrize("case", KERNEL_CASES)
def test_kernel_consumer(guest, card, iommu, case):
    run_kernel_case(guest, case)


@variants("case, command", [
    ("away_connection_fails_as_a_lost_one", "INIT2RTR_QP"),
    ("away_datagram_qp_is_installed", "WRITE_MGM"),
], [
    *(("away_connection_fails_as_a_lost_one", name) for name in ("RST2INIT_QP", "RTR2RTS_QP")),
    *(("away_srq_is_installed", name) for name in ("SW2HW_SRQ", "ARM_SRQ", "QUERY_SRQ")),
    *(("away_datagram_qp_is_installed", name) for name in (
        "SW2HW_MPT", "SW2HW_CQ", "RST2INIT_QP", "RTR2RTS_QP", "MGID_HASH", "RESIZE_CQ")),
])
def test_card_dies_under_a_kernel_verb(guest, iommu, case, command):
    run_kernel_case(guest, case, f"at={command}")


@slow
@pytest.mark.parametrize("card", ["sinai"])
def test_card_dies_while_context_memory_is_mapped(guest, card, iommu):
    Card(guest).reload()
    run_kernel_case(guest, "away_context_memory_is_mapped", "at=MAP_ICM")


@variants("fault", ["cq-access"], ["cq-overrun"])
def test_qp_drains_after_an_error_on_its_cq(guest, iommu, fault):
    card = Card(guest)
    assert guest.run(f"""{AWAIT}; lab-sm start; modprobe kverbs
        cat /sys/kernel/debug/kverbs/death_of_a_cq &
        await 'waiting for a fault'; hcactl 0 fault {fault}; wait""").stdout == "ok\n"
    assert card.diagnose()["recoveries"] == card.before["recoveries"]


@quick
def test_what_was_set_by_hand_stays(guest, iommu):
    card = Card(guest)
    look = f"""cat /sys/class/infiniband/mthca0/{{node_desc,ports/1/{{cap_mask,rate}}}}
        ibportstate -C mthca0 -D 0 1 | grep LinkWidthEnabled
        setpci -s {card.address} CACHE_LINE_SIZE
        grep -o '^ *[0-9]*:.*@pci:{card.address}' /proc/interrupts | awk '{{print $1, $NF}}'"""
    before = guest.run(f"""lab-sm start; echo rack 7 > /sys/class/infiniband/mthca0/node_desc
        setpci -s {card.address} CACHE_LINE_SIZE=20
        ibportstate -C mthca0 -D 0 1 width 1 reset >/dev/null; sleep 1; lab-sm start
        {look}""").stdout
    assert "1X" in before and "ib_mthca-async" in before
    assert guest.run(f"hcactl 0 fault catas; sleep 5; {look}").stdout == before

    assert "Disabled" in guest.run("""ibportstate -C mthca0 -D 0 1 disable >/dev/null
        hcactl 0 fault catas; sleep 5
        cat /sys/class/infiniband/mthca0/ports/1/phys_state""").stdout
    assert card.count_log("Reset in place") == 2
    card.reload()


@slow
@cabled
def test_interrupts_stay_where_they_were_put(guest, iommu):
    card = Card(guest)
    irqs = f"for irq in $(ls /sys/bus/pci/devices/{card.address}/msi_irqs); do"
    look = f"{irqs} echo $irq; cat /proc/irq/$irq/{{smp_affinity_list,affinity_hint}}; done"
    guest.run(f"{irqs} echo $((irq % 2)) > /proc/irq/$irq/smp_affinity_list; done")
    hints = guest.run(look).stdout.split()[2::3]
    card.fault("catas")
    card.await_recovery()

    after = guest.run(look).stdout.split()
    assert after[2::3] == hints
    assert after[1::3] == [str(int(irq) % 2) for irq in after[0::3]]
    card.reload()


@quick
def test_card_left_dead_looks_like_a_link_that_is_down(guest, iommu):
    card = Card(guest)
    guest.run("lab-sm start; modprobe ib_ipoib")
    link = guest.run("cd /sys/class/infiniband/mthca0/device/net; grep -lx 0 */dev_port").stdout
    link = link.partition("/")[0]
    carrier = f"cat /sys/class/net/{link}/carrier"
    guest.run(f"ip link set {link} up; until [ $({carrier}) = 1 ]; do sleep 1; done")

    with parameter(guest, "catas_reset_disable", 1):
        seen = guest.run(f"""hcactl 0 fault catas; sleep 2; lab-suspend; sleep 5; {carrier}
            rdma link; rdma resource show qp; cat /sys/class/infiniband/*/ports/1/counters/*
            timeout 30 ibv_rc_pingpong -d mthca0 2>&1 || true""").stdout
    assert seen.startswith("0\n") and "Couldn't register MR" in seen
    assert re.search("link mthca0/1 .*state DOWN", seen) and "link mthca1/1" in seen
    assert card.diagnose()["state"] == "dead"

    card.health("recover")
    guest.run(f"until [ $({carrier}) = 1 ]; do sleep 1; done; rmmod ib_ipoib")


# In another guest: after a fork with a mapping, as above, taking a device from a process makes
# lockdep report an inversion of the RDMA core's own locks.
@cabled
@variants("fault, reason", [("changed what=limits", "the card came back with other limits")], [
    ("changed what=firmware", "the card came back with other firmware"),
    ("changed what=guid", "the card came back with other GUIDs"),
    ("status at=SW2HW_CQ", "an object could not be restored"),
    ("drop-msix resets=all at=MAP_EQ", "its interrupts no longer arrive"),
    ("gone reads=3", "the card was lost"),
])
def test_fallback_says_why(guest, iommu, fault, reason):
    card = Card(guest)
    holder = start_holder(guest)
    guest.run(f"hcactl 0 fault {fault}; {'hcactl 0 fault catas' * ('gone' not in fault)}")
    card.await_recovery()
    assert card.count_log(f"Unregistering the device for the reset: {reason}") == 1
    assert not card.count_log("Reset in place")
    finish_holder(guest, holder)
    carries_traffic(guest)
    guest.run("hcactl 0 clear")
    card.reload()
    guest.run("lab-sm start")


@slow
def test_verbs_stop_waiting_before_a_back_off(guest, iommu):
    card = Card(guest)
    result = guest.run(f"""{AWAIT}; hcactl 0 fault bad-flash resets=all; hcactl 0 fault catas
        await 'Catastrophic error'; ibv_rc_pingpong -d mthca0 2>&1 || dmesg
        hcactl 0 clear; await 'Recovered as'""").stdout
    assert "Couldn't register MR" in result
    assert re.findall(r"next reset in (\d+) s", result) == ["1"]
    assert card.count_log("Reset in place") == 1
    card.reload()
