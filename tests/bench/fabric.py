# SPDX-License-Identifier: GPL-2.0-or-later
"""One host's card dies on a fabric that is at work. It runs in host time."""

import itertools
import re
import time
from dataclasses import dataclass

from mthca_lab import LabError
from mthca_lab.session import Process, Session

from . import Samples

HOSTS = 4
ROUNDS = 3
# The driver forgives one reset for each ten seconds of service.
FORGIVING_SECONDS = 11
PING_INTERVAL = 0.05
PATIENCE_SECONDS = 60
_ports = itertools.count(7300)


@dataclass(frozen=True)
class Flow:
    """Checked RC traffic between two hosts; see tests/guest/fabric_traffic.c."""

    client: Process
    server: Process

    def carries_on(self) -> None:
        rounds = self.client.output.count("checked")
        self.client.wait_for(rf"checked {rounds + 5}\n")

    def stop(self) -> None:
        self.client.kill()
        self.server.kill()


def start_flow(hosts: dict[str, Session], client: str, server: str, mode: str = "") -> Flow:
    port = next(_ports)
    program = f"EXEC:'fabric_traffic {mode}',nofork"
    return Flow(server=hosts[server].start(f"exec socat TCP-LISTEN:{port},reuseaddr {program}"),
                client=hosts[client].start(
                    f"CLIENT=1 exec socat TCP:{server}:{port},retry=300,interval=0.2 {program}"))


def start_all_flows(hosts: dict[str, Session]) -> dict[tuple[str, str], Flow]:
    flows = {pair: start_flow(hosts, *pair) for pair in itertools.combinations(hosts, 2)}
    for flow in flows.values():
        flow.carries_on()
    return flows


def _reply_times(ping: Process) -> list[float]:
    return [float(stamp) for stamp in re.findall(r"^\[([\d.]+)\] 64 bytes", ping.output, re.M)]


def seconds_without_ping(observer: Session, victim: str) -> float:
    """Kill the victim's card, and return the longest silence: the outage, or a little more."""
    ping = observer.start(f"exec stdbuf -oL ping -D -n -i {PING_INTERVAL} {victim}")
    ping.wait_for("64 bytes")
    observer.hosts[victim].clear_console()
    observer.run(f"hcactl {victim} fault catas")
    observer.hosts[victim].wait_for_console("Recovered as mthca0")
    wanted, deadline = len(_reply_times(ping)) + 5, time.monotonic() + PATIENCE_SECONDS
    while len(times := _reply_times(ping)) < wanted:
        if time.monotonic() > deadline:
            raise LabError(f"{victim} answered no ping for {PATIENCE_SECONDS} s")
        time.sleep(0.1)
    ping.kill()
    return max(later - earlier for earlier, later in itertools.pairwise(times))


def fabric(guest: Session) -> Samples:
    """OpenSM runs on the first host, the second pings, and the last one's card dies."""
    _, observer, *_, victim = guest.hosts
    seconds = []
    for _ in range(ROUNDS):
        flows = start_all_flows(guest.hosts)
        time.sleep(FORGIVING_SECONDS)
        seconds.append(seconds_without_ping(guest.hosts[observer], victim))
        for pair, flow in flows.items():
            if victim not in pair:
                flow.carries_on()
            flow.stop()
    for host in guest.hosts.values():
        host.check()
    return {"fabric:ping": seconds}
