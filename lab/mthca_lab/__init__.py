# SPDX-License-Identifier: GPL-2.0-or-later
"""The lab: builds a virtual machine around the card model and runs commands in it."""

from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
LAB = CHECKOUT / "lab"
# The driver: the C at the top, and in the folders just below it.
DRIVER_C = ("mthca_*.[ch]", "*/*.[ch]")


class LabError(Exception):
    """A failure whose message says all that the user needs."""


class LabTimeout(LabError):
    """A time limit has passed."""


class Rebooted(LabError):
    """The guest has shut down or rebooted under a command."""
