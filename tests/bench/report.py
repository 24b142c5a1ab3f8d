# SPDX-License-Identifier: GPL-2.0-or-later
"""The results as a table and as JSON."""

import json
import math
from collections.abc import Iterable
from dataclasses import asdict

from . import Samples
from .counted import FAULT_LIMIT_SECONDS
from .rows import TOLERANCE, Figure, Outcome
from .timed import OUTAGE_LIMIT_SECONDS

NOTE = f"""\
These are figures from a model. Each is a median, and ± is half the range of its rounds.
In brackets: with every assumed time at its shortest, and at its longest.
WORSE is more than {TOLERANCE:.0%} worse than stock. A target must hold at both ends too.
'never' is not within {OUTAGE_LIMIT_SECONDS} s, or {FAULT_LIMIT_SECONDS} s in an untimed row."""


def _number(value: float) -> str:
    if math.isinf(value):
        return "never"
    return f"{value:,.0f}" if value >= 1000 else f"{value:.4g}"


def _ends(texts: Iterable[str]) -> str:
    return f"[{text}]" if (text := ", ".join(texts)) else ""


def _cells(figure: Figure | None) -> tuple[str, str]:
    if not figure:
        return "-", ""
    spread = 50 * (figure.most - figure.least) / figure.median if figure.median else 0
    return (_number(figure.median) + (f" ±{spread:.0f}%" if spread >= 0.5 else ""),
            _ends(map(_number, figure.ends)))


def _line(outcome: Outcome) -> tuple[str, ...]:
    mark = "WORSE" if outcome.worse else "worse at an end" if outcome.worse_at_an_end else ""
    return (outcome.row.title, *_cells(outcome.stock), *_cells(outcome.ours),
            "-" if outcome.ratio is None else f"{outcome.ratio:.2f}",
            _ends(f"{ratio:.2f}" for ratio in outcome.end_ratios), mark, outcome.row.target,
            {True: "met", False: "MISSED", None: ""}[outcome.met])


def table(card: str, outcomes: list[Outcome]) -> str:
    lines = [(card, "stock", "", "ours", "", "ratio", "", "", "target", ""), *map(_line, outcomes)]
    widths = [max(map(len, column)) for column in zip(*lines)]
    return "\n".join(" ".join(f"{cell:{align}{width}}" for cell, align, width
                              in zip(line, "<><><><<<<", widths)).rstrip() for line in lines)


def _finite(value: object) -> object:
    """JSON has no infinity, so a time beyond the limit becomes null."""
    if isinstance(value, dict):
        return {key: _finite(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_finite(each) for each in value]
    return None if isinstance(value, float) and math.isinf(value) else value


def as_json(outcomes: dict[str, list[Outcome]], samples: dict[str, dict[str, Samples]]) -> str:
    rows = [{"card": card, "title": each.row.title, "figure": each.row.figure,
             "stock": each.stock and asdict(each.stock), "ours": each.ours and asdict(each.ours),
             "ratio": each.ratio, "target": each.row.target, "met": each.met,
             "worse": each.worse, "worse_at_an_end": each.worse_at_an_end}
            for card in outcomes for each in outcomes[card]]
    return json.dumps(_finite({"rows": rows, "samples": samples}), indent=1) + "\n"
