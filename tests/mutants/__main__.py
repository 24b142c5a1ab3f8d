# SPDX-License-Identifier: GPL-2.0-or-later
"""make mutants: build each mutant, and run its test without the bug and then with it."""

import contextlib
import os
import shlex
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from mthca_lab import CHECKOUT, LabError, cache, checkout, kernels, options
from mthca_lab.cli import guarded

from . import catalogue, testing
from .catalogue import Mutant
from .swapping import SwappingGuest


class NotCaught(Exception):
    """The first line says why, and any others give the details."""


@dataclass(frozen=True)
class Trial:
    mutant: Mutant
    test: testing.Test
    lab: str
    kernel: str
    kunit: bool

    @property
    def clean_folder(self) -> str:
        return f"clean-{self.kernel}{'-kunit' * self.kunit}"

    @property
    def mutant_folder(self) -> str:
        return f"mutant-{cache.key_of(self.mutant.name)}"


def plan(mutants: list[Mutant], sources: cache.Sources) -> list[Trial]:
    """Refuse, before anything is built, every mutant whose text or test is out of date."""
    tests = testing.find(mutant.test for mutant in mutants)
    trials, complaints = [], []
    for mutant in mutants:
        try:
            mutant.planted_in(sources)
            if mutant.test not in tests:
                raise LabError(f"there is no test {mutant.test} that takes the guest fixture")
            lab = f"{tests[mutant.test].lab} {mutant.lab}"
            chosen = options.parse(shlex.split(lab))
            if chosen.driver == "stock" or chosen.module:
                raise LabError("its test runs another driver")
            trials.append(Trial(mutant, tests[mutant.test], lab, chosen.kernel, chosen.kunit))
        except (LabError, ValueError) as error:
            complaints.append(f"mutant {mutant.name}: {error}")
    if complaints:
        raise LabError("\n".join(complaints))
    return trials


def build(trials: list[Trial], sources: cache.Sources, modules: Path) -> dict[str, str]:
    """Return the compiler's complaints, by the name of the mutant."""
    errors = {}
    # After one mutant of a file, the next needs no other file restored.
    for trial in sorted(trials, key=lambda trial: (trial.clean_folder, trial.mutant.file)):
        kernel = kernels.build(trial.kernel)
        if not (modules / trial.clean_folder).exists():
            checkout.altered_driver("the driver", sources, kernel, trial.kunit,
                                    modules / trial.clean_folder)
        try:
            checkout.altered_driver(f"mutant {trial.mutant.name}", trial.mutant.planted_in(sources),
                                    kernel, trial.kunit, modules / trial.mutant_folder)
        except LabError as error:
            errors[trial.mutant.name] = str(error)
    return errors


def run_test(guest: SwappingGuest, trial: Trial, planted: bool) -> testing.Outcome:
    """Return a pass or, with the bug planted, a failure that is the driver's."""
    try:
        guest.load(trial.lab, trial.mutant_folder if planted else trial.clean_folder,
                   trial.test.kunit_cases)
    except LabError as error:
        guest.close()
        raise NotCaught(f"the guest did not get ready {'with' if planted else 'without'} the bug"
                        f"\n{error}") from None
    outcome = testing.run(trial.test, guest.session)
    problems = guest.new_problems()
    if not (outcome.passed or planted and outcome.blames_the_driver(problems)):
        guest.close()
        why = "reached no verdict" if planted else "does not pass without the bug"
        raise NotCaught(f"its test {why}\n{outcome.report}")
    guest.session.keep_logs = False
    if trial.test.spoils:
        guest.close()
    return outcome


def catch(guest: SwappingGuest, trial: Trial) -> str:
    """Return the report of the test's failure. The clean run vouches for a used guest."""
    run_test(guest, trial, planted=False)
    outcome = run_test(guest, trial, planted=True)
    if outcome.passed:
        raise NotCaught("its test passes")
    return outcome.report


def run(trials: list[Trial], sources: cache.Sources, verbose: bool) -> int:
    """Return how many were caught."""
    caught = 0
    with (tempfile.TemporaryDirectory() as modules,
          contextlib.closing(SwappingGuest(Path(modules))) as guest):
        # All are built first: a guest under --icount would spin while it waited.
        errors = build(trials, sources, Path(modules))
        for trial in sorted(trials, key=lambda trial: (trial.lab.split(), trial.test.spoils)):
            name = trial.mutant.name
            try:
                if name in errors:
                    raise NotCaught(f"it does not build\n{errors[name]}")
                report = catch(guest, trial)
                caught += 1
                print(f"caught      {name}: {trial.test.name}", *[report] * verbose, sep="\n",
                      flush=True)
            except NotCaught as reason:
                print(f"NOT CAUGHT  {name}: {reason}", flush=True)
    return caught


def main() -> int:
    parser = options.Parser(prog="make mutants", usage='%(prog)s ARGS="[options] [PATTERN...]"',
                            description="Plant bugs in a copy of the driver, one at a time, and "
                            "fail unless the test that each one names catches it.")
    add = parser.add_argument
    add("patterns", metavar="PATTERN", nargs="*",
        help="a mutant's name or file, with shell wildcards (default: all)")
    add("--list", action="store_true", help="only check their texts and tests, and list them")
    add("--verbose", action="store_true", help="show how each test failed")
    add("--from", dest="path", metavar="FILE", type=Path, default=catalogue.DEFAULT,
        help=f"default: {catalogue.DEFAULT.relative_to(CHECKOUT)}")
    given = parser.parse_args()

    sources = cache.read_sources(CHECKOUT, checkout.DRIVER_SOURCES)
    trials = plan(catalogue.select(catalogue.read(given.path), given.patterns), sources)
    if given.list:
        for trial in trials:
            print(f"{trial.mutant.name:40} {trial.mutant.file:24} {trial.test.name}")
        return 0
    caught = run(trials, sources, given.verbose)
    print(f"{caught} of {len(trials)} mutants caught, in {sum(os.times()[:4]):.0f} s of CPU time")
    return int(caught < len(trials))


if __name__ == "__main__":
    sys.exit(guarded(main))
