# SPDX-License-Identifier: GPL-2.0-or-later
"""The rows of the report, and what each aims at."""

import math
import statistics
from dataclasses import dataclass

from . import Samples
from .live import LARGE_RAM_GIB
from .timed import ENDS, PUBLISHED
from .workloads import COUNTED, WORKLOADS

# A smaller difference between the drivers is not marked.
TOLERANCE = 0.02
LATENCY_BOUND = 1.1


@dataclass(frozen=True)
class Row:
    title: str
    figure: str
    # Bounds on ours / stock, or with `absolute` on our own figure.
    at_most: float = math.inf
    at_least: float = 0
    absolute: bool = False
    more_is_better: bool = False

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
    # The medians at the two ends of the assumed times.
    ends: list[float]


@dataclass(frozen=True)
class Outcome:
    row: Row
    stock: Figure | None
    ours: Figure | None

    @property
    def ratio(self) -> float | None:
        if not self.stock or not self.ours or math.isinf(self.stock.median):
            return None
        return _ratio(self.stock.median, self.ours.median)

    @property
    def end_ratios(self) -> list[float]:
        if not self.stock or not self.ours:
            return []
        return [_ratio(*pair) for pair in zip(self.stock.ends, self.ours.ends)
                if not math.isinf(pair[0])]

    def _is_worse(self, ratio: float) -> bool:
        return ratio < 1 - TOLERANCE if self.row.more_is_better else ratio > 1 + TOLERANCE

    @property
    def worse(self) -> bool:
        return self.ratio is not None and self._is_worse(self.ratio)

    @property
    def worse_at_an_end(self) -> bool:
        return any(map(self._is_worse, self.end_ratios))

    @property
    def met(self) -> bool | None:
        value = self.ours.median if self.ours and self.row.absolute else self.ratio
        if value is None or not self.row.target or not self.ours:
            return None
        others = self.ours.ends if self.row.absolute else self.end_ratios
        return all(self.row.at_least <= each <= self.row.at_most for each in (value, *others))


def _ratio(stock: float, ours: float) -> float:
    if not stock:
        return math.inf if ours else 1
    return ours / stock


def _timed_row(title: str, figure: str, at_most: float = math.inf) -> Row:
    return Row(title, f"{figure}@{PUBLISHED}", at_most)


def _rate_row(title: str, figure: str) -> Row:
    return Row(title, f"{figure}@{PUBLISHED}", more_is_better=True)


def _timed_rows(name: str) -> list[Row]:
    workload = WORKLOADS[name]
    if workload.is_latency:
        return [_timed_row(f"{workload.title}: median us", f"{name}:median_us", LATENCY_BOUND),
                _timed_row("  99th percentile", f"{name}:p99_us", LATENCY_BOUND)]
    if workload.size:
        return [_rate_row(f"{workload.title}: % of the limit", f"{name}:share")]
    return [_rate_row(f"{workload.title}: a second", f"{name}:rate")]


def _counted_rows(name: str) -> list[Row]:
    rows = [Row(f"{WORKLOADS[name].title}: instructions", f"{name}:instructions", 1)]
    if name in ("rdma-cm", "scrape"):
        rows += [Row("  commands", f"{name}:commands", 1)]
    return rows + [Row("  interrupts, the timers' too", f"{name}:all_interrupts"),
                   Row("  register accesses", f"{name}:accesses")]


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


def _call_rows(calls: str, label: str, at_most: float) -> list[Row]:
    """Stock's provider has only the old calls, so it makes those in both sets."""
    steps = {"post send RC": "rc.post_send", "post send inline": "inline.post_send",
             "post send UD": "ud.post_send", "post receive": "rc.post_recv",
             "post SRQ receive": "srq.post_recv", "poll send": "rc.poll_send",
             "poll receive": "rc.poll_recv", "poll receive SRQ": "srq.poll_recv"}
    figures = {f"{title} x{batch}": f"{step}.{batch}"
               for title, step in steps.items() for batch in (1, 16)}
    figures |= {"poll nothing": "poll_nothing.1", "ping-pong, one end": "ping_pong"}
    return [Row(f"{label}, {title}: instructions", f"{calls}.{figure}:instructions", at_most)
            for title, figure in figures.items()]


def _cycle_rows(title: str, figure: str) -> list[Row]:
    return [Row(f"{title}: instructions", f"{figure}:instructions", 1),
            Row(f"{title}: commands", f"{figure}:commands", 1)]


def _fast_registration_rows(title: str, figure: str) -> list[Row]:
    return [_rate_row(f"{title} at depth 1: a second", f"{figure}.1:rate"),
            _rate_row(f"{title} at depth 32: a second", f"{figure}.32:rate"),
            _timed_row("  commands", f"{figure}.32:commands")]


