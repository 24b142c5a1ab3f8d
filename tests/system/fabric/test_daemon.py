# SPDX-License-Identifier: GPL-2.0-or-later
"""The process that runs the switches, with sockets in the place of QEMUs."""

import socket
import struct
import threading

import pytest

from mthca_lab import LabError, switches
from mthca_lab.topology import Cable, Node, Topology

PACKET, SIGNAL = range(2)
# Far more than the daemon and the sockets hold.
FRAMES = b"".join(struct.pack(">BBHI", PACKET, 1, 2000, n) + bytes(1996) for n in range(2000))


@pytest.fixture
def cabled(tmp_path):
    """The daemon, and the sockets of two cards that are cabled to each other."""
    cards = [Node("", 1, guid, guid, "sinai") for guid in (1, 2)]
    topology = Topology({"host": cards}, {}, [Cable(((cards[0], 1), (cards[1], 1)))])
    with switches.running(switches.build(), topology, tmp_path / "log", None) as daemon:
        for plug in daemon.plugs.values():
            plug.settimeout(60)
        yield daemon, *daemon.plugs.values()


def read(plug, length):
    with plug.makefile("rb", buffering=0) as stream:
        data = bytearray()
        while len(data) < length:
            data += stream.read(length - len(data))
        return data


def test_frames_arrive_whole_and_in_order(cabled):
    _, sender, receiver = cabled
    threading.Thread(target=sender.sendall, args=(FRAMES,), daemon=True).start()
    assert read(receiver, len(FRAMES)) == FRAMES


@pytest.mark.parametrize("width, ddr, heard", [(4, True, (3, 2)), (1, True, (1, 2)),
                                               (4, False, (3, 0))])
def test_a_cable_between_cards_limits_their_offers(tmp_path, width, ddr, heard):
    cards = [Node("", 1, guid, guid, "sinai") for guid in (1, 2)]
    topology = Topology({"host": cards}, {}, [Cable(((cards[0], 1), (cards[1], 1)), width, ddr)])
    with switches.running(switches.build(), topology, tmp_path / "log", None) as daemon:
        for sender, receiver in (cards, cards[::-1]):
            # Polling, at 1X or 4X, and at DDR.
            daemon.plugs[sender].sendall(struct.pack(">BBH4B", SIGNAL, 1, 4, 1, 3, 2, 0))
            assert tuple(read(daemon.plugs[receiver], 8)[5:7]) == heard


def test_a_card_that_stalls_holds_nobody_up_for_good(cabled):
    _, sender, receiver = cabled
    sender.sendall(FRAMES)
    sender.shutdown(socket.SHUT_WR)
    silence = struct.pack(">BBHI", SIGNAL, 1, 4, 0)
    arrived = 0
    while (header := read(receiver, 4))[0] == PACKET:
        arrived += len(header + read(receiver, 2000))
    assert header + read(receiver, 4) == silence
    assert 0 < arrived < len(FRAMES) / 2


@pytest.mark.parametrize("words, message", [
    (["cable", "0", 2, "2", 1, 4, "sdr"], "there is no node '2'"),
    (["cable", "0", 1, "1", 2, 4, "sdr"], "only one cable"),
    (["switch", "a", 255, "0x1", "0x1", ""], "from 1 to 254"),
    (["control", "a", "stats"], "there is no switch 'a'"),
    (["control", "a" * 9000], "too long"),
    (["capture", "/"], "cannot create /"),
])
def test_bad_requests_are_refused(cabled, words, message):
    with pytest.raises(LabError, match=message):
        cabled[0].ask(*words)
