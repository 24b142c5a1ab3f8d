# SPDX-License-Identifier: GPL-2.0-or-later
"""A guest that gets a new driver for each test, since a boot costs more than most tests."""

import contextlib
import shlex
from pathlib import Path

from mthca_lab import LabError, checkout, options
from mthca_lab.reports import Watcher
from mthca_lab.session import booted

KUNIT_FILTER = "/sys/module/kunit/parameters/filter_glob"


class SwappingGuest:
    """Loads modules from one folder of the host."""

    def __init__(self, modules: Path) -> None:
        self._modules = modules
        self._running = contextlib.ExitStack()
        self._options: options.Options | None = None
        self._reported = False

    def _boot(self, lab: str) -> None:
        self.close()
        [self.session] = self._running.enter_context(
            booted(f"{lab} --driver none --share {shlex.quote(str(self._modules))}"))
        self._watcher = Watcher(self.session.logs / "console.log", self.session.logs / "model.log",
                                stock=False)
        self._reported = False

    def _unload(self) -> bool:
        """Tell whether the guest is fit for another driver, whose probe will reset the cards."""
        try:
            self.session.kill_processes()
            self.session.run(f"""lab-sm stop
                for ((i = 0; i < {len(self.session.options.cards)}; i++)); do hcactl $i clear; done
                [ ! -e /sys/module/{checkout.SUITES} ] || rmmod {checkout.SUITES}
                [ ! -e /sys/module/ib_mthca ] || rmmod ib_mthca""")
        except LabError:
            return False
        self.new_problems()
        self.session.take_problems()
        # A kernel that has printed a report may be damaged, and prints some only once.
        return not self._reported

    def load(self, lab: str, folder: str, kunit_cases: str | None) -> None:
        """Become the guest that these options of lab/run describe, with a folder's modules."""
        wanted = options.parse(shlex.split(lab))
        if wanted != self._options or not self._unload():
            self._boot(lab)
        self._options = wanted
        steps = [f'cp /share/{shlex.quote(folder)}/*.ko "$(dirname "$(modinfo -n ib_mthca)")"']
        if wanted.kunit:
            # The suites use no card, and a probe costs more than a case.
            steps += [f"printf %s {shlex.quote(kunit_cases or 'none')} >{KUNIT_FILTER}",
                      f"echo {int(not kunit_cases)} >/sys/bus/pci/drivers_autoprobe"]
        if wanted.driver != "none":
            steps += ["modprobe ib_mthca", *["lab-sm start"] * wanted.sm]
        self.session.run("\n".join(steps))
        self.session.clear_console()

    def new_problems(self) -> list[str]:
        """Kernel reports and model violations, even those that a test has taken."""
        problems = self._watcher.new_problems()
        self._reported |= any(problem.startswith("kernel:") for problem in problems)
        return problems

    def close(self) -> None:
        self._options = None
        self._running.close()
