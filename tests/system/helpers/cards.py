# SPDX-License-Identifier: GPL-2.0-or-later
"""One card of a guest, as the fault tests see it."""

import contextlib
import json
import re

import pytest

full = pytest.mark.full
REPORTER = "reporter fw_fatal"
PARAMETERS = "/sys/module/ib_mthca/parameters"
DRIVER = "/sys/bus/pci/drivers/ib_mthca"

# make test-full runs every scenario behind an IOMMU, which reports any DMA to freed memory.
IOMMU = pytest.param("--iommu", id="iommu", marks=full)
DIRECT = pytest.param("", id="direct")
quick = pytest.mark.parametrize("iommu", [DIRECT, IOMMU])
slow = pytest.mark.parametrize("iommu", [IOMMU])
# For scenarios with traffic: real time and two CPUs.
cabled = pytest.mark.lab("--kernel debug --card {card} --card {card} {iommu}")
# For the others: idle time is skipped, so a 60 s timeout costs nothing.
alone = pytest.mark.lab("--kernel debug --icount --no-sm --card {card} {iommu}")
all_cards = pytest.mark.parametrize("card", [
    "sinai", "tavor", pytest.param("arbel", marks=full), pytest.param("arbel-compat", marks=full)])


def variants(names, quick_ones, slow_ones):
    """Like quick for some values of a test's parameters, and like slow for the others."""
    def cases(values, machine):
        rows = [value if isinstance(value, tuple) else (value,) for value in values]
        return [pytest.param(*row, *machine.values, id=f"{row[0]}-{machine.id}",
                             marks=machine.marks) for row in rows]

    return pytest.mark.parametrize(
        f"{names}, iommu", cases(quick_ones, DIRECT) + cases([*quick_ones, *slow_ones], IOMMU))


class Card:
    def __init__(self, guest, index=0):
        self.guest = guest
        self.index = index
        self.name = f"mthca{index}"
        self.address = guest.run(
            f"cd -P /sys/class/infiniband/{self.name}/device; echo ${{PWD##*/}}").stdout.strip()
        self.handle = f"pci/{self.address}"
        self.before = self.diagnose()
        # Earlier tests' faults must not count toward this one's back-off.
        if self.before["strikes"] > 2:
            self.reload()
        guest.clear_console()

    def health(self, verb, more="", check=True):
        return self.guest.run(f"devlink -j health {verb} {self.handle} {REPORTER} {more}",
                              check=check)

    def diagnose(self):
        return json.loads(self.health("diagnose").stdout)

    def reporter(self):
        return json.loads(self.health("show").stdout)["health"][self.handle][0]

    def dump(self):
        return json.loads(self.health("dump show").stdout)

    def reload(self):
        self.guest.run(f"devlink dev reload {self.handle}")

    def new_faults(self):
        """The counters that have moved since the test began, and by how much."""
        return {name: count - self.before["faults"][name]
                for name, count in self.diagnose()["faults"].items()
                if count != self.before["faults"][name]}

    def fault(self, description):
        self.guest.run(f"hcactl {self.index} fault {description}")

    def stats(self):
        return self.guest.stats(self.index)

    def await_log(self, pattern):
        return self.guest.wait_for_console(rf"ib_mthca {self.address}: {pattern}")

    def count_log(self, pattern):
        return len(re.findall(rf"ib_mthca {self.address}: {pattern}", self.guest.console()))

    def log_time(self, pattern):
        return float(self.guest.wait_for_console(
            rf"\[ *([\d.]+)\].* ib_mthca {self.address}: {pattern}")[1])

    def await_recovery(self):
        self.await_log(rf"Recovered as {self.name}\.")
        self.guest.run(f"ibv_devinfo -d {self.name}")

    def registration(self):
        """Each one gets a new folder in sysfs."""
        return self.guest.run(f"stat -Lc %i /sys/class/infiniband/{self.name}").stdout

    def is_registered(self):
        return not self.guest.run(f"test -e /sys/class/infiniband/{self.name}", check=False).status

    def assert_holds_nothing(self):
        """Neither the model nor the DMA API has anything left of the driver's."""
        assert not {name: count for name, count in self.stats().items()
                    if name.startswith("live_") and count}
        assert self.address not in self.guest.run(
            "mountpoint -q /sys/kernel/debug || mount -t debugfs none /sys/kernel/debug\n"
            "cat /sys/kernel/debug/dma-api/dump").stdout


@contextlib.contextmanager
def parameter(guest, name, value):
    before = guest.run(f"cat {PARAMETERS}/{name}; echo {value} > {PARAMETERS}/{name}").stdout
    yield
    guest.run(f"echo {before.strip()} > {PARAMETERS}/{name}")


def carries_traffic(guest):
    guest.run("lab-sm start; lab-pingpong rc mthca0 mthca1 --iters 10")


def reload_driver(guest, parameters=""):
    guest.run(f"rmmod ib_mthca; modprobe ib_mthca {parameters}")


def reload_module(guest, parameters="", fault=""):
    """For cabled cards, whether the module is loaded or not. The probe meets the fault."""
    guest.run(f"""lab-sm stop; [ ! -e {DRIVER} ] || rmmod ib_mthca
                  {fault and 'hcactl 0 fault ' + fault}
                  modprobe ib_mthca {parameters}; lab-sm start""")


def reload_alone(guest):
    """Back to the default parameters, on a card with no cable."""
    reload_driver(guest)
    guest.run("ibv_devinfo -d mthca0")


def start_holder(guest):
    """Start a process that holds mthca0 with pinned memory, and wait until it has stopped."""
    guest.run("lab-sm start")
    holder = guest.start("echo pid $$; exec fault_victim hold")
    holder.pid = int(holder.wait_for(r"pid (\d+)\nready")[1])
    guest.run(f"until grep -q stopped /proc/{holder.pid}/status; do sleep 0.05; done")
    assert pinned_kib(guest, holder) > 0
    return holder


def pinned_kib(guest, process):
    return int(guest.run(f"grep VmPin /proc/{process.pid}/status").stdout.split()[1])


def finish_holder(guest, holder, kept=False):
    """It checks for itself that it was told, and that its calls fail or its new queues work."""
    assert (pinned_kib(guest, holder) > 0) == kept
    guest.run(f"{'lab-sm start;' * kept} kill -CONT {holder.pid}")
    assert ("kept its context" if kept else "lost the device") in holder.wait().stdout
