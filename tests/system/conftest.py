# SPDX-License-Identifier: GPL-2.0-or-later
"""Fixtures that let many tests share one boot. Documentation/testing.rst shows their use."""

import contextlib
import inspect

import pytest

from mthca_lab import gcov
from mthca_lab.session import booted
from testbed.guests import KeptGuests

FAMILIES = ("sinai", "tavor")
DEFAULT_LAB = "--kernel debug --card {card} --card {card}"
SESSIONS = pytest.StashKey[list]()
FAILED = pytest.StashKey[bool]()


@pytest.hookimpl(tryfirst=True)
def pytest_generate_tests(metafunc):
    """Run a test on both families if its guest has a {card} that it leaves open."""
    names = {name.strip() for mark in metafunc.definition.iter_markers("parametrize")
             for name in (mark.args[0].split(",") if isinstance(mark.args[0], str)
                          else mark.args[0])}
    wanted = "card" in metafunc.fixturenames or (
        "guest" in metafunc.fixturenames and "{card}" in _template(metafunc.definition))
    if wanted and "card" not in metafunc.fixturenames:
        metafunc.fixturenames.append("card")
    if wanted and "card" not in names:
        metafunc.parametrize("card", FAMILIES)


def _template(item):
    mark = item.get_closest_marker("lab")
    return mark.args[0] if mark else DEFAULT_LAB


def _lab_options(item):
    if "guest" not in item.fixturenames:
        return ""
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    return " ".join(_template(item).format(**parameters).split())


def _spoils(item):
    return item.get_closest_marker("spoils") is not None


def pytest_itemcollected(item):
    """Keep the tests that share a guest, or else a file's fixtures, on one worker."""
    item.add_marker(pytest.mark.xdist_group(_lab_options(item) or item.path.stem))


def _counts_lines(item):
    options = _lab_options(item)
    return bool(item.get_closest_marker("counts_lines")) or (
        "--kernel debug" in options and "--driver stock" not in options)


def _repeats(items):
    """A slow test that runs behind an IOMMU need not run without one too."""
    def variant(item, **changes):
        return item.path, item.originalname, repr(item.callspec.params | changes)

    varied = [item for item in items if hasattr(item, "callspec")]
    variants = {variant(item) for item in varied}
    return {item for item in varied if item.callspec.params.get("iommu") == ""
            and item.get_closest_marker("full") and variant(item, iommu="--iommu") in variants}


def _is_left_out(config, item):
    if item.get_closest_marker("full") and not config.getoption("--full"):
        return True
    return bool(gcov.folder()) and not config.getoption("--uncounted") and not _counts_lines(item)


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    repeats = _repeats(items)
    left_out = [item for item in items if item in repeats or _is_left_out(config, item)]
    config.hook.pytest_deselected(items=left_out)
    items[:] = [item for item in items if item not in left_out]
    items.sort(key=lambda item: (_lab_options(item), _spoils(item)))


@pytest.fixture(scope="session")
def shared_guest(pytestconfig):
    # make mutants brings its own.
    shared = pytestconfig.pluginmanager.get_plugin("shared-guest") or KeptGuests()
    yield shared
    shared.close()


@pytest.fixture
def guest(request, shared_guest):
    """The guest that the test's lab marker describes, shared with tests that ask the same."""
    item = request.node
    sessions = shared_guest.get(f"{_lab_options(item)} {request.config.getoption('--lab')}")
    item.stash.setdefault(SESSIONS, []).extend(sessions)
    yield sessions[0]
    if item.stash.get(FAILED, False) or _spoils(item):
        shared_guest.close()


@pytest.fixture
def boot(request):
    """boot(OPTIONS...) starts guests for this test alone, and returns a list of them."""
    with contextlib.ExitStack() as running:
        def start(*command_lines):
            sessions = running.enter_context(booted(*command_lines))
            request.node.stash.setdefault(SESSIONS, []).extend(sessions)
            return sessions

        yield start


def _tidy_up(session, spoiled):
    if not spoiled:
        session.kill_processes()
    session.check()


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    """Call the test, then fail it for any new kernel report or model violation."""
    sessions = pyfuncitem.stash.setdefault(SESSIONS, [])
    try:
        pyfuncitem.obj(**{name: pyfuncitem.funcargs[name]
                          for name in inspect.signature(pyfuncitem.obj).parameters})
        for session in sessions:
            _tidy_up(session, _spoils(pyfuncitem))
    except pytest.skip.Exception:
        raise
    except BaseException:
        pyfuncitem.stash[FAILED] = True
        for session in sessions:
            session.keep_logs = True
            pyfuncitem.add_report_section("call", "guest", "\n".join([
                *session.console().splitlines()[-25:], *session.take_problems()[:20],
                f"The logs are in {session.logs}"]))
        raise
    return True
