# SPDX-License-Identifier: GPL-2.0-or-later
"""What processes, IPoIB, SRP and the other cards go through when a card fails."""

import re
import signal

import pytest

from helpers.cards import (Card, cabled, carries_traffic, finish_holder, parameter, quick, slow,
                           start_holder)
from testbed.bench import Bench
from testbed.network import configure, ipoib
from testbed.storage import srp_disk, srp_login

TRACING = "/sys/kernel/tracing"


@quick
@cabled
@pytest.mark.parametrize("in_place", ["Y", "N"])
def test_stopped_process_does_not_hold_recovery_up(guest, iommu, in_place):
    card = Card(guest)
    holder = start_holder(guest)
    with parameter(guest, "recover_in_place", in_place):
        card.fault("catas")
        card.await_recovery()
    finish_holder(guest, holder, kept=in_place == "Y")
    carries_traffic(guest)


@quick
@cabled
@pytest.mark.parametrize("mode, fault, text, cause", [
    ("overrun", None, "CQ overrun", "cq_overrun"),
    ("cq-error", "cq-access", "CQ access violation", "cq_access_violation"),
])
def test_cq_error_names_its_cause_and_owner(guest, iommu, mode, fault, text, cause):
    card = Card(guest)
    guest.run(f"""lab-sm start
        mountpoint -q {TRACING} || mount -t tracefs none {TRACING}
        : > {TRACING}/trace; echo 1 > {TRACING}/events/ib_mthca/mthca_cq_error/enable""")
    victim = guest.start(f"echo pid $$; exec fault_victim {mode}")
    pid = victim.wait_for(r"pid (\d+)")[1]
    if fault:
        victim.wait_for("ready")
        card.fault(fault)
    victim.wait()

    card.await_log(rf"{text} on CQN [0-9a-f]{{6}} of process fault_victim \(pid {pid}\)")
    assert re.search(rf"{cause} cqn=\w+ owner=fault_victim pid={pid}",
                     guest.run(f"cat {TRACING}/trace").stdout)
    assert card.new_faults() == {cause: 1}
    carries_traffic(guest)


@quick
@cabled
def test_srq_error_reaches_its_owner(guest, iommu):
    card = Card(guest)
    victim = guest.start("lab-sm start; exec fault_victim srq-error")
    victim.wait_for("ready")
    card.fault("srq-error")
    victim.wait()
    assert card.new_faults() == {"srq_error": 1}


@slow
@cabled
@pytest.mark.parametrize("storm", ["", "type=0x55"], ids=["empty", "events"])
def test_interrupt_storm(guest, iommu, storm):
    card = Card(guest)
    before = card.stats()
    # The storm outlasts the test, so the machine must do all of this during it.
    card.fault(f"storm ms=600000 {storm}")
    guest.run("sleep 1; ibv_devinfo -d mthca0; hcactl 0 clear")
    after = card.stats()

    assert sum(after[key] - before[key] for key in ("interrupts", "eq_writes")) > 500
    seconds = (after["now_ns"] - before["now_ns"]) / 1e9
    assert card.count_log("") <= 10 * (seconds / 5 + 2)
    assert after["resets"] == before["resets"]
    carries_traffic(guest)


@slow
@pytest.mark.lab("--kernel debug --card {card} --card {card} --card {card} {iommu}")
def test_other_cards_carry_on(guest, iommu):
    bystanders, card = [Card(guest, 0), Card(guest, 1)], Card(guest, 2)
    traffic = guest.start("exec fault_victim traffic")
    traffic.wait_for("ready")

    # With no reset succeeding, traffic that waited for the recovery would never go on.
    card.fault("reset-fails ms=600000")
    card.fault("catas")
    card.await_log("Catastrophic error")
    traffic.wait_for(rf"(\.\n){{{traffic.output.count('.') + 2}}}")
    assert not card.count_log("Recovered")
    guest.run("hcactl 2 clear")
    card.await_recovery()

    traffic.kill(signal.SIGUSR1)
    traffic.wait()
    assert [bystander.new_faults() for bystander in bystanders] == [{}, {}]


@slow
@cabled
@pytest.mark.parametrize("mode", ["datagram", "connected"])
def test_ipoib_lets_go_of_a_device_that_is_registered_anew(guest, iommu, mode):
    card, bench = Card(guest), Bench([guest], quick=True)
    guest.run("lab-sm start")
    with ipoib(bench, mode), parameter(guest, "recover_in_place", "N"):
        bench.far.start("exec socat -u TCP-LISTEN:7000 /dev/null")
        bench.far.run("lab-await tcp 7000")
        sent = card.stats()["dma_reads"]
        bench.near.start(f"exec socat -u /dev/zero TCP:{bench.far.address}:7000")
        while card.stats()["dma_reads"] < sent + 1000:
            pass
        card.fault("catas")
        card.await_recovery()
        guest.run("lab-sm start")
        configure(bench.near, mode)
        bench.near.run(f"until ping -c 3 -s 8000 -W 1 {bench.far.address}; do sleep 0.2; done")


@slow
@cabled
def test_lockdep_accepts_a_targets_established_event(guest, iommu):
    """A card raises one when data overtakes the CM's last message, as it can after a reset."""
    bench = Bench([guest], quick=True)
    guest.run("lab-sm start")
    with srp_disk(bench):
        disk = srp_login(bench)
        [qpn] = re.findall(r"lqpn (\d+) .*type RC",
                           guest.run("rdma resource show qp link mthca1/1").stdout)
        guest.run(f"""
            mountpoint -q {TRACING} || mount -t tracefs none {TRACING}; cd {TRACING}
            : >trace; echo 1 >events/ib_mthca/mthca_event/enable
            hcactl 1 fault event type=2 data0={qpn}
            until grep 'eqn=.* object=0x{int(qpn):06x}' trace; do sleep 0.1; done
            echo 0 >events/ib_mthca/mthca_event/enable
            dd if={disk} of=/dev/null bs=4K count=1 iflag=direct""")
        guest.check()


@slow
@cabled
def test_srp_keeps_every_acknowledged_write_when_it_loses_the_device(guest, iommu):
    card, bench = Card(guest), Bench([guest], quick=True)
    # Both logins are then the first of their device, and get the same index of a QP.
    card.reload()
    guest.run("lab-sm start; head -c 32M /dev/urandom > /tmp/pattern")
    with srp_disk(bench), parameter(guest, "recover_in_place", "N"):
        disk = srp_login(bench)
        writer = guest.start(f"""for ((i = 0; i < 512; i++)); do
            dd if=/tmp/pattern of={disk} bs=64K skip=$i seek=$i count=1 oflag=direct \\
                conv=nocreat,notrunc status=none
            echo wrote $i; done""")
        writer.wait_for("wrote 3")
        card.fault("catas")
        result = writer.wait(check=False)
        assert result.status, "the writer finished before the fault"
        card.await_recovery()

        guest.run("lab-sm start")
        acknowledged = result.stdout.count("wrote") * 64 * 1024
        disk = srp_login(bench)
        guest.run(f"cmp -n {acknowledged} /tmp/pattern {disk}; rm /tmp/pattern")
