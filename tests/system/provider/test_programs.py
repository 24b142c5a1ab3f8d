# SPDX-License-Identifier: GPL-2.0-or-later
"""What Debian's own programs do at a reset. Documentation/programs.rst has the same table."""

import itertools
import re
import signal
import time

import pytest

from helpers import storage
from helpers.cards import Card, full
from testbed.bench import Bench
from testbed.network import ipoib

with_packages = pytest.mark.lab("--card sinai --card sinai --param fast_registration=Y --avx "
                                "--package tgt,libfabric-bin,qperf")
# The client is on mthca0, and the server on mthca1.
either_end = pytest.mark.parametrize("dying", [0, 1], ids=["client", "server"])
SERVER = storage.SERVER
FOR_EVER = 10**8
ports = itertools.count(7300)


def await_traffic(guest, completions=100):
    goal, deadline = guest.stats(0)["completions"] + completions, time.monotonic() + 300
    while guest.stats(0)["completions"] < goal:
        assert time.monotonic() < deadline
        time.sleep(0.2)


def reset(guest, index):
    card = Card(guest, index)
    card.health("test")
    card.await_recovery()
    guest.run("lab-sm start")


@pytest.mark.lab("--card {card} --card {card}")
@pytest.mark.parametrize("card, dying", [
    ("tavor", 1), *(pytest.param(*each, marks=full)
                    for each in (("tavor", 0), ("sinai", 0), ("sinai", 1)))])
def test_ud_ping_pong_goes_on(guest, dying):
    """It cannot bear a lost datagram, so its client is stopped while the link is down."""
    command = f"exec ibv_ud_pingpong --events --chk --iters 1500 --port {(port := next(ports))}"
    server = guest.start(f"{command} --ib-dev mthca1")
    client = guest.start(f"lab-await tcp {port}; {command} --ib-dev mthca0 localhost")
    await_traffic(guest)
    client.kill(signal.SIGSTOP)
    guest.run("sleep 0.5")
    reset(guest, dying)
    assert client.running and server.running
    client.kill(signal.SIGCONT)
    for end in (client, server):
        assert "1500 iters" in end.wait(300).stdout


@full
@with_packages
@either_end
def test_multicast_listener_goes_on(guest, dying):
    bench = Bench([guest])
    with ipoib(bench):
        listener = bench.far.start(f"exec stdbuf -oL mckey -m 239.1.2.3 -b {SERVER}")
        listener.wait_for("joined")
        reset(guest, dying)
        bench.near.run(f"""until ping -c 1 -W 1 {SERVER}; do sleep 0.2; done
                           mckey -m 239.1.2.3 -b {bench.near.address} -s""")
        assert "data transfers complete" in listener.wait(60).stdout


@full
@with_packages
@pytest.mark.spoils
def test_tgtd_accepts_the_new_login(guest):
    bench = Bench([guest])
    with ipoib(bench):
        guest.run("truncate -s 8M /tmp/disk; mkdir -p /var/run")
        daemon = bench.far.start("exec tgtd --foreground")
        bench.far.run("""lab-await cm 3260; admin='tgtadm --lld iser --tid 1'
            $admin --op new --mode target --targetname iqn.2003-01.org.linux-iscsi:storage
            $admin --op new --mode logicalunit --lun 1 --backing-store /tmp/disk
            $admin --op bind --mode target --initiator-address ALL
            $admin --op bind --mode target --initiator-name iqn.2003-01.org.linux-iscsi:client""")
        disk = storage.log_in_iser(guest)
        for dying in (1, 0):
            writer = guest.start(f"""until [ -e /tmp/stop{dying} ]; do
                    head -c 256K /dev/urandom >/tmp/data
                    dd if=/tmp/data of={disk} bs=64K oflag=direct status=none
                    cmp -n 256K /tmp/data /tmp/disk; echo written
                done""")
            writer.wait_for("written")
            reset(guest, dying)
            writer.wait_for(f"(written\n){{{writer.output.count('written') + 2}}}", 300)
            guest.run(f"touch /tmp/stop{dying}")
            writer.wait()
        assert daemon.running
        guest.run("iscsiadm --mode node --logout")


