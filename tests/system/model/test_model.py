# SPDX-License-Identifier: GPL-2.0-or-later
"""The card model: fuzzed, and proved with the stock driver in its variations and faults."""

import re

import pytest

from helpers.commands import make_model
from mthca_lab import CHECKOUT, host

NAME = r"[a-z0-9]+(?:-[a-z0-9]+)+"

# Four of the ten PCI IDs, and each variation at least once.
VARIED = """--driver stock --param fw_cmd_doorbell=1
    --card sinai,vendor-id=0x1867,device-id=0x5e8c,firmware=1.0.800
    --card arbel,local-memory=1,msix=0,cmd-doorbell=1
    --card arbel-compat,hidden-ddr=1,msix=0,loss=2,link-width=1
    --card tavor,vendor-id=0x1867,high-bars=1,loss=2"""
BARE = "--driver stock --no-sm --card arbel --card tavor"
DEVICES = "/sys/bus/pci/devices"
DRIVER = "/sys/bus/pci/drivers/ib_mthca"
ADDRESSES = ("0000:01:00.0", "0000:02:00.0")
RESET_AND_RESTORE_HEADERS = """
import mmap, os, sys, time
spaces = [os.open(sys.argv[1] + path, os.O_RDWR) for path in ("/../config", "/config")]
headers = [os.pread(space, 64, 0) for space in spaces]
os.pwrite(spaces[1], bytes([2]), 4)  # Decode the BARs.
registers = mmap.mmap(os.open(sys.argv[1] + "/resource0", os.O_RDWR), 1 << 20)
memoryview(registers).cast("I")[0xf0010 // 4] = 1 << 24
time.sleep(1)
for space, header in zip(spaces, headers):
    os.pwrite(space, header, 0)
"""


def violations(guest):
    """Every violation so far, the excused ones included."""
    return set(re.findall(r"^violation \S+ name=(\S+)", (guest.logs / "model.log").read_text(),
                          re.MULTILINE))


def rebind(guest, card):
    """Probe a card afresh; return whether the driver took it."""
    address = ADDRESSES[card]
    return guest.run(f"""[ ! -e {DRIVER}/{address} ] || echo {address} >{DRIVER}/unbind
                         echo {address} >{DRIVER}/bind""", check=False).status == 0


@pytest.fixture
def names(tmp_path):
    return set(make_model(tmp_path, "names").split())


@pytest.mark.parametrize("seed, runs", [(1, 3000), pytest.param(2, 20000, marks=pytest.mark.full)])
def test_fuzzing_finds_no_fault(tmp_path, seed, runs):
    host.need_packages("clang", "libclang-rt-dev")
    output = make_model(tmp_path, "fuzz", f"ARGS=-seed={seed} -runs={runs}")
    at_start, at_end = map(int, re.findall(r"(?:INITED|DONE) +cov: (\d+)", output))
    assert at_end > 2 * at_start  # The inputs reach far more than the bring-up does.


@pytest.mark.full
def test_fuzzing_finds_no_fault_in_the_switches(tmp_path):
    host.need_packages("clang", "libclang-rt-dev")
    output = make_model(tmp_path, "fuzz", "PART=switch", "ARGS=-seed=1 -runs=10000")
    at_start, at_end = map(int, re.findall(r"(?:INITED|DONE) +cov: (\d+)", output))
    assert at_end > 1.5 * at_start


def test_manual_lists_exactly_the_violations(names):
    manual = (CHECKOUT / "Documentation/model.rst").read_text()
    section = manual[manual.index("\nThe violations\n"):manual.index("\nEvidence and guesses\n")]
    assert set(re.findall(f"``({NAME})``", section)) == names


def test_excuses_name_real_violations(names):
    excused = re.findall(r"^([^#\s:]+):", (CHECKOUT / "lab/stock-violations.txt").read_text(),
                         re.MULTILINE)
    assert excused and set(excused) <= names


@pytest.mark.lab(VARIED)
def test_identity(guest):
    assert re.findall(r"0c06: (\S+)", guest.run("lspci -n").stdout) == [
        "1867:5e8c", "15b3:6282", "15b3:6278", "1867:5a44"]
    assert guest.run("cat /sys/class/infiniband/*/board_id").stdout.split() == [
        "Topspin.MT_03B0120001", "MT_0370130002", "HP_0060000001", "Topspin.MT_0030000001"]
    log = guest.run("dmesg").stdout
    assert "HCA FW version 1.0.800 is old" in log
    assert "No bridge found" not in log and "does not match PCI config" not in log


