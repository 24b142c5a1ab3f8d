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

GUEST_LIMIT = 600
# Whether a failed card still answers commands is unknown, so both kinds are tried.
MILD = "catas answers=1"
HOLDER = "ibv_asyncwatch -d mthca0 >/dev/null & sleep 1; kill -STOP $!"
IPOIB = """lab-sm start; modprobe ib_ipoib; ip address add 10.0.0.1/24 dev ib0; ip link set ib0 up
    sleep 5; ping -b -i 0.5 10.0.0.255 >/dev/null 2>&1 & sleep 2"""
SRP = "while dd if=/dev/zero of=$disk bs=4K count=1 oflag=direct; do sleep 1; done 2>&- &"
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
    Scenario("Error, card idle", "hcactl 0 fault catas"),
    Scenario("Error, stopped process", "hcactl 0 fault catas", HOLDER),
    Scenario("Error, IPoIB sending", "hcactl 0 fault catas", IPOIB),
    Scenario("Error, SRP writing", "hcactl 0 fault catas", SRP),
    Scenario("Mild error, card idle", f"hcactl 0 fault {MILD}"),
    Scenario("Mild error, stopped process", f"hcactl 0 fault {MILD}", HOLDER),
    Scenario("Mild error, IPoIB sending", f"hcactl 0 fault {MILD}", IPOIB),
    Scenario("Mild error, SRP writing", f"hcactl 0 fault {MILD}", SRP),
    Scenario("Firmware silent", "hcactl 0 fault hang"),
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
    Scenario("Error during probe", "hcactl 0 fault catas at=RST2INIT_QP; modprobe ib_mthca",
             "rmmod ib_mthca", False),
    Scenario("Error during rmmod", "hcactl 0 fault catas at=2RST_QP; rmmod ib_mthca", "", False),
    Scenario("Mild error during probe", f"hcactl 0 fault {MILD} at=RST2INIT_QP; modprobe ib_mthca",
             "rmmod ib_mthca", False),
    Scenario("Mild error during rmmod", f"hcactl 0 fault {MILD} at=2RST_QP; rmmod ib_mthca", "",
             False),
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
            bench = Bench([guest], quick=True)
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--card", default="sinai")
    parser.add_argument("--host-seconds", type=float, default=15,
                        help="stop watching a scenario after this much of the host's time")
    parser.add_argument("match", nargs="?", default="", help="only titles that match this pattern")
    arguments = parser.parse_args()

    rule = f"{'=' * 34}  {'=' * 32}  {'=' * 38}"
    print(f"{rule}\n{'Scenario':34}  {'This driver':32}  Stock\n{rule}")
    for scenario in SCENARIOS:
        if re.search(arguments.match, scenario.title):
            ours, stock = (observe(scenario, driver, arguments.card, arguments.host_seconds)
                           for driver in ("ours", "stock"))
            print(f"{scenario.title:34}  {ours:32}  {stock}", flush=True)
    print(rule)


if __name__ == "__main__":
    main()
