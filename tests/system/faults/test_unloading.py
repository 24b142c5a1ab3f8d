# SPDX-License-Identifier: GPL-2.0-or-later
"""modprobe -r does not take a card from those who depend on it."""

import pytest

from helpers.cards import DRIVER, Card, finish_holder, start_holder
from testbed.bench import Bench
from testbed.network import configure
from testbed.storage import srp_disk, srp_mounted

pytestmark = pytest.mark.lab("--icount --card {card} --card {card}")


def assert_busy(guest):
    result = guest.run("modprobe -r ib_mthca", check=False)
    assert result.status and "is in use" in result.stderr


def unload_and_load(guest):
    guest.run("lab-sm stop; modprobe -r ib_mthca; modprobe ib_mthca; lab-sm start")


def test_process_holds_the_module_until_it_loses_the_device(guest):
    cards = Card(guest, 0), Card(guest, 1)
    holder = start_holder(guest)
    assert_busy(guest)
    for card in cards:
        guest.run(f"echo {card.address} > {DRIVER}/unbind")
    unload_and_load(guest)
    finish_holder(guest, holder)


def test_disk_holds_the_module_also_between_connections(guest):
    card, bench = Card(guest), Bench([guest])
    guest.run("lab-sm start")
    with srp_disk(bench), srp_mounted(bench):
        guest.run("head -c 64k /dev/urandom | tee /tmp/dirty > /mnt/srp/dirty")
        assert_busy(guest)
        guest.run("hcactl 0 fault catas; hcactl 1 fault catas; sleep 1")
        assert_busy(guest)
        card.await_recovery()
        guest.run("sync -f /mnt/srp; dd if=/mnt/srp/dirty iflag=direct | cmp - /tmp/dirty")
    unload_and_load(guest)


@pytest.mark.spoils
def test_connected_ipoib_does_not_hold_it(guest):
    bench = Bench([guest])
    bench.far.namespace = "far"
    guest.run("lab-sm start")
    for side in (bench.far, bench.near):
        configure(side, "connected")
    guest.run(f"until ping -c 1 -W 1 -s 9000 {bench.far.address}; do sleep 1; done")
    assert "type RC" in guest.run("rdma resource show qp").stdout
    unload_and_load(guest)
