# SPDX-License-Identifier: GPL-2.0-or-later
"""QEMU's own account of a failure: its monitor, and its log."""

import contextlib
import itertools
import json
import re
import socket
import threading
from collections.abc import Callable
from pathlib import Path

ASK_STATUS = b'{"execute": "query-status"}\n'
# QEMU starts a complaint with its name and the whole option at fault.
PREFIX = re.compile(r"^qemu-system-\w+: (-\S+ \S+: )?")
REGISTER_DUMP = re.compile(r"extra data\[|[ER]AX=")
LINES_SHOWN = 3


def watch(connection: socket.socket, paused: Callable[[str], None],
          reset: Callable[[], None]) -> None:
    """Call paused with QEMU's state if it halts the guest but lives on, as when KVM fails."""
    def listen() -> None:
        with contextlib.suppress(OSError, ValueError), connection.makefile("rb") as stream:
            connection.sendall(b'{"execute": "qmp_capabilities"}\n' + ASK_STATUS)
            for message in map(json.loads, stream):
                state = message.get("return", {}).get("status")
                if state not in (None, "running", "shutdown"):
                    paused(state)
                elif message.get("event") == "STOP":
                    connection.sendall(ASK_STATUS)
                elif message.get("event") == "RESET":
                    reset()

    threading.Thread(target=listen, daemon=True).start()


def complaint(log: Path) -> str:
    """Return the last that QEMU has said, without its warnings and register dump."""
    lines = itertools.takewhile(lambda line: not REGISTER_DUMP.match(line),
                                log.read_text(errors="replace").splitlines())
    said = [PREFIX.sub("", line) for line in lines
            if line.strip(" *") and not re.search("warning: |terminating on signal", line)]
    return "; ".join(said[-LINES_SHOWN:])
