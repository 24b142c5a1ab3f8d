# SPDX-License-Identifier: GPL-2.0-or-later
"""The patches for Linux itself, which no kernel of the lab carries."""

import re
import shutil
from pathlib import Path

import pytest

from helpers.commands import make, succeeds
from mthca_lab import CHECKOUT, kernels


@pytest.mark.full
@pytest.mark.parametrize("patch", sorted(CHECKOUT.glob("patches/*.patch")), ids=lambda p: p.stem)
def test_applies_and_compiles(patch, tmp_path):
    [source] = map(Path, re.findall(r"^\+\+\+ b/(\S+)", patch.read_text(), re.M))
    folder = shutil.copytree(kernels.source_tree() / source.parent, tmp_path / source.parent)
    succeeds("patch", "-p1", "--forward", "--fuzz=0", "-i", patch, cwd=tmp_path)
    make("-C", kernels.build("debian").kdir, f"M={folder}", "KCFLAGS=-Werror", f"{source.stem}.o")
