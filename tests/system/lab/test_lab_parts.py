# SPDX-License-Identifier: GPL-2.0-or-later
"""The lab's cache and its reading of logs, without a guest."""

import os

import pytest

from mthca_lab import cache, reports


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "ROOT", tmp_path)
    return tmp_path


def test_interrupted_build_is_not_taken_for_a_finished_one(empty_cache):
    def interrupted(folder):
        (folder / "half").touch()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        cache.product("thing", "key", interrupted)
    folder = cache.product("thing", "key", lambda folder: (folder / "whole").touch())
    assert [path.name for path in folder.glob("[!.]*")] == ["whole"]
    assert cache.product("thing", "key", interrupted) == folder


def test_only_old_and_unused_products_are_pruned(empty_cache):
    folders = [cache.product("thing", str(key), lambda _: None) for key in range(9)]
    assert all(folder.exists() for folder in folders)
    for age, folder in enumerate(reversed(folders)):
        os.utime(folder, (0, 1000 - age))
    cache.product("thing", "0", lambda _: None)
    assert [folder.name for folder in folders if folder.exists()] == ["0", "5", "6", "7", "8"]


def test_sync_touches_only_what_changed(tmp_path):
    cache.sync_sources({"same": b"1", "edited": b"1", "sub/gone": b"1"}, tmp_path)
    (tmp_path / "object").touch()
    os.utime(tmp_path / "same", (0, 0))
    cache.sync_sources({"same": b"1", "edited": b"2"}, tmp_path)
    assert (tmp_path / "same").stat().st_mtime == 0
    assert (tmp_path / "edited").read_bytes() == b"2"
    assert (tmp_path / "object").exists() and not (tmp_path / "sub/gone").exists()


@pytest.mark.parametrize("line,is_report", [
    ("WARNING: CPU: 0 PID: 1 at kernel/dma/debug.c:990 check_unmap+0x3a/0x90", True),
    ("kernel BUG at lib/list_debug.c:29!", True),
    ("BUG: kernel NULL pointer dereference, address: 0000000000000008", True),
    ("UBSAN: array-index-out-of-bounds in mthca_eq.c:10:2", True),
    ("INFO: task rmmod:212 blocked for more than 120 seconds.", True),
    ("rcu: INFO: rcu_preempt detected stalls on CPUs/tasks:", True),
    ("irq 20: nobody cared (try booting with the \"irqpoll\" option)", True),
    ("DMAR: [DMA Read NO_PASID] Request device [01:00.0] fault addr 0xfff0 [fault reason 0x06]",
     True),
    ("iommu: Default domain type: Translated", False),
    ("arm-smmu-v3 9050000.smmuv3: event 0x10 received:", True),
    ("DMAR: Intel(R) Virtualization Technology for Directed I/O", False),
    ("DMA-API: debugging enabled by kernel config", False),
    ("ib_mthca 0000:01:00.0: Catastrophic error detected: internal error", False),
])
def test_kernel_reports_are_told_from_other_lines(line, is_report):
    assert bool(reports.KERNEL_REPORT.search(f"[    1.000000] {line}")) == is_report


@pytest.mark.parametrize("stock,expected", [(True, ["other"]), (False, ["excused", "other"])])
def test_violations_are_excused_only_for_stock(tmp_path, monkeypatch, stock, expected):
    monkeypatch.setattr(reports, "LAB", tmp_path)
    (tmp_path / "stock-violations.txt").write_text("# other: not this\nexcused: a reason\n")
    log = tmp_path / "model.log"
    log.write_text("violation card=0 name=excused\nviolation card=1 name=other\nviolation card=1 n")
    watcher = reports.Watcher(tmp_path / "console.log", log, stock)
    assert [line.partition("name=")[2] for line in watcher.new_problems()] == expected
    with log.open("a") as more:
        more.write("ame=late\n")
    assert watcher.new_problems() == ["model: violation card=1 name=late"]
