# SPDX-License-Identifier: GPL-2.0-or-later
"""The results as a table and as JSON."""

import json
import math
from dataclasses import asdict

from . import Samples
from .counted import FAULT_LIMIT_SECONDS
from .rows import Figure, Outcome

NOTE = ("CPU and bus costs on a model, not wire speeds. Each figure is a median, per operation,\n"
        f"and ± is half the range of its rounds. 'never' is not within {FAULT_LIMIT_SECONDS} s.")


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 1000 else f"{value:.4g}"


def _cell(figure: Figure | None) -> str:
    if not figure:
        return "-"
    if math.isinf(figure.median):
        return "never"
    spread = 50 * (figure.most - figure.least) / figure.median if figure.median else 0
    return _number(figure.median) + (f" ±{spread:.0f}%" if spread >= 0.5 else "")


def table(card: str, outcomes: list[Outcome]) -> str:
    verdicts = {True: "met", False: "MISSED", None: ""}
    lines = [(card, "stock", "ours", "ratio", "target", "")]
    lines += [(each.row.title, _cell(each.stock), _cell(each.ours),
               "-" if each.ratio is None else f"{each.ratio:.3g}", each.row.target,
               verdicts[each.met]) for each in outcomes]
    widths = [max(map(len, column)) for column in zip(*lines)]
    return "\n".join("  ".join(f"{cell:{align}{width}}" for cell, align, width
                               in zip(line, "<>>><<", widths)).rstrip() for line in lines)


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
             "ratio": each.ratio, "target": each.row.target, "met": each.met}
            for card in outcomes for each in outcomes[card]]
    return json.dumps(_finite({"rows": rows, "samples": samples}), indent=1) + "\n"
