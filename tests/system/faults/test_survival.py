# SPDX-License-Identifier: GPL-2.0-or-later
"""The server's services go on after a fault, with no command typed."""

import pytest

from helpers.cards import REPORTER, Card, all_cards, full, quick, slow, variants
from helpers.storage import set_srp_delay
from testbed.bench import Bench
from testbed.network import ipoib
from testbed.storage import CONFIGFS, srp_disk, srp_mounted

# Debian's kernel has ext4 and bonding. The soak and the races bring the sanitizers.
pytestmark = [pytest.mark.lab("--icount --card {card} --card {card} {iommu}"), all_cards]
NEAR, FAR = "hcactl 0 fault catas delay=2", "hcactl 1 fault catas delay=2"
ENDS = {"near": NEAR, "far": FAR, "both": f"{NEAR}; {FAR}"}
# More than a pipe holds with pages of 64 KiB, so that cat ends only once its reader has begun.
DATA = "[ -e /tmp/data ] || head -c 1088K /dev/urandom > /tmp/data"


def settle(guest):
    cards = Card(guest, 0), Card(guest, 1)
    guest.run(f"lab-sm start; {DATA}")
    return cards


def identities(guest):
    """What new devices, or a new OpenSM, would change."""
    return guest.run("""cat /run/lab-sm/*/pid; stat -c '%n %i' /dev/infiniband/*
        ip -o link; ip -o address; ip route; ip -n far -o link; ip -n far -o address""").stdout


def transfer_through(bench, disturbance, address):
    """One TCP connection, with the disturbance while data is in flight."""
    kind = "TCP6" if ":" in address else "TCP"
    received, sent = bench.serve(
        "tcp", 7000, f"socat -u {kind}-LISTEN:7000,reuseaddr - | cksum",
        f"""{{ cat /tmp/data; {disturbance}; cat /tmp/data; sleep 1; cat /tmp/data; }} |
            socat -u - {kind}:{address}:7000; cat /tmp/data{{,,}} | cksum""")
    assert received.stdout == sent.stdout


@variants("mode", ["datagram", "connected"], [])
@pytest.mark.parametrize("end", [pytest.param("near", marks=full),
                                 pytest.param("far", marks=full), "both"])
def test_tcp_connection_finishes(guest, card, iommu, mode, end):
    cards, bench = settle(guest), Bench([guest])
    with ipoib(bench, mode):
        guest.run("ip route add 10.9.0.0/16 via 192.168.77.2; sleep 5")
        before = identities(guest)
        transfer_through(bench, ENDS[end], bench.far.address)
        guest.run("sleep 5")
        assert identities(guest) == before
    assert [hca.count_log("Recovered") for hca in cards] == [end != "far", end != "near"]


@slow
@pytest.mark.parametrize("how", ["aer", "recover", "suspend", "pci-reset", "hang"])
def test_every_cause_keeps_the_connection(guest, card, iommu, how):
    if (how, card) == ("aer", "tavor"):
        pytest.skip("PCI-X has no AER")
    (hca, _), bench = settle(guest), Bench([guest])
    reporter = f"{hca.handle} {REPORTER}"
    with ipoib(bench):
        transfer_through(bench, {
            "aer": "hcactl 0 fault aer fatal=1", "suspend": "lab-suspend",
            "recover": f"""devlink health set {reporter} auto_recover false; {NEAR}; sleep 5
                devlink health recover {reporter}
                devlink health set {reporter} auto_recover true""",
            "pci-reset": f"echo 1 > /sys/bus/pci/devices/{hca.address}/reset",
            "hang": "hcactl 0 fault hang"}[how], bench.far.address)
    assert hca.count_log("Reset in place") == 1


@slow
@pytest.mark.parametrize("end", ENDS)
def test_ipv6_and_multicast_on_a_partition(guest, card, iommu, end):
    guest.run("""lab-sm stop; mkdir -p /etc/opensm
        printf '%s, ipoib : ALL=full;\\n' Default=0x7fff Blue=0x12 > /etc/opensm/partitions.conf""")
    settle(guest)
    bench = Bench([guest])
    with ipoib(bench):
        for number, side in enumerate((bench.near, bench.far), 1):
            side.run(f"""ip link add link to-peer name blue type ipoib pkey 0x8012
                ip address add fd12::{number}/64 dev blue nodad; ip link set blue up""")
        guest.run("until ping -c 1 -W 1 fd12::2; do sleep 1; done")
        transfer_through(bench, ENDS[end], "[fd12::2]")
        guest.run("until ping -L -c 1 -W 1 ff02::1%blue; do sleep 1; done")
    guest.run("rm /etc/opensm/partitions.conf; lab-sm stop")


@slow
def test_bond_keeps_its_member(guest, card, iommu):
    settle(guest)
    bench = Bench([guest])
    with ipoib(bench):
        guest.run(f"""modprobe bonding; ip address flush to-peer; ip link set to-peer down
            ip link add bond type bond mode active-backup miimon 100
            ip link set to-peer master bond; ip link set bond up
            ip address add {bench.near.address}/24 dev bond
            until ping -c 1 -W 1 {bench.far.address}; do sleep 1; done""")
        transfer_through(bench, NEAR, bench.far.address)
        assert "Link Failure Count: 1" in guest.run("cat /proc/net/bonding/bond").stdout
        guest.run("ip link delete bond")


