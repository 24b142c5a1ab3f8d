# SPDX-License-Identifier: GPL-2.0-or-later
"""Run the soak's rounds in a guest, and judge them."""

import re
import time
from collections import Counter, defaultdict
from statistics import median

from mthca_lab import LabError
from mthca_lab.session import Session
from testbed.bench import Bench
from testbed.network import ipoib
from testbed.storage import srp_disk, srp_mounted

# Little memory keeps KASAN's quarantine small, so that it is full after a few rounds.
# Rare polls and short MAD queues make a round cheap.
_COMMON = ("--kernel debug --append kmemleak=on --memory 768M "
           "--param catas_poll_ms=1000 --append ib_core.recv_queue_size=64")
LAB = f"{_COMMON} --icount"
# The first host runs the subnet manager, behind a switch. A fabric cannot skip idle time.
FABRIC = f"{_COMMON} --hosts 2"
CARDS = "--card sinai --card tavor"
# Of the host's time. The guest has its own limit for a round, but may be too sick to keep it.
SILENT_SECONDS = 600
# With fewer, a trend cannot be told from the start-up and the noise.
RECOVERIES_FOR_TRENDS = 40
MEMORY_SLACK_KIB = 512
TIME_SLACK = 1.02
LOG_LINE = re.compile(r"^\[ *([\d.]+)\] ib_mthca (\S+): "
                      r"(Catastrophic error|Fatal error|Device lost|Recovered as (\w+))", re.M)

Round = dict[str, str]


def run_rounds(bench: Bench, seed: int, recoveries: int) -> list[Round]:
    guest = bench.guest
    # Its links take up to 8 s, which SRP outlasts only with the manual's recipe for one card.
    slow = "slow-link" * (guest.options.timing["timing"] == "random")
    process = guest.start(f"exec soak {seed} {recoveries} /run/netns/{bench.far.namespace} "
                          f"{bench.far.address} /mnt/srp/file {slow}")
    shown, heard = 0, time.monotonic()
    while process.running:
        time.sleep(0.5)
        guest.check()
        whole = process.output.rfind("\n") + 1
        if whole > shown:
            print(process.output[shown:whole], end="", flush=True)
            shown, heard = whole, time.monotonic()
        if time.monotonic() - heard > SILENT_SECONDS:
            raise LabError(f"no round has ended for {SILENT_SECONDS} s")
    return [dict(word.split("=") for word in line.split())
            for line in process.wait().stdout.splitlines()]


def recovery_times(console: str) -> dict[str, list[float]]:
    """For each card, the guest's seconds from each report of a death to the return."""
    died: dict[str, float] = {}
    times = defaultdict(list)
    for stamp, address, _, name in LOG_LINE.findall(console):
        if name:
            times[name].append(float(stamp) - died.pop(address))
        else:
            died.setdefault(address, float(stamp))
    return times


def early_and_late(values: list[float]) -> tuple[float, float]:
    """The medians of the second and the last quarter. The first is for warming up."""
    quarter = len(values) // 4
    return median(values[quarter:2 * quarter]), median(values[-quarter:])


def check_trends(rounds: list[Round], times: dict[str, list[float]]) -> None:
    growing = []
    early, late = early_and_late([float(each["used_kib"]) for each in rounds])
    print(f"Kernel memory in use: {early:.0f} KiB early, {late:.0f} KiB late")
    if late > early + MEMORY_SLACK_KIB:
        growing.append("the memory in use")
    for name, seconds in sorted(times.items()):
        early, late = early_and_late(seconds)
        print(f"Recovery of {name}: {early:.3f} s early, {late:.3f} s late")
        if late > early * TIME_SLACK:
            growing.append(f"the recovery time of {name}")
    if growing:
        raise LabError(f"growth in {' and '.join(growing)}")


def soak(guest: Session, seed: int, recoveries: int) -> None:
    bench = Bench([guest])
    if guest.hosts:
        # It has the fabric's address.
        guest.run("modprobe -r ib_ipoib")
    with srp_disk(bench), ipoib(bench, "connected"), srp_mounted(bench):
        rounds = run_rounds(bench, seed, recoveries)
    times = recovery_times(guest.console())
    logged = sum(map(len, times.values()))
    # The last round can bring two.
    recoveries = int(rounds[-1]["recoveries"])
    if logged != recoveries:
        raise LabError(f"the driver logged {logged} recoveries, not {recoveries}")
    print(f"{len(rounds)} rounds, {recoveries} recoveries, "
          f"{sum(int(each['bytes']) for each in rounds)} bytes checked")
    print(", ".join(f"{count} {name}" for name, count
                    in Counter(each["disturbance"] for each in rounds).most_common()))
    print(f"{sum(each['resets'] == '2' for each in rounds)} second faults met a reconnect")

    # Once the module has gone, whatever it allocated and did not free is unreferenced.
    guest.run("lab-sm stop; rmmod ib_mthca")
    for card in range(2):
        if leaked := guest.stats(card)["leaked_objects"]:
            raise LabError(f"card {card} was left with {leaked} objects")
    if guest.options.kernel == "debug":
        guest.run("lab-leaks", SILENT_SECONDS)
        print("kmemleak found nothing")
    guest.check()
    if guest.options.icount and recoveries >= RECOVERIES_FOR_TRENDS:
        check_trends(rounds, times)
    else:
        print(f"Trends are judged only under --icount, from {RECOVERIES_FOR_TRENDS} recoveries on")
