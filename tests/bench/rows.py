# SPDX-License-Identifier: GPL-2.0-or-later
"""The rows of the report, and what each aims at."""

import math
import statistics
from dataclasses import dataclass

from . import Samples
from .live import LARGE_RAM_GIB
from .workloads import WORKLOADS


@dataclass(frozen=True)
class Row:
    title: str
    figure: str
    # Bounds on ours / stock, or with `absolute` on our own figure.
    at_most: float = math.inf
    at_least: float = 0
    absolute: bool = False

    @property
    def target(self) -> str:
        bounds = [f">= {self.at_least:g}"] * (self.at_least > 0)
        bounds += [f"<= {self.at_most:g}"] * (self.at_most < math.inf)
        return ("ours " * self.absolute + ", ".join(bounds)) if bounds else ""


@dataclass(frozen=True)
class Figure:
    median: float
    least: float
    most: float


@dataclass(frozen=True)
class Outcome:
    row: Row
    stock: Figure | None
    ours: Figure | None

    @property
    def ratio(self) -> float | None:
        if not self.stock or not self.ours or math.isinf(self.stock.median):
            return None
        if not self.stock.median:
            return math.inf if self.ours.median else 1
        return self.ours.median / self.stock.median

    @property
    def met(self) -> bool | None:
        value = self.ours.median if self.ours and self.row.absolute else self.ratio
        if value is None or not self.row.target or not self.ours:
            return None
        return self.row.at_least <= value <= self.row.at_most


def _workload_rows(name: str) -> list[Row]:
    workload = WORKLOADS[name]
    segmented = name in ("tcp-datagram", "tcp-checksums")
    under_load = name not in ("tcp-rr", "rdma-cm", "scrape")
    rows = [Row(f"{workload.title}: instructions", f"{name}:instructions",
                0.75 if segmented else 0.95)]
    if workload.is_stream:
        rows += [Row("  the sender's", f"{name}:sender", 0.5 if segmented else 1),
                 Row("  the receiver's", f"{name}:receiver", 1)]
    if name in ("rdma-cm", "scrape"):
        rows += [Row("  commands", f"{name}:commands", 0.25 if name == "scrape" else 1)]
    return rows + [Row("  interrupts, the timers' too", f"{name}:all_interrupts",
                       0.5 if under_load else 1),
                   Row("  register accesses", f"{name}:accesses", 1),
                   Row("  ns, idle time too", f"{name}:now_ns", 1)]


def _data_rows() -> list[Row]:
    steps = {"post send RC": "rc.post_send", "post send UD": "ud.post_send",
             "post receive": "rc.post_recv", "post SRQ receive": "srq.post_recv",
             "poll send": "rc.poll_send", "poll receive RC": "rc.poll_recv",
             "poll receive UD": "ud.poll_recv", "poll receive SRQ": "srq.poll_recv",
             "poll send, 16 QPs": "mixed.poll_send"}
    rows = [Row(f"{title} x{batch}: instructions", f"{step}.{batch}:instructions", 0.85)
            for title, step in steps.items() for batch in (1, 16)]
    rows += [Row("poll send, 256 QPs x1: instructions", "crowd.poll_send.1:instructions", 0.85)]
    rows += [Row(f"{title}: register accesses", f"{step}.1:accesses", 1)
             for title, step in list(steps.items())[:6]]
    return rows + [Row("data path: register reads", "data:mmio_reads", 0, absolute=True)]


def _cycle_rows(title: str, figure: str) -> list[Row]:
    return [Row(f"{title}: instructions", f"{figure}:instructions", 0.9),
            Row(f"{title}: commands", f"{figure}:commands", 1)]


def _fast_registration_rows(title: str, figure: str) -> list[Row]:
    return [Row(f"{title} at depth 32: commands", f"{figure}.32:commands", 1 / 8, absolute=True),
            Row(f"{title} at depth 32: instructions", f"{figure}.32:instructions"),
            Row(f"{title} at depth 1: instructions", f"{figure}.1:instructions"),
            Row(f"{title} at depth 1: ns", f"{figure}.1:now_ns")]


