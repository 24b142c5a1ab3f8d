# SPDX-License-Identifier: GPL-2.0-or-later
"""Find system tests and run them singly, with pytest in this process and a guest of ours."""

import contextlib
import io
import re
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import pytest

from mthca_lab import CHECKOUT, LabError
from mthca_lab.session import CommandFailed, Session

FOLDER = CHECKOUT / "tests/system"
KUNIT = "code/test_kunit.py"


@dataclass(frozen=True)
class Test:
    name: str
    lab: str        # The options of its guest.
    spoils: bool

    @property
    def kunit_cases(self) -> str | None:
        """The pattern of the KUnit cases that it looks at, if it is a test of those."""
        if case := re.fullmatch(rf"{KUNIT}::test_case\[(\w+)-(\w+)\]", self.name):
            return ".".join(case.groups())
        return "*" if self.name.startswith(KUNIT) else None


@dataclass
class Outcome:
    passed: bool = False
    # What the test's own body raised, if that is how it failed.
    error: BaseException | None = None
    report: str = ""

    def blames_the_driver(self, problems: list[str]) -> bool:
        """A time limit or a dead emulator does not, unless the kernel or model complained."""
        return self.error is not None and (
            bool(problems) or isinstance(self.error, CommandFailed)
            or not isinstance(self.error, (LabError, OSError)))


def _pytest(plugin: object, *arguments: str) -> tuple[int, str]:
    with contextlib.redirect_stdout(io.StringIO()) as report:
        status = pytest.main(["-q", "--full", "-p", "no:xdist", *arguments], [plugin])
    return status, report.getvalue()


class _Finder:
    def __init__(self) -> None:
        self.tests: dict[str, Test] = {}

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        for item in session.items:
            # conftest.py groups the tests that share a guest by its options.
            group = item.get_closest_marker("xdist_group")
            if group and "guest" in getattr(item, "fixturenames", ()):
                name = f"{item.path.relative_to(FOLDER)}::{item.name}"
                self.tests[name] = Test(name, group.args[0],
                                        item.get_closest_marker("spoils") is not None)


def find(names: Iterable[str]) -> dict[str, Test]:
    """Return the tests that take the guest fixture, from the files that these names mention."""
    paths = {FOLDER / name.partition("::")[0] for name in names}
    finder = _Finder()
    if present := sorted(str(path) for path in paths if path.is_file()):
        status, report = _pytest(finder, "--collect-only", *present)
        if status not in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED):
            raise LabError(f"pytest cannot read the tests:\n{report[-2000:]}")
    return finder.tests


@dataclass(eq=False)
class _LentGuest:
    """Stands in for the KeptGuests of conftest.py."""

    session: Session

    def get(self, options: str) -> list[Session]:
        return [self.session]

    def close(self) -> None:
        """The guest outlives this run of pytest."""


class _Run:
    def __init__(self, session: Session) -> None:
        self._guest = _LentGuest(session)
        self.outcome = Outcome()

    def pytest_configure(self, config: pytest.Config) -> None:
        config.pluginmanager.register(self._guest, "shared-guest")

    def pytest_runtest_makereport(self, call: "pytest.CallInfo[Any]") -> None:
        if call.excinfo and call.excinfo.errisinstance(SystemExit):
            pytest.exit("stopped by a signal")
        if call.when == "call" and not call.excinfo:
            self.outcome.passed = True
        elif call.excinfo:
            self.outcome.passed = False
            if call.when == "call" and not call.excinfo.errisinstance(pytest.skip.Exception):
                self.outcome.error = call.excinfo.value


def run(test: Test, session: Session) -> Outcome:
    plugin = _Run(session)
    status, plugin.outcome.report = _pytest(plugin, f"{FOLDER}/{test.name}")
    if status == pytest.ExitCode.INTERRUPTED:
        sys.exit("lab: the run was interrupted")
    return plugin.outcome
