# SPDX-License-Identifier: GPL-2.0-or-later
"""When the driver resets a card, when it gives up, and what an operator can do about it."""

import re
import subprocess

import pytest

from helpers.cards import (PARAMETERS, DRIVER, REPORTER, Card, alone, parameter, quick, slow,
                           variants)
from mthca_lab import CHECKOUT, DRIVER_C, LAB, cache

pytestmark = alone


@quick
def test_card_is_left_alone_for_a_second_after_a_reset(guest, iommu):
    # The model is back after half of that, so a driver that only polled would be early.
    card = Card(guest)
    card.fault("late ms=1 at=QUERY_FW")
    card.reload()
    stats = card.stats()
    assert stats["last_fault_ns"] - stats["last_reset_ns"] >= 1e9


@quick
@pytest.mark.parametrize("in_place", ["Y", "N"])
def test_name_and_description_outlive_a_recovery(guest, iommu, in_place):
    card = Card(guest)
    guest.run("rdma dev set mthca0 name ibp9; echo rack 7 > /sys/class/infiniband/ibp9/node_desc")
    before = card.reporter()
    with parameter(guest, "recover_in_place", in_place):
        card.health("test")
        card.await_log(r"Recovered as ibp9\.")
    assert guest.run("cat /sys/class/infiniband/ibp9/node_desc").stdout.strip() == "rack 7"
    guest.run("rdma dev set ibp9 name mthca0")

    after = card.reporter()
    assert after["state"] == "healthy"
    assert (after["error"], after["recover"]) == (before["error"] + 1, before["recover"] + 1)


@quick
@pytest.mark.parametrize("setting, default, faults_that_recover, log", [
    ("auto_recover false", "auto_recover true", 0, "Automatic recovery is off"),
    ("grace_period 4000000000", "grace_period 0", 1, "The fault is within devlink's grace period"),
], ids=["auto_recover", "grace_period"])
def test_operator_can_hold_recovery_back(guest, iommu, setting, default, faults_that_recover, log):
    card = Card(guest)
    for _ in range(faults_that_recover):
        card.fault("catas")
        card.await_recovery()
    card.health("set", setting)
    guest.clear_console()
    card.fault("catas")
    assert card.await_log(f"({log}|Recovered)")[1] == log
    assert (card.reporter()["state"], card.diagnose()["state"]) == ("error", "dead")

    card.health("recover")
    card.await_recovery()
    assert card.reporter()["state"] == "healthy"
    card.health("set", default)


@quick
def test_recover_during_a_recovery_costs_no_second_reset(guest, iommu):
    card = Card(guest)
    resets = card.stats()["resets"]
    guest.run(f"""hcactl 0 fault late ms=3000 at=INIT_HCA; hcactl 0 fault catas
        until devlink health diagnose {card.handle} {REPORTER} | grep -q recovering; do :; done
        devlink health recover {card.handle} {REPORTER}""")
    assert (card.reporter()["state"], card.diagnose()["state"]) == ("healthy", "running")
    assert card.stats()["resets"] == resets + 1


@slow
@pytest.mark.spoils
@pytest.mark.parametrize("card", ["sinai"])
def test_card_reloaded_after_a_failed_aer_recovery_recovers_again(guest, card, iommu):
    hca = Card(guest)
    guest.run("hcactl 0 fault aer fatal=1; hcactl 0 fault gone")
    guest.wait_for_console("device recovery failed")
    guest.run("hcactl 0 clear")
    hca.reload()
    guest.clear_console()
    hca.fault("catas")
    hca.await_recovery()


@variants("fault, log", [("catas at=SW2HW_EQ resets=all", "Failed to start: internal error")], [
    ("catas at=INIT_HCA resets=all", "Failed to start: a command timed out"),
    ("reset-fails ms=3600000", "PCI device did not come back after reset"),
    ("reset-ignored resets=all", "The card ignored the reset"),
    ("bad-flash resets=all", "Failed to start: the firmware image in flash is damaged"),
])
def test_lasting_fault_backs_off_then_fails_until_revived(guest, iommu, fault, log):
    card = Card(guest)
    card.reload()
    card.fault(fault)
    card.health("test")
    card.await_log("Giving up after 6 resets")
    guest.run(f"echo 1 > {PARAMETERS}/catas_reset_disable")
    card.await_log("Automatic recovery is off")
    assert card.count_log(log) >= 1
    assert re.findall(r"next reset in (\d+) s", guest.console()) == ["1", "2", "4"]

    resets = card.stats()["resets"]
    guest.run("sleep 60")
    assert card.stats()["resets"] == resets
    assert (card.reporter()["state"], card.diagnose()["state"]) == ("error", "failed")

    guest.run("hcactl 0 clear; sleep 1")
    card.health("recover")
    guest.run(f"echo 0 > {PARAMETERS}/catas_reset_disable")
    card.await_recovery()

    guest.clear_console()
    card.fault("catas")
    card.await_recovery()
    assert not card.count_log("The fault keeps returning")


