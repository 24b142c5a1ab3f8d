# SPDX-License-Identifier: GPL-2.0-or-later
"""Reading ibnetdiscover's files, and the options of a fabric. Nothing boots."""

import re

import pytest

from helpers.topologies import EXAMPLE, facts, read_text
from mthca_lab import LabError, options, topology_file

CLEAN = EXAMPLE.read_text()
GROUPED = '''
Chassis 1 (guid 0x8f10400400e2e)
Hostname: rack 7

# Spine Nodes
vendid=0x8f1
devid=0x5a31
sysimgguid=0x8f10400400e2f\t\t# Chassis 1 (ISR9288)
switchguid=0x8f10400400e2e(8f10400400e2e)\t# ISR9288 Spine 1 Chip 1
Switch\t24 "S-0008f10400400e2e"\t\t# "MF0;core:SX6036/U1" enhanced port 0 lid 1 lmc 0
[13][ext 6]\t"H-0002c90300000010"[1](2c90300000011) \t\t# "db mlx4_1" lid 4 4xFDR10 s=4 w=2 v=4
[14][ext 5]\t"H-0002c90300000020"[1](2c90300000021) \t\t# "db mlx4_0" lid 5 1xQDR
[15]\t"H-0002c90300000030"[2](2c90300000032) \t\t# "the "1xSDR" one; $(reboot) #2" lid 6 4xSDR

Non-Chassis Nodes

devid=0x1003
Ca\t2 "H-0002c90300000010"\t\t# "db mlx4_1"
[1](2c90300000011) \t"S-0008f10400400e2e"[13][ext 6]\t\t# lid 4 lmc 0 "core" lid 1 4xFDR10
Ca\t1 "H-0002c90300000020"\t\t# "db mlx4_0" (scp)
devid=0x6278
Ca\t2 "H-0002c90300000030"\t\t# "the "1xSDR" one; $(reboot) #2"
'''


def star(descriptions):
    return 'Switch 36 "hub"\n' + "".join(
        f'Ca 1 "card{number}" # "{description}"\n[1] "hub"[{number}]\n'
        for number, description in enumerate(descriptions, 1))


def test_example_is_read():
    fabric = topology_file.read(EXAMPLE)
    assert {name: card.model for name, [card] in fabric.hosts.items()} == {
        "node1": "sinai", "node2": "tavor", "node3": "arbel", "node4": "sinai"}
    assert {name: node.ports for name, node in fabric.switches.items()} == {"left": 24, "right": 8}
    assert sorted(cable.width for cable in fabric.cables) == [1] + [4] * 7
    [card] = fabric.hosts["node3"]
    assert (card.guid, card.system_guid, card.port_guids) == (
        0x5ad0000a30000, 0x5ad000100d050, {1: 0x5ad0000a30011, 2: 0x5ad0000a30012})
    assert fabric.manager_ports() == [(fabric.hosts["node1"][0], 1)]


