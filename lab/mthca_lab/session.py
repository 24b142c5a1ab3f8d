# SPDX-License-Identifier: GPL-2.0-or-later
"""A guest for programs to drive: many shell commands, each with a time limit, in one boot."""

import contextlib
import re
import shlex
import signal
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass

from . import LabError, LabTimeout, options
from .guest import Guest
from .reports import Tail

DEFAULT_SECONDS = 120


class CommandFailed(LabError):
    """A command in the guest did not do what was expected of it."""


@dataclass(frozen=True)
class Result:
    status: int
    stdout: str
    stderr: str

    @property
    def output(self) -> str:
        return self.stdout + self.stderr


class Process:
    """A bash script that is running in the guest. It stops at the first command that fails."""

    def __init__(self, guest: Guest, script: str) -> None:
        self._script = script
        self._stdout = bytearray()
        self._stderr = bytearray()
        self._job = guest.channel.start(["bash", "-ec", script], self._stdout.extend,
                                        self._stderr.extend)
        self._job.close_input()

    @property
    def output(self) -> str:
        """What it has printed so far."""
        return (self._stdout + self._stderr).decode(errors="replace")

    @property
    def running(self) -> bool:
        return not self._job.ended

    def _describe(self, what: str) -> str:
        return f"`{self._script}` {what}\n{self.output[-4000:]}".rstrip()

    def kill(self, number: int = signal.SIGKILL) -> None:
        self._job.kill(number)

    def wait(self, timeout: float = DEFAULT_SECONDS, check: bool = True) -> Result:
        try:
            status = self._job.wait(timeout)
        except LabTimeout:
            self.kill()
            raise LabTimeout(self._describe(f"did not end within {timeout:g} s")) from None
        if check and status:
            raise CommandFailed(self._describe(f"ended with status {status}"))
        return Result(status, self._stdout.decode(errors="replace"),
                      self._stderr.decode(errors="replace"))

    def wait_for(self, pattern: str, timeout: float = DEFAULT_SECONDS) -> re.Match[str]:
        """Wait until its output matches. Most programs need stdbuf -oL for this."""
        deadline = time.monotonic() + timeout
        while True:
            was_running = self.running
            if found := re.search(pattern, self.output):
                return found
            if not was_running:
                raise CommandFailed(self._describe(f"ended without printing '{pattern}'"))
            if time.monotonic() > deadline:
                raise LabTimeout(self._describe(f"did not print '{pattern}' in {timeout:g} s"))
            time.sleep(0.02)


class Session:
    """A guest started with the options of lab/run. Get one from booted()."""

    def __init__(self, guest: Guest) -> None:
        self._guest = guest
        self._processes: list[Process] = []
        self._console = Tail(guest.logs / "console.log")
        self._console_lines: list[str] = []
        self.options = guest.options
        self.logs = guest.logs
        self.keep_logs = False

    def start(self, script: str) -> Process:
        process = Process(self._guest, script)
        self._processes.append(process)
        return process

    def run(self, script: str, timeout: float = DEFAULT_SECONDS, check: bool = True) -> Result:
        return self.start(script).wait(timeout, check)

    def kill_processes(self) -> None:
        """Kill whatever start() has left running."""
        while self._processes:
            process = self._processes.pop()
            if process.running:
                process.kill()
                process.wait(check=False)

    def stats(self, card: int) -> dict[str, int]:
        """Read the model's counters."""
        text = self.run(f"hcactl {card} stats").stdout
        return {key: int(value) for key, value in re.findall(r"^(\w+)=(\d+)$", text, re.MULTILINE)}

    def console(self) -> str:
        """Return the kernel's messages since boot, or since clear_console()."""
        self._console_lines += self._console.new_lines()
        return "\n".join(self._console_lines)

    def clear_console(self) -> None:
        self._console.new_lines()
        self._console_lines = []

    def wait_for_console(self, pattern: str, timeout: float = DEFAULT_SECONDS) -> re.Match[str]:
        deadline = time.monotonic() + timeout
        while not (found := re.search(pattern, self.console())):
            if time.monotonic() > deadline or self._guest.channel.closed:
                raise LabTimeout(f"the kernel did not print '{pattern}' in {timeout:g} s")
            time.sleep(0.02)
        return found

    def take_problems(self) -> list[str]:
        """Return the kernel reports and model violations since the last call."""
        problems = self._guest.watcher.new_problems()
        if self._guest.channel.closed:
            problems.append(self._guest.why_stopped())
        return problems

    def check(self) -> None:
        """Raise an error if there is a new report or violation."""
        if problems := self.take_problems():
            raise LabError("\n".join(problems[:20]))


def _boot_all(guests: list[Guest]) -> None:
    """Boot side by side, since a guest's ports come up only when the other guest's do."""
    failures = []

    def boot(guest: Guest) -> None:
        try:
            guest.boot()
        except LabError as error:
            cause = guest.why_stopped() if guest.channel.closed else str(error)
            failures.append("\n".join([cause, *guest.watcher.new_problems()[:10],
                                       f"(the logs are in {guest.logs})"]))

    threads = [threading.Thread(target=boot, args=(guest,), daemon=True) for guest in guests]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    if failures:
        raise LabError(failures[0])


@contextlib.contextmanager
def booted(*command_lines: str) -> Iterator[list[Session]]:
    """Run one guest for each string of lab/run options. Logs are kept if anything fails."""
    with contextlib.ExitStack() as running:
        guests = []
        for command_line in command_lines:
            guests.append(Guest(options.parse(shlex.split(command_line))))
            running.callback(guests[-1].stop)
        _boot_all(guests)
        sessions = [Session(guest) for guest in guests]
        yield sessions
    for guest, session in zip(guests, sessions):
        if not session.keep_logs:
            guest.discard_logs()
