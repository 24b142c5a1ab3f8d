# SPDX-License-Identifier: GPL-2.0-or-later
"""The mutants still fit the driver, and make mutants counts only true catches."""

import re

import pytest

from helpers.commands import attempt, make, make_refuses
from mthca_lab import LabError, LabTimeout
from mthca_lab.session import CommandFailed
from mutants import catalogue
from mutants.testing import Outcome

INFO = "admin/test_operator.py::test_devlink_info[sinai]"
SAMPLE = {"file": "mthca_main.c", "old": "MODULE_VERSION(", "new": "MODULE_VERSION (",
          "test": INFO, "lab": "--kernel debian"}


def table(name, **changes):
    fields = SAMPLE | changes
    return f"[{name}]\n" + "".join(f"{key} = '{text}'\n" for key, text in fields.items() if text)


def test_every_mutant_has_its_text_and_its_test():
    assert len(make("mutants", "ARGS=--list").splitlines()) >= 40


def test_each_stale_mutant_is_named_before_any_build(tmp_path):
    path = tmp_path / "stale.toml"
    path.write_text(table("fine") + table("gone", old="no such text") + table("many", old="mthca")
                    + table("moved", file="mthca_gone.c") + table("same", new=SAMPLE["old"])
                    + table("untested", test="admin/test_operator.py::test_gone")
                    + table("stock", lab="--driver stock"))
    done = attempt("make", "-s", "mutants", f"ARGS=--from {path}")
    assert done.returncode and "building" not in done.stdout
    assert re.findall(r"mutant (\w+): ", done.stdout) == [
        "gone", "many", "moved", "same", "untested", "stock"]


def test_file_as_an_editor_may_save_it(tmp_path):
    text = catalogue.DEFAULT.read_text().replace("\n", "\r\n")
    (tmp_path / "saved.toml").write_bytes(text.encode("utf-8-sig"))
    assert catalogue.read(tmp_path / "saved.toml") == catalogue.read()


@pytest.mark.parametrize("text, complaint", [
    ("", "has no mutants"), ("[open", "bad.toml: Expected"), (table("a") * 2, "twice"),
    (table("a", test=""), r"\[a\] must have"), (table("a", tset="x"), r"\[a\] must have")],
    ids=["empty", "syntax", "repeated", "missing", "unknown"])
def test_bad_file_is_explained(tmp_path, text, complaint):
    (tmp_path / "bad.toml").write_text(text)
    with pytest.raises(LabError, match=complaint):
        catalogue.read(tmp_path / "bad.toml")


def test_patterns_select_by_name_or_file():
    listed = make("mutants", "ARGS=--list srq-destroy* base/reset.c").splitlines()
    assert [line.split()[1] for line in listed] == ["verbs/srq.c", *["base/reset.c"] * 2]
    make_refuses("no mutant matches 'nothing'", "mutants", "ARGS=nothing")


@pytest.mark.parametrize("error, problems, is_catch", [
    (AssertionError(), [], True), (CommandFailed(), [], True), (LabError(), ["kernel: BUG"], True),
    (LabTimeout(), [], False), (LabError("QEMU failed"), [], False), (None, ["model: x"], False)])
def test_only_the_drivers_failures_are_catches(error, problems, is_catch):
    assert Outcome(error=error).blames_the_driver(problems) == is_catch


@pytest.mark.full
def test_only_one_of_five_is_a_catch(tmp_path):
    path = tmp_path / "five.toml"
    bug = {"file": "device/devlink.c", "old": "DEVLINK_INFO_VERSION_GENERIC_BOARD_ID",
           "new": "DEVLINK_INFO_VERSION_GENERIC_BOARD_REV"}
    path.write_text(
        table("real", **bug) + table("harmless") + table("unbuilt", new="no C (")
        + table("unloaded", old="pci_register_driver(", new="-EPERM ?: pci_register_driver(")
        # It needs DMA debugging, which Debian's kernel lacks.
        + table("untried", **bug, test="robustness/test_abuse.py::test_bad_input[sinai-direct]"))
    done = attempt("make", "-s", "mutants", f"ARGS=--from {path}")
    assert done.returncode and "1 of 5 mutants caught" in done.stdout, done.stdout
    assert dict(re.findall(r"^NOT CAUGHT +(\w+): (.*)", done.stdout, re.MULTILINE)) == {
        "harmless": "its test passes", "unbuilt": "it does not build",
        "unloaded": "the guest did not get ready with the bug",
        "untried": "its test does not pass without the bug"}
