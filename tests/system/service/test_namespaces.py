# SPDX-License-Identifier: GPL-2.0-or-later
"""The device moves to another network namespace, and comes back when that is deleted."""

import pytest

from helpers.cards import PARAMETERS, Card, carries_traffic, reload_module

pytestmark = pytest.mark.spoils
SM_LOG = "/run/lab-sm/mthca0-1/log"


def trap_reaches_the_sm(guest, prefix=""):
    """Opening issm changes the port's capabilities, which the firmware reports by trap 144."""
    guest.run(f"""
        traps() {{ grep -c 'num:144' {SM_LOG} || true; }}; before=$(traps)
        {prefix} sh -c 'cd /sys/class/infiniband/mthca1/device/infiniband_mad
            : < /dev/infiniband/$(dirname $(grep -lx 1 issm*/port))'
        for ((i = 0; $(traps) == before; i++)); do ((i < 20)); sleep 1; done""")


def test_traps_flow_wherever_the_device_is(guest):
    guest.run("lab-sm start; rdma system set netns exclusive; ip netns add other")
    trap_reaches_the_sm(guest)

    guest.run("rdma dev set mthca1 netns other")
    trap_reaches_the_sm(guest, "ip netns exec other")

    guest.run("""ip netns delete other
        until [ -e /sys/class/infiniband/mthca1/device/infiniband_verbs ]; do sleep 0.1; done""")
    trap_reaches_the_sm(guest)
    reload_module(guest)
    carries_traffic(guest)


@pytest.mark.full
def test_every_kind_of_stop_after_a_move(guest):
    card = Card(guest, 1)
    guest.run("lab-sm stop; rdma system set netns exclusive; ip netns add other")
    move = "rdma dev set mthca1 netns other"
    guest.run(f"{move}; devlink dev reload {card.handle}; {move}; hcactl 1 fault catas")
    card.await_log("Recovered as mthca1")
    guest.run("ip netns exec other ibv_devinfo -d mthca1")

    guest.clear_console()
    guest.run(f"echo N >{PARAMETERS}/recover_in_place; hcactl 1 fault catas")
    card.await_recovery()
    guest.run(f"{move}; rmmod ib_mthca")
    card.assert_holds_nothing()
