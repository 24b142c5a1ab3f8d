# SPDX-License-Identifier: GPL-2.0-or-later
"""A card that corrupts its replies, events and completions. It may die; the kernel may not."""

import re

import pytest

from helpers.cards import DRIVER, REPORTER, Card, alone, carries_traffic, full
from testbed.bench import Bench
from testbed.network import ipoib

# A lie can make the driver free what the card still uses, so there is no IOMMU here.
direct = pytest.mark.parametrize("iommu", [""], ids=["direct"])

# The words of each reply that the driver reads.
WORDS = {
    "QUERY_FW": [0, 1, 3, 4, 8, 9, 12, 13, 14, 16, 17, 18, 19, 20, 23, 24, 25],
    "QUERY_DEV_LIM": [4, 5, 6, 7, 8, 10, 13, 14, 15, 17, 18, 20, 21, 24, 25, 32, 33, 34, 35,
                      40, 41],
    "QUERY_ADAPTER": [2, 4, 8, 60, 63],
    "QUERY_DDR": [0, 1, 2, 3, 4],
}
QUERIES = """ibv_devinfo -v; rdma -dd resource show qp; rdma statistic
    cat /sys/class/infiniband/mthca0/{board_id,ports/1/rate,ports/1/counters/symbol_error}"""


def probe_under(guest, lies, queries="ibv_devinfo -v"):
    """Bind and use the card under each lie in turn. Return how many binds were refused."""
    card = Card(guest)
    told = card.stats()["lies"]
    refused = guest.run(f"""
        echo {card.address} > {DRIVER}/unbind
        for lie in {' '.join(repr(lie) for lie in lies)}; do
            hcactl 0 fault lie only=replies $lie
            if echo {card.address} > {DRIVER}/bind; then
                ({queries}) >/dev/null 2>&1 || true
                hcactl 0 clear; echo {card.address} > {DRIVER}/unbind
            else
                echo refused; hcactl 0 clear
            fi
        done""", timeout=1800).stdout.count("refused")
    assert card.stats()["lies"] - told >= len(lies)
    card.assert_holds_nothing()
    guest.run(f"echo {card.address} > {DRIVER}/bind; ibv_devinfo -d mthca0")
    return refused


@alone
@direct
def test_absurd_replies_are_refused_by_name(guest, iommu):
    assert probe_under(guest, ["at=QUERY_DEV_LIM word=13 value=0xffffffff"]) == 1
    assert "QUERY_DEV_LIM reports an unusable port count" in guest.console()
    assert probe_under(guest, ["at=QUERY_FW word=14 value=0x40000000"]) == 0
    assert "couldn't map catastrophic error region" in guest.console()


@alone
@direct
@pytest.mark.parametrize("card", ["sinai"])
def test_an_eq_that_never_seems_empty_does_not_lock_the_cpu_up(guest, card, iommu):
    # The consumer indexes then go to another register, so each arming interrupts at once.
    probe_under(guest, ["at=QUERY_FW word=19 value=0"])


@full
@alone
@direct
@pytest.mark.parametrize("command", WORDS)
def test_each_word_of_a_reply_at_its_extremes(guest, card, iommu, command):
    if (card, command) == ("sinai", "QUERY_DDR"):
        pytest.skip("a mem-free card is not asked about its DDR")
    refused = probe_under(guest, [f"at={command} word={word} value={value}"
                                  for word in WORDS[command] for value in (0, 0xffffffff)])
    # The driver can do without all that these two say.
    assert refused or command == "QUERY_ADAPTER" or (card, command) == ("tavor", "QUERY_FW")


@full
@alone
@direct
def test_random_replies(guest, iommu):
    seeds = range(12)
    assert probe_under(guest, [f"after=1 percent=50 seed={seed}" for seed in seeds],
                       QUERIES) < len(seeds)


@full
@pytest.mark.lab("--kernel debug --icount --no-sm --card {card} --card {card} "
                 "--append ib_core.recv_queue_size=64")
@pytest.mark.parametrize("only", ["completions", "events"])
def test_lies_under_traffic(guest, only):
    card, seeds = Card(guest), 10
    told = card.stats()["lies"]
    # A withheld completion looks like a slow one, so only a reset ends that wait.
    guest.run(f"""for seed in {{1..{seeds}}}; do
        hcactl 0 fault lie only={only} percent=25 seed=$seed
        for card in mthca0 mthca1; do ibnetdiscover -C $card >/dev/null 2>&1 & done
        sleep 3; hcactl 0 clear; devlink health test {card.handle} {REPORTER} || true
        wait; sleep 35; done""", 1800)

    assert card.stats()["lies"] - told >= seeds
    assert card.new_faults().keys() & {"bad_cqe", "stale_event", "unknown_event"}
    assert guest.run("ibnetdiscover -C mthca0").stdout.count("caguid=") == 2


@full
@pytest.mark.parametrize("mode", ["datagram", "connected"])
def test_ipoib_goes_on_after_a_false_length(guest, mode):
    card, bench = Card(guest), Bench([guest], quick=True)
    with ipoib(bench, mode):
        ping = f"ping -i 0.1 {bench.far.address}"
        bench.near.run(f"{ping} -c 3 -w 60")
        card.fault("lie only=completions word=5 value=0x7000000 count=6")
        output = bench.near.run(f"{ping} -c 10 -w 120").stdout
    card.await_log("A receive on QP [0-9a-f]{6} claims 117440512 bytes")
    assert int(re.search(r"(\d+) packets transmitted", output)[1]) > 10
    card.reload()
    carries_traffic(guest)


def posted_receives(guest):
    qp0 = guest.run("rdma -dd resource show qp link mthca0/1 type SMI").stdout
    return re.search(r"rq_outstanding (\d+)", qp0)[1]


@pytest.mark.parametrize("lie", [
    "word=0 value=0xabcdef", "word=5 value=300", "word=6 value=0x7fffffc0",
    pytest.param("word=0 mask=0xff000000 value=0xff000000", marks=full),
    pytest.param("word=7 mask=0x800000 value=0", marks=full),
    pytest.param("word=7 mask=0xff000000 value=0x55000000", marks=full)])
def test_mads_go_on_after_garbled_completions(guest, lie):
    card = Card(guest)
    query = "smpquery -C mthca0 -D nodeinfo 0,1"
    guest.run("lab-sm stop")
    before, receives = card.stats(), posted_receives(guest)
    # The first query's send and its reply are garbled, and it may fail. It must end even so,
    # with no later send to show which completion is missing.
    guest.run(f"""hcactl 0 fault lie only=completions {lie} count=2
        {query} || true; {query}""")
    after = card.stats()
    assert (after["lies"], after["resets"]) == (before["lies"] + 2, before["resets"])
    assert posted_receives(guest) == receives
    carries_traffic(guest)


def test_a_mad_whose_send_completion_is_garbled_times_out(guest):
    """ibnetdiscover has no timeout of its own, and ib_umad does not report a send that fails."""
    found = guest.run("""lab-sm stop
        hcactl 0 fault lie only=completions word=0 value=0xabcdef count=2
        timeout 20 ibnetdiscover -C mthca0; lab-sm start""").stdout
    assert found.count("caguid=") == 2
