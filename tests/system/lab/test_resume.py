# SPDX-License-Identifier: GPL-2.0-or-later
"""make test-full resumes on an unchanged tree. A tiny suite stands in for the real one."""

import shutil
import sys

import pytest

from helpers.commands import attempt, make, succeeds
from mthca_lab import CHECKOUT

# Each test notes that it ran, and then runs any code that the case has left for it.
SUITE = """
import pathlib, pytest
OUTSIDE = pathlib.Path(__file__).parents[1]

def act(name):
    if (OUTSIDE / name).exists():
        exec((OUTSIDE / name).read_text())

@pytest.fixture
def tidy(name):
    yield
    act(f"after-{name}")

@pytest.mark.parametrize("name", "ab")
def test(name, tidy):
    with (OUTSIDE / "ran").open("a") as ran:
        ran.write(name)
    act(name)
"""
BOTH_PASS = "2 passed, 0 failed"


@pytest.fixture
def run(tmp_path, monkeypatch):
    """run(OPTIONS...) returns which tests ran, and the last line."""
    tree = tmp_path / "tree"
    succeeds("git", "init", tree)
    shutil.copy(CHECKOUT / "tests/conftest.py", tree)
    (tree / "test_tiny.py").write_text(SUITE)
    (tree / ".gitignore").write_text("__pycache__\n.pytest_cache\n*.o\n")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("PYTHONPATH", f"{CHECKOUT}/lab:{CHECKOUT}/tests")

    def run(*options):
        (tmp_path / "ran").write_text("")
        done = attempt(sys.executable, "-m", "pytest", "--full", "--resume", *options, cwd=tree)
        last = done.stdout.splitlines()[-1]
        assert (done.returncode == 0) == last.endswith(" 0 failed"), done.stdout
        return "".join(sorted((tmp_path / "ran").read_text())), last

    return run


@pytest.mark.parametrize("workers", ["-n0", pytest.param("-n2", marks=pytest.mark.full)])
def test_only_what_has_not_passed_runs_again(run, tmp_path, workers):
    options = workers, "--dist=loadgroup"
    (tmp_path / "b").write_text("assert False")
    assert run(*options) == ("ab", "1 passed, 1 failed")
    (tmp_path / "b").unlink()
    assert run(*options) == ("b", BOTH_PASS)
    assert run(*options, "-k", "test[a]") == ("", "1 passed, 0 failed")


@pytest.mark.full
@pytest.mark.parametrize("when, code", [
    ("b", "pytest.skip()"), ("b", "raise KeyboardInterrupt"), ("after-b", "assert False")])
def test_a_skip_an_interruption_or_a_failed_teardown_is_no_pass(run, tmp_path, when, code):
    (tmp_path / when).write_text(code)
    attempt(sys.executable, "-m", "pytest", "--full", "--resume", cwd=tmp_path / "tree")
    (tmp_path / when).unlink()
    assert run() == ("b", BOTH_PASS)


@pytest.mark.full
def test_another_tree_or_setting_starts_over(run, tmp_path, monkeypatch):
    new = tmp_path / "tree/new"
    for change in (new.touch, lambda: new.write_text("x"), lambda: new.chmod(0o755),
                   lambda: monkeypatch.setenv("LAB_SEED", "77")):
        change()
        assert run() == ("ab", BOTH_PASS)
    assert run("--lab=--iommu") == run("--stride=1") == ("ab", BOTH_PASS)
    new.with_suffix(".o").touch()
    assert run() == ("", BOTH_PASS)


@pytest.mark.full
def test_what_passed_after_an_edit_does_not_count_for_the_tree_before_it(run, tmp_path):
    (tmp_path / "b").write_text("(OUTSIDE / 'tree/new').touch()")
    run()
    (tmp_path / "tree/new").unlink()
    assert run() == ("b", BOTH_PASS)


@pytest.mark.full
def test_afresh_runs_all_and_its_failure_stands(run, tmp_path):
    run()
    (tmp_path / "b").write_text("assert False")
    assert run("--afresh") == ("ab", "1 passed, 1 failed")
    assert run() == ("b", "1 passed, 1 failed")


def test_make_test_never_resumes():
    assert "--resume" in make("--dry-run", "test-full")
    assert "--resume" not in make("--dry-run", "test")
    assert "only make test-full" in attempt(sys.executable, "-m", "pytest", "--resume").stdout
