# SPDX-License-Identifier: GPL-2.0-or-later
"""Commands in the guest, over a serial channel to its init. See guest/init/channel.h."""

import contextlib
import enum
import itertools
import os
import socket
import struct
import threading
from collections.abc import Callable, Sequence
from typing import Protocol

from . import LabError, LabTimeout, Rebooted

HEADER = struct.Struct("<III")
MAX_PAYLOAD = 256 * 1024
INPUT_CHUNK = 4096

Sink = Callable[[bytes], None]


class Message(enum.IntEnum):
    READY = 0
    RUN = 1
    RUN_ON_TERMINAL = 2
    INPUT = 3
    INPUT_TAKEN = 4
    RESIZE = 5
    KILL = 6
    STDOUT = 7
    STDERR = 8
    EXIT = 9
    CALL = 10
    LEAVING = 11


class Running(Protocol):
    """A command on one host or on several."""

    def write(self, data: bytes) -> None: ...

    def close_input(self) -> None: ...

    def resize(self, rows: int, columns: int) -> None: ...

    def kill(self, signal: int) -> None: ...

    def wait(self, timeout: float | None) -> int: ...


class Job:
    """A command that has been started in the guest."""

    def __init__(self, channel: "Channel", number: int, stdout: Sink, stderr: Sink) -> None:
        self._channel = channel
        self._number = number
        self._sinks = {Message.STDOUT: stdout, Message.STDERR: stderr}
        self._input_taken = threading.Semaphore(0)
        self._ended = threading.Event()
        self.status: int | None = None
        self.rebooted = False

    @property
    def ended(self) -> bool:
        return self._ended.is_set()

    def write(self, data: bytes) -> None:
        """Feed standard input, as fast as the command takes it."""
        for start in range(0, len(data), INPUT_CHUNK):
            if not self.ended:
                self._channel.send(Message.INPUT, self._number, data[start:start + INPUT_CHUNK])
                self._input_taken.acquire()

    def close_input(self) -> None:
        self._channel.send(Message.INPUT, self._number)

    def resize(self, rows: int, columns: int) -> None:
        self._channel.send(Message.RESIZE, self._number, struct.pack("<HH", rows, columns))

    def kill(self, signal: int) -> None:
        """Signal the command's process group."""
        self._channel.send(Message.KILL, self._number, bytes([signal]))

    def wait(self, timeout: float | None) -> int:
        if not self._ended.wait(timeout):
            raise LabTimeout("timed out")
        if self.rebooted:
            raise Rebooted("the guest shut down before the command ended")
        if self.status is None:
            raise LabError("the guest stopped before the command ended")
        return self.status

    def receive(self, message: Message, payload: bytes) -> None:
        if message == Message.INPUT_TAKEN:
            self._input_taken.release()
        elif message == Message.EXIT:
            self.end(payload[0])
        else:
            self._sinks[message](payload)

    def end(self, status: int | None) -> None:
        self.status = status
        self._ended.set()
        self._input_taken.release()


# Takes a program that has called the host, and returns the sink for what that sends.
Answerer = Callable[[Job], Sink]


class Channel:
    def __init__(self, connection: socket.socket, answer: Answerer | None = None) -> None:
        self._connection = connection
        self._answer = answer
        self._sending = threading.RLock()
        # Messages for the next boot, until the guest is ready.
        self._held: list[bytes] | None = []
        self._numbers = itertools.count(1)
        self._jobs: dict[int, Job] = {}
        self._ready_or_closed = threading.Event()
        self.closed = False
        threading.Thread(target=self._receive, daemon=True).start()

    def wait_until_ready(self, timeout: float | None) -> bool:
        """Wait for init to answer. Return False if the guest has stopped instead."""
        if not self._ready_or_closed.wait(timeout):
            raise LabTimeout("timed out while the guest was booting")
        return not self.closed

    def start(self, command: Sequence[str], stdout: Sink, stderr: Sink,
              terminal: bool = False) -> Job:
        payload = b"".join(os.fsencode(word) + b"\0" for word in command)
        if len(payload) > MAX_PAYLOAD:
            raise LabError(f"the command is longer than {MAX_PAYLOAD} bytes")
        number = next(self._numbers)
        with self._sending:
            job = self._jobs[number] = Job(self, number, stdout, stderr)
            self.send(Message.RUN_ON_TERMINAL if terminal else Message.RUN, number, payload)
        if self.closed and job.status is None:
            job.end(None)
        return job

    def send(self, message: Message, number: int, payload: bytes = b"") -> None:
        frame = HEADER.pack(message, number, len(payload)) + payload
        # If the guest has gone, the receiving thread ends the jobs.
        with self._sending, contextlib.suppress(OSError):
            if self._held is None:
                self._connection.sendall(frame)
            else:
                self._held.append(frame)

    def _leave_boot(self) -> None:
        with self._sending:
            if self._held is None:
                self._held = []
                while self._jobs:
                    _, job = self._jobs.popitem()
                    job.rebooted = True
                    job.end(None)

    def _enter_boot(self) -> None:
        with self._sending:
            self._leave_boot()  # A forced reboot is not announced.
            held, self._held = self._held, None
            self._connection.sendall(b"".join(held or ()))

    def _receive(self) -> None:
        try:
            with contextlib.suppress(OSError), self._connection.makefile("rb") as stream:
                while len(header := stream.read(HEADER.size)) == HEADER.size:
                    message, number, length = HEADER.unpack(header)
                    payload = stream.read(length)
                    if len(payload) < length:
                        break
                    self._dispatch(Message(message), number, payload)
        finally:
            self.closed = True
            self._ready_or_closed.set()
            for job in list(self._jobs.values()):
                job.end(None)

    def _dispatch(self, message: Message, number: int, payload: bytes) -> None:
        if message == Message.READY:
            self._enter_boot()
            self._ready_or_closed.set()
        elif message == Message.LEAVING:
            self._leave_boot()
        elif message == Message.CALL and self._answer:
            self._jobs[number] = Job(self, number, lambda data: sink(data), lambda _: None)
            sink = self._answer(self._jobs[number])
        elif job := self._jobs.get(number):  # What outlives a command is not heard.
            if message == Message.EXIT:
                del self._jobs[number]
            job.receive(message, payload)
