# SPDX-License-Identifier: GPL-2.0-or-later
"""The faults to try."""

from collections.abc import Iterator
from dataclasses import dataclass

from .fields import LAYOUTS, ONES, Field, Layout

# How often a driver sends each command, by phase, to a card that has no fault.
Census = dict[str, dict[str, int]]

# Wrong in every entry, these stop any driver. So they are also tried in a single one.
IDENTIFYING = ("version", "qpn", "wqe", "opcode", "is_send", "type", "token", "cqn")
EVENT_TYPES = (*range(0x18), 0xff)
DEBUG_EVENT, DEBUG_SUBTYPES = 0x0e, (0xf0, 0xf2, 0xf4)


@dataclass(frozen=True)
class Case:
    name: str
    phase: str
    words: str
    # The drivers send a command a different number of times, so each has its own last one.
    last_of: str = ""

    @property
    def in_force(self) -> str:
        """The count of commands varies, so a last one could slip into the round that is judged."""
        return "first-round" if self.last_of and self.phase == "use" else self.phase

    def fault(self, census: Census) -> str:
        """What follows the card on hcactl's command line."""
        if not self.last_of:
            return self.words
        return f"{self.words} after={census[self.phase].get(self.last_of, 1)}"


NO_FAULT = Case("no fault", "always", "clear")


def _with_reserved_bits(fields: list[Field]) -> Iterator[Field]:
    unused = {field.offset: ONES for field in fields}
    for field in fields:
        unused[field.offset] &= ~field.mask
        yield field
    for offset, mask in unused.items():
        if mask:
            yield Field(f"rest_of_{offset:#04x}", offset, mask, (mask,), ())


def _lies(layout: Layout, family: str) -> Iterator[Case]:
    fields = [field for field in layout.fields if family in field.families]
    is_entry = layout.phase == "use"
    for field in _with_reserved_bits(fields):
        # An entry's last byte says whose it is.
        mask = field.mask & ~0xff if is_entry and field.offset == 0x1c else field.mask
        for value in field.values if mask else ():
            name = f"{layout.name}.{field.name}={(value & mask) // (mask & -mask):#x}"
            words = (f"fault lie {layout.target} word={field.offset // 4} "
                     f"mask={mask:#x} value={value & mask:#x}")
            yield Case(f"{layout.phase} {name}", layout.phase, words)
            if is_entry and field.name in IDENTIFYING:
                yield Case(f"{layout.phase} {name} once", layout.phase, f"{words} count=1")


def _events() -> Iterator[Case]:
    kinds = [*(f"type={number:#04x}" for number in EVENT_TYPES),
             *(f"type={DEBUG_EVENT:#04x} subtype={number:#x}" for number in DEBUG_SUBTYPES)]
    for kind in kinds:
        yield Case(f"use event {kind}", "use", f"fault event {kind}")


def _refusals(census: Census) -> Iterator[Case]:
    for phase, sent in census.items():
        for command, count in sent.items():
            name, words = f"{phase} refuse {command}", f"fault status at={command}"
            yield Case(f"{name} first", phase, words)
            if count > 1:
                yield Case(f"{name} last", phase, words, command)
                # A load that the first refusal ends sees no more of them.
                if phase != "load":
                    yield Case(f"{name} all", phase, f"{words} count=all")


def all_cases(family: str, census: Census) -> list[Case]:
    """The cases for a family of cards, to which our driver sends these commands."""
    lies = [case for layout in LAYOUTS if family in layout.families
            for case in _lies(layout, family)]
    return [*lies, *_events(), *_refusals(census)]
