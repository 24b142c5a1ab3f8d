# SPDX-License-Identifier: GPL-2.0-or-later
"""One command on every host of a fabric, which looks like one job."""

import threading
import time
from collections.abc import Mapping, Sequence

from .channel import Channel, Sink

LONGEST_LINE = 65536


class _Labelled:
    """A stream of one host. It passes on whole lines, each behind the host's name."""

    def __init__(self, name: str, sink: Sink, writing: threading.Lock) -> None:
        self._label = f"{name}: ".encode()
        self._sink = sink
        self._writing = writing
        self._partial = b""

    def write(self, data: bytes) -> None:
        *lines, self._partial = (self._partial + data).split(b"\n")
        if lines:
            with self._writing:
                self._sink(b"".join(self._label + line + b"\n" for line in lines))
        if len(self._partial) > LONGEST_LINE:
            self.flush()

    def flush(self) -> None:
        if self._partial:
            self.write(b"\n")


class Everywhere:
    def __init__(self, channels: Mapping[str, Channel], command: Sequence[str], stdout: Sink,
                 stderr: Sink) -> None:
        writing = threading.Lock()
        self._streams: list[_Labelled] = []
        self._jobs = []
        for name, channel in channels.items():
            output, errors = _Labelled(name, stdout, writing), _Labelled(name, stderr, writing)
            self._streams += [output, errors]
            self._jobs.append(channel.start(command, output.write, errors.write))

    def write(self, data: bytes) -> None:
        for job in self._jobs:
            job.write(data)

    def close_input(self) -> None:
        for job in self._jobs:
            job.close_input()

    def resize(self, rows: int, columns: int) -> None:
        for job in self._jobs:
            job.resize(rows, columns)

    def kill(self, signal: int) -> None:
        for job in self._jobs:
            job.kill(signal)

    def wait(self, timeout: float | None) -> int:
        """Return the status of the first host on which the command has failed."""
        started = time.monotonic()
        try:
            statuses = [job.wait(timeout and max(0, started + timeout - time.monotonic()))
                        for job in self._jobs]
        finally:
            for stream in self._streams:
                stream.flush()
        return next(filter(None, statuses), 0)
