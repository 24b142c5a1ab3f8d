# SPDX-License-Identifier: GPL-2.0-or-later
"""IP over InfiniBand, and the programs that find each other through it."""

import contextlib
import shlex
from collections.abc import Iterator

from .bench import Bench, Side, expect

MPI_SECONDS = 300
# In place of ssh: hands the command to a shell in the other guest.
REMOTE_SHELL = """#!/bin/sh
host=$1; shift
echo "$*" | socat -t 1000 - TCP:$host:7100"""


def configure(side: Side, mode: str) -> None:
    mtu = 65520 if mode == "connected" else 2044
    side.guest.run(f"""
        modprobe ib_ipoib
        for link in /sys/class/infiniband/{side.device}/device/net/*; do
            [[ $(<$link/dev_port) == 0 ]] && break
        done
        echo {mode} > $link/mode
        ip link set ${{link##*/}} mtu {mtu} name to-peer
        {f'ip netns add {side.namespace}; ip link set to-peer netns {side.namespace}'
         if side.namespace else ''}""")
    side.run(f"ip -batch - <<<'address add {side.address}/24 dev to-peer\n"
             "link set to-peer up\nlink set lo up'")


def _close_connections(bench: Bench) -> None:
    """Unloading IPoIB can overtake the work that destroys its QPs, and then leaks a CQ."""
    for side in (bench.near, bench.far):
        side.run("ip link set to-peer down")
    for side in (bench.near, bench.far):
        side.guest.run("while qps=$(rdma resource show qp) || exit; "
                       "grep -q 'type RC.*ib_ipoib' <<<$qps; do sleep 0.1; done")


@contextlib.contextmanager
def ipoib(bench: Bench, mode: str = "datagram") -> Iterator[None]:
    """Join the sides by IPoIB. In one guest, a namespace keeps the traffic on the cable."""
    if bench.far.guest is bench.near.guest:
        bench.far.namespace = "far"
    try:
        for side in (bench.far, bench.near):
            configure(side, mode)
        bench.near.run(f"until ping -c 1 -W 1 {bench.far.address}; do sleep 0.2; done", 60)
        yield
        if mode == "connected":
            _close_connections(bench)
    finally:
        bench.far.namespace = ""
        for guest in {bench.near.guest, bench.far.guest}:
            guest.kill_processes()
            guest.run("modprobe -r ib_ipoib; ip -all netns delete")


def _transfer(bench: Bench, port: int) -> None:
    megabytes = 2 if bench.quick else 64
    # A prime block size, so that a repeated or lost packet cannot give the same data.
    bench.near.run("[ -e /tmp/block ] || head -c 1048583 /dev/urandom > /tmp/block")
    received, sent = bench.serve(
        "tcp", port, f"socat -b 65536 -u TCP-LISTEN:{port},reuseaddr - | cksum",
        f"cat {'/tmp/block ' * megabytes} > /tmp/data; cksum < /tmp/data; "
        f"socat -b 65536 -u /tmp/data TCP:{bench.far.address}:{port}; rm /tmp/data", 600)
    expect(f"^{sent.stdout.strip()}$", received.stdout)


def _rping(bench: Bench) -> None:
    command = f"rping -V -C 10 -S 4000 -a {bench.far.address} -p 7200"
    expect("ping data: rdma-ping-9", bench.serve("cm", 7200, f"{command} -s",
                                                 f"{command} -c -v")[1].stdout)


def ip_transfers(bench: Bench) -> None:
    for port, mode in enumerate(("datagram", "connected"), 7000):
        with bench.check(f"IPoIB, {mode}"), ipoib(bench, mode):
            _transfer(bench, port)


def connection_manager(bench: Bench) -> None:
    near, far = bench.near, bench.far
    with ipoib(bench):
        with bench.check("rping"):
            _rping(bench)
        for program, port in (("ucmatose", 7471), ("udaddy", 7174)):
            with bench.check(program):
                _, client = bench.serve("cm", port, f"{program} -b {far.address}",
                                        f"{program} -s {far.address}")
                expect("data transfers complete", client.stdout)
        with bench.check("mckey"):
            listener = far.start(f"exec stdbuf -oL mckey -m 239.1.2.3 -b {far.address}")
            listener.wait_for("joined")
            near.run(f"mckey -m 239.1.2.3 -b {near.address} -s")
            expect("data transfers complete", listener.wait(60).stdout)


def two_guests(bench: Bench) -> None:
    with ipoib(bench, "connected"):
        for direction in ("to", "from"):
            with bench.check(f"IPoIB {direction} stock"):
                _transfer(bench, 7000)
            with bench.check(f"rping {direction} stock"):
                _rping(bench)
            bench.near, bench.far = bench.far, bench.near


def mpi(bench: Bench) -> None:
    """NetPIPE's integrity test over Open MPI, allowed no transport but UCX's verbs."""
    near, far = bench.near, bench.far
    with ipoib(bench), bench.check("NetPIPE on two ranks"):
        far.run("hostname far; echo '127.0.0.1 far' >> /etc/hosts")
        for side in (near, far):
            side.run(f"echo {shlex.quote(REMOTE_SHELL)} > /tmp/remote; chmod +x /tmp/remote")
        _, job = bench.serve(
            "tcp", 7100, "socat -t 1000 TCP-LISTEN:7100,reuseaddr EXEC:bash,stderr",
            f"mpirun --allow-run-as-root --host localhost,{far.address} -n 2 --bind-to none "
            "--prtemca plm_ssh_agent /tmp/remote --mca pml ucx --mca pml_ucx_tls any "
            "--mca pml_ucx_devices any -x UCX_TLS=rc_v,ud_v -x UCX_LOG_LEVEL=info "
            "NPopenmpi -i -n 3 -u 262144 -o /tmp/netpipe", MPI_SECONDS)
        expect(r"\d{6} bytes .* Integrity check passed", job.output)
        expect("inter-node .*rc_verbs/mthca0", job.output)
