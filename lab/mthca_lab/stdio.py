# SPDX-License-Identifier: GPL-2.0-or-later
"""Run one command in the guest on our own standard input, output and error."""

import contextlib
import os
import select
import signal
import termios
import threading
import tty
from collections.abc import Iterator, Sequence

from .channel import Running
from .fabric import Fabric
from .guest import Guest

STDIN, STDOUT, STDERR = range(3)
SHELL = ("bash",)


def _feed(job: Running, stop: int) -> None:
    with contextlib.suppress(OSError):
        while stop not in select.select([STDIN, stop], [], [])[0] and (
                data := os.read(STDIN, 65536)):
            job.write(data)
    os.close(stop)
    job.close_input()


@contextlib.contextmanager
def _feeding(job: Running) -> Iterator[None]:
    """Stop afterwards, so that a command in the next boot gets the rest."""
    stop, stopper = os.pipe()
    threading.Thread(target=_feed, args=(job, stop), daemon=True).start()
    try:
        yield
    finally:
        os.close(stopper)


@contextlib.contextmanager
def _raw_terminal(job: Running) -> Iterator[None]:
    def resize(*_: object) -> None:
        job.resize(*termios.tcgetwinsize(STDIN))

    saved = termios.tcgetattr(STDIN)
    signal.signal(signal.SIGWINCH, resize)
    resize()
    tty.setraw(STDIN, termios.TCSADRAIN)
    try:
        yield
    finally:
        termios.tcsetattr(STDIN, termios.TCSADRAIN, saved)


def run(lab: Guest | Fabric, command: Sequence[str]) -> int:
    """Run the command, or a shell if it is empty, and return its exit status."""
    interactive = not command and os.isatty(STDIN)
    started = threading.Event()

    def forward(descriptor: int, data: bytes) -> None:
        try:
            while data:
                select.select([], [descriptor], [])
                data = data[os.write(descriptor, data):]
        except OSError:  # Our reader has gone: tell the command as a pipe would.
            started.wait()
            job.kill(signal.SIGPIPE)

    job = lab.start(command or SHELL, lambda data: forward(STDOUT, data),
                    lambda data: forward(STDERR, data), terminal=interactive)
    started.set()
    with contextlib.ExitStack() as streams:
        if interactive:
            streams.enter_context(_raw_terminal(job))
        if os.isatty(STDIN) and not interactive:
            job.close_input()  # Reading a terminal would stop us in the background.
        else:
            streams.enter_context(_feeding(job))
        status = job.wait(lab.time_left())
    return status
