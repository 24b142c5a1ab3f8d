# SPDX-License-Identifier: GPL-2.0-or-later
"""Measurements in a guest of two cards and several CPUs, which runs in host time."""

import re

from mthca_lab import LabError
from mthca_lab.session import Session

from . import Samples
from .counted import STEP

CARDS = 2
CPUS = 8
LARGE_RAM_GIB = 20
ROUNDS = 3


def _use_cpus(guest: Session, count: int) -> None:
    guest.run("lab-sm stop; modprobe -r ib_mthca\n" + "\n".join(
        f"echo {int(cpu < count)} >/sys/devices/system/cpu/cpu{cpu}/online"
        for cpu in range(1, CPUS)))


def _free_kib(guest: Session) -> int:
    """Count the pages on the CPUs' own free lists too."""
    zones = guest.run("""
        sleep 0.3; echo 3 >/proc/sys/vm/drop_caches; echo 1 >/proc/sys/vm/stat_refresh
        cat /proc/zoneinfo""").stdout
    return 4 * sum(map(int, re.findall(r"(?:nr_free_pages|count:) +(\d+)", zones)))


def memory(guest: Session) -> Samples:
    """What unbinding an idle card gives back. It includes the core's share."""
    samples: Samples = {}
    for cpus in (8, 2):
        _use_cpus(guest, cpus)
        card = guest.run("modprobe ib_mthca; basename $(realpath "
                         "/sys/class/infiniband/mthca0/device)").stdout.strip()
        rounds = samples[f"idle.{cpus}:kib"] = []
        for _ in range(ROUNDS):
            bound = _free_kib(guest)
            guest.run(f"echo {card} >/sys/bus/pci/drivers/ib_mthca/unbind")
            rounds.append(_free_kib(guest) - bound)
            guest.run(f"echo {card} >/sys/bus/pci/drivers/ib_mthca/bind")
    return samples


def _completion_interrupts(guest: Session) -> list[int]:
    """For each CPU that is online."""
    header, *lines = guest.run("cat /proc/interrupts").stdout.splitlines()
    cpus = len(header.split())
    counts = [map(int, line.split()[1:1 + cpus]) for line in lines if "ib_mthca-comp" in line]
    return [sum(column) for column in zip(*counts)]


def busiest_cpu_percent(guest: Session, cqs: int) -> float:
    """Give each of some CQs the same work, and find one CPU's greatest share of interrupts."""
    guest.run(f"modprobe lab_bench; echo open_separate {cqs} >{STEP}")
    before = _completion_interrupts(guest)
    guest.run(f"echo take_turns 400 >{STEP}; echo close 0 >{STEP}")
    taken = [end - start for start, end in zip(before, _completion_interrupts(guest))]
    return 100 * max(taken) / sum(taken)


def vectors(guest: Session) -> Samples:
    _use_cpus(guest, 4)
    info = guest.run("modprobe ib_mthca; lab-sm start; ibv_devinfo -v -d mthca0").stdout
    return {
        "vectors:count": [int(count) for count in re.findall(r"num_comp_vectors:\s+(\d+)", info)],
        "vectors:busiest": [busiest_cpu_percent(guest, 4) for _ in range(ROUNDS)],
    }


def _write_bandwidth(guest: Session) -> float:
    """Return ib_write_bw's average, in MB/s."""
    command = "ib_write_bw -F --use_old_post_send -s 1048576 -n 200 -N"
    output = guest.run(f"""
        {command} -d mthca1 >/dev/null & lab-await tcp 18515
        {command} -d mthca0 localhost >/run/perftest; wait $!; cat /run/perftest
        """, timeout=300).stdout
    found = re.search(r"^ *\d+\s+\d+\s+[\d.]+\s+([\d.]+)", output, re.MULTILINE)
    if not found:
        raise LabError(f"ib_write_bw printed no result:\n{output}")
    return float(found[1]) * 2**20 / 1e6


def model(guest: Session) -> Samples:
    _use_cpus(guest, 2)
    guest.run("modprobe ib_mthca; lab-sm start")
    return {"model:rate": [_write_bandwidth(guest) for _ in range(ROUNDS)]}


def capacity(guest: Session) -> Samples:
    """In a guest with so much RAM that 32 GiB of regions is less than twice as much."""
    guest.run("echo 65 >/proc/sys/vm/nr_hugepages")
    even, odd = (int(guest.run(f"bench_capacity {pages}", timeout=600).stdout) / 2**30
                 for pages in (2**15, 2**15 + 1))
    return {"capacity:even": [even], "capacity:odd": [odd]}
