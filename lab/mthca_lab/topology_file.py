# SPDX-License-Identifier: GPL-2.0-or-later
"""Read a fabric in the format that ibnetdiscover prints."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from . import LabError
from .topology import (CARD_PORTS, EVERY_HOST, MAX_CARDS, MAX_HOSTS, MAX_SWITCH_PORTS,
                       MAX_SWITCHES, Cable, End, Node, Topology, made_up_guid)

MAX_LINES = 50_000
MAX_LINE_LENGTH = 1000
MAX_DESCRIPTION_BYTES = 64
DEVICE_MODELS = {0x5a44: "tavor", 0x6278: "arbel-compat", 0x6282: "arbel", 0x6274: "sinai",
                 0x5e8c: "sinai"}

_HEX = r"(?:0x)?([0-9a-f]{1,16})"
_COMMENT = r"\s*(#.*)?"
_PORT = rf"\[\s*([0-9]+)\s*\]\s*(?:\[ext [0-9]+\]\s*)?(?:\({_HEX}\)\s*)?"
# The last three are the headings of ibnetdiscover --grouping.
IGNORED = re.compile(r"|#.*|Non-Chassis Nodes|Chassis [0-9]+\b.*|Hostname:.*", re.I)
SETTING = re.compile(rf"(vendid|devid|sysimgguid|switchguid|caguid|rtguid)\s*=\s*{_HEX}"
                     rf"\s*(?:\({_HEX}\))?{_COMMENT}", re.I)
NODE = re.compile(rf'(Switch|Ca|Hca|Rt)\s+([0-9]+)\s+"([^"]+)"{_COMMENT}', re.I)
LINK = re.compile(rf'{_PORT}"([^"]+)"\s*{_PORT}{_COMMENT}', re.I)
NAME_WITH_GUID = re.compile(r"[SH]-([0-9a-f]{16})", re.I)
NARROW = re.compile(r'\b1x[A-Z]DR[^"]*$', re.I)
PLAIN_NAME = r"[A-Za-z][A-Za-z0-9_.-]{0,62}"
# As rdma-ndd and OFED describe a card: "node7 mlx4_0", "node7 HCA-1".
HOST_AND_CARD = re.compile(rf"({PLAIN_NAME})(?: +[A-Za-z][\w-]*[0-9])?")
RESERVED_NAMES = (EVERY_HOST, "localhost")


@dataclass(frozen=True)
class _Link:
    """One end's account of a cable. The far node may come later in the file."""

    line: int
    near: End
    far_name: str
    far_port: int
    far_guid: str | None
    narrow: bool