MESSAGES = (
    "ibwarn: [412] mad_rpc: _do_madrpc failed; dport (DR path slid 0; dlid 0; 0,1,9)",
    "ibwarn: [412] _do_madrpc: recv failed: Connection timed out",
    "ibpanic: [412] main: stat of IB device 'mthca1' failed: No such file or directory",
    "ibnetdiscover: iberror: failed: discover failed",
    "src/query_smp.c:197; umad (DR path slid 0; dlid 0; 0,1,9 Attr 0x11:0) bad status 110; x",
    "/build/rdma-core-56.1/libibnetdisc/ibnetdisc.c:94; Query Node Info; DR path slid 0",
    'WARNING failed to open node name map "/etc/names" (No such file or directory)',
    "libibverbs: Warning: no userspace device-specific driver found for uverbs0",
    'DR path slid 0; dlid 0; 0,1 -> new switch {000b8cffff00a000} portnum 0 lid 2-2 "left"',
    "[root@head ~]# ibnetdiscover",
    "me@head:~$ sudo /usr/sbin/ibnetdiscover -g",
)
VARIANTS = {
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "bom": "\ufeff" + CLEAN,
    "spaces": CLEAN.replace("\t", "    "),
    "no-break spaces": CLEAN.replace("\t", "\xa0"),
    "indented": CLEAN.replace("\n", " \n    "),
    "no blank lines": CLEAN.replace("\n\n", "\n").rstrip(),
    "comments": CLEAN.replace("\n[", '\n# [9] "retired"[1], café\n['),
    "GUIDs only in names": re.sub(r"(ca|switch)guid=.*", "", CLEAN),
    "cables at one end": re.sub(r'\[\d\]\(.*"S-.*', "", CLEAN),
    **{message[:30]: f"{message}\n" + CLEAN.replace("\n\nvendid", f"\n{message}\n\nvendid")
       for message in MESSAGES},
    "switches last": "\n\n".join(reversed(CLEAN.split("\n\n"))),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_other_spellings_give_the_same(tmp_path, variant):
    assert VARIANTS[variant] != CLEAN
    assert facts(read_text(tmp_path, VARIANTS[variant])) == facts(topology_file.read(EXAMPLE))


def test_grouping_and_other_hardware(tmp_path):
    fabric = read_text(tmp_path, GROUPED)
    assert {name: [(card.description, card.model) for card in cards]
            for name, cards in fabric.hosts.items()} == {
        "db": [("db mlx4_0", "sinai"), ("db mlx4_1", "arbel")],
        "host1": [('the "1xSDR" one; $(reboot) #2', "arbel-compat")]}
    assert fabric.switches["switch1"].description == "MF0;core:SX6036/U1"
    assert [(cable.width, cable.ddr) for cable in fabric.cables] == [
        (4, True), (1, True), (4, False)]


@pytest.mark.parametrize("rest, width, ddr", [
    ("", 4, False), ("w=1", 1, False), ("\tw=4", 4, False), (" w=12", 4, False),
    (" s=2 w=1", 1, True), (" s=1", 4, False), (' w=1 # "hub"', 1, False),
    (' # "hub" 1xDDR', 1, True), (' # "hub" 12xSDR', 4, False), (' # "hub" 2xHDR', 4, True),
    (' # "hub" 1x???', 1, False), (' # "hub" s=2 w=1 v=4', 1, True),
    (' # "w=1 4xDDR" lid 3', 4, False),
])
@pytest.mark.parametrize("other_end", ["", '[1] "a"[1]'])
def test_a_link_keeps_its_rate(tmp_path, rest, width, ddr, other_end):
    [cable] = read_text(tmp_path, f'Hca 1 "a"\n[1] "hub" [1]{rest}\nSwitch 8 "hub"\n{other_end}'
                        ).cables
    assert (cable.width, cable.ddr) == (width, ddr)


@pytest.mark.parametrize("node", ['devid=0xcf09\nCa 1 "sharp"',
                                  'Ca 1 "sharp" # "Mellanox Technologies Aggregation Node"'])
def test_an_aggregation_node_is_no_host(tmp_path, node):
    fabric = read_text(tmp_path, f'{node}\n[1](77) "hub"[36]\n' + star(["a mlx5_0", "b mlx5_0"]))
    assert (list(fabric.hosts), fabric.cabled_ports(fabric.switches["hub"])) == (["a", "b"], [1, 2])


def parse_text(folder, text, arguments=""):
    (folder / "file").write_text(text)
    return options.parse(["--topology", str(folder / "file"), *arguments.split()]).fabric


CLUSTER = star([*(f"n{number} HCA-1" for number in range(1, 24)),
                *(f"big mlx5_{number}" for number in range(9))])


def test_the_hosts_that_boot_are_chosen(tmp_path):
    fabric = parse_text(tmp_path, CLUSTER, "--boot n20,n3 --boot n7,n3")
    assert list(fabric.hosts) == ["n20", "n3", "n7"]
    assert fabric.cabled_ports(fabric.switches["hub"]) == [3, 7, 20]
    assert fabric.manager_ports() == [(fabric.hosts["n20"][0], 1)]


@pytest.mark.parametrize("text, arguments, message", [
    (CLUSTER, "", "the file has 24 hosts, .* at most 16; choose with --boot .* n16 and 8 more"),
    (CLUSTER, "--boot " + ",".join(f"n{n}" for n in range(1, 18)), "--boot names 17 hosts"),
    (CLUSTER, "--boot n1,n99", "there is no host 'n99'; there are n1, n2"),
    (CLUSTER, "--boot n1 --on n2", "there is no host 'n2'; there are n1 "),
    (CLUSTER, "--boot big", "big has 9 cards, and at most 8 fit"),
    ('Ca 1 "a"\n[1] "b"[1]\nCa 1 "b"', "--boot a", "a card of a is cabled only to hosts that"),
    ("".join(f'Ca 1 "a{n}"\n[1]({n + 1:x}) "b{n}"[1]\nCa 1 "b{n}" # "twin HCA-1"\n'
             for n in range(16_000)), "", "the file has 32000 hosts"),
], ids=range(7))
def test_a_bad_choice_of_hosts_is_refused(tmp_path, text, arguments, message):
    with pytest.raises(LabError, match=message):
        parse_text(tmp_path, text, arguments)


@pytest.mark.parametrize("speed", ["sdr", "ddr"])
def test_a_cards_speed_replaces_a_files(tmp_path, speed):
    fabric = parse_text(tmp_path, GROUPED, f"--card arbel,link-speed={speed}")
    assert {cable.ddr for cable in fabric.cables} == {speed == "ddr"}


@pytest.mark.parametrize("descriptions, names", [
    (["a HCA-1", "b.example.org mthca0", "c"], ["a", "b.example.org", "c"]),
    (["MT25204 InfiniHostLx Mellanox Technologies"] * 2, ["host1", "host2"]),
    (["localhost HCA-1", "all HCA-1", "hub HCA-1"], ["host1", "host2", "host3"]),
    (["twin HCA-1", "twin HCA-1", "host1 HCA-1"], ["host2", "host3", "host1"]),
    (["", " HCA-1", "../up HCA-1", "7 HCA-1", "nœud HCA-1"], [f"host{n}" for n in range(1, 6)]),
])
def test_hosts_get_usable_names(tmp_path, descriptions, names):
    assert list(read_text(tmp_path, star(descriptions)).hosts) == names


def test_each_subnet_gets_a_manager(tmp_path):
    fabric = read_text(tmp_path, '''Switch 8 "rail"
        Hca 2 "a"\n[1] "rail"[1]\n[2] "b"[2]
        Hca 2 "b"\n[1] "rail"[2]''')
    assert sorted((card.description, port) for card, port in fabric.manager_ports()) == [
        ("a", 1), ("a", 2)]


MISTAKES = {
    "has no Ca line": "# nothing\n",
    "line 1: expected a node, a port or a GUID .*'Swich 8": 'Swich 8 "hub"\n',
    "line 2: expected a node": 'Ca 1 "a"\n[1] "b"[1] w=narrow',
    "is not UTF-8 text": CLEAN.encode("utf-16"),
    "line 1: this is not UTF-8 text": CLEAN.encode("utf-16-le"),
    "line 1: a line may have at most 1000 characters": "#" * 10**6,
    "line 50001: a file may have at most 50000 lines": "\n" * 10**6,
    'line 24: the file has no node "H-0002c90200a40000"': CLEAN[:CLEAN.rindex("vendid")],
    'line 14: "S-000b8cffff00b000" has no port 9, only 1 to 8': CLEAN.replace('"[7]', '"[9]'),
    "line 26: line 15 has another cable": CLEAN.replace('"[24]', '"[23]'),
    "line 11: port 1 of .* has another GUID":
        CLEAN.replace("[1](2c90200a10001) \t\"S", "[1](77) \t\"S"),
    "another port has the GUID": CLEAN.replace("2c90200a40001", "2c90200a10001"),
    "line 55: .* the name or the GUID of the node on line 32":
        CLEAN.replace("caguid=0x2c90200a40000", "caguid=0x2c90200a10000"),
    "line 1: a port must follow": '[1] "a"[1]',
    "line 2: a port cannot be cabled to itself": 'Ca 1 "a"\n[1] "a"[1]',
    'line 4: "spare" has no cable': star(["a"]) + 'Ca 1 "spare"',
    "line 1: the lab has no routers": 'Rt 2 "R-0002c90300000030"',
    "line 1: .* has 255 ports; it may have from 1 to 254": 'Switch 255 "a"',
    "line 1: .* has 4 ports; it may have from 1 to 2": 'Ca 4 "a"',
    "line 2: a description may have at most 64 bytes": star(["é" * 33]),
    "line 65: one switch too many; the lab runs at most 64":
        "".join(f'Switch 8 "s{n}"\n' for n in range(65)),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_mistake_is_named(tmp_path, message):
    with pytest.raises(LabError, match=message):
        read_text(tmp_path, MISTAKES[message])


def test_hosts_option_cables_every_port():
    fabric = options.parse("--hosts 9 --card tavor --card sinai".split()).fabric
    assert list(fabric.hosts) == [f"host{number}" for number in range(1, 10)]
    assert fabric.switches["switch1"].ports == 27
    assert [fabric.cabled_ports(card) for card in fabric.hosts["host9"]] == [[1, 2], [1]]
    assert len({card.guid for cards in fabric.hosts.values() for card in cards}) == 18


def test_one_card_stands_in_for_a_files():
    fabric = options.parse(["--topology", str(EXAMPLE), "--card", "tavor"]).fabric
    assert {card.model for [card] in fabric.hosts.values()} == {"tavor"}


@pytest.mark.parametrize("arguments, message", [
    ("--hosts 17", "not a number from 1 to 16"),
    ("--hosts 16" + " --card tavor" * 8, "256 ports, and a switch at most 254"),
    ("--hosts 2 --topology FILE", "not allowed with"),
    ("--hosts 2 --icount", "a clock of its own"),
    ("--hosts 2 --on host3 -- true", "no host 'host3'; there are host1, host2"),
    ("--hosts 2 --on all", "needs a command"),
    ("--hosts 2 --card sinai,cable=x", "the lab sets 'cable'"),
    ("--hosts 2 --boot host1", "--boot needs --topology"),
    ("--on host1", "needs --hosts or --topology"),
    ("--topology /nowhere", "cannot read /nowhere: No such file"),
    ("--topology FILE --card sinai", "node2 has a cable on port 2, which a sinai lacks"),
    ("--topology FILE --card tavor --card tavor", "takes one --card"),
])
def test_bad_options_are_refused(arguments, message):
    with pytest.raises(LabError, match=message):
        options.parse([str(EXAMPLE) if word == "FILE" else word for word in arguments.split()])
