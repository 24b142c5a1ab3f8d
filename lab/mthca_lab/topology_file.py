# SPDX-License-Identifier: GPL-2.0-or-later
"""Read a fabric in the format that ibnetdiscover prints."""

import itertools
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from . import LabError
from .topology import (CARD_PORTS, EVERY_HOST, MAX_SWITCH_PORTS, MAX_SWITCHES, Cable, End, Node,
                       Topology, made_up_guid)

MAX_LINES = 50_000
MAX_LINE_LENGTH = 1000
MAX_DESCRIPTION_BYTES = 64
DEVICE_MODELS = {0x5a44: "tavor", 0x6278: "arbel-compat", 0x6282: "arbel", 0x6274: "sinai",
                 0x5e8c: "sinai"}
# A switch's SHARP engine is listed as a Ca on an extra port.
AGGREGATION_DEVICE = 0xcf09
AGGREGATION_DESCRIPTION = "Mellanox Technologies Aggregation Node"

_HEX = r"(?:0x)?([0-9a-f]{1,16})"
_COMMENT = r"\s*(#.*)?"
_PORT = rf"\[\s*([0-9]+)\s*\]\s*(?:\[ext [0-9]+\]\s*)?(?:\({_HEX}\)\s*)?"
# The last three are the headings of ibnetdiscover --grouping.
IGNORED = re.compile(r"|#.*|Non-Chassis Nodes|Chassis [0-9]+\b.*|Hostname:.*", re.I)
# What is saved along with the output when both streams go to a file, or a terminal is copied.
TOOL_MESSAGE = re.compile("|".join((
    r"ib(warn|panic|debug): ",     # libibmad and libibumad
    r"\S+: iberror: ",             # infiniband-diags
    r"\S+\.c:[0-9]+; ",            # libibnetdisc
    r"WARNING\b",                  # the node name map
    r"libibverbs: ",
    r"DR path .* -> ",             # ibnetdiscover --show
    r'([^"]*[#$] )?(sudo )?\S*\bibnetdiscover\b',  # the command, behind its prompt
)))
SETTING = re.compile(rf"(vendid|devid|sysimgguid|switchguid|caguid|rtguid)\s*=\s*{_HEX}"
                     rf"\s*(?:\({_HEX}\))?{_COMMENT}", re.I)
NODE = re.compile(rf'(Switch|Ca|Hca|Rt)\s+([0-9]+)\s+"([^"]+)"{_COMMENT}', re.I)
LINK = re.compile(rf'{_PORT}"([^"]+)"\s*{_PORT}((?:[a-z]=[0-9]+\s*)*){_COMMENT}', re.I)
NAME_WITH_GUID = re.compile(r"[SH]-([0-9a-f]{16})", re.I)
# A link's rate follows the last description in its comment. ibsim takes w= for the width and
# s= for the speed, both before the comment and in it.
NARROW = re.compile(r'\b(1x([A-Z]DR|\?)|w=1\b)[^"]*$', re.I)
FAST = re.compile(r'\b([0-9]+x(?!S)[A-Z]DR|s=[02-7]\b)[^"]*$', re.I)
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
    fast: bool


class _Reader:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._line = 0
        self._settings: dict[str, int] = {}
        self._nodes: dict[str, Node] = {}
        self._node_lines: dict[Node, int] = {}
        self._links: list[_Link] = []
        self._guids: dict[int, Node] = {}
        self._port_guids: set[int] = set()
        self._descriptions: Counter[str] = Counter()
        # The cards of each host, by its name and how many namesakes come before it.
        self._hosts: dict[tuple[str | None, int], list[Node]] = {}
        self._aggregation_nodes: set[Node] = set()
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
            elif not IGNORED.fullmatch(line) and not TOOL_MESSAGE.match(line):
                raise self._error(f"expected a node, a port or a GUID as ibnetdiscover prints "
                                  f"them, not {line[:60]!r}")
        if not self._hosts:
            raise LabError(f"{self._path} has no Ca line, so there is no host to run")
        whole = self._named(self._cables())
        return Topology(whole.hosts, whole.switches, whole.cables_without(self._aggregation_nodes))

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
        if other := self._nodes.get(name) or self._guids.get(guid):
            raise self._error(f'"{name}" has the name or the GUID of the node on line '
                              f"{self._node_lines[other]}")
        # A description is printed as it is, even if it has quotes of its own.
        quoted = re.search(r'"(.*)"', comment)
        description = quoted[1] if quoted else "" if named_guid else name
        if len(description.encode()) > MAX_DESCRIPTION_BYTES:
            raise self._error(f"a description may have at most {MAX_DESCRIPTION_BYTES} bytes")
        node = Node(description, ports, guid, settings.get("sysimgguid") or guid)
        self._nodes[name] = self._guids[guid] = node
        self._node_lines[node] = self._line
        if kind == "switch":
            self._add_switch(node)
        elif settings.get("devid") == AGGREGATION_DEVICE or description == AGGREGATION_DESCRIPTION:
            self._aggregation_nodes.add(node)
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
        # Cards that are described alike are in hosts that were set up alike.
        namesakes = self._descriptions[card.description] if name else len(self._hosts)
        self._descriptions[card.description] += 1
        self._hosts.setdefault((name, namesakes), []).append(card)

    def _add_link(self, found: re.Match[str]) -> None:
        port, guid, far_name, far_port, far_guid, options, comment = found.groups()
        if not self._nodes or self._settings:
            raise self._error("a port must follow its Switch or Ca line")
        near = self._end(next(reversed(self._nodes)), int(port), guid)
        narrow, fast = (bool(rate.search(options) or rate.search(comment or ""))
                        for rate in (NARROW, FAST))
        self._links.append(_Link(self._line, near, far_name, int(far_port), far_guid, narrow, fast))

    def _end(self, name: str, port: int, guid: str | None) -> End:
        node = self._nodes.get(name)
        if not node:
            raise self._error(f'the file has no node "{name}"; is it complete?')
        if not 1 <= port <= node.ports:
            raise self._error(f'"{name}" has no port {port}, only 1 to {node.ports}')
        if node.model and guid and (value := int(guid, 16)):
            if port not in node.port_guids and value in self._port_guids:
                raise self._error(f"another port has the GUID {guid}")
            self._port_guids.add(value)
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
            known = cables.get(frozenset(ends), Cable(ends))
            cables[frozenset(ends)] = Cable(known.ends, 1 if link.narrow else known.width,
                                            link.fast or known.ddr)
        cabled = {node for node, _ in claims}
        for name, node in self._nodes.items():
            if node not in cabled:
                self._line = self._node_lines[node]
                raise self._error(f'"{name}" has no cable')
        return list(cables.values())

    def _named(self, cables: list[Cable]) -> Topology:
        """A node keeps the name in its description, if that is plain and nobody else's."""
        wishes = Counter([name for name, _ in self._hosts]
                         + [node.description for node in self._switches])

        def chooser(kind: str) -> Iterator[str]:
            return (name for number in itertools.count(1)
                    if (name := f"{kind}{number}") not in wishes)

        def is_usable(name: str) -> bool:
            return (bool(re.fullmatch(PLAIN_NAME, name)) and wishes[name] == 1
                    and name not in RESERVED_NAMES)

        spare_hosts, spare_switches = chooser("host"), chooser("switch")
        return Topology(
            {name if name and is_usable(name) else next(spare_hosts):
             sorted(cards, key=lambda card: card.description)
             for (name, _), cards in self._hosts.items()},
            {node.description if is_usable(node.description) else next(spare_switches): node
             for node in self._switches}, cables)


def read(path: Path) -> Topology:
    return _Reader(path).read()
