# SPDX-License-Identifier: GPL-2.0-or-later
"""Copy the core files out of a guest, whose lab-setup has them written to one folder."""

import os
from pathlib import Path

from . import LabError
from .channel import Sink
from .guest import Guest
from .host import say

IN_GUEST = "/run/cores"
FETCH_SECONDS = 600


def _run(guest: Guest, command: list[str], stdout: Sink) -> None:
    complaint = bytearray()
    job = guest.start(command, stdout, complaint.extend)
    job.close_input()
    if job.wait(FETCH_SECONDS):
        raise LabError(complaint.decode(errors="replace").strip())


def _copy(guest: Guest, name: str, target: Path) -> None:
    # The channel's thread only collects, so that a full disk is an error of ours.
    pieces: list[bytes] = []
    _run(guest, ["cat", f"{IN_GUEST}/{name}"], pieces.append)
    with target.open("wb") as file:
        file.writelines(pieces)


def fetch(guest: Guest, folder: Path) -> None:
    names = bytearray()
    try:
        _run(guest, ["find", IN_GUEST, "-type", "f", "-printf", r"%f\0"], names.extend)
        for name in os.fsdecode(bytes(names)).split("\0")[:-1]:
            folder.mkdir(exist_ok=True)
            target = folder / Path(name).name
            _copy(guest, name, target)
            say(f"{guest.label}a core file is in {target}")
    except LabError as error:
        say(f"{guest.label}the core files are lost: {error}")