@slow
def test_card_that_dies_soon_after_each_start_is_given_up(guest, iommu):
    card = Card(guest)
    card.reload()
    card.fault("catas at=INIT_IB delay=2000 resets=all")
    card.health("test")
    card.await_log("Giving up after 6 resets")
    assert guest.console().partition("Giving up")[0].count("Recovered as") == 1 + 6
    guest.run("hcactl 0 clear")
    card.reload()


@slow
def test_isolated_faults_never_add_up(guest, iommu):
    card = Card(guest)
    guest.run("for i in {1..8}; do sleep 25; hcactl 0 fault catas; done; sleep 5")
    assert card.count_log("Recovered as") == 8
    assert not card.count_log("The fault keeps returning")


@quick
def test_fault_during_recovery(guest, iommu):
    card = Card(guest)
    card.fault("catas type=ddr at=SW2HW_CQ")
    card.health("test")
    card.await_recovery()
    assert card.new_faults() == {"test": 1, "ddr_data_error": 1}


@variants("fault", ["catas at=RST2INIT_QP"], [
    "hang after=1", "catas at=QUERY_DEV_LIM", "catas at=SW2HW_EQ after=2", "catas at=NOP",
    "hang at=MAD_IFC", "catas at=INIT_IB", "status at=INIT_HCA",
    "drop-interrupts",
])
def test_fault_during_probe(guest, iommu, fault):
    card = Card(guest)
    guest.run(f"echo {card.address} > {DRIVER}/unbind")
    card.fault(fault)
    guest.run(f"echo {card.address} > {DRIVER}/bind", check=False)
    # A card that dies once the MAD layer has it binds, and is recovered.
    card.await_log("(Failed to start|Recovered as)")
    guest.run("hcactl 0 clear; rmmod ib_mthca")
    card.assert_holds_nothing()
    guest.run("modprobe ib_mthca; ibv_devinfo -d mthca0")


@variants("fault", ["catas at=2RST_QP"],
          ["hang at=HW2SW_CQ", "catas at=HW2SW_EQ", "status at=CLOSE_HCA count=2"])
def test_fault_during_rmmod(guest, iommu, fault):
    card = Card(guest)
    card.fault(fault)
    guest.run("rmmod ib_mthca")
    card.await_log("(Catastrophic error detected|Fatal error)")
    card.assert_holds_nothing()
    guest.run("modprobe ib_mthca; ibv_devinfo -d mthca0")


@quick
@pytest.mark.spoils
def test_rmmod_waits_for_a_slow_reset(guest, iommu):
    """Only the driver that began the reset can put the card's BARs back; no later one can."""
    card = Card(guest)
    card.fault("reset-fails ms=3000")
    card.health("test")
    guest.run("sleep 0.5; rmmod ib_mthca; sleep 3; modprobe ib_mthca; ibv_devinfo -d mthca0")


@slow
@pytest.mark.parametrize("card", ["tavor"])
def test_ddr_error_at_start_is_decoded(guest, card, iommu):
    hca = Card(guest)
    guest.run("rmmod ib_mthca; hcactl 0 fault ddr-error syndrome=4; modprobe ib_mthca")
    hca.await_log("Failed to start: the card's DDR could not be set up")
    assert hca.count_log("SYS_EN DDR error: syn=4,") == 1
    assert hca.count_log("That means: calibration failed") == 1
    guest.run(f"hcactl 0 clear; echo {hca.address} > {DRIVER}/bind")


@slow
def test_card_left_running_by_another_kernel(guest, iommu):
    card = Card(guest)
    # An unload that the card never hears of, then DMA back on: what a crashed kernel leaves.
    guest.run("echo 1 > /sys/module/ib_mthca/parameters/catas_reset_disable")
    card.fault("reset-ignored")
    card.health("test")
    guest.run(f"rmmod ib_mthca; hcactl 0 clear; setpci -s {card.address} COMMAND=6:6")
    left = card.stats()
    assert left["live_qps"] > 0

    # The firmware dies at the first command, which follows the reset and needs no DMA yet.
    card.fault("hang after=1 resets=all")
    guest.run("modprobe ib_mthca")
    probed = card.stats()
    assert probed["resets"] > left["resets"]
    assert [probed[key] - left[key] for key in ("dma_reads", "dma_writes")] == [0, 0]
    guest.run(f"hcactl 0 clear; echo {card.address} > {DRIVER}/bind; ibv_devinfo -d mthca0")


@pytest.fixture(scope="module")
def module_without_devlink(tmp_path_factory):
    folder = tmp_path_factory.mktemp("module")
    cache.sync_sources(cache.read_sources(CHECKOUT, ("Kbuild", *DRIVER_C)), folder)
    kdir = subprocess.check_output([LAB / "prepare", "--print", "kdir"], text=True).strip()
    subprocess.run(["make", "-sj2", "-C", kdir, f"M={folder}", "CONFIG_NET_DEVLINK=n"], check=True)
    return folder / "ib_mthca.ko"


@slow
def test_recovery_without_devlink(boot, card, iommu, module_without_devlink):
    [guest] = boot(f"--icount --no-sm --card {card} {iommu} --module {module_without_devlink}")
    assert not guest.run("devlink dev show").stdout
    guest.run("hcactl 0 fault catas")
    guest.wait_for_console("Recovered as mthca0")
    guest.run("ibv_devinfo -d mthca0")
