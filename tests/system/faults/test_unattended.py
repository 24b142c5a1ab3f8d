# SPDX-License-Identifier: GPL-2.0-or-later
"""A server that nobody watches: the driver keeps trying, keeps a history, and raises alerts."""

import json
import re
import time

import pytest

from helpers.cards import DRIVER, PARAMETERS, Card, alone, parameter, quick, slow, variants

pytestmark = alone
BAD_FLASH = "bad-flash resets=all"


def fail_card(card, then):
    """In one command, since the guest's clock races between two."""
    return card.guest.run(f"""hcactl 0 fault {BAD_FLASH}; hcactl 0 fault catas; sleep 20
                              {then}""").stdout


@quick
def test_failed_card_comes_back_by_itself(guest, iommu):
    card = Card(guest)
    card.reload()
    registration = card.registration()
    with parameter(guest, "catas_poll_ms", 5000):
        diagnosis, counter = fail_card(card, f"""sleep 1000
            devlink -j health diagnose {card.handle} reporter fw_fatal
            cat /sys/class/infiniband/mthca0/hw_counters/bad_flash
            hcactl 0 clear; sleep 302""").splitlines()
    assert card.diagnose()["state"] == "running"
    card.await_recovery()
    assert card.registration() == registration

    # Six quick resets, and seven slow ones of which three are logged.
    failed = json.loads(diagnosis)
    assert failed["state"] == "failed"
    assert failed["faults"]["bad_flash"] == int(counter) == card.before["faults"]["bad_flash"] + 13
    assert card.count_log("Failed to start") == 6 + 3
    assert re.findall(r"next try in (\d+) s", guest.console()) == ["10", "20", "40", "160"]

    for history, path in ((failed["history"], "none"), (card.diagnose()["history"], "in_place")):
        assert [(fault["cause"], fault["repeats"], fault["path"]) for fault in history[-2:]] == [
            ("internal_error", 0, path), ("bad_flash", 12, path)]
    assert card.reporter()["state"] == "healthy"


@slow
def test_operator_can_end_the_retries(guest, iommu):
    card = Card(guest)
    card.reload()
    switch = f"{PARAMETERS}/catas_reset_disable"
    fail_card(card, f"echo 1 > {switch}; hcactl 0 clear; sleep 400")
    assert card.count_log("Automatic recovery is off") == 1
    assert card.diagnose()["state"] == "failed"
    guest.run(f"echo 0 > {switch}")
    card.health("recover")
    card.await_recovery()


@slow
def test_card_that_dies_of_its_objects_gets_a_new_device(guest, iommu):
    card = Card(guest)
    card.reload()
    guest.run("hcactl 0 fault catas at=SW2HW_CQ resets=6; hcactl 0 fault eq-overflow")
    card.await_recovery()
    [first] = [fault for fault in card.diagnose()["history"] if fault["cause"] == "eq_overflow"]
    assert (first["path"], first["reason"]) == ("new_device", "the card does not come back")


@slow
def test_refused_command_in_a_resume(guest, iommu):
    card = Card(guest)
    guest.run("hcactl 0 fault status at=INIT_HCA; lab-suspend; sleep 5")
    assert card.count_log("Failed to start") == 1
    assert card.diagnose()["state"] == "running"


@quick
def test_an_operators_tests_do_not_count(guest, iommu):
    card = Card(guest)
    card.reload()
    guest.run(f"""for i in {{1..7}}; do
        devlink health test {card.handle} reporter fw_fatal; sleep 2; done""")
    assert card.count_log("Recovered as") == 7
    assert card.diagnose()["strikes"] == 0


@slow
def test_failed_reload_leaves_no_flag_behind(guest, iommu):
    card = Card(guest)
    assert "did not start" in guest.run(f"""hcactl 0 fault {BAD_FLASH}
        ! devlink dev reload {card.handle} && hcactl 0 clear""").stderr
    card.await_recovery()
    assert "reload_failed" not in guest.run(f"devlink dev show {card.handle}").stdout


def probe(guest, card, fault):
    return guest.run(f"""echo {card.address} > {DRIVER}/unbind; hcactl 0 fault {fault}
                         echo {card.address} > {DRIVER}/bind""", check=False).status == 0


@variants("fault", ["status at=INIT_HCA resets=1"], ["catas at=SW2HW_EQ resets=1"])
def test_probe_is_repeated(guest, iommu, fault):
    card = Card(guest)
    assert probe(guest, card, fault)
    assert card.count_log("Trying to start the card again") == 2
    command = re.search(r"at=(\w+)", fault)[1]
    dumps = guest.console().split("Before fault")[1:]
    assert [bool(re.search(rf"  -?\d+ us: {command} \(modifier \w+\), (?!OK)", dump))
            for dump in dumps] == [True, True]
    assert [fault["path"] for fault in card.diagnose()["history"]] == ["new_device"] * 2


@slow
@pytest.mark.parametrize("fault, tries", [
    ("status at=INIT_HCA resets=all", 3), ("hang at=INIT_HCA resets=all", 2), (BAD_FLASH, 1)])
def test_probe_ends(guest, iommu, fault, tries):
    card = Card(guest)
    assert not probe(guest, card, fault)
    assert card.count_log("Failed to start") == tries
    guest.run(f"hcactl 0 clear; echo {card.address} > {DRIVER}/bind")


@quick
def test_dump_says_which_fault_it_is(guest, iommu):
    card = Card(guest)
    card.health("dump clear")
    guest.run("""hcactl 0 fault catas type=parity; sleep 120
                 hcactl 0 fault catas type=ddr; sleep 2""")
    first, second = card.diagnose()["history"][-2:]
    assert (first["cause"], second["cause"]) == ("parity_error", "ddr_data_error")
    assert second["time"] - first["time"] >= 119
    assert second["date"] == time.strftime("%F %T UTC", time.gmtime(second["time"]))
    assert second["path"] == "in_place" and second["recovery_ms"] >= 1000

    kept = card.dump()
    assert all(kept[key] == first[key] for key in ("fault", "date", "cause", "buffer"))
    assert card.count_log(
        f"This is fault {second['fault']}. devlink last dumped fault {first['fault']};") == 1

    # Two minutes of heartbeats have not pushed out the commands of the restart.
    card.health("dump clear")
    latest = card.dump()
    assert latest["fault"] == second["fault"]
    commands = latest["commands"]
    assert [command["command"] for command in commands].count("NOP") == 1
    assert commands[0]["before_us"] > 100e6 > commands[-1]["before_us"]
    assert all(command["took_us"] < 1e6 for command in commands)


@quick
def test_each_change_of_health_is_a_uevent(guest, iommu):
    card = Card(guest)
    events = guest.run("""udevadm monitor --kernel --property --subsystem-match=pci > /tmp/events &
        until grep -q KERNEL /tmp/events; do sleep 1; done
        hcactl 0 fault late ms=9000 at=NOP; sleep 25; hcactl 0 fault catas type=ddr; sleep 5
        kill $!; cat /tmp/events""").stdout
    assert re.findall(r"MTHCA_HEALTH=(\w+)", events) == [
        "unresponsive", "running", "dead", "recovering", "running"]
    assert events.count(f"PCI_SLOT_NAME={card.address}") == 5
    number = card.diagnose()["history"][-1]["fault"]
    assert events.count(f"MTHCA_CAUSE=ddr_data_error\nMTHCA_FAULT={number}\n") == 3
