# SPDX-License-Identifier: GPL-2.0-or-later
"""Run cases under one driver, in a guest that is replaced when a case ruins it."""

import re
import shlex
from dataclasses import dataclass, replace

from mthca_lab import LabError
from mthca_lab.session import Session
from testbed.guests import KeptGuests

from .cases import NO_FAULT, Case, Census

# What tests/guest/tolerance.c reports when all is well.
USER_TRAFFIC = ("RC", "interrupt", "read", "drain", "SRQ", "UD", "multicast")
TRAFFIC = ("port", "QP0", "QP1", *USER_TRAFFIC)
# Only a guest that spins gets this far: one that sleeps meets its own, virtual, time limit.
HOST_SECONDS = 60
HUNG_TASK = re.compile(r"INFO: task .* blocked")
# Short queues of MADs make a probe cheaper.
OPTIONS = ("--icount --no-sm --memory 1G "
           "--append ib_core.recv_queue_size=64 --append ib_core.send_queue_size=64")
SET_UP = """
    find /etc/libibverbs.d -type f ! -name 'mthca*' -delete
    cd -P /sys/class/infiniband/mthca0/device
    echo ${PWD##*/} | tee driver/unbind"""


@dataclass(frozen=True)
class Outcome:
    fault: str
    works: tuple[str, ...]
    resets: int = 0  # beyond one for each probe
    struck: bool = True
    hangs: bool = False
    problems: tuple[str, ...] = ()  # violations, and kernel reports other than of a hang
    log: str = ""

    @property
    def flawless(self) -> bool:
        return self.works == TRAFFIC and not (self.resets or self.hangs or self.problems)

    def __str__(self) -> str:
        lost = [name for name in TRAFFIC if name not in self.works]
        traffic = ("no traffic works" if not self.works else
                   f"all but {', '.join(lost)} works" if lost else "all traffic works")
        resets = [f"resets the card ({self.resets})"] if self.resets else []
        return "; ".join([traffic, *["never struck"] * (not self.struck), *resets,
                          *["hangs"] * self.hangs, *self.problems[:3]])


def _counters(output: str) -> list[tuple[str, dict[str, int]]]:
    """The model's counters after each phase."""
    parts = re.split(r"^after (\w+)$", output, flags=re.MULTILINE)
    return [(phase, {key: int(value) for key, value in re.findall(r"(?m)^(\w+)=(\d+)$", text)})
            for phase, text in zip(parts[1::2], parts[2::2])]


def _census(output: str) -> Census:
    counters = _counters(output)
    return {phase: {key.removeprefix("command_"): count - before.get(key, 0)
                    for key, count in after.items()
                    if key.startswith("command_") and count > before.get(key, 0)}
            for (_, before), (phase, after) in zip(counters, counters[1:])}


def _outcome(fault: str, output: str, problems: list[str], log: str) -> Outcome:
    last_round = output.rpartition("\ntraffic\n")[2]
    phases = _counters(output)
    counters = [values for _, values in phases]
    # A reset as the driver leaves costs no connection.
    resets = sum(after["resets"] - before["resets"]
                 for (_, before), (phase, after) in zip(phases, phases[1:]) if phase != "unload")

    def grown(key: str) -> int:
        return counters[-1].get(key, 0) - counters[0].get(key, 0) if counters else 0

    return Outcome(fault, tuple(re.findall(r"(?m)^works (\w+)$", last_round)),
                   resets=max(0, resets - output.count("\nprobe\n")),
                   struck=bool(grown("lies" if " lie " in fault else "faults")),
                   problems=tuple(problems), log=log)


class Bench(KeptGuests):
    """Two cabled cards, of which the first gets the faults."""

    def __init__(self, driver: str, card: str, lab_options: str = "") -> None:
        super().__init__()
        self.driver = driver
        self._options = f"{OPTIONS} --driver {driver} --card {card} --card {card} {lab_options}"
        self._guest: Session | None = None
        self._address = ""
        self._census: Census = {}

    @property
    def census(self) -> Census:
        if not self._census:
            self._census = _census(self.check_health())
        return self._census

    def _run(self, phase: str, fault: str) -> tuple[Outcome, str]:
        [guest] = self.get(self._options)
        if guest is not self._guest:
            self._guest, self._address = guest, guest.run(SET_UP).stdout.strip()
        guest.clear_console()
        process = guest.start(f"exec tolerance {self._address} {phase} {shlex.quote(fault)}")
        try:
            ended = not process.wait(HOST_SECONDS, check=False).status
        except LabError:
            ended = False
        if "the model refuses" in process.output:
            raise LabError(process.output.splitlines()[-1])
        problems = guest.take_problems()
        others = [problem for problem in problems if not HUNG_TASK.search(problem)]
        outcome = replace(_outcome(fault, process.output, others, guest.console()),
                          hangs=not ended or others != problems)
        if not ended or any(not problem.startswith("model:") for problem in problems):
            self.close()
        return outcome, process.output

    def run(self, case: Case) -> Outcome:
        return self._run(case.in_force, case.fault(self.census))[0]

    def check_health(self) -> str:
        """Make sure that a card with no fault works, or else a failure would mean nothing."""
        outcome, output = self._run(NO_FAULT.phase, NO_FAULT.words)
        if not outcome.flawless:
            said = [line for line in output.splitlines() if line.startswith("#")]
            raise LabError("\n".join([f"{self.driver}, with no fault: {outcome}", *said]))
        return output
