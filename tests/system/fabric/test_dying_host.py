# SPDX-License-Identifier: GPL-2.0-or-later
"""One host's card dies while four exchange checked data. make bench has the time."""

import pytest

from bench.fabric import seconds_without_ping, start_all_flows, start_flow
from mthca_lab.topology import CARD_PORTS


@pytest.mark.full
@pytest.mark.lab("--hosts 4 --card {card}")
def test_the_others_carry_on_and_the_victim_returns(guest, card):
    hosts, victim = guest.hosts, "host3"
    flows = start_all_flows(hosts)
    before = guest.stats("switch1")
    print("seconds without a ping:", seconds_without_ping(hosts["host2"], victim))

    for pair, flow in flows.items():
        if victim not in pair:
            flow.carries_on()
            continue
        ending = flow.client.wait(check=False)
        print(pair, ending.output.splitlines()[-1])
        assert ending.status == 1 and "wrong data" not in ending.output
        start_flow(hosts, *pair).carries_on()
    after = guest.stats("switch1")
    assert after["link_changes"] == before["link_changes"] + 2 * CARD_PORTS[card]
    assert after["traps_repressed"] > before["traps_repressed"]
    guest.run("grep 'num:128' /run/lab-sm/*/log")
    assert [name for name, host in hosts.items() if "Catastrophic" in host.console()] == [victim]
