# SPDX-License-Identifier: GPL-2.0-or-later
"""Unchanged tools and programs on four hosts and two switches, under both drivers."""

import re
import shlex

import pytest

from bench.fabric import start_flow
from helpers.topologies import EXAMPLE, facts, read_text
from mthca_lab import topology_file

pytestmark = [pytest.mark.full, pytest.mark.parametrize("driver", ["stock", "ours"]),
              pytest.mark.lab(f"--driver {{driver}} --topology {shlex.quote(str(EXAMPLE))}")]

PORT_GUIDS = {"node1": "0x0002c90200a10001", "node2": "0x0002c90200a20001",
              "node3": "0x0005ad0000a30011", "node4": "0x0002c90200a40001"}
ALLREDUCE = """
import ctypes, socket
mpi = ctypes.CDLL("libmpi.so.40", ctypes.RTLD_GLOBAL)
world, integer, add = (ctypes.byref(ctypes.c_char.in_dll(mpi, "ompi_mpi_" + name))
                       for name in ("comm_world", "int", "op_sum"))
rank, size = ctypes.c_int(), 20000
mpi.MPI_Init(None, None)
mpi.MPI_Comm_rank(world, ctypes.byref(rank))
ours = (ctypes.c_int * size)(*(i << rank.value for i in range(size)))
total = (ctypes.c_int * size)()
mpi.MPI_Allreduce(ours, total, size, integer, add, world)
print(socket.gethostname(), "right" if total[:] == [15 * i for i in range(size)] else "wrong")
mpi.MPI_Finalize()
"""
PARTITIONS = f"""
Default=0x7fff, ipoib, rate=2 : ALL, SELF=full;
Odd=0x0001, ipoib, rate=2 : {PORT_GUIDS["node1"]}=full, {PORT_GUIDS["node3"]}=full;
Even=0x0002, ipoib, rate=2 : {PORT_GUIDS["node2"]}=full, {PORT_GUIDS["node4"]}=full;
"""


def lids(guest):
    """Of each host's port 1."""
    listing = guest.run("lab-on all cat /sys/class/infiniband/mthca0/ports/1/lid").stdout
    return {name: int(lid, 16) for name, lid in re.findall(r"(\w+): (\w+)", listing)}


def eventually(host, command):
    host.run(f"until {command}; do sleep 0.2; done")


def reaches(host, address):
    eventually(host, f"ping -c 1 -W 1 {address}")


def all_links_are_active(host):
    eventually(host, "[ $(iblinkinfo -l | grep -c Active/) = 16 ]")


def errors(guest):
    """What ibqueryerrors shows, but for IPoIB's packets to groups with no other member."""
    listing = guest.run("ibqueryerrors --switch -s PortRcvSwitchRelayErrors", check=False).stdout
    assert "nodes checked" in listing
    return {(guid[-4:], int(port), name)
            for guid, port, counts in re.findall(r"GUID (\w+) port (\d+): (.*)", listing)
            for name in re.findall(r"\[(\w+) ==", counts)}


@pytest.mark.parametrize("options", ["", "--grouping --full"])
def test_ibnetdiscover_gives_back_the_file(guest, driver, options, tmp_path):
    found = guest.hosts["node3"].run(f"ibnetdiscover {options}").stdout
    assert facts(read_text(tmp_path, found)) == facts(topology_file.read(EXAMPLE))
    # The reader has no part in this: only the LIDs are OpenSM's choice.
    assert options or node_lines(found) == node_lines(EXAMPLE.read_text())


def node_lines(text):
    return sorted(re.sub(r"lid \d+", "", line) for line in text.splitlines()
                  if line and not line.startswith("#"))


def test_iblinkinfo_shows_each_cable(guest, driver):
    shown = re.findall(r'" *(\w+)[^"]*" +\d+ +(\d+)\[.*==\( *(\d)X.* Active/.*==> +\w+ +\d+ +(\d+)'
                       r'\[.*"(\w+)', guest.run("iblinkinfo -l").stdout)
    cables = {("node1", "1", "4", "1", "left"), ("node2", "1", "4", "2", "left"),
              ("node2", "2", "4", "2", "right"), ("node3", "1", "4", "3", "right"),
              ("node3", "2", "4", "3", "left"), ("node4", "1", "1", "4", "right"),
              ("left", "23", "4", "7", "right"), ("left", "24", "4", "8", "right")}
    assert set(shown) == cables | {cable[::-1] for cable in cables}


def test_routes_and_records_follow_the_cables(guest, driver):
    lid = lids(guest)
    host = guest.hosts["node2"]
    route = host.run(f"ibtracert {lid['node1']} {lid['node4']}").stdout
    assert re.findall(r'"(\w+)', route) == ["node1", "left", "right", "node4", "node4"]
    records = host.run("saquery NodeRecord").stdout
    assert sorted(re.findall(r"NodeDescription\.+(\w+)", records)) == [
        "left", "node1", "node2", "node2", "node3", "node3", "node4", "right"]
    assert host.run("saquery LinkRecord").stdout.count("LinkRecord dump") == 16
    rates = [re.search(r"rate\.+0x8(\d)", host.run(
        f"saquery --src-to-dst {lid['node1']}:{lid[far]}").stdout)[1] for far in ("node3", "node4")]
    assert rates == ["3", "2"]  # 10 and 2.5 Gb/s
    # By LID to one switch, and by a directed route from there.
    assert "right" in host.run(f"smpquery -c nodedesc {switch_lid(host)} 0,24").stdout


