# SPDX-License-Identifier: GPL-2.0-or-later
"""Judge what only one driver does against the lists of known differences in this folder."""

import re
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from mthca_lab import LabError

PARITY, TRACES = (Path(__file__).with_name(f"{name}.toml") for name in ("parity", "traces"))
SIDES = ("stock", "ours")


@dataclass(frozen=True)
class Difference:
    side: str      # The driver that alone does it.
    fact: str
    like_stock: bool = False


@dataclass(frozen=True)
class Excuse:
    title: str
    side: str
    pattern: str   # A fact, in which * stands for any text.
    extra: bool

    def covers(self, difference: Difference) -> bool:
        expression = ".*".join(map(re.escape, self.pattern.split("*")))
        return (self.side == difference.side and not (self.extra and difference.like_stock)
                and re.fullmatch(expression, difference.fact) is not None)


def _excuses_of(title: str, entry: object) -> list[Excuse]:
    types = {"evidence": str, "extra": bool, "stock": list, "ours": list}
    if (not isinstance(entry, dict) or not {"evidence", "extra"} < set(entry)
            or not all(isinstance(value, types.get(key, ())) for key, value in entry.items())
            or not entry["evidence"].strip()):
        raise ValueError(f"'{title}' must have just: evidence (text), extra (true or false), "
                         "and a list of facts for stock, ours or both")
    return [Excuse(title, side, str(pattern), entry["extra"])
            for side in SIDES for pattern in entry.get(side, [])]


def read_list(path: Path) -> list[Excuse]:
    try:
        entries = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        return [excuse for title, entry in entries.items() for excuse in _excuses_of(title, entry)]
    except ValueError as error:
        raise LabError(f"{path}: {error}") from None


def between(stock: set[str], ours: set[str], like_stock: bool = False) -> set[Difference]:
    return {Difference(side, fact, like_stock)
            for side, facts in zip(SIDES, (stock - ours, ours - stock)) for fact in facts}


def unlisted(found: Iterable[Difference], excuses: list[Excuse]) -> list[Difference]:
    return [each for each in found if not any(excuse.covers(each) for excuse in excuses)]


def unused(found: Iterable[Difference], excuses: list[Excuse]) -> list[Excuse]:
    found = set(found)
    return [excuse for excuse in excuses if not any(map(excuse.covers, found))]
