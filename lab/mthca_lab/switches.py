# SPDX-License-Identifier: GPL-2.0-or-later
"""The process that runs a fabric's switches and cables. See model/daemon/requests.c."""

import contextlib
import os
import socket
import subprocess
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path

from . import LAB, LabError, cache, host
from .topology import Node, Topology

PACKAGES = ("build-essential", "pkg-config", "libglib2.0-dev", "zlib1g-dev")
SOURCES = ("Makefile", "meson.build", "core/**/*", "switch/*", "daemon/*")
MAX_MESSAGE = 8192
SPEEDS = {False: "sdr", True: "ddr"}


def build() -> Path:
    sources = cache.read_sources(LAB / "model", SOURCES)

    def compile_daemon(result: Path) -> None:
        host.need_packages(*PACKAGES)
        cache.sync_sources(sources, result / "source")
        host.run_logged("building the switches", ["make", "O=..", "daemon"], result / "build.log",
                        result / "source")

    return cache.product("switches", cache.key_of(sources), compile_daemon) / "lab-switches"


class Switches:
    """Get one from running(). Each card's QEMU is to take its socket from plugs."""

    def __init__(self, requests: socket.socket, plugs: dict[Node, socket.socket]) -> None:
        self._requests = requests
        self._asking = threading.Lock()
        self.plugs = plugs

    def ask(self, *words: object) -> str:
        request = b"".join(os.fsencode(str(word)) + b"\0" for word in words)
        if len(request) > MAX_MESSAGE:
            raise LabError("the arguments are too long")
        reply = ""
        with self._asking, contextlib.suppress(OSError):
            self._requests.send(request)
            reply = self._requests.recv(MAX_MESSAGE).decode(errors="replace")
        if not reply.startswith("+"):
            raise LabError(reply[1:] or "the switches have stopped; see switches.log")
        return reply[1:]

    def control(self, name: str, words: Sequence[str]) -> str:
        return self.ask("control", name, *words)


def _wire(switches: Switches, topology: Topology, descriptors: dict[Node, int]) -> None:
    names = {card: str(number) for number, card in enumerate(descriptors)}
    for descriptor in descriptors.values():
        switches.ask("card", descriptor)
    for name, node in topology.switches.items():
        names[node] = name
        switches.ask("switch", name, node.ports, hex(node.guid), hex(node.system_guid),
                     node.description, SPEEDS[topology.has_ddr(node)])
    for cable in topology.cables:
        (first, first_port), (second, second_port) = cable.ends
        switches.ask("cable", names[first], first_port, names[second], second_port, cable.width,
                     SPEEDS[cable.ddr])


@contextlib.contextmanager
def running(program: Path, topology: Topology, log: Path,
            pcap: Path | None) -> Iterator[Switches]:
    with contextlib.ExitStack() as resources:
        with contextlib.ExitStack() as handed_over:
            def pair(kind: int) -> tuple[socket.socket, int]:
                ours, theirs = socket.socketpair(type=kind)
                return resources.enter_context(ours), handed_over.enter_context(theirs).fileno()

            requests, stdin = pair(socket.SOCK_SEQPACKET)
            plugs, descriptors = {}, {}
            for cards in topology.hosts.values():
                for card in cards:
                    plugs[card], descriptors[card] = pair(socket.SOCK_STREAM)
            # It ends by itself if we die, since its input then closes.
            process = resources.enter_context(subprocess.Popen(
                [program], stdin=stdin, stdout=subprocess.DEVNULL,
                stderr=handed_over.enter_context(log.open("wb")),
                pass_fds=list(descriptors.values()), start_new_session=True))
            resources.callback(requests.close)
        switches = Switches(requests, plugs)
        if pcap:
            switches.ask("capture", pcap)
        _wire(switches, topology, descriptors)
        yield switches
    if process.returncode:
        said = log.read_text(errors="replace").strip().rpartition("\n")[2]
        raise LabError(f"the switches failed with status {process.returncode}: {said}")
