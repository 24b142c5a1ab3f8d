# SPDX-License-Identifier: GPL-2.0-or-later
"""The kernel's consumers while the card at either end is away.

Past a client's own timeouts, I/O errors are right. A crash, a hang or a lost write never is.
"""

import re
from collections import Counter

import pytest

from helpers.cards import full
from helpers.outages import CONSUMERS, ENDS, LOSS_SECONDS, PKEY, Rig, write_partitions
from helpers.storage import set_srp_delay

# NVMe maps buffers of 16 bytes, and DMA debugging warns of two in one cache line. Tracking their
# owners spaces them out.
LAB = "--kernel debug --icount --append slab_debug=U,kmalloc-16"
FAST = "--param fast_registration=Y"
# Only two clients work without fast registration. RDS needs a mem-free card, and stops lockdep.
MACHINES = {
    "fast": (f"--card sinai --card tavor {FAST}", ("srp", "nfs", "nvme", "iser", "ipoib")),
    "defaults": ("--card tavor --card sinai", ("srp", "nvme", "iser", "ipoib")),
    "off": ("--card tavor --card sinai --param fast_registration=N", ("srp", "ipoib")),
    "rds": ("--card sinai --card arbel", ("rds",)),
}
# What a card is asked while a connection is replaced.
STEPS = ("2ERR_QP", "2RST_QP", "HW2SW_CQ", "HW2SW_MPT", "SW2HW_MPT", "SW2HW_CQ", "SW2HW_SRQ",
         "RST2INIT_QP", "INIT2INIT_QP", "INIT2RTR_QP", "RTR2RTS_QP", "QUERY_QP", "SYNC_TPT")

# In seconds, by default. iSER's first try can come before IPoIB sends again, as after a pulled
# cable, and the next is 4 s later.
RECONNECT_DELAY = {"srp": 2, "nfs": 5, "nvme": 10, "iser": 6, "rds": 1, "ipoib": 0}

machines = pytest.mark.parametrize("machine", MACHINES)


def start(boot, machine, consumers=None, partition=False):
    options, everyone = MACHINES[machine]
    [guest] = boot(f"{LAB} {options}")
    return Rig(guest, consumers or everyone, partition)


def dies_once(rig, end):
    """The other faults are timed to meet ib_srp's own delay, so that is put back."""
    set_srp_delay(rig.guest)
    for each in rig.outage(end):
        print(each)
        assert each.failed is None and each.resumed < 5 + RECONNECT_DELAY[each.name]
    rig.settle()
    set_srp_delay(rig.guest, 10)


def test_every_consumer_waits_for_a_card(boot):
    [guest] = boot(f"--icount {FAST}")
    rig = Rig(guest, CONSUMERS)
    rig.leave_dead("client", 25)
    for end in ENDS:
        dies_once(rig, end)


def test_srp_logs_in_again_after_a_reconnect_that_found_the_card_away(boot):
    [guest] = boot("--icount")
    rig = Rig(guest, ["srp"])
    rig.keep_dying("client")
    rig.reset_slowly("client", 13)


@pytest.mark.parametrize("options, consumers", [
    pytest.param("--icount", ["srp"], id="srp"),
    *(pytest.param(f"{LAB} --timing random,link-ms=500 --card {card} --card sinai",
                   ["srp", "nvme", "iser"], marks=full, id=card) for card in ("sinai", "tavor"))])
def test_reconnecting_with_the_table_of_mrs_nearly_full(boot, options, consumers):
    """There is room for SRP's new queues, but not for its new MRs beside the old."""
    [guest] = boot(f"{options} --param num_mpt=2048")
    rig = Rig(guest, consumers)
    guest.start("exec hold_mrs 12").wait_for("holding")
    dies_once(rig, "client")
    # The others free their MRs first, which may leave SRP room.
    if consumers == ["srp"]:
        assert "Fast MRs are short of room; raise num_mpt." in guest.console()
    dies_once(rig, "server")
    rig.keep_dying("client")


@full
@machines
@pytest.mark.parametrize("end", ENDS)
def test_away_for_a_second_to_ten_minutes(boot, machine, end):
    rig = start(boot, machine)
    dies_once(rig, end)
    rig.keep_dying(end)
    for seconds in (13, 45):
        rig.reset_slowly(end, seconds)
    for seconds in (5, 25, 70, 150, LOSS_SECONDS + 30):
        rig.leave_dead(end, seconds)
    dies_once(rig, end)


def commands_of_a_reconnect(rig, end):
    rig.outage(end, "await_recovery 0.01; hcactl $card stats")
    before = dict(re.findall(r"^command_(\w+)=(\d+)$", rig.said, re.M))
    after = rig.cards[ENDS[end]].stats()
    rig.settle()
    return Counter({name: after.get(f"command_{name}", 0) - int(before.get(name, 0))
                    for name in STEPS})


def steps_of_a_reconnect(rig, end):
    """The first, the second and the last of each command that two reconnects have in common."""
    counts = commands_of_a_reconnect(rig, end) & commands_of_a_reconnect(rig, end)
    assert counts["RTR2RTS_QP"]
    return [*(f"at={name} after={number}" for name, count in counts.items()
              for number in sorted({1, min(2, count), count})),
            # The login that follows needs no command.
            *(f"at=RTR2RTS_QP after={counts['RTR2RTS_QP']} delay={ms}" for ms in (1, 4))]


@full
@pytest.mark.parametrize("machine, consumer", [
    *(("fast", name) for name in ("srp", "nfs", "nvme", "iser")),
    ("defaults", "srp"), ("off", "srp"), ("off", "ipoib"), ("rds", "rds")])
def test_dying_again_at_each_step_of_the_reconnect(boot, machine, consumer):
    rig = start(boot, machine, [consumer])
    set_srp_delay(rig.guest)
    for end, index in ENDS.items():
        steps, met = steps_of_a_reconnect(rig, end), []
        for step in steps:
            faults = rig.cards[index].diagnose()["faults"]["internal_error"]
            rig.outage(end, f"await_recovery 0.01; hcactl $card fault catas {step}")
            rig.settle()
            if rig.cards[index].diagnose()["faults"]["internal_error"] == faults + 2:
                met.append(step)
        print(f"{end}: {len(met)} of {len(steps)} steps were met")
        # No two reconnects are quite alike, so one may lack another's last steps.
        assert "at=RTR2RTS_QP after=1" in met and len(met) > len(steps) / 2


@full
@machines
def test_in_a_partition_whose_key_is_missing_after_the_reset(boot, machine):
    rig = start(boot, machine, partition=True)
    missing = f"! grep -x 0x{PKEY} /sys/class/infiniband/mthca$card/ports/1/pkeys/* || exit 1"
    for end in ENDS:
        dies_once(rig, end)
        # The subnet manager is late, and then one that has forgotten the partition is in time.
        rig.outage(end, f"await_recovery 0.5; nap 25; {missing}; lab-sm start",
                   before="lab-sm stop")
        rig.settle()
        rig.outage(end, f"""await_recovery 0.5; lab-sm start; nap 25; {missing}
                            lab-sm stop; {write_partitions(f'Own=0x{PKEY}')}; lab-sm start""",
                   before=f"lab-sm stop; {write_partitions()}")
        rig.settle()
