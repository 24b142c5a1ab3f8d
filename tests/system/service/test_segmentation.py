# SPDX-License-Identifier: GPL-2.0-or-later
"""TCP segmentation in the driver, on cards that compute checksums."""

import random
import struct
from dataclasses import dataclass

import pytest

from helpers.cards import Card, full, quick
from mthca_lab import host
from parity.bench import Bench
from parity.network import ipoib

CARDS = "--card {card},checksums=1 --card {card},checksums=1"
FIN, PSH, ACK, CWR = 0x01, 0x08, 0x10, 0x80
LINK_HEADER = 24
# Sends each file as one GSO packet. They begin with a virtio_net_hdr, which leaves out the address.
INJECT = """
import socket, sys
raw = socket.socket(socket.AF_PACKET, socket.SOCK_RAW)
raw.setsockopt(263, 15, 1)  # SOL_PACKET, PACKET_VNET_HDR
raw.bind(("to-peer", 0x0800))
for path in sys.argv[2:]:
    data = open(path, "rb").read()
    raw.send(data[:10] + bytes.fromhex(sys.argv[1].replace(":", "")) + data[10:])
"""


def ones_sum(data):
    return sum(word for word, in struct.iter_unpack("!H", data)) % 0xffff or 0xffff


@dataclass
class LargeSend:
    length: int
    mss: int
    flags: int = ACK | PSH
    ip_options: bytes = b""
    tcp_options: bytes = b""
    in_head: int = 0        # Of the payload. The rest is in page fragments.

    def file(self, number):
        """The identification and the sequence number wrap. Nobody has the destination."""
        addresses = bytes([192, 168, 77, 1, 192, 168, 77, 9])
        ip_size, tcp_size = 20 + len(self.ip_options), 20 + len(self.tcp_options)
        ip = struct.pack("!BBHHHBBH", 0x40 | ip_size // 4, 0, ip_size + tcp_size + self.length,
                         0xfffe, 0x4000, 64, 6, 0) + addresses + self.ip_options
        ip = ip[:10] + struct.pack("!H", 0xffff - ones_sum(ip)) + ip[12:]
        pseudo_header = ones_sum(addresses + struct.pack("!HH", 6, tcp_size + self.length))
        tcp = struct.pack("!HHIIBBHHH", 1000 + number, 9, 0xffffff00, 7, tcp_size // 4 << 4,
                          self.flags, 512, pseudo_header, 0) + self.tcp_options
        needs_checksum = gso_tcpv4 = 1
        virtio = struct.pack("<BBHHHH", needs_checksum, gso_tcpv4,
                             LINK_HEADER + ip_size + tcp_size + self.in_head, self.mss,
                             LINK_HEADER + ip_size, 16)
        return virtio + b"\x08\0\0\0" + ip + tcp + random.Random(number).randbytes(self.length)


TIMESTAMPS = b"\1\1\x08\x0a" + bytes(range(8))
SENDS = [
    LargeSend(65000, 1992, tcp_options=TIMESTAMPS),
    LargeSend(65400, 88),
    LargeSend(4008, 2004, ACK | PSH | FIN),
    LargeSend(2005, 2004, ACK),
    LargeSend(9001, 537, ACK | CWR | PSH, in_head=1),
    LargeSend(20001, 1001, in_head=3003),
    LargeSend(40000, 1333, in_head=1334),
    LargeSend(33333, 1924, ip_options=b"\1" * 40, tcp_options=b"\1" * 28 + TIMESTAMPS),
    LargeSend(5000, 777, ip_options=b"\x94\4\0\0"),
    LargeSend(30, 8),
]
FIELDS = ("ip.checksum.status", "tcp.checksum.status", "ip.hdr_len", "ip.len", "ip.id", "ip.flags",
          "ip.checksum", "ip.opt.type", "tcp.srcport", "tcp.seq_raw", "tcp.ack_raw", "tcp.flags",
          "tcp.window_size_value", "tcp.checksum", "tcp.options", "tcp.payload")


def sent_packets(guest):
    return int(guest.run("cat /sys/class/net/to-peer/statistics/tx_packets").stdout)


