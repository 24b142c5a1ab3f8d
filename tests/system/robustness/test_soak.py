# SPDX-License-Identifier: GPL-2.0-or-later
"""A few rounds of make soak, and that its checks can fail."""

import pytest

from mthca_lab import LabError
from soak import rounds as soak


@pytest.mark.full
@pytest.mark.counts_lines
def test_short_soak_then_a_planted_leak(boot):
    [guest] = boot(f"{soak.LAB} {soak.CARDS} --iommu")
    soak.soak(guest, seed=1, recoveries=3)

    guest.run("modprobe lab_provoke fault=leak; rmmod lab_provoke")
    scan = guest.run("lab-leaks", soak.SILENT_SECONDS, check=False)
    assert scan.status == 1 and "unreferenced object" in scan.stdout
    [report] = guest.take_problems()
    assert "kmemleak" in report


@pytest.mark.full
def test_short_soak_with_a_remote_subnet_manager(boot):
    _, guest = boot(f"{soak.FABRIC} {soak.CARDS} --kernel debian")
    assert guest.run("pgrep opensm", check=False).status
    soak.soak(guest, seed=1, recoveries=2)


@pytest.mark.full
def test_short_soak_with_random_timing(boot):
    [guest] = boot(f"{soak.LAB} {soak.CARDS} --timing random")
    soak.soak(guest, seed=1, recoveries=10)


@pytest.mark.parametrize("kib_each, seconds_each, growing", [
    (0, 0, None), (8, 0, "memory"), (0, 0.001, "recovery time of mthca0")])
def test_growth_is_noticed(kib_each, seconds_each, growing):
    rounds = [{"used_kib": str(50000 + kib_each * i)} for i in range(200)]
    console = "".join(
        f"[{100 * i:12.6f}] ib_mthca 0000:01:00.0: Fatal error: test\n"
        f"[{100 * i + 1.5 + seconds_each * i:12.6f}] ib_mthca 0000:01:00.0: Recovered as mthca0.\n"
        for i in range(200))
    if growing:
        with pytest.raises(LabError, match=growing):
            soak.check_trends(rounds, soak.recovery_times(console))
    else:
        soak.check_trends(rounds, soak.recovery_times(console))
