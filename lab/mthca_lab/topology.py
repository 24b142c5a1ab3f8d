# SPDX-License-Identifier: GPL-2.0-or-later
"""What a fabric consists of: hosts with cards, switches, and the cables between them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from . import LabError

MAX_HOSTS = 16
MAX_CARDS = 8
MAX_SWITCHES = 64
MAX_SWITCH_PORTS = 254
CARD_PORTS = {"sinai": 1, "arbel": 2, "arbel-compat": 2, "tavor": 2}
EVERY_HOST = "all"
USUAL_SWITCH_PORTS = 24
MELLANOX_GUID = 0x0002c902_00000000


@dataclass(eq=False)
class Node:
    """A switch, or else a card of this model."""

    description: str
    ports: int
    guid: int
    system_guid: int
    model: str | None = None
    port_guids: dict[int, int] = field(default_factory=dict)


End = tuple[Node, int]


@dataclass(frozen=True)
class Cable:
    ends: tuple[End, End]
    width: int = 4
    ddr: bool = False


@dataclass(frozen=True)
class Topology:
    hosts: dict[str, list[Node]]
    switches: dict[str, Node]
    cables: list[Cable]

    def cabled_ports(self, card: Node) -> list[int]:
        return sorted(port for cable in self.cables for node, port in cable.ends if node is card)

    def has_ddr(self, node: Node) -> bool:
        return any(cable.ddr for cable in self.cables for each, _ in cable.ends if each is node)

    def cables_without(self, absent: Collection[Node]) -> list[Cable]:
        return [cable for cable in self.cables
                if not any(node in absent for node, _ in cable.ends)]

    def manager_ports(self) -> list[End]:
        """Choose the first host port of each subnet. Only switches join cables into one."""
        def junction(end: End) -> End:
            return end if end[0].model else (end[0], 0)

        subnets: list[set[End]] = []
        for cable in self.cables:
            joined = set(map(junction, cable.ends))
            touched = [subnet for subnet in subnets if subnet & joined]
            subnets = [subnet for subnet in subnets if subnet not in touched]
            subnets.append(joined.union(*touched))
        ports = [(card, port) for cards in self.hosts.values() for card in cards
                 for port in self.cabled_ports(card)]
        return [next(end for end in ports if end in subnet)
                for subnet in subnets if subnet.intersection(ports)]

    def manager_hosts(self) -> list[str]:
        managers = {card for card, _ in self.manager_ports()}
        return [name for name, cards in self.hosts.items() if managers.intersection(cards)]


def made_up_guid(number: int) -> int:
    """Leave room for the ports' GUIDs, and for the bit that "fault changed" adds."""
    return MELLANOX_GUID + 0x1000000 + (number << 16)


def listed(names: Collection[str]) -> str:
    more = len(names) - MAX_HOSTS
    return ", ".join(list(names)[:MAX_HOSTS]) + f" and {more} more" * (more > 0)


def with_hosts(whole: Topology, wanted: Sequence[str]) -> Topology:
    """Keep the wanted hosts in their order, or all if none is named. Other ports are empty."""
    names = list(dict.fromkeys(wanted or whole.hosts))
    for name in names:
        if name not in whole.hosts:
            raise LabError(f"there is no host '{name}'; there are {listed(whole.hosts)}")
    if len(names) > MAX_HOSTS:
        raise LabError(f"{'--boot names' if wanted else 'the file has'} {len(names)} hosts, and "
                       f"the lab runs at most {MAX_HOSTS}; choose with --boot HOST[,HOST...] "
                       f"from {listed(names)}")
    absent = {card for name, cards in whole.hosts.items() if name not in names for card in cards}
    part = Topology({name: whole.hosts[name] for name in names}, whole.switches,
                    whole.cables_without(absent))
    for name, cards in part.hosts.items():
        if len(cards) > MAX_CARDS:
            raise LabError(f"{name} has {len(cards)} cards, and at most {MAX_CARDS} fit; "
                           "choose other hosts with --boot")
        for card in cards:
            if not part.cabled_ports(card):
                raise LabError(f"a card of {name} is cabled only to hosts that --boot leaves out")
    return part


def star(host_count: int, models: Sequence[str]) -> Topology:
    """Every port of every host's cards, in order, on one switch."""
    needed = host_count * sum(CARD_PORTS[model] for model in models)
    if needed > MAX_SWITCH_PORTS:
        raise LabError(f"those cards have {needed} ports, and a switch at most {MAX_SWITCH_PORTS}")
    switch = Node("switch1", max(needed, USUAL_SWITCH_PORTS), made_up_guid(0), made_up_guid(0))
    topology = Topology({}, {"switch1": switch}, [])
    for number in range(1, host_count + 1):
        cards = topology.hosts[f"host{number}"] = []
        for index, model in enumerate(models):
            guid = made_up_guid(number) + 4 * index
            cards.append(Node(f"host{number} mthca{index}", CARD_PORTS[model], guid, guid + 3,
                              model))
            for port in range(1, CARD_PORTS[model] + 1):
                topology.cables.append(
                    Cable(((cards[-1], port), (switch, len(topology.cables) + 1))))
    return topology
