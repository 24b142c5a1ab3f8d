# SPDX-License-Identifier: GPL-2.0-or-later
"""IP over InfiniBand between the two sides."""

import contextlib
from collections.abc import Iterator

from .bench import Bench, Side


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
