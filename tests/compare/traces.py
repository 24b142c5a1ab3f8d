# SPDX-License-Identifier: GPL-2.0-or-later
"""List what only one of the drivers asks of the card."""

import argparse
import itertools
import re
from collections import defaultdict
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import NamedTuple

from mthca_lab import CHECKOUT, LabError, cache, checkout, kernels, qemu, rootfs
from mthca_lab.options import MODELS
from mthca_lab.session import DEFAULT_OPTIONS, booted

from . import known, report, workload

# Whether each of the two cards has MSI-X. Without it, a driver falls back to INTx.
INTERRUPTS = {"mixed": (1, 0), "msix": (1, 1), "intx": (0, 0)}
PARAMETERS = {"default": "", "like_stock": "--param like_stock=Y"}
DRIVERS = {"stock": "--driver stock", **PARAMETERS}
KERNEL = "debian"
WORKLOAD_SOURCES = ("lab/mthca_lab/*.py", "lab/guest/root/**/*", "tests/guest/kmod/*",
                    "tests/testbed/*.py", "tests/compare/rows/*.py", "tests/compare/traces.py",
                    "tests/compare/workload.py")
# What may depend on a card's kind of interrupt. For the rest, either card will do.
PER_CARD = re.compile(r"\bEQ\b|^(order|read|write|NOP)\b")

# Each fact with the number of the card that noted it.
Record = set[tuple[int, str]]


class Run(NamedTuple):
    card: str
    interrupts: str
    driver: str

    def __str__(self) -> str:
        return "-".join(self)


def load(path: Path) -> Record:
    """Read the facts of a model.log, or of a saved record."""
    text = path.read_text(encoding="utf-8-sig") if path.is_file() else ""
    if not (facts := re.findall(r"^fact card=(\d+) (.*)$", text, re.MULTILINE)):
        raise LabError(f"{path} is not a record; --save writes one")
    return {(int(card), fact) for card, fact in facts}


def save(record: Record, path: Path) -> None:
    path.write_text("".join(f"fact card={card} {fact}\n" for card, fact in sorted(record)))


def _observe(run: Run) -> Record:
    cards = [f"--card {run.card},facts=1,msix={msix}" for msix in INTERRUPTS[run.interrupts]]
    # IPoIB sends differently through a card that has them, and the first card sends the data.
    if run.card in ("sinai", "arbel"):
        cards[0] += ",checksums=1"
    with booted(" ".join([f"--no-sm --kernel {KERNEL}", DRIVERS[run.driver], *cards])) as [guest]:
        try:
            workload.run(guest)
        except LabError as error:
            raise LabError(f"{run}: {error}\n(the logs are in {guest.logs})")
        return load(guest.logs / "model.log")


def _take(run: Run) -> Record:
    """Stock's record is kept for as long as the model, the guest and the workload stay."""
    if run.driver != "stock":
        return _observe(run)
    key = cache.key_of(qemu.build().binary, kernels.build(KERNEL).key, rootfs.build(),
                       checkout.programs(), cache.read_sources(CHECKOUT, WORKLOAD_SOURCES),
                       DEFAULT_OPTIONS)
    return load(cache.product(f"facts-{run}", key,
                              lambda result: save(_observe(run), result / "facts")) / "facts")


def between(stock: Record, ours: Record, like_stock: bool) -> set[known.Difference]:
    def seen_from(card: int, record: Record) -> set[str]:
        return {fact for each, fact in record if each == card or not PER_CARD.search(fact)}

    return {difference for card in (0, 1) for difference in
            known.between(seen_from(card, stock), seen_from(card, ours), like_stock)}


def run(cards: list[str], given: argparse.Namespace) -> int:
    excuses = [] if given.against else known.read_list(known.TRACES)
    # Each run of our driver, with the run of stock's that it is held to.
    runs = {Run(*ours): Run(ours[0], ours[1], "stock") for ours in itertools.product(
        cards, given.interrupts or ["mixed"], given.parameters or PARAMETERS)}
    saved = {each: load(given.against / f"{each}.txt") for each in runs if given.against}
    if given.save:
        given.save.mkdir(parents=True, exist_ok=True)
    wanted = [*dict.fromkeys(() if saved else runs.values()), *runs]
    records = {}
    for each, record in zip(wanted, ThreadPool(given.jobs).imap(_take, wanted)):
        print(f"{each}: {len(record)} facts", flush=True)
        records[each] = record
        if given.save:
            save(record, given.save / f"{each}.txt")

    found = defaultdict(list)
    for ours, stock in runs.items():
        for difference in between(saved.get(ours) or records[stock], records[ours],
                                  ours.driver == "like_stock"):
            found[difference].append(str(ours))
    unused = known.unused(found, excuses)
    for title in dict.fromkeys(excuse.title for excuse in excuses if excuse not in unused):
        print(f"listed: {title}")
    places = defaultdict[tuple[str, str], list[str]](list)
    for difference in known.unlisted(found, excuses):
        side = "saved" if saved and difference.side == "stock" else difference.side
        places[difference.fact, side] += found[difference]
    faults = [f"UNLISTED only {side}: {fact}  ({', '.join(sorted(where))})"
              for (fact, side), where in sorted(places.items())]
    if all(Run(card, "mixed", driver) in runs for card in MODELS for driver in PARAMETERS):
        faults += [f"NOT SEEN '{each.title}', {each.side}: {each.pattern}" for each in unused]
    return report.faults(faults)
