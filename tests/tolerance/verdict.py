# SPDX-License-Identifier: GPL-2.0-or-later
"""When our driver has done worse than stock, and where it may."""

import re
from dataclasses import replace

from .bench import USER_TRAFFIC, Outcome

# Patterns for the names of cases, each with the reason for a reset that stock does without.
EXCEPTIONS: dict[str, str] = {
    r"use command_event\.(type|token)=\w+ once":
        "a command without an answer may still write to its mailbox; only a reset ends that",
    r"use event type=0x0f":
        "an EQ that has overflowed has lost events, for which consumers would wait forever",
    r"use refuse NOP all": "firmware that keeps refusing even NOP is dead",
}


def is_worse(ours: Outcome, stock: Outcome) -> bool:
    if not set(stock.works) & set(USER_TRAFFIC):
        return False
    return bool(set(stock.works) - set(ours.works) or (ours.resets and not stock.resets))


def verdict(name: str, ours: Outcome, stock: Outcome | None) -> str:
    """One of "ok", "excepted" and "FAIL". Nothing excuses a kernel report or a violation."""
    if ours.problems or (ours.hangs and not (stock and stock.hangs)):
        return "FAIL"
    if not stock or not is_worse(ours, stock):
        return "ok"
    only_resets = not is_worse(replace(ours, resets=0), stock)
    return "excepted" if only_resets and reason_for(name) else "FAIL"


def reason_for(name: str) -> str:
    return next((reason for pattern, reason in EXCEPTIONS.items()
                 if re.fullmatch(pattern, name)), "")