def write_through(guest, disturbance, before=""):
    guest.run(f"""{before}
        for i in 1 2 3; do
            dd if=/tmp/data of=/mnt/srp/$i bs=64K oflag=direct conv=fsync status=none &
            if [ $i = 2 ]; then {disturbance}; fi; wait $!; done
        sleep 1; sync; echo 3 > /proc/sys/vm/drop_caches
        for i in 1 2 3; do cmp /tmp/data /mnt/srp/$i; done""", 300)
    assert "I/O error" not in guest.console()


@variants("end", ["both"], ["near", "far"])
@pytest.mark.parametrize("srq", [pytest.param(0, marks=full, id="rq"), pytest.param(1, id="srq")])
def test_srp_disk_stays_mounted(guest, card, iommu, end, srq):
    settle(guest)
    bench = Bench([guest])
    with srp_disk(bench):
        guest.run(f"echo {srq} > {CONFIGFS}/target/srpt/*:*/tpgt_1/attrib/use_srq")
        with srp_mounted(bench):
            set_srp_delay(guest)
            write_through(guest, ENDS[end])
    # With an SRQ, Linux 6.12's target warns at the end of any session, of a cache it never had.
    assert all(srq and "srpt_cache_put" in problem for problem in guest.take_problems())
    assert "reconnect succeeded" in guest.console()


@slow
def test_srp_disk_outlives_a_suspend(guest, card, iommu):
    settle(guest)
    bench = Bench([guest])
    # In turn, and the initiator first: one guest holds both ends.
    bench.near, bench.far = bench.far, bench.near
    with srp_disk(bench), srp_mounted(bench):
        write_through(guest, "wait $!; echo 0 > /sys/power/pm_async; lab-suspend")
    assert "reconnect succeeded" in guest.console()


@quick
@pytest.mark.parametrize("end", [0, 1], ids=["near", "far"])
def test_opensm_need_not_wait_for_its_next_sweep(guest, card, iommu, end):
    guest.run("lab-sm stop; mkdir -p /etc/opensm; echo sweep_interval 0 > /etc/opensm/opensm.conf")
    settle(guest)
    states = guest.run(f"""sleep 20; hcactl {end} fault catas signal=1; sleep 5
        cat /sys/class/infiniband/*/ports/*/state
        rm /etc/opensm/opensm.conf; lab-sm stop""").stdout
    assert set(states.splitlines()) == {"4: ACTIVE"}


@quick
@pytest.mark.spoils
@pytest.mark.parametrize("end", [0, pytest.param(1, marks=full)], ids=["near", "far"])
def test_srp_disk_outlives_a_sweep_that_finds_the_port_down(guest, card, iommu, end):
    """OpenSM then ignores traps until its next sweep, which is after ib_srp's default try."""
    hca = settle(guest)[end]
    bench = Bench([guest])
    guest.run("lab-udev")
    with srp_disk(bench), srp_mounted(bench):
        write_through(guest, f"hcactl {end} fault catas signal=1", before="""sleep 20
            mads() { hcactl 1 stats | grep command_MAD_IFC; }
            idle=$(mads); while [ $(mads) = $idle ]; do sleep 0.1; done; sleep 9.3""")
    assert hca.log_time("Port 1: link up") - hca.log_time("Catastrophic error") > 10


@quick
def test_listening_server_accepts_again(guest, card, iommu):
    settle(guest)
    bench = Bench([guest])
    rping = f"rping -V -C 3 -a {bench.far.address} -p 7200"
    with ipoib(bench):
        server = bench.far.start(f"exec {rping} -s -P")
        bench.far.run("lab-await cm 7200")
        guest.run(f"""{rping} -c; {ENDS['both']}; sleep 1
            until ping -c 1 -W 1 {bench.far.address}; do sleep 1; done; {rping} -c""")
        assert server.running


@slow
@pytest.mark.parametrize("program", [
    "ibv_rc_pingpong -n 10000000", "ibv_rc_pingpong -n 10000000 -e",
    "ib_write_bw -F --use_old_post_send -n 10000000"], ids=["polls", "sleeps", "ib_write_bw"])
@pytest.mark.lab("--kernel debug --provider stock --card {card} --card {card} {iommu}")
def test_unmodified_program_gets_an_error(guest, card, iommu, program):
    hca, _ = settle(guest)
    guest.start(f"exec {program} -d mthca1")
    guest.run("lab-await tcp 18515")
    before = hca.stats()["completions"]
    client = guest.start(f"exec {program} -d mthca0 localhost")
    # More than OpenSM and IPoIB account for, or the fault could precede the program's QP.
    while hca.stats()["completions"] < before + 500:
        assert client.running, client.output
    hca.fault("catas")
    error = "Failed status" if guest.options.provider == "ours" else "poll CQ failed"
    assert error in client.wait(check=False).output
    hca.await_recovery()
