# SPDX-License-Identifier: GPL-2.0-or-later
"""How make bench turns samples into rows, and what it says of them."""

import json
import math
import re

import pytest

from bench import report, rows, timed
from helpers.cards import full
from helpers.commands import make, make_refuses
from mthca_lab import CHECKOUT

LATENCY, RATE = "datagram-beside:p99_us", "srp-read:rate"


def samples(figure, *values):
    return {f"{figure}@{times}": [value] for times, value in zip(timed.TIMES, values)}


@pytest.mark.parametrize("figure, ours, verdict", [
    (LATENCY, (101, 50, 200), "[1.00, 1.00] <= 1.1 met"),
    (LATENCY, (109, 50, 200), "[1.00, 1.00] WORSE <= 1.1 met"),
    (LATENCY, (111, 50, 200), "[1.00, 1.00] WORSE <= 1.1 MISSED"),
    (LATENCY, (100, 50, 230), "[1.00, 1.15] worse at an end <= 1.1 MISSED"),
    (RATE, (120, 60, 240), "[1.20, 1.20]"),
    (RATE, (90, 50, 200), "[1.00, 1.00] WORSE")])
def test_a_row_is_judged_against_stock_over_the_whole_range(figure, ours, verdict):
    outcomes = rows.compare(samples(figure, 100, 50, 200), samples(figure, *ours))
    line = " ".join(report.table("sinai", outcomes).splitlines()[1].split())
    assert line.endswith(f"100 [50, 200] {ours[0]} [{ours[1]}, {ours[2]}] "
                         f"{ours[0] / 100:.2f} {verdict}")


def test_a_service_that_never_returns_has_no_ratio():
    outcomes = rows.compare(samples("service:ping", math.inf), samples("service:ping", 2))
    assert report.table("sinai", outcomes).split()[-3:] == ["never", "2", "-"]
    (row,) = json.loads(report.as_json({"sinai": outcomes}, {}))["rows"]
    assert row["stock"]["median"] is None and row["ratio"] is None


def test_the_ranges_are_those_of_the_manual():
    manual = (CHECKOUT / "Documentation/model.rst").read_text().replace(",", "")
    for key, ends in timed.ASSUMED.items():
        assert tuple(map(int, re.search(rf"^``{key}`` .* (\d+)–(\d+)", manual, re.M).groups())) \
            == ends


def test_a_time_that_the_user_gives_stays():
    card = timed.with_times("sinai,link-ms=7", "longest")
    assert re.findall(r"(link-ms|command-us)=(\d+)", card) == [("link-ms", "7"),
                                                               ("command-us", "500")]


def test_bench_lists_its_groups():
    make_refuses("'bypass', 'network'", "bench", "ARGS=--group ipoib")


@full
def test_bench_finds_the_models_latency_and_bandwidth(tmp_path):
    make("bench", "ARGS=--group bypass --card tavor --driver ours --no-ranges",
         f"BENCH_JSON={tmp_path}/bench.json")
    found = {row["figure"].partition("@")[0]: row["ours"]["median"]
             for row in json.loads((tmp_path / "bench.json").read_text())["rows"]}
    # Of Documentation/model.rst: 792 MB/s, and 5 us each way for a write, which needs no receive.
    assert found["limit:mb"] == 1000
    assert found["write-large:share"] == pytest.approx(79.2, rel=0.03)
    assert 10 < found["verbs-polled:median_us"] < 13
    assert found["verbs-small:median_us"] < found["verbs-beside:median_us"]
    assert found["verbs-beside:median_us"] < found["verbs-beside:p99_us"]
