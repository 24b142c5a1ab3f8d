# SPDX-License-Identifier: GPL-2.0-or-later
"""The guest's C programs, as the robustness tests see them."""

import contextlib
import re

from mthca_lab import CHECKOUT

LONG_SECONDS = 1800


def cases_of(program):
    return re.findall(r"\bCASE\((\w+)\)", (CHECKOUT / f"tests/guest/{program}.c").read_text())


def counts(guest, command):
    """Run a program whose lines are a name and then KEY=NUMBER words."""
    output = guest.run(command, LONG_SECONDS).stdout
    print(output)
    return {name: {key: int(value) for key, value in re.findall(r"(\w+)=(\d+)", rest)}
            for name, rest in re.findall(r"^(\w+) (.*=.*)", output, re.MULTILINE)}


@contextlib.contextmanager
def subnet_managers_paused(guest):
    """Their MADs hold DMA mappings, which the programs count."""
    managers = "$(cat /run/lab-sm/*/pid)"
    guest.run(f"lab-sm start; kill -STOP {managers}; sleep 0.5")
    yield
    guest.run(f"kill -CONT {managers}")


def carries_loopback_traffic(guest):
    """Needs no cable. A PD takes no command, so this sweep only sends its messages."""
    guest.run("sweep_verbs commands pd")