@pytest.mark.lab(VARIED)
@pytest.mark.parametrize("device, capabilities", [("5e8c", "40 48 90 84 60 100"),
                                                  ("5a44", "40 50 60 70")])
def test_capability_lists(guest, device, capabilities):
    listing = guest.run(f"lspci -vv -d :{device}").stdout
    assert re.findall(r"Capabilities: \[(\w+)", listing) == capabilities.split()
    assert "checksum good" in listing
    assert "Vector table: BAR=0 offset=00082000" in listing


@pytest.mark.lab(VARIED)
def test_traffic_on_a_shared_interrupt_line(guest):
    guest.run("lab-pingpong rc mthca0 mthca1 --events")
    assert re.search(r"IO-APIC.*ib_mthca@\S+, ib_mthca@", guest.run("cat /proc/interrupts").stdout)


@pytest.mark.lab(VARIED)
def test_commands_go_through_the_doorbell(guest):
    before = guest.stats(0)
    guest.run("for i in {1..50}; do read -r </sys/class/infiniband/mthca0/ports/1/lid; done")
    after = guest.stats(0)
    assert after["commands"] - before["commands"] >= 50
    assert after["mmio_reads"] - before["mmio_reads"] < 50  # The HCR needs a read for each.


@pytest.mark.lab(VARIED)
def test_data_survives_a_lossy_cable(guest):
    guest.run("lab-pingpong rc mthca2 mthca3 --events --size 65536 --iters 10")
    for stats in guest.stats(2), guest.stats(3):
        assert stats["packets_lost"] and stats["retries"] and stats["sequence_naks"]


@pytest.mark.lab(VARIED)
def test_narrow_cable(guest):
    rates = guest.run("cat /sys/class/infiniband/mthca[023]/ports/1/rate").stdout
    assert re.findall(r"\d+X", rates) == ["4X", "1X", "1X"]


@pytest.mark.lab(VARIED)
def test_port_counter_sticks_until_cleared(guest):
    counter = "cat /sys/class/infiniband/mthca0/ports/1/counters/port_xmit_data"
    guest.run("hcactl 0 counters 1 xmit-data=0xffffff00; lab-pingpong rc mthca0 mthca1 --iters 5")
    assert int(guest.run(counter).stdout) == 0xffffffff
    guest.run("perfquery --Ca mthca0 --Port 1 --Reset_only")
    assert int(guest.run(counter).stdout) < 0xffff


@pytest.mark.lab(VARIED)
@pytest.mark.spoils
def test_stock_needs_its_excuses(guest):
    guest.run("""python3 -c 'if True:
                     from pyverbs.cq import CQ
                     from pyverbs.device import Context
                     context = Context(name="mthca0")
                     CQ(context, 1).close()
                     CQ(context, 1).close()'
                 lab-sm stop
                 rmmod ib_mthca
                 modprobe ib_mthca num_qp=2048 rdb_per_qp=1
                 rmmod ib_mthca""")
    assert violations(guest) >= {"icm-record-page-remapped", "icm-unmap-absent-after-close",
                                 "sys-dis-for-disable-lam", "icm-rdb-overhang"}


@pytest.mark.full
@pytest.mark.parametrize("keys", ["sinai", "sinai,device-id=0x5e8c", "sinai,vendor-id=0x1867",
                                  "arbel,vendor-id=0x1867", "arbel-compat,vendor-id=0x1867",
                                  "tavor,bridge=0,hidden-ddr=1"])
@pytest.mark.lab("--driver stock --card {keys} --card {keys}")
def test_remaining_identities_carry_traffic(guest, keys):
    guest.run("lab-pingpong rc mthca0 mthca1 --events")
    assert guest.stats(0)["packets_sent"] >= 400


@pytest.mark.lab(BARE)
@pytest.mark.parametrize("arguments, status, complaint", [
    ("", 2, "usage: hcactl"),
    ("7 stats", 1, "there is no card '7'"),
    ("0 fault flood", 1, "the fault must be one of: catas "),
    ("0 link 3 down", 1, "the port must be a number from 1 to 2"),
    ("0 $(printf %09000d 0)", 2, "the arguments are too long"),
])
def test_hcactl_refuses(guest, arguments, status, complaint):
    result = guest.run(f"hcactl {arguments}", check=False)
    assert (result.status, result.stdout) == (status, "")
    assert complaint in result.stderr


