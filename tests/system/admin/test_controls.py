# SPDX-License-Identifier: GPL-2.0-or-later
"""What an operator asks of the driver is done, corrected, or refused with a reason."""

import pytest

from helpers.cards import PARAMETERS, Card, reload_alone, reload_driver

pytestmark = [pytest.mark.full, pytest.mark.lab("--kernel debug --icount --no-sm --card {card}")]


def refused(result, complaint):
    assert result.status and complaint in result.stderr, result.output


def test_devlink_has_no_dump_before_a_fault_and_no_other_namespace(guest):
    reload_alone(guest)
    card = Card(guest)
    refused(card.health("dump show", check=False), "The card has had no fault")
    refused(guest.run(f"""ip netns add other; trap 'ip netns delete other' EXIT
                          devlink dev reload {card.handle} netns other""", check=False),
            "Move the RDMA device with the rdma tool")
    assert card.diagnose()["state"] == "running"


def test_devlink_says_when_the_card_does_not_start(guest):
    card = Card(guest)
    card.fault("bad-flash resets=all")
    refused(guest.run(f"devlink dev reload {card.handle}", check=False), "did not start")
    refused(card.health("recover", check=False), "did not start")
    refused(card.health("test", check=False), "not running")
    assert card.diagnose()["state"] == "failed"

    guest.run("hcactl 0 clear")
    card.health("recover")
    card.await_recovery()


@pytest.mark.parametrize("given, used", [(0, 10), (-1, 10), (60001, 60000)])
def test_poll_interval_is_kept_in_range(guest, given, used):
    path = f"{PARAMETERS}/catas_poll_ms"
    assert guest.run(f"echo {given} > {path}; cat {path}").stdout == f"{used}\n"
    guest.wait_for_console(f"Corrected catas_poll_ms to {used}")
    refused(guest.run(f"echo soon > {path}", check=False), "Invalid argument")
    reload_alone(guest)


def test_read_size_is_raised_only_on_request(guest, card):
    address = Card(guest).address
    field = " RBC=" if card == "tavor" else "MaxReadReq "
    register = "CAP_PCIX+2.w=0:c" if card == "tavor" else "CAP_EXP+8.w=0:7000"
    guest.run(f"setpci -s {address} {register}")
    for tune in (0, 1):
        reload_driver(guest, f"tune_pci={tune}")
        assert (f"{field}4096" in guest.run(f"lspci -vv -s {address}").stdout) == bool(tune)
    reload_alone(guest)
