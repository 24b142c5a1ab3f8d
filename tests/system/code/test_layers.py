# SPDX-License-Identifier: GPL-2.0-or-later
"""scripts/check-layers, on objects of one line each, and the sources at the driver's top."""

import pytest

from helpers.commands import attempt, succeeds
from mthca_lab import CHECKOUT, cache

SOURCES = {
    "main.c": b"int alloc(void); int start(void) { return alloc(); }",
    "memory/alloc.c": b"extern int size; int alloc(void) { return size; }",
    "memory/size.c": b"int size = 1;",
    "base/log.c": b"int note(void) { return 0; }",
    "base/circle.c": b"int start(void); int alloc(void) { return start(); }",
}


@pytest.fixture(scope="module")
def objects(tmp_path_factory):
    folder = tmp_path_factory.mktemp("objects")
    cache.sync_sources(SOURCES, folder)
    for name in SOURCES:
        succeeds("gcc", "-c", name, "-o", name.replace(".c", ".o"), cwd=folder)
    return folder


@pytest.mark.parametrize("order, complaint", [
    ("main memory/alloc memory/size base/log", ""),
    ("memory/alloc main", "main.o uses alloc of memory/alloc.o"),
    ("main memory/size memory/alloc", "memory/alloc.o uses size of memory/size.o"),
    ("main base/circle", "base/circle.o uses start of main.o"),
    ("main memory/alloc base/log memory/size", "the files of memory do not stand together"),
    ("main missing", "missing.o"),
])
def test_only_downward_calls_pass(objects, order, complaint):
    done = attempt(CHECKOUT / "scripts/check-layers", *(f"{name}.o" for name in order.split()),
                   cwd=objects)
    assert bool(done.returncode) == bool(complaint) and complaint in done.stdout, done.stdout


def test_the_top_has_only_the_drivers_story():
    assert set(cache.read_sources(CHECKOUT, ["*.[ch]"])) == {
        "mthca_main.c", "mthca_provider.c", "mthca_catas.c", "mthca_qp.c", "mthca_cq.c",
        "mthca_eq.c", "mthca_cmd.c", "mthca_dev.h"}
