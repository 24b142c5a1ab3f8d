# SPDX-License-Identifier: GPL-2.0-or-later
"""Where our driver owes stock's tolerance, and when it has done worse."""

import re

from .bench import USER_TRAFFIC, Outcome

# Patterns for the names of the cases in which our driver must do as well as stock.
RESERVED_BITS = (
    r"\w+ \w+\.(rest_of_0x\w+|last_word)=\w+",
    r"use completion\.(checksum_and_ee|wqe_size)=\w+",
    r"use (command|completion)_event\.subtype=\w+",
)
REAL_ANSWERS = (
    r"always QUERY_DDR\.hidden=0x1",
    r"always QUERY_DEV_LIM\.ports=0x[12]",
    r"always QUERY_DEV_LIM\.reserved_pds=0x0",
    r"always QUERY_DEV_LIM\.rate_mask=0x0",  # old firmware
    r"always QUERY_DEV_LIM\.capabilities=0x370307",  # firmware without SRQs
    r"always QUERY_ADAPTER\.signature=0x5ad",  # Topspin's boards
    r"use event type=0x0e.*",  # a corrected ECC error, or the firmware's debug output
)


def is_owed(name: str) -> bool:
    return any(re.fullmatch(pattern, name) for pattern in RESERVED_BITS + REAL_ANSWERS)


def needs_stock(name: str, ours: Outcome) -> bool:
    """Whether the verdict depends on what stock does."""
    return ours.hangs or (is_owed(name) and not ours.flawless)


def is_worse(ours: Outcome, stock: Outcome) -> bool:
    if not set(stock.works) & set(USER_TRAFFIC):
        return False
    return bool(set(stock.works) - set(ours.works) or (ours.resets and not stock.resets))


def verdict(name: str, ours: Outcome, stock: Outcome | None) -> str:
    """Either "ok" or "FAIL". Nothing excuses a kernel report or a violation."""
    if ours.problems or (ours.hangs and not (stock and stock.hangs)):
        return "FAIL"
    return "FAIL" if stock and is_owed(name) and is_worse(ours, stock) else "ok"
