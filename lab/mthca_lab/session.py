# SPDX-License-Identifier: GPL-2.0-or-later
"""A guest for programs to drive: many shell commands, each with a time limit, in one boot."""

import contextlib
import os
import re
import shlex
import signal
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from . import LabError, LabTimeout, Rebooted, options
from .fabric import Fabric
from .guest import BOOT_SECONDS, Guest, side_by_side
from .reports import Tail
from .topology import Topology

DEFAULT_SECONDS = 120
# What a guest gets unless its own options say otherwise. Most tests are not about time.
DEFAULT_OPTIONS = ("--timing", os.environ.get("LAB_TIMING", "none"),
                   "--seed", os.environ.get("LAB_SEED", "1"))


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
        # The hosts of its fabric by name, if it is in one.
        self.hosts: dict[str, Session] = {}

    def start(self, script: str) -> Process:
        process = Process(self._guest, script)
        self._processes.append(process)
        return process

    def run(self, script: str, timeout: float = DEFAULT_SECONDS, check: bool = True) -> Result:
        return self.start(script).wait(timeout, check)

    def reboot(self) -> None:
        """Needs --init systemd."""
        with contextlib.suppress(Rebooted):
            self.run("systemctl reboot; sleep infinity", BOOT_SECONDS)
        self._guest.boot()

    def kill_processes(self) -> None:
        """Kill whatever start() has left running."""
        while self._processes:
            process = self._processes.pop()
            if process.running:
                process.kill()
                process.wait(check=False)

    def stats(self, card: int | str) -> dict[str, int]:
        """Read the model's counters of a card, or of a fabric's switch."""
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


def _boot(guests: list[Guest], boot: Callable[[], None], logs: list[Path]) -> None:
    try:
        boot()
    except LabError as error:
        problems = [problem for guest in guests for problem in guest.watcher.new_problems()]
        raise LabError("\n".join([str(error), *problems[:10],
                                  *(f"(the logs are in {folder})" for folder in logs)])) from None


@contextlib.contextmanager
def _booted_fabric(chosen: options.Options, topology: Topology) -> Iterator[list[Session]]:
    fabric = Fabric(chosen, topology)
    try:
        _boot(list(fabric.guests.values()), fabric.boot, [fabric.logs])
        hosts = {name: Session(guest) for name, guest in fabric.guests.items()}
        for session in hosts.values():
            session.hosts = hosts
        yield list(hosts.values())
    finally:
        fabric.stop()
    if not any(session.keep_logs for session in hosts.values()):
        fabric.discard_logs()


@contextlib.contextmanager
def _booted_guests(chosen: list[options.Options]) -> Iterator[list[Session]]:
    with contextlib.ExitStack() as running:
        guests = []
        for each in chosen:
            guests.append(Guest(each))
            running.callback(guests[-1].stop)
        _boot(guests, lambda: side_by_side(guests, Guest.boot), [guest.logs for guest in guests])
        sessions = [Session(guest) for guest in guests]
        yield sessions
    for guest, session in zip(guests, sessions):
        if not session.keep_logs:
            guest.discard_logs()


def booted(*command_lines: str) -> contextlib.AbstractContextManager[list[Session]]:
    """Run one guest for each string of lab/run options, or the hosts of one string's fabric.

    Logs are kept if anything fails.
    """
    chosen = [options.parse([*DEFAULT_OPTIONS, *shlex.split(line)]) for line in command_lines]
    if len(chosen) == 1 and chosen[0].fabric:
        return _booted_fabric(chosen[0], chosen[0].fabric)
    if any(each.fabric for each in chosen):
        raise LabError("a fabric boots alone")
    return _booted_guests(chosen)
