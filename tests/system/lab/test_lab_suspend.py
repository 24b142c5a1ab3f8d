# SPDX-License-Identifier: GPL-2.0-or-later
"""A suspend cuts the cards' power, and spares the rest of the lab."""

import pytest

MODELS = ("sinai", "arbel", "arbel-compat", "tavor")
CARDS = " ".join(f"--card {model}" for model in MODELS)
PM_TEST = """echo 0 >/sys/module/suspend/parameters/pm_test_delay
    echo platform >/sys/power/pm_test; echo freeze >/sys/power/state
    echo none >/sys/power/pm_test"""
MACHINES = pytest.mark.parametrize("machine", [
    "", pytest.param("--icount --iommu", marks=pytest.mark.full)])
# What the kernel does not restore. This prints the data of an unused MSI-X vector and a word of
# DDR; given an argument, it marks them first.
MARKS = """
import mmap, os, sys
def word(path, offset):
    fd = os.open(f"/sys/bus/pci/devices/0000:{path}", os.O_RDWR)
    view = memoryview(mmap.mmap(fd, 1 << 20)).cast("I")
    if sys.argv[1:]:
        view[offset // 4] = 1
    print(view[offset // 4])
for bus in range(1, 5):
    word(f"0{bus}:00.0/resource0", 0x82000 + 31 * 16 + 8)
for bus in (3, 4):
    word(f"0{bus}:00.0/resource4", 4096)
"""
VPD_DATA = "setpci -d 15b3::0c06 CAP_VPD+4.l"
FIRST_ERROR = "setpci -s 01:00.0 ECAP_AER+18.b"
HEADERS = "for device in /sys/bus/pci/devices/*; do od -An -tx1 -j16 -N32 $device/config; done"


def power_cuts(guest):
    return [guest.stats(card)["power_cuts"] for card in range(len(guest.options.cards))]


def read_marks(guest, argument=""):
    output = guest.run(f"python3 - {argument} <<'END'\n{MARKS}\nEND\n{VPD_DATA}").stdout
    first_error = int(guest.run(FIRST_ERROR).stdout, 16) & 0x1f
    return [int(value, 16) for value in output.split()] + [first_error]


@MACHINES
@pytest.mark.lab(f"--driver none {CARDS} {{machine}}")
@pytest.mark.spoils
def test_cards_without_a_driver_lose_everything(guest, machine):
    guest.run(f"{VPD_DATA}=1; hcactl 0 fault aer fatal=0; hcactl 3 fault catas")
    assert all(read_marks(guest, "mark"))
    before, headers = power_cuts(guest), guest.run(HEADERS).stdout
    guest.run("lab-suspend")
    assert power_cuts(guest) == [count + 1 for count in before]
    assert read_marks(guest) == [0] * 11
    assert guest.run(HEADERS).stdout == headers
    assert guest.run("hcactl 3 stats").stdout.startswith("state=boot\n")

    guest.run("modprobe ib_mthca; lab-sm start; lab-suspend; lab-sm start", timeout=300)
    assert power_cuts(guest) == [count + 2 for count in before]
    guest.run("lab-pingpong rc mthca0 mthca1 --events --iters 5")
    guest.run("lab-pingpong rc mthca2 mthca3 --events --iters 5")


@MACHINES
@pytest.mark.lab(f"--driver none {CARDS} {{machine}}")
def test_lab_suspend_overrides_the_test_level_and_takes_no_argument(guest, machine):
    before = guest.stats(0)["power_cuts"]
    level = guest.run("""echo devices >/sys/power/pm_test; lab-suspend
                         cat /sys/power/pm_test; echo none >/sys/power/pm_test""").stdout
    assert "[devices]" in level
    assert guest.stats(0)["power_cuts"] == before + 1
    refused = guest.run("lab-suspend now", check=False)
    assert (refused.status, refused.stderr) == (2, "usage: lab-suspend\n")


def test_share_outlasts_every_kind_of_suspend(boot, tmp_path):
    ways = ["lab-suspend", PM_TEST, "echo mem >/sys/power/state"]
    # The shell reads each line from the share only when it gets there.
    (tmp_path / "script").write_text("".join(
        f"{way}\necho {number} >>/share/log\n" for number, way in enumerate(ways)))
    [guest] = boot(f"--driver stock --no-sm --card tavor --card sinai --share {tmp_path}")
    assert guest.stats(0)["live_eqs"]
    guest.run("bash -e /share/script", timeout=60)
    assert (tmp_path / "log").read_text() == "0\n1\n2\n"
    assert power_cuts(guest) == [len(ways)] * 2
    assert guest.stats(0)["live_eqs"] == guest.stats(1)["live_eqs"] == 0
