# SPDX-License-Identifier: GPL-2.0-or-later
"""IPoIB, SRP, and the programs that find each other through IPoIB."""

import shlex

from testbed.bench import Bench, expect
from testbed.network import ipoib
from testbed.storage import srp_disk, srp_login

MPI_SECONDS = 300
# In place of ssh: hands the command to a shell in the other guest.
REMOTE_SHELL = """#!/bin/sh
host=$1; shift
echo "$*" | socat -t 1000 - TCP:$host:7100"""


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


def srp(bench: Bench) -> None:
    megabytes = 1 if bench.quick else 16

    with bench.check("login, a file written and read back, logout"), srp_disk(bench):
        disk = srp_login(bench)
        sums = bench.guest.run(f"""
            mount -t ext2 {disk} /mnt/srp
            head -c {megabytes}M /dev/urandom | tee /mnt/srp/file | cksum
            umount /mnt/srp
            echo 3 > /proc/sys/vm/drop_caches
            mount -t ext2 {disk} /mnt/srp
            cksum < /mnt/srp/file
            umount /mnt/srp""", 300).stdout
        expect(rf"\A(\d+ {megabytes << 20}\n)\1\Z", sums)
