# SPDX-License-Identifier: GPL-2.0-or-later
"""Put both drivers through the same faults, and print what each did as a table for the manual."""

import argparse
import contextlib
import re
from dataclasses import dataclass

from mthca_lab import LabError
from mthca_lab.session import booted
from testbed.bench import Bench
from testbed.storage import srp_disk, srp_login

from . import report

COLUMNS = {"Scenario": 34, "This driver": 32, "Stock": 38}
GUEST_LIMIT = 600
# Whether a failed card still answers commands is unknown, so both kinds are tried.
ERRORS = {"Error": "catas", "Mild error": "catas answers=1"}
HOLDER = "ibv_asyncwatch -d mthca0 >/dev/null & sleep 1; kill -STOP $!"
IPOIB = """lab-sm start; modprobe ib_ipoib; ip address add 10.0.0.1/24 dev ib0; ip link set ib0 up
    sleep 5; ping -b -i 0.5 10.0.0.255 >/dev/null 2>&1 & sleep 2"""
SRP = "while dd if=/dev/zero of=$disk bs=4K count=1 oflag=direct; do sleep 1; done 2>&- &"
LOADS = {"card idle": "", "stopped process": HOLDER, "IPoIB sending": IPOIB, "SRP writing": SRP}
TRAFFIC = "lab-sm start; lab-sm stop"
SUSPEND = ("echo 0 > /sys/module/suspend/parameters/pm_test_delay; "
           "echo platform > /sys/power/pm_test; echo freeze > /sys/power/state; "
           "until ibv_devinfo -d mthca0; do sleep 1; done")


@dataclass(frozen=True)
class Scenario:
    title: str
    action: str
    setup: str = ""
    # What counts as the end: the card's return, or the return of the action.
    comes_back: bool = True


SCENARIOS = (
    *(Scenario(f"{error}, {load}", f"hcactl 0 fault {fault}", setup)
      for error, fault in ERRORS.items() for load, setup in LOADS.items()),
    Scenario("Firmware silent", "hcactl 0 fault hang"),
    Scenario("Firmware silent, port active", "hcactl 0 fault hang; ibv_devinfo", TRAFFIC),
    Scenario("Go bit stuck", "hcactl 0 fault go-stuck; ibv_devinfo -d mthca0"),
    Scenario("Reply 70 s late", "hcactl 0 fault late; ibv_devinfo -d mthca0"),
    Scenario("EQ overflow", "hcactl 0 fault eq-overflow"),
    Scenario("ECC FIFO overflow, query", "hcactl 0 fault ecc overflow=1; ibv_devinfo", "", False),
    Scenario("Error during recovery", "hcactl 0 fault hang at=INIT_HCA; hcactl 0 fault catas"),
    Scenario("Error, then 6 s of failed starts",
             "hcactl 0 fault bad-flash resets=all; hcactl 0 fault catas; sleep 6; hcactl 0 clear"),
    Scenario("Fatal AER error", "hcactl 0 fault aer fatal=1"),
    Scenario("Suspend, resume and query", SUSPEND, "", False),
    Scenario("Event storm of 20 ms, query", "hcactl 0 fault storm ms=20 type=0x55; ibv_devinfo",
             "", False),
    Scenario("CQ overrun, traffic", "fault_victim overrun && lab-pingpong rc mthca0 mthca1 &&"
             " : > /tmp/returned; sleep inf", TRAFFIC, False),
    *(Scenario(f"{error} during {step}", f"hcactl 0 fault {fault} {action}", setup, False)
      for error, fault in ERRORS.items() for step, action, setup in (
          ("probe", "at=RST2INIT_QP; modprobe ib_mthca", "rmmod ib_mthca"),
          ("rmmod", "at=2RST_QP; rmmod ib_mthca", ""))),
    Scenario("Unbind, stopped process", "echo $address > /sys/bus/pci/drivers/ib_mthca/unbind",
             HOLDER, False),
    Scenario("Surprise removal, stopped process",
             "hcactl 0 fault remove; while [ -e /sys/bus/pci/devices/$address ]; do sleep 1; done",
             HOLDER, False),
)

# Prints the guest's time now and then, so that there is a figure even if it never ends.
WATCH = """
    set +e; card=/sys/class/infiniband/mthca0; mkfifo /tmp/idle; exec {{idle}}<>/tmp/idle
    address=$(basename $(readlink -f $card/device))
    {setup}
    : > /tmp/started; dmesg --clear; echo begin > /dev/kmsg; start=${{EPOCHREALTIME/./}}
    exec {{old}}<$card; ({action}; : > /tmp/returned) >/dev/null 2>&1 &
    until {ended}; do
        ms=$(((${{EPOCHREALTIME/./}} - start) / 1000)); echo "at $ms"
        ((ms < {limit} * 1000)) || exit 0
        read -r -t $((ms < 5000 ? 0 : 1)).05 -u $idle
    done
    echo "ended $(((${{EPOCHREALTIME/./}} - start) / 1000))"
"""
# A new registration, or a recovery in place.
BACK = ("[[ -e $card/ports/1/state && ! $card -ef /proc/$$/fd/$old ]] || "
        "{ read -r count < $card/hw_counters/recoveries && ((count)); } 2>/dev/null")


def observe(scenario: Scenario, driver: str, card: str, host_seconds: float) -> str:
    script = WATCH.format(setup=scenario.setup, action=scenario.action, limit=GUEST_LIMIT,
                          ended=BACK if scenario.comes_back else "[[ -e /tmp/returned ]]")
    cards = f"--card {card} " * (2 if scenario.setup in (IPOIB, SRP, TRAFFIC) else 1)
    with booted(f"--icount --no-sm --driver {driver} {cards}") as [guest]:
        # Never closed: the guest may be in no state to log out.
        target = contextlib.ExitStack()
        if scenario.setup == SRP:
            bench = Bench([guest])
            guest.run("lab-sm start")
            target.enter_context(srp_disk(bench))
            script = f"disk={srp_login(bench)}\n{script}"
        guest.clear_console()
        watcher = guest.start(script)
        try:
            watcher.wait_for(r"(at|ended) \d+\n")
            watcher.wait_for(r"ended \d+\n", host_seconds)
        except LabError:
            pass
        event, milliseconds = re.findall(r"(at|ended) (\d+)\n", watcher.output)[-1]
        lines = guest.console().partition("] begin")[2].count("ib_mthca")
        warned = any(problem.startswith("kernel") for problem in guest.take_problems())

    seconds = int(milliseconds) / 1000
    verb = "back" if scenario.comes_back else "returns"
    if event == "ended":
        text = f"{verb} after {seconds:.0f} s"
    else:
        text = f"{'not back' if scenario.comes_back else 'still waiting'} at {seconds:.0f} s"
    if "storm" in scenario.title:
        text += f"; {lines} log lines"
    return text + ("; kernel warning" if warned else "")


def run(cards: list[str], given: argparse.Namespace) -> int:
    chosen = [scenario for scenario in SCENARIOS
              if any(pattern.search(scenario.title) for pattern in given.patterns)]
    if not chosen:
        raise LabError("no scenario has such a title")
    for card in cards:
        report.table(COLUMNS, ([scenario.title, *(
            observe(scenario, driver, card, given.host_seconds) for driver in ("ours", "stock"))]
            for scenario in chosen))
    return 0
