# SPDX-License-Identifier: GPL-2.0-or-later
"""Whole workloads between two cards of one guest under --icount. The figures count both ends."""

import contextlib
import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from mthca_lab.session import Session
from testbed.bench import Bench
from testbed.network import ipoib
from testbed.storage import srp_disk, srp_login

from . import Samples
from .counted import measure

# Each setting gives what its workloads are aimed at.
Setting = Callable[[Bench], contextlib.AbstractContextManager[str]]


@contextlib.contextmanager
def _datagram_mode(bench: Bench) -> Iterator[str]:
    with ipoib(bench, "datagram"):
        yield bench.far.address


@contextlib.contextmanager
def _connected_mode(bench: Bench) -> Iterator[str]:
    with ipoib(bench, "connected"):
        yield bench.far.address


@contextlib.contextmanager
def _srp(bench: Bench) -> Iterator[str]:
    with srp_disk(bench):
        # Otherwise the first rounds would also pay for the target's memory.
        bench.guest.run("dd if=/dev/zero of=/tmp/disk bs=1M count=64 conv=notrunc status=none")
        yield srp_login(bench)


def _port(bench: Bench) -> contextlib.AbstractContextManager[str]:
    return contextlib.nullcontext(f"/sys/class/infiniband/{bench.near.device}/ports/1")


def _cards(bench: Bench) -> contextlib.AbstractContextManager[str]:
    return contextlib.nullcontext("")


@dataclass(frozen=True)
class Workload:
    title: str
    setting: Setting
    command: str
    # Of one operation, if its throughput is of interest.
    size: int = 0

    @property
    def is_latency(self) -> bool:
        return bool({"polled", "latency", "beside"} & set(self.command.split()))


KIB, MIB = 2**10, 2**20


def _verbs(title: str, arguments: str, size: int = 0) -> Workload:
    return Workload(f"verbs, {title}", _cards, f"bench_verbs {{name}} {arguments}", size)


def _ip(mode: str, title: str, kind: str, arguments: str, size: int = 0) -> Workload:
    return Workload(f"IPoIB {mode}, {title}",
                    _datagram_mode if mode == "datagram" else _connected_mode,
                    f"bench_net {{name}} {kind} {{target}} {arguments}", size)


def _ip_latencies(mode: str) -> dict[str, Workload]:
    return {f"{mode}-small": _ip(mode, "TCP request of 100 B", "latency", "1000 100"),
            f"{mode}-beside": _ip(mode, "the same beside a stream", "beside", "1000 100"),
            f"{mode}-large": _ip(mode, "TCP request of 20 kB", "latency", "400 20000")}


def _disk(title: str, arguments: str, size: int = 0) -> Workload:
    return Workload(f"SRP, {title}", _srp, f"bench_io {{name}} {{target}} {arguments}", size)


def _connection(depth: int) -> Workload:
    return Workload(f"rdma_cm, connection with queues of {depth}", _datagram_mode,
                    f"bench_cm {{name}} {{target}} {depth} 10")


WORKLOADS = {
    "verbs-polled": _verbs("polled send of 24 B", "polled 24 1000"),
    "verbs-small": _verbs("send of 24 B", "latency 24 1000"),
    "verbs-beside": _verbs("the same beside a stream", "beside 24 1000"),
    "verbs-large": _verbs("send of 96 KiB", f"latency {96 * KIB} 400"),
    "write-small": _verbs("RDMA write of 24 B", "write 24 2000"),
    "write-large": _verbs("RDMA write of 96 KiB", f"write {96 * KIB} 50", 96 * KIB),
    "register-small": _verbs("registration of 12 KiB", f"register {12 * KIB} 50"),
    "register-large": _verbs("registration of 24 MiB", f"register {24 * MIB} 3"),
    **_ip_latencies("datagram"),
    "tcp-datagram": _ip("datagram", "MiB of TCP", "stream", "24", MIB),
    "udp": _ip("datagram", "UDP packet of 64 B", "udp", "1500"),
    "tcp-rr": _ip("datagram", "TCP request of 64 B", "rr", "200"),
    "rdma-cm": _connection(16),
    "rdma-cm-large": _connection(3000),
    **_ip_latencies("connected"),
    "tcp-connected": _ip("connected", "MiB of TCP", "stream", "32", MIB),
    "udp-connected": _ip("connected", "UDP packet of 64 B", "udp", "1500"),
    "srp-small": _disk("read of 4 KiB", "r 4 latency 1000"),
    "srp-beside": _disk("the same beside a stream", "r 4 beside 1000"),
    "srp-large": _disk("read of 192 KiB", "r 192 latency 400"),
    "srp-read": _disk("read of 4 KiB at depth 32", "r 4 32 2000"),
    "srp-write": _disk("write of 1 MiB at depth 4", "w 1024 4 48", MIB),
    "scrape": Workload("sysfs, scrape of a port", _port,
                       "bench_scrape {name} {target}/{{counters/*,state,phys_state,rate}}"),
}
# Those whose instructions are counted.
COUNTED = ["tcp-datagram", "udp", "tcp-rr", "rdma-cm", "tcp-connected", "srp-read", "srp-write",
           "scrape"]


def run(guest: Session, names: Iterable[str]) -> Samples:
    samples: Samples = {}
    guest.run("modprobe lab_bench")
    for setting, group in itertools.groupby(names, lambda name: WORKLOADS[name].setting):
        with setting(Bench([guest])) as target:
            for name in group:
                samples |= measure(guest, WORKLOADS[name].command.format(name=name, target=target))
    return samples


def workloads(guest: Session) -> Samples:
    return run(guest, COUNTED)
