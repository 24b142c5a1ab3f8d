# SPDX-License-Identifier: GPL-2.0-or-later
"""make compare-tolerance: how it judges, a few of its cases, and all of them for test-full."""

import re

import pytest

from compare.damage.bench import TRAFFIC, Bench, Outcome
from compare.damage.cases import Case, all_cases
from compare.damage.fields import BOTH, MEM_FREE
from compare.tolerance import REAL_ANSWERS, RESERVED_BITS, fails
from helpers.commands import make, make_refuses

# Stock comes through each of these unharmed.
QUICK = (
    "always QUERY_DEV_LIM.log_max_groups=0xc", "always QUERY_DEV_LIM.log_max_eqes=0xf",
    "always QUERY_DEV_LIM.log_max_qps=0x0", "always QUERY_FW.error_buffer_high=0xffffffff",
    "use completion.version=0xff", "use completion.last_word=0x7fff",
    "always QUERY_DEV_LIM.rate_mask=0x0",
    "use event type=0x0e subtype=0xf0", "load refuse MAP_EQ first", "use refuse UNMAP_ICM all",
    "unload refuse HW2SW_EQ first")


def outcome(works=TRAFFIC, **harm):
    return Outcome("", works, **harm)


@pytest.mark.parametrize("ours, stock, expected", [
    (outcome(), None, False),
    (outcome(()), outcome(), True),
    (outcome(TRAFFIC[:-1]), outcome(), True),
    (outcome(TRAFFIC[:-1]), outcome(TRAFFIC[:-1]), False),
    (outcome(resets=1), outcome(), True),
    (outcome(resets=1), outcome(resets=1), False),
    (outcome((), resets=1), outcome(("port", "QP0")), False),
    (outcome((), hangs=True), outcome(()), True),
    (outcome((), hangs=True), outcome((), hangs=True), False),
    (outcome(problems=("kernel: Oops",)), outcome((), problems=("kernel: Oops",)), True),
])
def test_verdict(ours, stock, expected):
    assert fails("use completion.last_word=0x7fff", ours, stock) == expected


def test_an_answer_that_no_card_gives_may_cost_traffic_but_not_the_kernel():
    name = "use completion.byte_count=0x12c"
    assert not fails(name, outcome((), resets=1), outcome())
    assert fails(name, outcome((), hangs=True), outcome())
    assert fails(name, outcome(problems=("kernel: Oops",)), outcome())


@pytest.mark.parametrize("pattern", RESERVED_BITS + REAL_ANSWERS)
def test_what_is_owed_is_tried(pattern):
    assert any(re.fullmatch(pattern, case.name)
               for family in BOTH for case in all_cases(family, {}))


@pytest.mark.parametrize("family", BOTH)
def test_no_two_cases_share_a_name(family):
    names = [case.name for case in all_cases(family, {})]
    assert len(set(names)) == len(names)


def test_bad_usage():
    make_refuses("expected one of sinai", "compare-tolerance", "ARGS=--card mlx4")
    make_refuses("unterminated", "compare-tolerance", "ARGS='['")
    make_refuses("no scenario has such a title", "compare-faults", "ARGS=nonesuch")


def test_a_few_cases():
    with Bench("ours", "sinai") as bench:
        cases = {case.name: case for case in all_cases(MEM_FREE, bench.census)}
        for name in QUICK:
            found = bench.run(cases[name])
            assert found.struck and found.flawless, f"{name}: {found}\n{found.log}"

        # The bench must also see harm where there is some.
        found = bench.run(cases["use completion.byte_count=0x12c"])
        assert "QP0" not in found.works and not (found.hangs or found.problems), found
        assert bench.run(cases["use refuse NOP all"]).resets == 1
        assert bench.run(cases["use refuse WRITE_MGM all"]).works == TRAFFIC[:-1]
        assert not bench.run(Case("every probe", "load",
                                  "fault status at=INIT_HCA count=all resets=all")).works

        # A refusal that the first round does not reach must not strike in the second.
        assert bench.run(cases["use refuse RTR2RTS_QP last"]).struck
        bench.census["use"]["RTR2RTS_QP"] += 1
        assert not bench.run(cases["use refuse RTR2RTS_QP last"]).struck


@pytest.mark.full
@pytest.mark.parametrize("card", ["sinai", "tavor"])
def test_whole_sweep(card):
    output = make("compare-tolerance", f"ARGS=--card {card}")
    print(output)
    cases, missed = map(int, re.search(r"(\d+) cases, .*\((\d+) never struck", output).groups())
    assert missed < cases / 10