def test_the_cable_shows_what_the_stack_would_have_sent(boot, tmp_path):
    for number, send in enumerate(SENDS):
        (tmp_path / f"send-{number:02}").write_bytes(send.file(number))
    (tmp_path / "inject.py").write_text(INJECT)
    segments = sum(-(-send.length // send.mss) for send in SENDS)

    capture = tmp_path / "cable.pcap"
    [guest] = boot(f"--icount --share {tmp_path} --pcap {capture} " + CARDS.format(card="sinai"))
    bench, requests = Bench([guest]), {}
    with ipoib(bench):
        address = bench.far.run("ip -brief link show to-peer").stdout.split()[2]
        for offload in ("on", "off"):
            before = sent_packets(guest)
            guest.run(f"""ethtool -K to-peer tso {offload}; ip link set to-peer txqueuelen 2000
                          python3 /share/inject.py {address} /share/send-*; sleep 1""")
            requests[offload] = sent_packets(guest) - before
    # A few are IPv6's chatter.
    assert requests["on"] < len(SENDS) + 10 and requests["off"] >= segments

    packets = host.output(["tshark", "-n", "-r", capture, "-Y", "tcp.dstport == 9", "-T", "fields",
                           "-o", "ip.check_checksum:TRUE", "-o", "tcp.check_checksum:TRUE",
                           *(f"-e{field}" for field in FIELDS)]).splitlines()
    assert len(packets) == 2 * segments
    assert packets[:segments] == packets[segments:]
    assert all(packet.startswith("1\t1\t") for packet in packets), "a checksum is wrong"


def transfer(bench, mss, meanwhile=":"):
    """The far side's stack checks the checksums. A small write leaves a small fragment."""
    bench.far.run("ethtool -K to-peer rx off")
    bench.near.run("[ -e /tmp/data ] || head -c 300007 /dev/urandom > /tmp/data")
    received, sent = bench.serve(
        "tcp", 7000, f"socat -u TCP-LISTEN:7000,reuseaddr,mss={mss} - | cksum",
        f"""{{ dd if=/tmp/data bs=4099 status=none; {meanwhile}; cat /tmp/data; }} |
            socat -b 65536 -u - TCP:{bench.far.address}:7000; cat /tmp/data{{,}} | cksum""")
    assert received.stdout == sent.stdout
    assert bench.far.run("nstat -asz TcpInCsumErrors").stdout.split()[2] == "0"


@quick
@pytest.mark.parametrize("card", ["sinai", pytest.param("arbel", marks=full)])
@pytest.mark.lab(f"--kernel debug --icount {CARDS} {{iommu}}")
def test_connections_finish_at_any_mss_and_through_a_reset(guest, card, iommu):
    hca, bench = Card(guest), Bench([guest])
    with ipoib(bench):
        transfer(bench, 2004)
        before = sent_packets(guest)
        transfer(bench, 88)
        assert sent_packets(guest) - before < 600000 / 88 / 4

        # Without doorbells, the ring and the queue before it fill up.
        transfer(bench, 88, "hcactl 0 fault drop-doorbells resets=0; "
                            "hcactl 0 fault catas delay=1500")
        assert hca.count_log("Reset in place") == 1
        guest.run("ip link set to-peer down; ip link set to-peer up; sleep 5")
        transfer(bench, 1000)
    assert hca.new_faults() == {"internal_error": 1}


@pytest.mark.parametrize("options, checksums", [
    ("--card sinai --card sinai", "off"),
    pytest.param(f"--param like_stock=Y {CARDS.format(card='sinai')}", "on", marks=full),
    pytest.param(f"--driver stock {CARDS.format(card='sinai')}", "on", marks=full)],
    ids=["no-checksums", "like-stock", "stock"])
@pytest.mark.lab("--icount {options}")
def test_otherwise_the_stack_cuts(guest, options, checksums):
    bench = Bench([guest])
    with ipoib(bench):
        features = guest.run("ethtool -k to-peer").stdout
        assert f"tx-checksum-ipv4: {checksums}" in features
        assert "tx-tcp-segmentation: off [fixed]" in features
        if checksums == "on":
            transfer(bench, 2004)
