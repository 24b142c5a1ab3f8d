# SPDX-License-Identifier: GPL-2.0-or-later
"""The checks that need no guest: the linters and the model's unit tests."""

import pytest

from helpers.commands import make_model, succeeds
from mthca_lab import CHECKOUT, host

LINT = CHECKOUT / "scripts/lint"


@pytest.mark.parametrize("check", host.output([LINT, "--list"]).split())
def test_lint(check):
    succeeds(LINT, check)


def test_model_units(tmp_path):
    make_model(tmp_path, "check")
