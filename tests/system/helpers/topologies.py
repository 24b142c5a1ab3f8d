# SPDX-License-Identifier: GPL-2.0-or-later
"""Topologies in a form that can be compared."""

from mthca_lab import LAB, topology_file

EXAMPLE = LAB / "topologies/two-switches.txt"


def read_text(folder, content):
    path = folder / "fabric.txt"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return topology_file.read(path)


def facts(topology):
    """All but the order."""
    nodes = {name: [vars(node) for node in cards] for name, cards in topology.hosts.items()}
    nodes |= {name: vars(node) for name, node in topology.switches.items()}
    return nodes, {(frozenset((node.guid, port) for node, port in cable.ends), cable.width,
                    cable.ddr) for cable in topology.cables}
