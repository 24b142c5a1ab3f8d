# SPDX-License-Identifier: GPL-2.0-or-later
"""The checks that need no guest: the linters and the model's unit tests."""

import subprocess

import pytest

from mthca_lab import CHECKOUT, host

LINT = CHECKOUT / "scripts/lint"


def succeeds(*command):
    done = subprocess.run(command, cwd=CHECKOUT, env=host.environment(), text=True,
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    assert not done.returncode, done.stdout[-20000:]


@pytest.mark.parametrize("check", host.output([LINT, "--list"]).split())
def test_lint(check):
    succeeds(LINT, check)


def test_model_units(tmp_path):
    host.need_packages("build-essential", "pkg-config", "libglib2.0-dev", "zlib1g-dev")
    succeeds("make", host.JOBS, "-C", "lab/model", f"O={tmp_path}", "check")
