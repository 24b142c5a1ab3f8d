# SPDX-License-Identifier: GPL-2.0-or-later
"""Every way for a card to die is noticed and named, and transient faults are only counted."""

import re

import pytest

from bench import counted
from helpers.cards import PARAMETERS, REPORTER, Card, alone, quick, reload_driver, variants

pytestmark = alone


@variants("kind, text, cause", [("internal", "internal error", "internal_error")], [
    ("uplink", "uplink bus error", "uplink_bus_error"),
    ("ddr", "DDR data error", "ddr_data_error"),
    ("parity", "internal parity error", "parity_error"),
    ("6", "unknown error", "unknown_error"),
])
def test_error_type_is_named_and_dumped(guest, iommu, kind, text, cause):
    card = Card(guest)
    card.health("dump clear")
    card.fault(f"catas type={kind}")
    card.await_recovery()

    assert card.count_log(f"Catastrophic error detected: {text}") == 1
    logged = re.findall(r":   buf\[([0-9a-f]{2})\]: ([0-9a-f]{8})", guest.console())
    assert [int(index, 16) for index, _ in logged] == list(range(16))
    assert card.new_faults() == {cause: 1}

    dump = card.dump()
    assert (dump["cause"], dump["class"]) == (cause, "fatal")
    assert dump["buffer"] == [word for _, word in logged]
    assert dump["firmware"] == guest.run("cat /sys/class/infiniband/mthca0/fw_ver").stdout.strip()
    assert len(dump["commands"]) == 16


@quick
def test_most_polls_read_one_word_and_a_report_without_it_is_still_found(guest, iommu):
    card = Card(guest)
    assert 24 < counted.idle(guest)["idle:mmio_reads"][0] < 32

    # The firmware answers on, so no slow command can draw attention to it.
    guest.run("""dmesg --clear; hcactl 0 fault catas value=0 answers=1; sleep 1.05
                 dmesg | grep 'Catastrophic error detected: internal error'""")
    card.await_recovery()
    assert card.count_log(r"  buf\[00\]: 00000000") == 1


@variants("msi_x", [1], [0])
def test_fatal_interrupt_does_not_wait_for_the_poll(guest, iommu, msi_x):
    reload_driver(guest, f"catas_poll_ms=60000 msi_x={msi_x}")
    card = Card(guest)
    # Neither the next poll nor the first heartbeat is due in time to pass this.
    guest.run(f"""devlink dev reload {card.handle}; dmesg --clear
        hcactl 0 fault catas signal=1; sleep 0.5; dmesg | grep 'Catastrophic error'""")
    card.await_recovery()
    reload_driver(guest)


@quick
def test_slow_command_looks_at_the_buffer_and_all_waiters_wake(guest, iommu):
    card = Card(guest)
    guest.run(f"echo 60000 > {PARAMETERS}/catas_poll_ms; sleep 1")
    result = guest.run("""
        hcactl 0 fault late ms=300 at=MAD_IFC count=all
        hcactl 0 fault catas at=MAD_IFC after=8
        for i in {1..24}; do cat /sys/class/infiniband/mthca0/ports/1/lid 2>&1 & done; wait""")
    card.await_recovery()
    guest.run(f"echo 100 > {PARAMETERS}/catas_poll_ms")
    card.reload()

    assert result.stdout.split() == ["0x0"] * 24
    assert card.new_faults() == {"internal_error": 1}


@quick
def test_silent_firmware_is_found_by_the_heartbeat(guest, iommu):
    card = Card(guest)
    card.fault("hang")
    card.await_recovery()
    assert card.new_faults() == {"command_slow": 1, "command_timeout": 1}
    told, reset = (card.log_time(line) for line in ("NOP has had no answer for 5 s",
                                                    "NOP timed out after 60 s"))
    assert round(reset - told) == 55
    assert card.reporter()["state"] == "healthy"


@variants("fault, trigger, state", [
    ("late ms=9000 at=MAD_IFC", "cat /sys/class/infiniband/mthca0/ports/1/lid", "unresponsive"),
    ("late ms=9000 at=INIT_HCA", "hcactl 0 fault catas", "recovering")], [])
