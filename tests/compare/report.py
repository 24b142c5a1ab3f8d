# SPDX-License-Identifier: GPL-2.0-or-later
"""What the comparisons print."""

import textwrap
from collections.abc import Iterable, Sequence


def table(columns: dict[str, int], rows: Iterable[Sequence[str]]) -> None:
    """Print rows as they come, in the manual's format. The columns are titles with widths."""
    def line(cells: Iterable[str]) -> str:
        return "  ".join(map(str.ljust, cells, columns.values())).rstrip()

    rule = line("=" * width for width in columns.values())
    print(rule, line(columns), rule, sep="\n")
    for row in rows:
        print(line(row), flush=True)
    print(rule)


def faults(found: Iterable[str]) -> int:
    """Print faults as they come and then their number, and return the exit status."""
    count = 0
    for count, fault in enumerate(found, 1):
        print(f"FAULT {textwrap.indent(fault, '    ').strip()}", flush=True)
    print(f"{count} faults")
    return 1 if count else 0
