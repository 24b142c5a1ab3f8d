# SPDX-License-Identifier: GPL-2.0-or-later
"""Both ends of a connection hear that a reset has ended it."""

import pytest

from helpers.cards import Card, full
from helpers.outages import write_partitions
from testbed.bench import Bench
from testbed.network import configure, ipoib

ENDS = ("client", "server")
# The guest's clock races while the host looks at it, so a scenario is one script.
TOOLS = """
    await_log() { until dmesg | grep -q "$1"; do sleep 0.25; done; }
    connect() {
        nsenter --net=/run/netns/far idle_connections server 192.168.77.2 $1 $2 >/dev/kmsg &
        server=$!; await_log "server $1 listens"
        idle_connections client 192.168.77.2 $1 $2 >/dev/kmsg &
        client=$!; await_log "client $1 is connected"; await_log "server $1 is connected"
    }
    active() {
        await_log "Recovered as"
        until grep -q ACTIVE /sys/class/infiniband/mthca$1/ports/1/state; do sleep 0.05; done
    }
    received() { cat /sys/class/infiniband/mthca$1/ports/1/cm_rx_msgs/$2; }
    dmesg -C
"""


@pytest.fixture
def lab(boot):
    def start(options=""):
        [guest] = boot(f"--icount {options}")
        bench = Bench([guest])
        bench.far.namespace = "far"
        for side in (bench.far, bench.near):
            configure(side, "datagram")
        guest.run(f"until ping -c 1 -W 1 {bench.far.address}; do sleep 0.2; done")
        return guest, [Card(guest, 0), Card(guest, 1)]

    return start


def ending(guest, end, port=1):
    """When it was over for that end, and how."""
    found = guest.wait_for_console(rf"\[ *([\d.]+)\].* {end} {port} ended: (.*\d)")
    return float(found[1]), found[2]


def assert_told(guest, card, ends, count=1):
    for end in ends:
        time, how = ending(guest, end)
        assert how == f"disconnected={count} removed=0"
        assert time - card.log_time("Port 1: link up") < 2


@pytest.mark.parametrize("dying", [(0,), pytest.param((1,), marks=full),
                                   pytest.param((0, 1), marks=full)])
def test_both_ends_are_told_and_then_left_in_peace(lab, dying):
    guest, cards = lab()
    faults = "".join(f"hcactl {index} fault catas; " for index in dying)
    requests = guest.run(f"""{TOOLS} connect 1 3; {faults} active {dying[0]}; sleep 3
        connect 2 3; received 0 dreq; received 1 dreq; sleep 15; received 0 dreq; received 1 dreq
        kill $client $server""").stdout.split()
    assert_told(guest, cards[dying[0]], ENDS, 3)
    assert requests[:2] == requests[2:] and all(0 < int(count) <= 6 for count in requests)


def test_peer_is_told_while_our_end_is_stopped(lab):
    guest, cards = lab()
    guest.run(f"""{TOOLS} connect 1 1; kill -STOP $server; hcactl 1 fault catas; active 1; sleep 30
                  kill -CONT $server; sleep 1""")
    assert_told(guest, cards[1], ["client"])
    assert ending(guest, "server")[1] == "disconnected=1 removed=0"


@full
def test_peer_is_told_of_a_program_that_ended_while_the_card_was_away(lab):
    guest, cards = lab()
    guest.run(f"""{TOOLS} connect 1 1; hcactl 0 fault reset-fails ms=5000; hcactl 0 fault catas
                  sleep 1; kill $client; active 0; sleep 3""")
    assert_told(guest, cards[0], ["server"])


@full
def test_peer_is_told_by_a_device_that_is_registered_anew(lab):
    guest, cards = lab("--param recover_in_place=N")
    guest.run(f"{TOOLS} connect 1 1; hcactl 0 fault catas; await_log Recovered; lab-sm start; "
              "active 0; sleep 3")
    assert_told(guest, cards[0], ["server"])
    assert ending(guest, "client")[1] == "disconnected=0 removed=1"


@full
def test_a_second_fault_does_not_lose_the_news(lab):
    guest, cards = lab()
    guest.run(f"""{TOOLS} connect 1 1; lab-sm stop; hcactl 0 fault catas; sleep 20
                  hcactl 0 fault catas; sleep 20; lab-sm start; active 0; sleep 3""")
    assert_told(guest, cards[0], ENDS)


@full
def test_lost_messages_are_repeated(lab):
    guest, cards = lab("--card sinai,loss=10,qp1-loss=1 --card sinai")
    lost = "hcactl 0 stats | grep packets_lost | cut -d= -f2"
    before, after = map(int, guest.run(f"""{TOOLS} connect 1 40; kill -STOP $client; lab-sm stop
        {lost}; hcactl 0 fault catas; sleep 2; lab-sm start; sleep 30; {lost}""").stdout.split())
    assert ending(guest, "server")[1] == "disconnected=40 removed=0"
    assert after - before > 3


@full
def test_two_thousand_connections(lab):
    guest, cards = lab()
    guest.run(f"{TOOLS} connect 1 2000; hcactl 1 fault catas; active 1; sleep 3", 900)
    assert_told(guest, cards[1], ENDS, 2000)


@full
def test_peer_that_runs_stock(boot, tmp_path):
    far, near = boot(f"--cpus 1 --card sinai,cable={tmp_path}/cable --driver stock",
                     f"--cpus 1 --card sinai,cable={tmp_path}/cable")
    bench = Bench([near, far])
    with ipoib(bench):
        server = far.start(f"exec idle_connections server {bench.far.address} 1 1")
        server.wait_for("listens")
        client = near.start(f"echo pid $$; exec idle_connections client {bench.far.address} 1 1")
        server.wait_for("connected")
        pid = client.wait_for(r"pid (\d+)")[1]
        near.run(f"kill -STOP {pid}; hcactl 0 fault catas")
        assert "disconnected=1" in server.wait(60).stdout


@pytest.mark.parametrize("partition", ["", pytest.param("Own=0x8012", marks=full)])
def test_pkey_change_is_raised_only_for_a_change(boot, partition):
    [guest] = boot("--icount")
    events = guest.run(f"""lab-sm stop; {write_partitions(partition)}; lab-sm start; sleep 2
        stdbuf -oL ibv_asyncwatch -d mthca0 & sleep 1
        hcactl 0 fault catas; sleep 5; kill $!""").stdout
    assert "PORT_ACTIVE" in events and ("PKEY_CHANGE" in events) == bool(partition)
