# SPDX-License-Identifier: GPL-2.0-or-later
"""Recoveries at random moments, against all that processes and an administrator can do."""

import re

import pytest

from helpers.cards import DRIVER, REPORTER, Card, carries_traffic

STRIKES = 8
# All wait for an open card, since a death before INIT_HCA would cost a minute.
# The last may unregister the device.
FAULTS = ["catas at=MAD_IFC", "catas signal=1 at=SW2HW_MPT", "eq-overflow at=MAD_IFC",
          "catas at=SW2HW_MPT after=$((RANDOM % 20 + 1))",
          "catas at=SW2HW_CQ after=$((RANDOM % 6 + 1))",
          "status at=SW2HW_CQ after=$((RANDOM % 4 + 1))"]
# An operator's recovery on top of the driver's also keeps the back-off away.
STRIKE = ("hcactl 0 clear; hcactl 0 fault {}; ibv_devinfo; sleep 0.7; "
          f"devlink health recover pci/$address {REPORTER}")
ACTIONS = [
    "rdma dev set mthca0 name foo; sleep 1; rdma dev set foo name mthca0",
    "echo 0 > /sys/devices/system/cpu/cpu1/online; sleep 1; "
    "echo 1 > /sys/devices/system/cpu/cpu1/online",
    "echo 1 > /sys/bus/pci/devices/$address/reset",
    "rdma resource show qp; rdma link; rdma statistic; ibv_devinfo",
]
REMOVALS = [
    f"echo $address > {DRIVER}/unbind; echo $address > {DRIVER}/bind",
    "rmmod ib_mthca; modprobe ib_mthca",
    "rdma dev set mthca0 netns away; sleep 1; ip netns exec away rdma dev set mthca0 netns home",
]
SCRIPT = """set +e; address={address}
    one_of() {{
        sleep $((RANDOM % 3)).$((RANDOM % 10)); local pick=$((RANDOM % $# + 1))
        eval "${{!pick}}" >/dev/null 2>&1
    }}
    meanwhile() {{ RANDOM=$1; shift; until [ -e /tmp/over ]; do one_of "$@"; done; }}
    (RANDOM=1; for ((i = 0; i < {strikes}; i++)); do one_of {faults}; done; : > /tmp/over) &
    meanwhile 2 {actions} &
    meanwhile 3 'ip address add 10.0.0.1/24 dev ib0; ip link set ib0 up
        ping -b -f -w 2 10.0.0.255' 'ip link set ib0 down' &
    for ((i = 0; ; i++)); do [ -e /tmp/over ] && break; churn $i 5 {device} || exit; done; wait"""


def quoted(commands):
    return " ".join(f"'{command}'" for command in commands)


# Only where the device stays does a process fork with a mapping. Taking the device from one
# that has makes lockdep report an inversion of the RDMA core's own locks.
@pytest.mark.full
@pytest.mark.spoils
@pytest.mark.lab("--kernel debug --iommu --card {card} --card {card} "
                 "--append 'kmemleak=on ib_core.netns_mode=0'")
@pytest.mark.parametrize("device", ["stays", "goes"])
def test_races(guest, device):
    card = Card(guest)
    faults = FAULTS[:-1] if device == "stays" else FAULTS
    guest.run("modprobe ib_ipoib; ip netns add away; ip netns attach home 1")
    output = guest.run(SCRIPT.format(
        strikes=STRIKES, address=card.address, device=device,
        faults=quoted(STRIKE.format(fault) for fault in faults),
        actions=quoted(ACTIONS + REMOVALS * (device == "goes"))), 600).stdout
    print(output, card.count_log("Reset in place"), "resets in place")
    assert any(map(int, re.findall(r"whole=(\d+)", output)))
    assert card.count_log("Reset in place") > 1
    assert device == "goes" or not card.count_log("Unregistering")

    guest.run("hcactl 0 clear; lab-sm stop; rmmod ib_mthca")
    card.assert_holds_nothing()
    guest.run("lab-leaks; modprobe ib_mthca", 600)
    carries_traffic(guest)
