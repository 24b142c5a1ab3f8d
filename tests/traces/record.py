# SPDX-License-Identifier: GPL-2.0-or-later
"""Get the facts that the model notes while a driver runs the workload."""

import re
from dataclasses import dataclass
from pathlib import Path

from mthca_lab import CHECKOUT, LabError, cache, checkout, kernels, qemu, rootfs
from mthca_lab.session import booted

from . import workload

# Whether each of the two cards has MSI-X. Without it, a driver falls back to INTx.
INTERRUPTS = {"mixed": (1, 0), "msix": (1, 1), "intx": (0, 0)}
DRIVERS = {"stock": "--driver stock", "default": "", "like_stock": "--param like_stock=Y"}
KERNEL = "debian"
WORKLOAD_SOURCES = ("lab/mthca_lab/*.py", "lab/guest/root/**/*", "tests/guest/kmod/*",
                    "tests/parity/*.py", "tests/testbed/*.py",
                    "tests/traces/record.py", "tests/traces/workload.py")

# Each fact with the number of the card that noted it.
Record = set[tuple[int, str]]


@dataclass(frozen=True)
class Machine:
    card: str
    interrupts: str

    def __str__(self) -> str:
        return f"{self.card}-{self.interrupts}"


def parse(text: str) -> Record:
    return {(int(card), fact)
            for card, fact in re.findall(r"^fact card=(\d+) (.*)$", text, re.MULTILINE)}


def save(record: Record, path: Path) -> None:
    path.write_text("".join(f"fact card={card} {fact}\n" for card, fact in sorted(record)))


def _observe(machine: Machine, driver: str) -> Record:
    cards = [f"--card {machine.card},facts=1,msix={msix}"
             for msix in INTERRUPTS[machine.interrupts]]
    # IPoIB sends differently through a card that has them, and the first card sends the data.
    if machine.card in ("sinai", "arbel"):
        cards[0] += ",checksums=1"
    with booted(" ".join([f"--no-sm --kernel {KERNEL}", DRIVERS[driver], *cards])) as [guest]:
        try:
            workload.run(guest)
        except LabError as error:
            raise LabError(f"{machine}, {driver}: {error}\n(the logs are in {guest.logs})")
        return parse((guest.logs / "model.log").read_text())


def take(machine: Machine, driver: str) -> Record:
    """Stock's record is kept for as long as the model, the guest and the workload stay."""
    if driver != "stock":
        return _observe(machine, driver)
    key = cache.key_of(qemu.build().binary, kernels.build(KERNEL).key, rootfs.build(),
                       checkout.programs(), cache.read_sources(CHECKOUT, WORKLOAD_SOURCES))
    folder = cache.product(f"facts-{machine}", key,
                           lambda result: save(_observe(machine, driver), result / "facts"))
    return parse((folder / "facts").read_text())