def switch_lid(host):
    return re.search(r'"left" base port 0 lid (\d+)', host.run("ibswitches").stdout)[1]


def test_a_pulled_cable_is_trapped_counted_and_routed_around(guest, driver):
    guest.run("ibqueryerrors --switch --clear-errors", check=False)
    assert errors(guest) == set()
    for port in (23, 24):
        heard = guest.stats("left")["traps_repressed"]
        guest.run(f"hcactl left link {port} down")
        eventually(guest, f"! hcactl left stats | grep -qx traps_repressed={heard}")
        for name in ("node3", "node4"):
            reaches(guest.hosts["node2"], name)
        guest.run(f"hcactl left link {port} up")
        all_links_are_active(guest)
    assert {error[:2] for error in errors(guest) if error[2] == "LinkDownedCounter"} == {
        ("a000", 23), ("a000", 24), ("b000", 7), ("b000", 8)}


def test_ipoib_broadcast_and_multicast_reach_all(guest, driver):
    guest.run("lab-on all sysctl -w net.ipv4.icmp_echo_ignore_broadcasts=0")
    ping = guest.hosts["node4"].start("stdbuf -oL ping -b -n -i 0.5 192.0.2.255")
    for number in (1, 2, 3):
        ping.wait_for(rf"from 192\.0\.2\.{number}:")
    listeners = [guest.hosts[name].start(
        "socat -u UDP-RECV:7000,ip-add-membership=239.1.2.3:ib0 -")
        for name in ("node1", "node3", "node4")]
    guest.hosts["node2"].start("""while sleep 0.3; do echo hello; done |
        socat -u - UDP-SENDTO:239.1.2.3:7000,ip-multicast-if=192.0.2.2""")
    for listener in listeners:
        listener.wait_for("hello")


def test_mpi_allreduce(guest, driver):
    guest.run(f"printf %s {shlex.quote(ALLREDUCE)} | lab-on all tee /tmp/allreduce.py")
    job = guest.run(
        "mpirun --allow-run-as-root --hostfile /etc/lab-hosts -n 4 --map-by node --bind-to none "
        "--mca pml ucx --mca pml_ucx_tls any --mca pml_ucx_devices any -x UCX_TLS=rc_v,ud_v "
        "-x UCX_NET_DEVICES=mthca0:1 -x UCX_LOG_LEVEL=info python3 /tmp/allreduce.py", timeout=900)
    assert sorted(re.findall(r"^(node\d) right$", job.stdout, re.MULTILINE)) == list(guest.hosts)
    assert re.search("inter-node .*rc_verbs/mthca0", job.output)


def test_path_migrates_when_a_cable_is_pulled(guest, driver):
    flow = start_flow(guest.hosts, "node2", "node3", "migrate")
    flow.carries_on()
    assert "migrated" not in flow.client.output
    guest.run("hcactl right link 3 down")
    for end in (flow.client, flow.server):
        end.wait_for("event: path migrated")
    flow.carries_on()
    guest.run("hcactl right link 3 up")
    all_links_are_active(guest)
    reaches(guest, "node3")


def test_standby_opensm_takes_over(guest, driver):
    standby, witness = guest.hosts["node4"], guest.hosts["node2"]
    manager = standby.start("""cd $(mktemp -d)
        printf 'sminfo_polling_timeout 3000\\npolling_retry_number 3\\n' >conf
        OSM_TMP_DIR=. OSM_CACHE_DIR=. exec stdbuf -oL opensm --config conf --log_file log""")
    manager.wait_for("Entering STANDBY")
    before = lids(guest)
    guest.run("lab-sm stop")
    manager.wait_for("Entering MASTER")
    eventually(witness, "sminfo | grep -q '0x2c90200a40001.*MASTER'")
    witness.run("hcactl node1 link 1 down; hcactl node1 link 1 up")
    all_links_are_active(witness)
    reaches(witness, "node1")
    assert lids(guest) == before
    manager.kill()
    guest.run("lab-sm start")
    eventually(witness, "sminfo | grep -q '0x2c90200a10001.*MASTER'")
    for name in guest.hosts:
        reaches(witness, name)


@pytest.mark.spoils
def test_partitions_keep_hosts_apart(guest, driver):
    guest.run(f"""mkdir -p /etc/opensm
        printf %s {shlex.quote(PARTITIONS)} >/etc/opensm/partitions.conf
        lab-sm stop; lab-sm start""")
    for number, (name, host) in enumerate(guest.hosts.items(), 1):
        own = "0x8001" if number % 2 else "0x8002"
        eventually(host, f"grep -qx {own} /sys/class/infiniband/mthca0/ports/1/pkeys/[0-3]")
        host.run(f"""ip link add link ib0 name own type ipoib pkey {own}
                     ip address add 198.51.100.{number}/24 dev own; ip link set own up""")
    node2 = guest.hosts["node2"]
    reaches(guest, "198.51.100.3")
    reaches(node2, "198.51.100.4")
    reaches(node2, "node1")  # The only full member of the default partition.
    node2.run("ip neighbour flush dev ib0")
    for address in ("198.51.100.1", "198.51.100.3", "node3"):
        assert node2.run(f"ping -c 2 -W 1 {address}", check=False).status == 1
    # It is the switch that has stopped node2's broadcast short of node3.
    assert ("b000", 3, "PortXmitConstraintErrors") in errors(guest)