@pytest.mark.lab(BARE)
@pytest.mark.parametrize("fault, line", [
    ("0 fault ecc", r"Unhandled event 0e\(00\)"),
    ("1 fault event type=1 data0=0x7777", "for bogus QP 00007777"),
    ("1 fault cq-overrun", "CQ overrun on CQN"),
    ("0 fault aer fatal=0", r"severity=Uncorrectable \(Non-Fatal\)"),
])
def test_stock_reports_event(guest, fault, line):
    guest.run(f"hcactl {fault}")
    guest.wait_for_console(line, timeout=20)


@pytest.mark.lab(BARE)
@pytest.mark.parametrize("index, fault, binds, line", [
    (1, "ddr-error syndrome=6", False, "SYS_EN DDR error: syn=6, sock=1, sladdr=2"),
    (1, "drop-msix", True, "Trying again with MSI-X disabled"),
    (0, "bad-flash", False, "RUN_FW command returned -14"),
    (0, "status status=8 at=INIT_HCA", False, "INIT_HCA command returned -12"),
])
def test_stock_meets_fault_in_probe(guest, index, fault, binds, line):
    # Unbinding needs the interrupts that the fault may take away.
    guest.run(f"echo {ADDRESSES[index]} >{DRIVER}/unbind || true; hcactl {index} fault {fault}")
    assert rebind(guest, index) == binds
    guest.wait_for_console(line, timeout=20)
    guest.run(f"hcactl {index} clear")


@pytest.mark.lab(BARE)
@pytest.mark.parametrize("index, controls", [
    (0, [("-d :6282 CAP_EXP+8.w", "2000", "481f"), ("-d :6282 CAP_EXP+10.w", "0000", "00c9")]),
    (1, [("-d :5a44 CAP_PCIX+2.w", "0000", "001a"), ("-d :5a46 CAP_PCIX+a.w", "0008", "0005"),
         ("-d :5a46 CAP_PCIX+e.w", "0008", "0006")]),
], ids=["express", "pci-x"])
def test_bus_controls_stick_until_a_reset(guest, index, controls):
    registers, power_on, unusual = zip(*controls)
    address = ADDRESSES[index]
    read = "\n".join(f"setpci {register}" for register in registers)
    guest.run(f"[ ! -e {DRIVER}/{address} ] || echo {address} >{DRIVER}/unbind")
    guest.run("\n".join(f"setpci {register}={value}" for register, _, value in controls))
    assert tuple(guest.run(read).stdout.split()) == unusual
    assert rebind(guest, index)  # Stock resets the chip, and restores them.
    assert tuple(guest.run(read).stdout.split()) == unusual

    guest.run(f"""echo {address} >{DRIVER}/unbind
                  python3 - {DEVICES}/{address} <<'END'\n{RESET_AND_RESTORE_HEADERS}\nEND""")
    assert tuple(guest.run(read).stdout.split()) == power_on


@pytest.mark.lab(BARE)
def test_surprise_removal_and_return(guest):
    device = f"{DEVICES}/{ADDRESSES[0]}"
    guest.run(f"""echo {ADDRESSES[0]} >{DRIVER}/unbind || true
                  hcactl 0 fault remove
                  while [ -e {device} ]; do sleep 0.1; done
                  # pciehp takes a second to turn the slot off, which would eject the card again.
                  sleep 2; hcactl 0 plug
                  until [ -e {device}/infiniband ]; do sleep 0.1; done""", timeout=60)
    assert guest.stats(0)["live_eqs"] == 3


@pytest.mark.lab(BARE)
@pytest.mark.spoils
def test_stock_dumps_a_catastrophic_error(guest):
    assert rebind(guest, 1)
    guest.run("""echo 1 >/sys/module/ib_mthca/parameters/catas_reset_disable
                 hcactl 1 fault catas type=ddr""")
    guest.wait_for_console(r"buf\[0f\]: ca7a500f", timeout=30)
    assert "Catastrophic error detected: DDR data error" in guest.console()
