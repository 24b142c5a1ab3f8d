# SPDX-License-Identifier: GPL-2.0-or-later
"""Run pytest with these arguments, and report the lines of the driver that its guests reached."""

import json
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

from mthca_lab import CHECKOUT, LabError, gcov, host
from mthca_lab.cli import guarded

REPORT = CHECKOUT / "coverage-report"
REQUIRED_PERCENT = 90
# What the kernel's macros make of it is not our code.
NOT_COUNTED = ("base/trace.h",)
GCOV = "gcov-12"

# How often each line ran, by file name and content: the tree may be edited during a run.
Lines = dict[tuple[str, str], Counter[int]]


def add_guest(guest: Path, lines: Lines) -> None:
    notes = sorted(guest.rglob("*.gcno"))
    origin = gcov.origin(guest)
    for text in host.output([GCOV, "--json-format", "--stdout", *notes], guest).splitlines():
        for source in json.loads(text)["files"]:
            name = source["file"].removeprefix(f"{origin}/")
            if name != source["file"] and name not in NOT_COUNTED:
                counts = lines.setdefault((name, (guest / name).read_text()), Counter())
                for line in source["lines"]:
                    # gcov can derive a negative count for a function that has not returned yet.
                    counts[line["line_number"]] += max(line["count"], 0)


def annotated(source: str, counts: Counter[int]) -> str:
    def mark(number: int) -> str:
        return str(counts[number] or "#####") if number in counts else "-"

    return "".join(f"{mark(number):>10}:{number:5}:\t{text}\n"
                   for number, text in enumerate(source.splitlines(), 1))


def print_row(name: str, counts: list[int]) -> float:
    reached = sum(count > 0 for count in counts)
    percent = 100 * reached / len(counts)
    print(f"{name:28} {len(counts):6} {len(counts) - reached:7} {percent:7.1f}%")
    return percent


def report(guests: list[Path]) -> float:
    """Print the table, write the annotated sources, and return the total percentage."""
    lines: Lines = {}
    for guest in guests:
        add_guest(guest, lines)
    newest = {name: (source, counts) for (name, source), counts in lines.items() if counts}

    print(f"\n{'File':28} {'Lines':>6} {'Missed':>7} {'Reached':>8}")
    for name, (source, counts) in sorted(newest.items()):
        (REPORT / f"{name.replace('/', '-')}.txt").write_text(annotated(source, counts))
        print_row(name, list(counts.values()))
    percent = print_row("Total", [count for _, counts in newest.values()
                                  for count in counts.values()])
    print(f"\nFrom {len(guests)} guests. Unreached lines are marked ##### in {REPORT}.")
    if len({name for name, _ in lines}) < len(lines):
        print("Some files were edited during the run; only their last versions count.")
    return percent


def main() -> int:
    shutil.rmtree(REPORT, ignore_errors=True)
    tests = subprocess.run(
        [sys.executable, "-m", "pytest", *sys.argv[1:]],
        cwd=CHECKOUT, env=host.environment({gcov.VARIABLE: str(REPORT / "guests")}))
    guests = sorted({path.parent for path in REPORT.glob("guests/*/*.gcda")},
                    key=lambda guest: min(path.stat().st_mtime for path in guest.iterdir()))
    if not guests:
        raise LabError("no test ran our driver on the debug kernel")
    if report(guests) < REQUIRED_PERCENT:
        print(f"That is under the required {REQUIRED_PERCENT}%.")
        return 1
    if tests.returncode:
        print("But the tests did not all pass.")
    return tests.returncode


if __name__ == "__main__":
    sys.exit(guarded(main))
