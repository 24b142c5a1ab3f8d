# SPDX-License-Identifier: GPL-2.0-or-later
"""A running fabric: a guest for each host, and the switches between them."""

import contextlib
import dataclasses
from collections.abc import Sequence

from . import LAB, LabError, guest, switches
from .arch import X86_64
from .cables import Plug
from .calls import Call
from .channel import Job, Running, Sink
from .everywhere import Everywhere
from .guest import Guest, Place
from .options import Card, Options
from .topology import EVERY_HOST, Node, Topology

# Reserved for examples, so that it is nobody's real network.
NETWORK = "192.0.2"
# OpenSM keeps a 1X port out of IPoIB's group, unless that is slowed to 2.5 Gb/s.
SLOW_IPOIB = {"opensm/partitions.conf": "Default=0x7fff, ipoib, rate=2 : ALL=full;\n"}
SWITCH_LOG = "switches.log"


def _card(node: Node, keys: dict[str, str]) -> Card:
    guids = {"node-guid": node.guid, "system-guid": node.system_guid,
             **{f"port{port}-guid": guid for port, guid in node.port_guids.items()}}
    return Card(str(node.model), keys | {key: hex(guid) for key, guid in guids.items()})


def _host_options(options: Options, topology: Topology, cards: list[Node]) -> Options:
    """Unless systemd does, the lab starts OpenSM later. The switches write the capture."""
    # --hosts has a --card for each card of a host, and --topology one for them all.
    given = options.cards * len(cards) if len(options.cards) == 1 else options.cards
    keys = [card.keys for card in given] or [{}] * len(cards)
    if not any("link-speed" in each for each in keys):
        keys = [each | {"link-speed": "ddr"} if topology.has_ddr(card) and card.model != "tavor"
                else each for card, each in zip(cards, keys)]
    return dataclasses.replace(options, cards=list(map(_card, cards, keys)), pcap=None,
                               sm=options.sm and options.init == "systemd",
                               timing={"switches": "1"} | options.timing)


def _host_files(topology: Topology, name: str) -> dict[str, str]:
    """What init, lab-sm and lab-join read in /etc."""
    cards, managers = topology.hosts[name], topology.manager_ports()
    addresses = {each: f"{NETWORK}.{number}" for number, each in enumerate(topology.hosts, 1)}
    return {
        "hostname": f"{name}\n",
        "hosts": (LAB / "guest/root/etc/hosts").read_text()
        + "".join(f"{address} {each}\n" for each, address in addresses.items()),
        "lab-hosts": "".join(f"{each}\n" for each in topology.hosts),
        "lab-address": f"{addresses[name]}/24 {topology.cabled_ports(cards[0])[0]}\n",
        "lab-cables": "".join(
            f"mthca{index} remote {port}\n" if (card, port) in managers
            else f"remote mthca{index} {port}\n"
            for index, card in enumerate(cards) for port in topology.cabled_ports(card)),
        **{f"lab-descriptions/mthca{index}": card.description for index, card in enumerate(cards)},
    }


class Fabric:
    """Making one starts the processes; call boot() next, and stop() whatever happens."""

    def __init__(self, options: Options, topology: Topology) -> None:
        self.options = options
        self.topology = topology
        self.guests: dict[str, Guest] = {}
        program = switches.build()
        self.logs = guest.log_folder(options.logs)
        with contextlib.ExitStack() as resources:
            self._switches = resources.enter_context(
                switches.running(program, topology, self.logs / SWITCH_LOG, options.pcap))
            for name in topology.hosts:
                self.guests[name] = self._start_host(name)
                resources.callback(self.guests[name].stop)
            self._resources = resources.pop_all()

    def _start_host(self, name: str) -> Guest:
        cards = self.topology.hosts[name]
        plugs = {index: Plug(self._switches.plugs[card], first=False)
                 for index, card in enumerate(cards)}
        options = dataclasses.replace(_host_options(self.options, self.topology, cards),
                                      logs=self.logs / name)
        if not options.arch.debian and name in self.topology.manager_hosts():
            # OpenSM needs Debian's user space.
            options = dataclasses.replace(options, arch=X86_64, kernel="debian", module=None,
                                          kunit=False)
        files = _host_files(self.topology, name)
        if (any(cable.width == 1 for cable in self.topology.cables)
                or any(card.keys.get("link-width") == "1" for card in self.options.cards)):
            files |= SLOW_IPOIB
        started = Guest(options, Place(name, plugs, files, self._answer))
        for plug in plugs.values():
            plug.socket.close()  # So that the links go down if QEMU ends.
        return started

    def boot(self) -> None:
        guest.side_by_side(self.guests.values(), Guest.boot)
        if not self.options.sm or self.options.driver == "none" or self.options.init == "systemd":
            return
        managers = [self.guests[name] for name in self.topology.manager_hosts()]
        # The managers go first, since hosts that wait for them would take their CPU.
        for hosts in (managers, [host for host in self.guests.values() if host not in managers]):
            guest.side_by_side(hosts, lambda host: host.set_up(["subnet"]))

    def start(self, command: Sequence[str], stdout: Sink, stderr: Sink,
              terminal: bool = False) -> Running:
        """Start the command where --on says."""
        name = self.options.on or next(iter(self.guests))
        return self._start_on(name, command, stdout, stderr, terminal)

    def _start_on(self, name: str, command: Sequence[str], stdout: Sink, stderr: Sink,
                  terminal: bool = False) -> Running:
        if name == EVERY_HOST:
            channels = {each: host.channel for each, host in self.guests.items()}
            return Everywhere(channels, command, stdout, stderr)
        if name not in self.guests:
            raise LabError(f"there is no '{name}'; there are "
                           + ", ".join([*self.guests, *self.topology.switches]))
        return self.guests[name].start(command, stdout, stderr, terminal)

    def _answer(self, caller: Job) -> Sink:
        return Call(caller, self._serve).receive

    def _serve(self, name: str, command: Sequence[str], stdout: Sink,
               stderr: Sink) -> Running | None:
        if name not in self.topology.switches:
            return self._start_on(name, command, stdout, stderr)
        if list(command[:2]) != ["hcactl", "0"]:
            raise LabError(f"{name} is a switch, which has no cards and runs no commands")
        stdout(self._switches.control(name, command[2:]).encode())
        return None

    def time_left(self) -> float | None:
        return next(iter(self.guests.values())).time_left()

    def cause_of(self, error: LabError) -> str:
        stopped = (host.cause_of(error) for host in self.guests.values() if host.channel.closed)
        return next(stopped, str(error))

    def stop(self) -> None:
        self._resources.close()

    def discard_logs(self) -> None:
        guest.discard_logs(self.options, self.logs)
