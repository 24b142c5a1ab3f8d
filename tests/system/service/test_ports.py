# SPDX-License-Identifier: GPL-2.0-or-later
"""What the host shows of a port is what the subnet sees."""

import re

import pytest

from helpers.cards import Card

FAR_PORT = "/sys/class/infiniband/mthca1/ports/1"
ASK_FAR_PORT = "smpquery -C mthca0 -P 1 -D"
IS_SM = 0x2


def test_sm_capability_lasts_while_its_file_is_open(guest):
    output = guest.run(f"""
        issm=$(ls /sys/class/infiniband/mthca1/device/infiniband_mad | grep issm | head -1)
        lab-sm stop; cat {FAR_PORT}/cap_mask
        cat {FAR_PORT}/cap_mask 3</dev/infiniband/$issm
        cat {FAR_PORT}/cap_mask; lab-sm start""").stdout
    before, during, after = (int(mask, 16) for mask in output.split())
    assert not before & IS_SM
    assert (during, after) == (before | IS_SM, before)


@pytest.mark.lab("--kernel debug --icount --no-sm --card sinai")
def test_a_lost_link_is_watched_only_for_a_subnet_manager(guest):
    card = Card(guest)

    def queries_after_a_reset(redirection):
        output = guest.run(f"""{{
            devlink health test pci/{card.address} reporter fw_fatal
            sleep 4; hcactl 0 stats; sleep 2; hcactl 0 stats; }} {redirection}""").stdout
        before, after = map(int, re.findall(r"command_MAD_IFC\D+(\d+)", output))
        return after - before

    assert queries_after_a_reset("3</dev/infiniband/issm0")
    assert not queries_after_a_reset("")


def test_pkeys_are_those_of_the_subnet_agent(guest):
    table = re.findall(r"0x[0-9a-f]{4}", guest.run(f"{ASK_FAR_PORT} pkeys 0,1").stdout)
    assert len(table) == 64 and table[0] != table[32]
    assert guest.run(f"cat {FAR_PORT}/pkeys/{{0..63}}").stdout.split() == table


def test_node_description_reaches_the_subnet(guest):
    answer = guest.run(f"""
        cd {FAR_PORT}/../..; old=$(<node_desc); trap 'printf %s "$old" >node_desc' EXIT
        printf 'rack 7' >node_desc; {ASK_FAR_PORT} nodedesc 0,1""").stdout
    assert answer.endswith(".rack 7\n")