ROWS = [
    *(row for name in WORKLOADS for row in _workload_rows(name)),
    *_data_rows(),
    Row("interrupt to handler: instructions", "event.until_handler.4:instructions", 1),
    Row("whole interrupt: instructions", "event.whole_interrupt.4:instructions"),
    Row("interrupt, arm, post, poll: register accesses", "event.whole_interrupt.4:accesses", 1),
    Row("interrupt: register reads", "event.whole_interrupt.4:mmio_reads", 0, absolute=True),
    Row("64 CQs, saturated: interrupts + EQ writes", "event.saturate.2000:event_cost", 0.5),
    Row("64 CQs, saturated: instructions", "event.saturate.2000:instructions"),
    Row("64 CQs, one event in 4 us: interrupts + EQ writes", "event.pace.4000:event_cost", 0.5),
    Row("the same with timer interrupts", "event.pace.4000:event_cost_with_timers"),
    Row("completion vectors, 4 CPUs", "vectors:count", at_least=4, absolute=True),
    Row("busiest CPU: % of interrupts", "vectors:busiest", 35, absolute=True),
    Row("1 GiB of huge pages: translation entries", "huge.table:entries", 1 / 500),
    Row("1 GiB of huge pages: instructions", "huge:instructions", 0.6),
    Row("64 MiB of small pages: instructions", "small:instructions", 0.9),
    Row("one page: instructions", "page:instructions", 0.9),
    Row(f"GiB registrable with {LARGE_RAM_GIB} GiB of RAM and num_mtt_auto", "capacity:even",
        at_least=2 * LARGE_RAM_GIB, absolute=True),
    Row("the same in regions of 2^15 + 1 pages", "capacity:odd", at_least=1),
    Row("one command (query a QP): instructions", "kernel.query_qp.32:instructions"),
    *_cycle_rows("kernel QP cycle", "kernel.cycle_qps.32"),
    *_cycle_rows("kernel CQ cycle", "kernel.cycle_cqs.32"),
    *_cycle_rows("user QP cycle", "user.qp"),
    *_cycle_rows("user CQ cycle", "user.cq"),
    Row("QP cycle, 50,000 QPs against 5,000", "growth.qp", 1.2, absolute=True),
    Row("CQ cycle, 50,000 QPs against 5,000", "growth.cq", 1.2, absolute=True),
    Row("probe to ready: commands", "probe:commands", 0.5),
    Row("probe of four cards: seconds", "probe:seconds", 0.4),
    Row("idle card: register reads a second", "idle:mmio_reads", 30, absolute=True),
    Row("idle card, 2 CPUs: KiB", "idle.2:kib", 1),
    Row("idle card, 8 CPUs: KiB", "idle.8:kib", 1),
    Row("ib_write_bw, 64 bytes: Mpps in guest time", "bypass:rate", 1.02, 0.98),
    *_fast_registration_rows("SRP with fast registration, 4 KiB", "fast.srp"),
    *_fast_registration_rows("NVMe, 4 KiB", "fast.nvme"),
    Row("NFS read of 1 MiB, RDMA against TCP: instructions", "nfs.read:instructions", 0.5),
    Row("the same: commands", "nfs.read:commands"),
    Row("NFS reads and writes by turns: instructions", "nfs.mixed:instructions"),
    Row("the same: commands", "nfs.mixed:commands"),
    Row("fault to report, polled: ms", "polled:report"),
    Row("fault to report, signalled: ms", "signal:report"),
    Row("fault to device back: ms", "polled:back"),
    Row("the same with a stopped process: ms", "stopped:back"),
    Row("report to port ready: ms", "polled:ready", 1300, absolute=True),
    Row("the same with 10,000 objects and 8 GiB: ms", "loaded:ready", 3000, absolute=True),
    Row("report to first ping: s", "service:ping"),
    Row("report to first disk write: s", "service:write"),
    Row("fault to first ping, four hosts: s in host time", "fabric:ping", 3, absolute=True),
    Row("the model's RDMA writes: MB/s in host time", "model:rate", at_least=100, absolute=True),
]


def _with_derived(samples: Samples) -> Samples:
    derived = dict(samples)
    for kind in ("qp", "cq"):
        if few := samples.get(f"few.{kind}:instructions"):
            derived[f"growth.{kind}"] = [many / statistics.median(few)
                                         for many in samples[f"many.{kind}:instructions"]]
    # A round that an error poll falls into shows that poll's reads, hence the median.
    if reads := [statistics.median(rounds) for name, rounds in samples.items()
                 if name.endswith(":mmio_reads") and (".post_" in name or ".poll_" in name)]:
        derived["data:mmio_reads"] = [max(reads)]
    return derived


def _figure(rounds: list[float] | None) -> Figure | None:
    return Figure(statistics.median(rounds), min(rounds), max(rounds)) if rounds else None


def compare(stock: Samples, ours: Samples) -> list[Outcome]:
    stock, ours = _with_derived(stock), _with_derived(ours)
    return [Outcome(row, _figure(stock.get(row.figure)), _figure(ours.get(row.figure)))
            for row in ROWS if row.figure in stock or row.figure in ours]
