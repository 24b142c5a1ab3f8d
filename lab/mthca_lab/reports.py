# SPDX-License-Identifier: GPL-2.0-or-later
"""Find what fails a run: the kernel's reports and the model's violations."""

import re
from pathlib import Path

from . import LAB

KERNEL_REPORT = re.compile("|".join((
    r"\bWARNING: ",             # WARN(), lockdep, suspicious RCU use, DMA debugging
    r"\bBUG[: ]",               # KASAN, bad accesses, sleeping while atomic, soft lockups
    r"\bOops\b",
    r"\bUBSAN: ",
    r"general protection fault,|general protection fault:",
    r"Kernel panic",
    r"INFO: task .* blocked",
    r"INFO: .* detected (expedited )?stall|INFO: .* self-detected stall",
    r"INFO: trying to register non-static key",
    r"irq \d+: nobody cared",
    r"DMAR: .*fault",
    r"arm-smmu-v3 .*: event 0x\w+ received",
    r"kmemleak: \d+ new suspected",
    r"Out of memory: Killed",
)))
VIOLATION = re.compile(r"violation .*?\bname=(\S+)")


def excused_for_stock() -> set[str]:
    lines = (LAB / "stock-violations.txt").read_text().splitlines()
    return {line.partition(":")[0].strip() for line in lines if not line.startswith("#")}


def explanations(model_log: Path) -> list[str]:
    """What the model has said of programs' mistakes."""
    return [line for line in Tail(model_log).new_lines() if line.startswith(("explain", "misuse"))]


class Tail:
    """Reads the whole lines that a file has gained."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._offset = 0

    def new_lines(self) -> list[str]:
        try:
            with self._path.open("rb") as log:
                log.seek(self._offset)
                text = log.read()
        except FileNotFoundError:
            return []
        whole = text.rfind(b"\n") + 1
        self._offset += whole
        return text[:whole].decode(errors="replace").splitlines()


class Watcher:
    def __init__(self, console: Path, model_log: Path, stock: bool) -> None:
        self._console = Tail(console)
        self._model_log = Tail(model_log)
        self._excused = excused_for_stock() if stock else set()

    def new_problems(self) -> list[str]:
        """List each report and violation since the last call, a line for each."""
        problems = [f"kernel: {line}" for line in self._console.new_lines()
                    if KERNEL_REPORT.search(line)]
        for line in self._model_log.new_lines():
            violation = VIOLATION.match(line)
            if violation and violation[1] not in self._excused:
                problems.append(f"model: {line}")
        return problems
