# SPDX-License-Identifier: GPL-2.0-or-later
"""Commands on the host, run as a user would type them."""

import subprocess

import pytest

from mthca_lab import CHECKOUT, host


def attempt(*command, cwd=CHECKOUT):
    """The result's stdout holds both streams."""
    return subprocess.run(command, cwd=cwd, env=host.environment(), text=True, errors="replace",
                          stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                          stderr=subprocess.STDOUT)


def succeeds(*command, cwd=CHECKOUT):
    """Return all that the command printed."""
    done = attempt(*command, cwd=cwd)
    if done.returncode:
        pytest.fail(done.stdout[-20000:], pytrace=False)
    return done.stdout


def make(*arguments, cwd=CHECKOUT):
    return succeeds("make", "-s", *arguments, cwd=cwd)


def make_refuses(complaint, *arguments, cwd=CHECKOUT):
    done = attempt("make", "-s", *arguments, cwd=cwd)
    assert done.returncode and complaint in done.stdout, done.stdout


def make_model(folder, *arguments):
    host.need_packages("build-essential", "pkg-config", "libglib2.0-dev", "zlib1g-dev")
    return make(host.JOBS, "-C", "lab/model", f"O={folder}", *arguments)
