# SPDX-License-Identifier: GPL-2.0-or-later
"""Cables: between the cards of one guest, and through a UNIX socket to another guest."""

import contextlib
import errno
import fcntl
import os
import socket
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from . import LabError
from .options import Options


@dataclass(frozen=True)
class Plug:
    """Our end of a cable to another guest. The first guest to arrive listens."""

    socket: socket.socket
    first: bool


def _attach(end: socket.socket, path: Path) -> bool:
    """Listen on path or, if another guest does, connect. Tell whether we are first."""
    try:
        end.bind(str(path))
    except OSError as error:
        if error.errno != errno.EADDRINUSE:
            raise
        if not path.is_socket():
            raise LabError(f"cable={path} exists and is not a socket") from None
        try:
            end.connect(str(path))
            return False
        except ConnectionRefusedError:  # Left by a guest that was killed.
            path.unlink()
            end.bind(str(path))
    end.listen(1)
    return True


@contextlib.contextmanager
def plugged(path: Path) -> Iterator[Plug]:
    with socket.socket(socket.AF_UNIX) as end:
        try:
            # Two guests that start together must not both think that they are first.
            with _folder_locked(path.parent):
                first = _attach(end, path)
        except OSError as error:
            raise LabError(f"cannot use cable={path}: {error.strerror or error}") from None
        try:
            yield Plug(end, first)
        finally:
            if first:
                path.unlink(missing_ok=True)


@contextlib.contextmanager
def _folder_locked(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def describe(options: Options, plugs: dict[int, Plug]) -> str:
    """List the cables for lab-sm: the end that runs OpenSM, then the other end."""
    lines = []
    for index in range(len(options.cards)):
        if index in plugs:
            lines.append(f"mthca{index} remote" if plugs[index].first else f"remote mthca{index}")
        elif options.peer_of(index) == index + 1:
            lines.append(f"mthca{index} mthca{index + 1}")
    return "".join(f"{line}\n" for line in lines)
