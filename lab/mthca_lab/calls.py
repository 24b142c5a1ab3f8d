# SPDX-License-Identifier: GPL-2.0-or-later
"""Serve a guest's lab-on, which runs a command on another host. See guest/lab-on.c.

A channel's thread must never wait for a guest, so each call has threads and queues.
"""

import contextlib
import os
import queue
import signal
import threading
from collections.abc import Callable, Sequence

from . import LabError
from .channel import INPUT_CHUNK, Job, Message, Running, Sink

REFUSED = 1
# Takes a name, a command and its sinks. It returns None if the command is done already.
Starter = Callable[[str, Sequence[str], Sink, Sink], Running | None]


class Call:
    def __init__(self, caller: Job, start: Starter) -> None:
        self._caller = caller
        self._start = start
        self._requests: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._replies: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._job: Running | None = None
        for task in (self._run, self._send_replies, self._await_hang_up):
            threading.Thread(target=task, daemon=True).start()

    def receive(self, packet: bytes) -> None:
        self._requests.put(packet)

    def _reply(self, message: Message, data: bytes = b"") -> None:
        size = INPUT_CHUNK - 1
        for start in range(0, len(data) or 1, size):
            self._replies.put(bytes([message]) + data[start:start + size])

    def _run(self) -> None:
        name, *command = os.fsdecode(self._requests.get()[1:-1]).split("\0")
        status = 0
        try:
            if not command:
                raise LabError("there is no command")
            self._job = self._start(name, command, lambda data: self._reply(Message.STDOUT, data),
                                    lambda data: self._reply(Message.STDERR, data))
            if self._job:
                threading.Thread(target=self._feed, args=(self._job,), daemon=True).start()
                self._end_if_abandoned()
                status = self._job.wait(None)
        except LabError as error:
            self._reply(Message.STDERR, os.fsencode(f"lab: {error}\n"))
            status = REFUSED
        self._reply(Message.EXIT, bytes([status]))

    def _feed(self, job: Running) -> None:
        while data := self._requests.get()[1:]:
            job.write(data)
            self._reply(Message.INPUT_TAKEN)
        job.close_input()

    def _send_replies(self) -> None:
        while (packet := self._replies.get())[0] != Message.EXIT:
            self._caller.write(packet)
        self._caller.write(packet)

    def _await_hang_up(self) -> None:
        with contextlib.suppress(LabError):
            self._caller.wait(None)
        self._requests.put(b"")
        self._end_if_abandoned()

    def _end_if_abandoned(self) -> None:
        if self._job and self._caller.ended:
            self._job.kill(signal.SIGHUP)
