# SPDX-License-Identifier: GPL-2.0-or-later
"""What a reset forgets or changes, seen through the stock driver, which resets when it loads."""

import re

import pytest

pytestmark = pytest.mark.lab("--driver stock --card {card} --card {card}")

RELOAD = "lab-sm stop; rmmod ib_mthca; modprobe ib_mthca"
PORTS = "/sys/class/infiniband/mthca[01]/ports/1"
NEAR_PORT, FAR_PORT = (f"ibportstate -C mthca{card} -P 1 -D 0 1" for card in (0, 1))
SHOWN_BY = {"firmware": "fw_ver", "guid": "node_guid", "limits": "max_qp"}


def identity(guest, card):
    shown = dict(re.findall(r"(\w+):\s+(\S+)", guest.run(f"ibv_devinfo -v -d mthca{card}").stdout))
    return {what: shown[name] for what, name in SHOWN_BY.items()}


def changes(guest, originals):
    return [{what for what, value in identity(guest, card).items() if value != original[what]}
            for card, original in enumerate(originals)]


def await_ports(guest, file, first, second):
    guest.run(f"until [[ $(cat {PORTS}/{file}) == *{first}*{second}* ]]; do sleep 0.1; done", 30)


@pytest.mark.parametrize("first, second", [
    ("limits", "guid"), pytest.param("firmware", "limits", marks=pytest.mark.full)])
def test_changed_cards_carry_traffic(guest, first, second):
    originals = [identity(guest, card) for card in (0, 1)]
    guest.run(f"hcactl 0 fault changed what={first}; hcactl 1 fault changed what={second}")
    guest.run(f"{RELOAD}; lab-sm start; lab-pingpong rc mthca0 mthca1 --iters 5")
    assert changes(guest, originals) == [{first}, {second}]
    guest.run(f"hcactl 0 clear; hcactl 1 clear; {RELOAD}; lab-sm start")
    assert changes(guest, originals) == [set(), set()]


def test_port_settings_last_until_a_reset(guest):
    guest.run(f"lab-sm stop; {NEAR_PORT} disable")
    await_ports(guest, "phys_state", "Disabled", "Polling")
    guest.run(f"{FAR_PORT} width 1; {FAR_PORT} speed 1")
    guest.run(f"{NEAR_PORT} enable")
    await_ports(guest, "phys_state", "LinkUp", "LinkUp")
    assert re.findall(r"\d+X", guest.run(f"cat {PORTS}/rate").stdout) == ["1X", "1X"]

    guest.run(f"{FAR_PORT} disable")
    await_ports(guest, "phys_state", "Polling", "Disabled")
    guest.run(f"{RELOAD}; lab-sm start")
    assert re.findall(r"\d+X", guest.run(f"cat {PORTS}/rate").stdout) == ["4X", "4X"]
