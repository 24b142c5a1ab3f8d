# SPDX-License-Identifier: GPL-2.0-or-later
"""What workloads ask of the card and the CPU, counted in interrupts and commands."""

import re
import statistics

import pytest

from bench import counted
from helpers.cards import full
from helpers.commands import make, make_refuses
from testbed.bench import Bench
from testbed.network import ipoib

pytestmark = pytest.mark.lab("--icount --card {card} --card {card}")
COUNTERS = "/sys/class/infiniband/mthca0/ports/1/counters"


def interrupts_per_packet(bench):
    """Left alone, the send and the receive have one each."""
    samples = counted.measure(bench.guest, f"bench_net udp udp {bench.far.address} 600")
    return statistics.median(samples["udp:all_interrupts"])


def test_interrupts_are_moderated_only_as_ethtool_asks(guest):
    guest.run("lab-sm start; modprobe lab_bench")
    bench = Bench([guest])
    with ipoib(bench):
        assert interrupts_per_packet(bench) == pytest.approx(2, abs=0.05)
        bench.far.run("ethtool -C to-peer rx-usecs 1000")
        assert interrupts_per_packet(bench) == pytest.approx(1, abs=0.05)
        bench.far.run("ethtool -C to-peer rx-frames 1")
        assert interrupts_per_packet(bench) == pytest.approx(2, abs=0.05)

        # Once the holdoff is over, the card is armed and the next packet does not wait.
        bench.far.run("ethtool -C to-peer rx-frames 0 rx-usecs 60000")
        times = guest.run(f"sleep 1; ping -c 3 -i 0.2 {bench.far.address}").stdout
        assert min(map(float, re.findall(r"time=([\d.]+) ms", times))) < 5


def test_each_reading_of_a_counter_is_new(guest):
    before, after, cleared = map(int, guest.run(f"""lab-sm stop
        cat {COUNTERS}/port_rcv_packets; hcactl 0 counters 1 rcv-packets=1000
        cat {COUNTERS}/port_rcv_packets; perfquery -C mthca0 -R; cat {COUNTERS}/port_rcv_packets
        lab-sm start >&2""").stdout.split())
    assert after >= before + 1000 and cleared < 10


def test_clearing_the_counters_takes_one_command(guest):
    """It changes no GID or P_Key, so the loopback QP for silent firmware is not made anew."""
    def commands(options):
        before = guest.stats(0)["commands"]
        guest.run(f"perfquery -C mthca0 {options}; sleep 1")
        return guest.stats(0)["commands"] - before

    guest.run("lab-sm start; lab-sm stop; sleep 1")
    commands("")
    reading, clearing = commands(""), commands("--reset_after_read")
    guest.run("lab-sm start")
    assert clearing == reading + 1


@full
@pytest.mark.parametrize("row, function", [("udp", r"ipoib_send \[ib_ipoib\]"),
                                           ("cq-cycle", r"mthca_eq_consume \[ib_mthca\]")])
def test_profile_names_functions_and_adds_up(row, function):
    text = make("profile", f"ROW={row}", "ARGS=--functions 200")
    assert re.search(function, text)
    modules = text.split("\n\n")[1]
    assert sum(map(float, re.findall(r"([\d.]+)%", modules))) == pytest.approx(100, abs=1)


def test_profile_lists_its_rows():
    make_refuses("'tcp-datagram', 'udp'", "profile", "ROW=tcp")
