# SPDX-License-Identifier: GPL-2.0-or-later
"""The differential test against stock, and the list that judges it."""

import pytest

from compare import known, traces
from helpers.commands import make, make_refuses
from mthca_lab import LabError

ENTRY = """
["Pages"]
extra = {extra}
evidence = "Tested."
ours = ["MPT [big]: *"]
"""


@pytest.mark.parametrize("cut", ["--card sinai --parameters default",
                                 pytest.param("", marks=pytest.mark.full)], ids=["quick", "whole"])
def test_no_difference_is_unlisted(cut):
    assert make("compare-traces", f"ARGS={cut}").endswith("\n0 faults\n")


def excuses_in(folder, text):
    (folder / "list").write_bytes(text.encode())
    return known.read_list(folder / "list")


@pytest.mark.parametrize("stock, ours, extra, like_stock, faults", [
    ({(0, "A: 1")}, {(0, "A: 1")}, "false", False, []),
    ({(0, "A: 1")}, {(0, "A: 2")}, "false", False, [("ours", "A: 2"), ("stock", "A: 1")]),
    ({(0, "A: 1"), (1, "A: 1")}, {(0, "A: 1")}, "false", False, []),
    ({(0, "EQ: 1"), (1, "EQ: 1")}, {(0, "EQ: 1")}, "false", False, [("stock", "EQ: 1")]),
    (set(), {(0, "MPT [big]: 1")}, "false", True, []),
    (set(), {(0, "MPT [big]: 1")}, "true", False, []),
    (set(), {(0, "MPT [big]: 1")}, "true", True, [("ours", "MPT [big]: 1")]),
    ({(0, "MPT [big]: 1")}, set(), "false", False, [("stock", "MPT [big]: 1")]),
    (set(), {(0, "MPT b: 1")}, "false", False, [("ours", "MPT b: 1")]),
])
def test_only_listed_differences_pass(tmp_path, stock, ours, extra, like_stock, faults):
    found = known.unlisted(traces.between(stock, ours, like_stock),
                           excuses_in(tmp_path, ENTRY.format(extra=extra)))
    assert sorted((each.side, each.fact) for each in found) == faults


@pytest.mark.parametrize("fact, unused", [("MPT [big]: 1", 0), ("MPT [small]: 1", 1)])
def test_a_listed_difference_must_be_seen(tmp_path, fact, unused):
    excuses = excuses_in(tmp_path, ENTRY.format(extra="false"))
    found = traces.between(set(), {(0, fact)}, False)
    assert len(known.unused(found, excuses)) == unused


@pytest.mark.parametrize("old, new", [('evidence = "Tested."', ""), ("Tested.", " "),
                                      ("ours", "our"), ("true", '"yes"'), ('["Pages"]', "["),
                                      ('["MPT [big]: *"]', '"*"')])
def test_a_bad_list_is_refused(tmp_path, old, new):
    with pytest.raises(LabError, match="list: "):
        excuses_in(tmp_path, ENTRY.format(extra="true").replace(old, new))


def test_the_list_may_have_a_bom_and_crlf(tmp_path):
    text = "\ufeff" + known.TRACES.read_text().replace("\n", "\r\n")
    assert excuses_in(tmp_path, text) == known.read_list(known.TRACES)


def test_a_saved_record_reads_back(tmp_path):
    facts = {(0, "A [b]: c=1"), (1, "D: e")}
    traces.save(facts, tmp_path / "record")
    assert traces.load(tmp_path / "record") == facts


def test_a_missing_record_is_named(tmp_path):
    make_refuses("sinai-mixed-default.txt is not a record", "compare-traces",
                 f"ARGS=--against {tmp_path}")
