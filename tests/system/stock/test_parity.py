# SPDX-License-Identifier: GPL-2.0-or-later
"""A quick cut of the parity rows on the debug kernel, and the whole matrix for test-full."""

import re

import pytest

from compare import parity
from compare.rows import ROWS, beside_stock, verbs
from helpers.commands import make
from mthca_lab.options import MODELS
from testbed.bench import Bench, Findings


def assert_all_pass(findings):
    assert findings.verdicts
    assert not findings.failures(), "\n".join(findings.failures())


@pytest.mark.parametrize("row", ["pingpong", "perftest", "rdmacm", "ipoib", "srp", "diagnostics",
                                 "events"])
def test_row(guest, row):
    assert_all_pass(ROWS[row].run([guest], quick=True))


@pytest.mark.parametrize("program", verbs.OWN_PROGRAMS)
def test_verbs(guest, program):
    bench = Bench([guest])
    verbs.run_own_program(bench, program)
    assert_all_pass(bench.findings)


def test_identity_matches_stock():
    assert "values equal" in make("parity", "ARGS=--card arbel --row identity")


def test_ours_talks_to_stock_in_another_guest(boot, tmp_path):
    guests = boot(*beside_stock("ours", "arbel-compat", tmp_path))
    assert_all_pass(ROWS["two-guests"].run(guests, quick=True))


@pytest.mark.full
@pytest.mark.parametrize("card", MODELS)
def test_every_row(card):
    table = make("parity", f"ARGS=--card {card}")
    print(table)
    assert all(re.search(f"^{card} +{row} ", table, re.M) for row in ROWS)


@pytest.mark.parametrize("stock,ours,is_worse", [
    ("pass", "pass", False), ("fail", "pass", False), ("skip", "skip", False),
    ("fail", "fail", False), ("pass", "skip", True), ("pass", "fail", True),
    ("skip", "fail", True), ("pass", None, True), (None, "fail", True),
])
def test_ours_may_not_do_worse(stock, ours, is_worse):
    both = [Findings({"check": verdict} if verdict else {}) for verdict in (stock, ours)]
    assert bool(parity.shortfalls(*both)) == is_worse


@pytest.mark.parametrize("fact,stock,ours,is_allowed", [
    ("ibv_devinfo max_qp", "1", "2", False),
    ("ibv_devinfo num_comp_vectors", "1", "2", True),
    ("parameter num_qp type", "(int)", "(uint)", False),
    ("parameter num_qp type", "(int)", None, False),
    ("parameter catas_poll_ms type", None, "(uint)", True),
    ("sysfs surprise", None, "444 1", False),
])
def test_only_listed_differences_are_allowed(fact, stock, ours, is_allowed):
    both = [Findings(facts={fact: value} if value else {}) for value in (stock, ours)]
    assert (not parity.shortfalls(*both)) == is_allowed