class _Reader:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._line = 0
        self._settings: dict[str, int] = {}
        self._nodes: dict[str, Node] = {}
        self._node_lines: dict[Node, int] = {}
        self._links: list[_Link] = []
        self._hosts: list[tuple[str | None, list[Node]]] = []
        self._switches: list[Node] = []

    def _error(self, message: str) -> LabError:
        return LabError(f"{self._path}, line {self._line}: {message}")

    def _lines(self) -> Iterator[str]:
        try:
            with self._path.open(encoding="utf-8-sig") as file:
                while line := file.readline(MAX_LINE_LENGTH + 1):
                    self._line += 1
                    if self._line > MAX_LINES:
                        raise self._error(f"a file may have at most {MAX_LINES} lines")
                    if len(line.rstrip("\n")) > MAX_LINE_LENGTH:
                        raise self._error(f"a line may have at most {MAX_LINE_LENGTH} characters")
                    if "\0" in line:
                        raise self._error("this is not UTF-8 text")
                    yield line.strip()
        except UnicodeDecodeError:
            raise LabError(f"{self._path} is not UTF-8 text") from None
        except OSError as error:
            raise LabError(f"cannot read {self._path}: {error.strerror}") from None

    def read(self) -> Topology:
        for line in self._lines():
            if found := SETTING.fullmatch(line):
                self._settings[found[1].lower()] = int(found[2], 16)
            elif found := NODE.fullmatch(line):
                self._add_node(found[1].lower(), int(found[2]), found[3], found[4] or "")
            elif found := LINK.fullmatch(line):
                self._add_link(found)
            elif not IGNORED.fullmatch(line):
                raise self._error(f"expected a node, a port or a GUID as ibnetdiscover prints "
                                  f"them, not {line[:60]!r}")
        if not self._hosts:
            raise LabError(f"{self._path} has no Ca line, so there is no host to run")
        return self._named(self._cables())

    def _add_node(self, kind: str, ports: int, name: str, comment: str) -> None:
        settings, self._settings = self._settings, {}
        if kind == "rt":
            raise self._error("the lab has no routers; remove this one and its cables")
        most = MAX_SWITCH_PORTS if kind == "switch" else max(CARD_PORTS.values())
        if not 1 <= ports <= most:
            raise self._error(f'"{name}" has {ports} ports; it may have from 1 to {most}')
        named_guid = NAME_WITH_GUID.fullmatch(name)
        guid = (settings.get("switchguid" if kind == "switch" else "caguid")
                or (named_guid and int(named_guid[1], 16)) or made_up_guid(len(self._nodes)))
        for other_name, other in self._nodes.items():
            if other_name == name or other.guid == guid:
                raise self._error(f'"{name}" has the name or the GUID of the node on line '
                                  f"{self._node_lines[other]}")
        # A description is printed as it is, even if it has quotes of its own.
        quoted = re.search(r'"(.*)"', comment)
        description = quoted[1] if quoted else "" if named_guid else name
        if len(description.encode()) > MAX_DESCRIPTION_BYTES:
            raise self._error(f"a description may have at most {MAX_DESCRIPTION_BYTES} bytes")
        node = Node(description, ports, guid, settings.get("sysimgguid") or guid)
        self._nodes[name] = node
        self._node_lines[node] = self._line
        if kind == "switch":
            self._add_switch(node)
        else:
            self._add_card(node, DEVICE_MODELS.get(settings.get("devid", 0)))

    def _add_switch(self, switch: Node) -> None:
        if len(self._switches) == MAX_SWITCHES:
            raise self._error(f"one switch too many; the lab runs at most {MAX_SWITCHES}")
        self._switches.append(switch)

    def _add_card(self, card: Node, model: str | None) -> None:
        if not model or CARD_PORTS[model] < card.ports:
            model = "sinai" if card.ports == 1 else "arbel"
        card.model = model
        found = HOST_AND_CARD.fullmatch(card.description.rstrip())
        name = found[1] if found and found[1] not in RESERVED_NAMES else None
        for other_name, cards in self._hosts:
            # Cards that are described alike are in hosts that were set up alike.
            if name and other_name == name and all(other.description != card.description
                                                   for other in cards):
                if len(cards) == MAX_CARDS:
                    raise self._error(f"one card too many; a host has at most {MAX_CARDS}")
                cards.append(card)
                cards.sort(key=lambda each: each.description)
                return
        if len(self._hosts) == MAX_HOSTS:
            raise self._error(f"one host too many; the lab runs at most {MAX_HOSTS}")
        self._hosts.append((name, [card]))

    def _add_link(self, found: re.Match[str]) -> None:
        port, guid, far_name, far_port, far_guid, comment = found.groups()
        if not self._nodes or self._settings:
            raise self._error("a port must follow its Switch or Ca line")
        near = self._end(next(reversed(self._nodes)), int(port), guid)
        self._links.append(_Link(self._line, near, far_name, int(far_port), far_guid,
                                 bool(NARROW.search(comment or ""))))

    def _end(self, name: str, port: int, guid: str | None) -> End:
        node = self._nodes.get(name)
        if not node:
            raise self._error(f'the file has no node "{name}"; is it complete?')
        if not 1 <= port <= node.ports:
            raise self._error(f'"{name}" has no port {port}, only 1 to {node.ports}')
        if node.model and guid and (value := int(guid, 16)):
            if port not in node.port_guids and any(value in other.port_guids.values()
                                                   for other in self._nodes.values()):
                raise self._error(f"another port has the GUID {guid}")
            if node.port_guids.setdefault(port, value) != value:
                raise self._error(f'port {port} of "{name}" has another GUID elsewhere')
        return node, port

    def _cables(self) -> list[Cable]:
        """A cable may be listed at either end, or at both."""
        claims: dict[End, tuple[End, int]] = {}
        cables: dict[frozenset[End], Cable] = {}
        for link in self._links:
            self._line = link.line
            ends = link.near, self._end(link.far_name, link.far_port, link.far_guid)
            if ends[0] == ends[1]:
                raise self._error("a port cannot be cabled to itself")
            for end, other in (ends, ends[::-1]):
                claimed, line = claims.setdefault(end, (other, link.line))
                if claimed != other:
                    raise self._error(f"line {line} has another cable on one of these ports")
            if link.narrow or frozenset(ends) not in cables:
                cables[frozenset(ends)] = Cable(ends, 1 if link.narrow else 4)
        cabled = {node for node, _ in claims}
        for name, node in self._nodes.items():
            if node not in cabled:
                self._line = self._node_lines[node]
                raise self._error(f'"{name}" has no cable')
        return list(cables.values())

    def _named(self, cables: list[Cable]) -> Topology:
        """A node keeps the name in its description, if that is plain and nobody else's."""
        wishes = [name for name, _ in self._hosts] + [node.description for node in self._switches]

        def chooser(kind: str) -> Iterator[str]:
            return (name for number in itertools.count(1)
                    if (name := f"{kind}{number}") not in wishes)

        def is_usable(name: str) -> bool:
            return (bool(re.fullmatch(PLAIN_NAME, name)) and wishes.count(name) == 1
                    and name not in RESERVED_NAMES)

        spare_hosts, spare_switches = chooser("host"), chooser("switch")
        return Topology(
            {name if name and is_usable(name) else next(spare_hosts): cards
             for name, cards in self._hosts},
            {node.description if is_usable(node.description) else next(spare_switches): node
             for node in self._switches}, cables)


def read(path: Path) -> Topology:
    return _Reader(path).read()