def test_overdue_answer_is_shown_until_it_comes(guest, iommu, fault, trigger, state):
    card = Card(guest)
    meanwhile = guest.run(f"""hcactl 0 fault {fault}; {trigger} & sleep 8
        devlink health show {card.handle} {REPORTER}
        devlink health diagnose {card.handle} {REPORTER}; wait; sleep 5""").stdout
    assert f"state: {state}" in meanwhile
    assert ("state error" in meanwhile) == (state == "recovering")
    assert card.count_log(r"\w+ has had no answer for 5 s") == 1
    assert card.count_log("The firmware answers again") == 1
    assert (card.reporter()["state"], card.diagnose()["state"]) == ("healthy", "running")
    assert card.new_faults().keys() - {"internal_error"} == {"command_slow"}


@quick
def test_operator_need_not_wait_for_the_timeout(guest, iommu):
    card = Card(guest)
    guest.run(f"hcactl 0 fault hang; sleep 12; devlink health test {card.handle} {REPORTER}")
    card.await_recovery()
    assert not card.count_log("NOP timed out")


@quick
def test_error_is_found_while_commands_are_still_answered(guest, iommu):
    card = Card(guest)
    card.fault("catas answers=1")
    card.await_recovery()
    assert card.new_faults() == {"internal_error": 1}


@quick
@pytest.mark.parametrize("fault, log, cause", [
    ("go-stuck", "NOP not sent: the command register is still busy after 60 s",
     "command_register_stuck"),
    ("late ms=70000 at=NOP", "NOP timed out after 60 s", "command_timeout"),
    ("eq-overflow", r"EQ overrun on EQN \d+", "eq_overflow"),
    ("status count=all", "Fatal error: the firmware refuses even a NOP", "nop_refused"),
    ("gone reads=3", "Device lost", "device_lost"),
])
def test_death_without_a_report_is_found_and_recovered(guest, iommu, fault, log, cause):
    card = Card(guest)
    card.fault(fault)
    card.await_log(log)
    card.await_recovery()
    # Long enough for a late reply to have come.
    guest.run("sleep 15")
    assert card.new_faults().get(cause) == 1
    assert card.diagnose()["state"] == "running"


@quick
def test_lost_card_is_not_read_on_and_on(guest, iommu):
    card = Card(guest)
    card.health("dump clear")
    card.fault("gone resets=0")
    card.await_log("Device lost")
    assert card.dump()["buffer"] == ["ffffffff"] * 3
    guest.run("hcactl 0 clear")
    card.await_recovery()


@quick
def test_dead_card_gets_no_command_and_unloads(guest, iommu):
    card = Card(guest)
    guest.run(f"echo 1 > {PARAMETERS}/catas_reset_disable")
    card.fault("catas")
    card.await_log("Automatic recovery is off")
    before = card.stats()
    assert card.diagnose()["state"] == "dead"
    assert "DOWN" in guest.run("sleep 20; cat /sys/class/infiniband/mthca0/ports/1/state").stdout

    guest.run("timeout 5 rmmod ib_mthca")
    after = card.stats()
    assert [after[key] - before[key] for key in ("commands", "dead_commands")] == [0, 0]
    card.assert_holds_nothing()
    guest.run("modprobe ib_mthca")


@quick
@pytest.mark.parametrize("fault, log, cause", [
    ("gone reads=2", None, "read_retried"),
    ("ecc", "Corrected ECC error: DIMM 1, bank 2, row 0x345, column 0x12, lower half, "
     "on a read by the host", "ecc_corrected"),
    ("ecc overflow=1", "The ECC error FIFO overflowed", "ecc_overflow"),
    ("event type=14 subtype=0xf0 data4=0x80000000", r"Unhandled event 0e\(f0\)", "unknown_event"),
    ("event type=8", "The card sent a fatal event", "fatal_event"),
    ("event type=0x55 subtype=3", r"Unhandled event 55\(03\) on EQ", "unknown_event"),
    ("event type=5 data0=0x123456", "Async event 1 for bogus QP 00123456", "stale_event"),
])
def test_transient_fault_is_counted_and_service_goes_on(guest, iommu, fault, log, cause):
    card = Card(guest)
    resets = card.stats()["resets"]
    # The pause ends the rate limit of any earlier test's messages.
    guest.run(f"sleep 6; hcactl 0 fault {fault}; sleep 1; ibv_devinfo -d mthca0")
    if log:
        card.await_log(log)
    assert card.new_faults() == {cause: 1}
    assert card.stats()["resets"] == resets
