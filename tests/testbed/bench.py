# SPDX-License-Identifier: GPL-2.0-or-later
"""What a row works with: two cabled cards, and a record of what it finds."""

import contextlib
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field

from mthca_lab import LabError
from mthca_lab.session import DEFAULT_SECONDS, CommandFailed, Process, Result, Session

PASS, SKIP, FAIL = "pass", "skip", "fail"


@dataclass
class Findings:
    verdicts: dict[str, str] = field(default_factory=dict)   # By check.
    reasons: dict[str, str] = field(default_factory=dict)    # For the checks that did not pass.
    facts: dict[str, str] = field(default_factory=dict)      # To be the same on both drivers.

    def record(self, name: str, verdict: str, reason: str = "") -> None:
        self.verdicts[name] = verdict
        if verdict != PASS:
            self.reasons[name] = reason

    def count(self, verdict: str) -> int:
        return list(self.verdicts.values()).count(verdict)

    def tally(self) -> str:
        return "/".join(str(self.count(verdict)) for verdict in (PASS, SKIP, FAIL))

    def failures(self) -> list[str]:
        return [f"{name}: {self.reasons[name]}" for name, verdict in self.verdicts.items()
                if verdict == FAIL]


@dataclass
class Side:
    """One card, and the guest and network namespace that its programs run in."""

    guest: Session
    device: str
    address: str
    namespace: str = ""

    def start(self, script: str) -> Process:
        if self.namespace:
            script = (f"exec nsenter --net=/run/netns/{self.namespace} "
                      f"bash -ec {shlex.quote(script)}")
        return self.guest.start(script)

    def run(self, script: str, timeout: float = DEFAULT_SECONDS) -> Result:
        return self.start(script).wait(timeout)

    def read(self, name: str) -> str:
        """Read one of the device's files in sysfs."""
        return self.guest.run(f"echo $(</sys/class/infiniband/{self.device}/{name})").stdout.strip()


class Bench:
    def __init__(self, guests: list[Session], quick: bool = False) -> None:
        self.guest = guests[0]
        self.near = Side(guests[0], "mthca0", "192.168.77.1")
        if len(guests) == 1:
            self.far = Side(guests[0], "mthca1", "192.168.77.2")
        else:
            self.far = Side(guests[1], "mthca0", "192.168.77.2")
        self.quick = quick
        self.findings = Findings()

    @contextlib.contextmanager
    def check(self, name: str) -> Iterator[None]:
        """Record whether the block gets through without a command failing."""
        try:
            yield
        except LabError as error:
            self.findings.record(name, FAIL, str(error))
        else:
            self.findings.record(name, PASS)

    def serve(self, kind: str, port: int, server: str, client: str,
              timeout: float = DEFAULT_SECONDS) -> tuple[Result, Result]:
        """Run a server on the far side and, once it listens, a client on the near side."""
        serving = self.far.start(server)
        try:
            self.far.run(f"lab-await {kind} {port}")
            asked = self.near.run(client, timeout)
            return serving.wait(timeout), asked
        except LabError as error:
            raise CommandFailed(f"{error}\nThe server said: {serving.output[-1000:]}") from None
        finally:
            serving.kill()


def expect(pattern: str, text: str) -> re.Match[str]:
    found = re.search(pattern, text, re.MULTILINE)
    if not found:
        raise CommandFailed(f"'{pattern}' is not in:\n{text[-2000:]}")
    return found
