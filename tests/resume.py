# SPDX-License-Identifier: GPL-2.0-or-later
"""A pytest plugin that does not repeat what has passed on the same tree and lab settings."""

import os

import pytest

from mthca_lab import cache, host

EARLIER = "passed earlier"
OPTIONS = ("--lab", "--stride")
VARIABLES = ("LAB_", "MTHCA_LAB_")


def _key(config):
    """Cover each file that git does not ignore, whether or not it is committed."""
    names = host.output(["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"],
                        config.rootpath).split("\0")
    paths = [config.rootpath / name for name in sorted(set(names))]
    return cache.key_of(
        [(path, os.access(path, os.X_OK), path.read_bytes()) for path in paths if path.is_file()],
        [config.getoption(option) for option in OPTIONS],
        sorted(item for item in os.environ.items() if item[0].startswith(VARIABLES)))


class Resume:
    """Each process that runs tests appends their outcomes to one log. A test's last one counts."""

    def __init__(self, config):
        self._key = _key(config)
        self._log = cache.product("test-outcomes", self._key,
                                  lambda folder: (folder / "log").touch()) / "log"
        lines = [] if config.getoption("--afresh") else self._log.read_text().splitlines()
        self._earlier = {test: outcome for outcome, _, test in
                         (line.partition(" ") for line in lines)}
        self._outcome = ""

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item):
        if self._earlier.get(item.nodeid) == "passed":
            pytest.skip(EARLIER)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self, item):
        report = (yield).get_result()
        if report.when == "setup":
            self._outcome = report.outcome
            report.passed_earlier = self._earlier.get(item.nodeid) == "passed"
        elif not report.passed:
            self._outcome = report.outcome
        # After an edit, a test has not run on the tree that the log is for.
        if (report.when == "teardown" and self._outcome != "skipped"
                and _key(item.config) == self._key):
            self._log.parent.touch()
            with self._log.open("a") as log:
                log.write(f"{self._outcome} {item.nodeid}\n")

    @pytest.hookimpl(tryfirst=True)
    def pytest_report_teststatus(self, report):
        if getattr(report, "passed_earlier", False):
            return EARLIER, "e", EARLIER.upper()