def _rstream(side):
    return f"rstream -{side} {SERVER} -p $port -T a -S 64 -C 1 -I {FOR_EVER}"


def _fi_pingpong(command):
    return f"{command} -S 64 -d mthca1 -B $port", f"{command} -S 64 -d mthca0 -P $port {SERVER}"


# How the server listens, the two commands, and the ends that stop.
CONNECTED = {
    "rping": ("cm", f"rping -s -a {SERVER} -p $port", f"rping -c -a {SERVER} -p $port", "both"),
    "rstream": ("cm", _rstream("b"), _rstream("s"), "both"),
    "fi_pingpong": ("tcp", *_fi_pingpong(f"fi_pingpong -p verbs -e msg -I {FOR_EVER}"), "dying"),
    "qperf": ("tcp", "qperf -lp $port",
              f"qperf {SERVER} -lp $port -li mthca0 -ri mthca1 -t 600 rc_lat", "client"),
}


@full
@with_packages
@either_end
@pytest.mark.parametrize("program", CONNECTED)
def test_connected_program_reports_an_error(guest, program, dying):
    kind, server_command, client_command, who = CONNECTED[program]
    bench, port = Bench([guest]), next(ports)
    with ipoib(bench):
        server = bench.far.start(f"port={port}; {server_command}")
        bench.far.run(f"lab-await {kind} {port}")
        ends = [bench.near.start(f"port={port}; {client_command}"), server]
        await_traffic(guest)
        reset(guest, dying)
        for end in {"both": ends, "dying": [ends[dying]], "client": ends[:1]}[who]:
            done = end.wait(60, check=False)
            assert 0 < done.status < 128 or "DISCONNECT" in done.output, done.output


@full
@with_packages
def test_ofi_rxm_needs_a_small_universe(guest):
    bench = Bench([guest])
    server, client = _fi_pingpong("fi_pingpong -p 'verbs;ofi_rxm' -e rdm -I 10")
    with ipoib(bench):
        setting = f"port={(port := next(ports))}; export FI_UNIVERSE_SIZE=4; "
        bench.serve("tcp", port, setting + server, setting + client)

        setting = f"port={(port := next(ports))}; "
        refused = bench.far.start(setting + server)
        bench.far.run(f"lab-await tcp {port}")
        bench.near.start(setting + client)
        assert "Invalid argument" in refused.wait(check=False).output


def _start_mpi(guest, transports, repeats):
    rank = (f"UCX_TLS={transports} UCX_NET_DEVICES=mthca$OMPI_COMM_WORLD_RANK:1 "
            f"exec NPopenmpi -i -n {repeats} -l 64 -u 96 -p 0 -o /tmp/netpipe")
    job = guest.start("exec mpirun --allow-run-as-root --bind-to none --oversubscribe "
                      "--mca pml ucx --mca pml_ucx_tls any --mca pml_ucx_devices any "
                      f"-n 2 sh -c '{rank}'")
    job.wait_for("Now starting the main loop", 600)
    await_traffic(guest)
    return job


@full
@with_packages
@either_end
def test_mpi_job_ends_with_a_transport_error(guest, dying):
    job = _start_mpi(guest, "rc_v,ud_v", FOR_EVER)
    reset(guest, dying)
    done = job.wait(300, check=False)
    print(done.output)
    assert done.status and re.search("flushed|retry exceeded", done.output, re.I), done.output


@full
@with_packages
@either_end
def test_mpi_job_on_ud_finishes(guest, dying):
    job = _start_mpi(guest, "ud_v", 3000)
    reset(guest, dying)
    assert "Integrity check passed" in job.wait(900).output
