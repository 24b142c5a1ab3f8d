# SPDX-License-Identifier: GPL-2.0-or-later
"""IPoIB leaves its checksums to a card that computes them, as under stock."""

import pytest

from helpers.cards import full
from testbed.bench import Bench
from testbed.network import ipoib

CARDS = "--card sinai,checksums=1 --card sinai,checksums=1"


@pytest.mark.parametrize("options, offload", [
    ("--card sinai --card sinai", "off"), (CARDS, "on"),
    pytest.param(f"--driver stock {CARDS}", "on", marks=full)],
    ids=["plain", "checksums", "stock"])
@pytest.mark.lab("--icount {options}")
def test_tcp_has_the_right_checksums(guest, options, offload):
    bench = Bench([guest])
    with ipoib(bench):
        features = guest.run("ethtool -k to-peer").stdout
        assert f"tx-checksum-ipv4: {offload}" in features
        assert "tx-tcp-segmentation: off [fixed]" in features

        # The card must not be the judge of its own checksums.
        bench.far.run("ethtool -K to-peer rx off")
        received, sent = bench.serve(
            "tcp", 7000, "socat -u TCP-LISTEN:7000,reuseaddr - | cksum",
            f"""head -c 300007 /dev/urandom > /tmp/odd
                socat -u /tmp/odd TCP:{bench.far.address}:7000; cksum < /tmp/odd""")
        assert received.stdout == sent.stdout
        assert bench.far.run("nstat -asz TcpInCsumErrors").stdout.split()[2] == "0"
