# SPDX-License-Identifier: GPL-2.0-or-later
"""The mutants as mutants.toml describes them, and the sources that each one stands for."""

import fnmatch
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from mthca_lab import LabError, cache

DEFAULT = Path(__file__).with_name("mutants.toml")
REQUIRED = ("file", "old", "new", "test")


@dataclass(frozen=True)
class Mutant:
    name: str
    file: str
    old: str
    new: str
    test: str       # As pytest names it, within tests/system.
    lab: str = ""   # Options of lab/run, added to those of the test.

    def planted_in(self, sources: cache.Sources) -> cache.Sources:
        if self.file not in sources:
            raise LabError(f"the driver has no file {self.file}")
        text = sources[self.file].decode().replace("\r\n", "\n")
        if (count := text.count(self.old)) != 1:
            raise LabError(f"its old text is in {self.file} {count} times, not once")
        if self.new == self.old:
            raise LabError("its new text is the same as its old")
        return sources | {self.file: text.replace(self.old, self.new).encode()}


def read(path: Path = DEFAULT) -> list[Mutant]:
    try:
        tables = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise LabError(f"{path}: {error}") from None
    for name, table in tables.items():
        if not (isinstance(table, dict) and table.keys() - {"lab"} == set(REQUIRED)
                and all(isinstance(value, str) for value in table.values())):
            raise LabError(f"{path}: [{name}] must have the strings {', '.join(REQUIRED)}, "
                           "and may have lab")
    if not tables:
        raise LabError(f"{path} has no mutants")
    return [Mutant(name, **table) for name, table in tables.items()]


def select(mutants: list[Mutant], patterns: Sequence[str]) -> list[Mutant]:
    """Those whose name or file matches a shell pattern; without patterns, all."""
    def matches(mutant: Mutant, pattern: str) -> bool:
        return bool(fnmatch.filter((mutant.name, mutant.file), pattern))

    for pattern in patterns:
        if not any(matches(mutant, pattern) for mutant in mutants):
            raise LabError(f"no mutant matches '{pattern}'; see --list")
    return [mutant for mutant in mutants
            if any(matches(mutant, pattern) for pattern in patterns or ["*"])]
