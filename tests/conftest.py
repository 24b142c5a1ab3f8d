# SPDX-License-Identifier: GPL-2.0-or-later
"""The options and the last line of a run. The process that leads it looks no deeper than here."""

import pytest

from resume import EARLIER, Resume


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="run the tests marked full too")
    parser.addoption("--resume", action="store_true",
                     help="do not repeat what has passed on this tree with these lab settings")
    parser.addoption("--afresh", action="store_true", help="in make test-full, repeat that too")
    parser.addoption("--uncounted", action="store_true",
                     help="in make coverage, also run the tests that count no lines")
    parser.addoption("--stride", type=int, default=37, metavar="N",
                     help="fail every Nth allocation of the RDMA core's registration; 1 is all")
    parser.addoption("--lab", default="", metavar="OPTIONS",
                     help="add these lab/run options to each shared guest, as in --lab=--iommu")


def pytest_configure(config):
    if config.getoption("--resume"):
        if not config.getoption("--full"):
            raise pytest.UsageError("only make test-full can resume")
        config.pluginmanager.register(Resume(config))


def pytest_unconfigure(config):
    """End on the line that CI reads."""
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    if reporter and not config.option.collectonly and not config.option.help:
        passed, earlier, failed, errors = (len(reporter.stats.get(outcome, ()))
                                           for outcome in ("passed", EARLIER, "failed", "error"))
        reporter.write_line(f"{passed + earlier} passed, {failed + errors} failed")
