# SPDX-License-Identifier: GPL-2.0-or-later
"""Run the host's tools, with progress for the slow ones and one message for a failure."""

import contextlib
import os
import re
import signal
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from . import CHECKOUT, LabError

Command = Sequence[str | Path]

JOBS = f"-j{len(os.sched_getaffinity(0))}"
PROGRESS_SECONDS = 30
# tar's last words hide the cause that comes before them.
ERROR_LINE = re.compile(r"\berror\b(?! is not recoverable)|^E: |undefined", re.IGNORECASE)
# An enclosing make would pass its own variables, such as KDIR, down to our builds.
MAKE_VARIABLES = ("MAKEFLAGS", "MFLAGS", "MAKELEVEL", "MAKEOVERRIDES")


def say(message: str) -> None:
    print(f"lab: {message}", file=sys.stderr, flush=True)


def need_packages(*packages: str) -> None:
    """Install those of the packages that the host lacks."""
    if subprocess.run([CHECKOUT / "scripts/need-packages", *packages]).returncode:
        raise LabError("")  # The script has said why.


def environment(extra: Mapping[str, str] | None = None) -> dict[str, str]:
    env = {name: value for name, value in os.environ.items() if name not in MAKE_VARIABLES}
    env["PATH"] = env.get("PATH", os.defpath) + ":/usr/sbin:/sbin"
    env["LC_ALL"] = "C.UTF-8"
    return {**env, **(extra or {})}


def tied_to_us(command: Command, death_signal: str) -> list[str | Path]:
    """Wrap a command so that it gets a signal when we die, even of SIGKILL."""
    return ["setpriv", "--pdeathsig", death_signal, *command]


def output(command: Command, cwd: Path | None = None, stdin: str = "") -> str:
    """Run a quick command and return what it prints."""
    try:
        done = subprocess.run(command, cwd=cwd, env=environment(), input=stdin,
                              capture_output=True, text=True, errors="replace")
    except FileNotFoundError:
        raise LabError(f"{command[0]} is not installed") from None
    if done.returncode:
        raise LabError(f"{Path(command[0]).name} failed: {_cause(done.stderr)}")
    return done.stdout


def run_logged(activity: str, command: Command, log: Path, cwd: Path | None = None,
               env: Mapping[str, str] | None = None) -> None:
    """Run a slow command, which activity describes, with its output in log."""
    say(activity)
    started = time.monotonic()
    with log.open("wb") as sink:
        process = subprocess.Popen(tied_to_us(command, "TERM"), cwd=cwd, env=environment(env),
                                   stdin=subprocess.DEVNULL, stdout=sink, stderr=sink,
                                   start_new_session=True)
    try:
        while process.returncode is None:
            try:
                process.wait(PROGRESS_SECONDS)
            except subprocess.TimeoutExpired:
                latest = log.read_text(errors="replace").rstrip().rpartition("\n")[2]
                say(f"{activity}, {time.monotonic() - started:.0f} s: {latest.strip()[:60]}")
    finally:
        if process.returncode is None:
            # SIGTERM lets make and ninja delete the files that they have half written.
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGTERM)
            process.wait()
    if process.returncode:
        cause = _cause(log.read_text(errors="replace"))
        raise LabError(f"{activity} failed: {cause}\n(the whole log is {log})")


def _cause(text: str) -> str:
    """Pick the lines that explain a failure out of a tool's output."""
    lines = text.strip().splitlines()
    errors = [line for line in lines if ERROR_LINE.search(line) and len(line) < 400]
    return "\n".join(errors[:10] or lines[-5:])