def _outage_rows(title: str, sign: str) -> list[Row]:
    return [_timed_row(f"fault to {title}: s", f"service:{sign}"),
            _timed_row("  the slowest", f"slowest.service:{sign}")]


ROWS = [
    _rate_row("the limit of link and bus: MB/s", "limit:mb"),
    *(row for name in WORKLOADS for row in _timed_rows(name)),
    *_fast_registration_rows("SRP, 4 KiB", "fast.srp"),
    _timed_row("  a key outlives its I/O by: median us", "window:median_us"),
    _timed_row("  the longest", "window:longest_us"),
    *_fast_registration_rows("NVMe, 4 KiB", "fast.nvme"),
    _rate_row("NFS reads of 1 MiB, RDMA against TCP: % of the limit", "nfs.read:share"),
    _timed_row("  instructions", "nfs.read:instructions", 0.5),
    _rate_row("NFS reads and writes by turns: % of the limit", "nfs.mixed:share"),
    *_outage_rows("first ping", "ping"),
    *_outage_rows("first disk write", "write"),
    *_outage_rows("the peer's notice", "notice"),
    _timed_row("report to port ready, with 10,000 objects and 8 GiB: ms", "loaded:ready"),
    *(row for name in COUNTED for row in _counted_rows(name)),
    *_data_rows(),
    *_call_rows("old", "process", 0.75),
    Row("process, arm: instructions", "old.arm.1:instructions", 0.75),
    *_call_rows("new", "thread domain", 0.5),
    Row("interrupt to handler: instructions", "event.until_handler.4:instructions", 1),
    Row("whole interrupt: instructions", "event.whole_interrupt.4:instructions"),
    Row("interrupt, arm, post, poll: register accesses", "event.whole_interrupt.4:accesses", 1),
    Row("interrupt: register reads", "event.whole_interrupt.4:mmio_reads", 0, absolute=True),
    Row("64 CQs, saturated: instructions", "event.saturate.2000:instructions"),
    Row("completion vectors, 4 CPUs", "vectors:count", at_least=4, absolute=True,
        more_is_better=True),
    Row("busiest CPU: % of interrupts", "vectors:busiest", 35, absolute=True),
    Row("1 GiB of huge pages: translation entries", "huge.table:entries", 1 / 500),
    Row("1 GiB of huge pages: instructions", "huge:instructions", 0.6),
    Row("64 MiB of small pages: instructions", "small:instructions", 0.9),
    Row("one page: instructions", "page:instructions", 0.9),
    Row(f"GiB registrable with {LARGE_RAM_GIB} GiB of RAM and num_mtt_auto", "capacity:even",
        at_least=2 * LARGE_RAM_GIB, absolute=True, more_is_better=True),
    Row("the same in regions of 2^15 + 1 pages", "capacity:odd", at_least=1, more_is_better=True),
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
    Row("fault to report, polled: ms", "polled:report"),
    Row("fault to report, signalled: ms", "signal:report"),
    Row("fault to device back: ms", "polled:back"),
    Row("the same with a stopped process: ms", "stopped:back"),
    Row("report to port ready: ms", "polled:ready", 1300, absolute=True),
    Row("fault to first ping, four hosts: s in host time", "fabric:ping", 3, absolute=True),
    Row("the model's RDMA writes: MB/s in host time", "model:rate", at_least=100, absolute=True,
        more_is_better=True),
]


def _with_derived(samples: Samples) -> Samples:
    derived = dict(samples)
    for kind in ("qp", "cq"):
        if few := samples.get(f"few.{kind}:instructions"):
            derived[f"growth.{kind}"] = [many / statistics.median(few)
                                         for many in samples[f"many.{kind}:instructions"]]
    # A round that an error poll falls into shows that poll's reads, hence the median.
    if reads := [statistics.median(rounds) for name, rounds in samples.items()
                 if name.endswith(":mmio_reads") and (".post_" in name or ".poll_" in name)
                 and not name.startswith(("old.", "new."))]:
        derived["data:mmio_reads"] = [max(reads)]
    return derived


def _figure(samples: Samples, name: str) -> Figure | None:
    if not (rounds := samples.get(name)):
        return None
    ends = [samples.get(f"{name.partition('@')[0]}@{end}") for end in ENDS if "@" in name]
    return Figure(statistics.median(rounds), min(rounds), max(rounds),
                  [statistics.median(end) for end in ends if end])


def compare(stock: Samples, ours: Samples) -> list[Outcome]:
    stock, ours = _with_derived(stock), _with_derived(ours)
    return [Outcome(row, _figure(stock, row.figure), _figure(ours, row.figure))
            for row in ROWS if row.figure in stock or row.figure in ours]
