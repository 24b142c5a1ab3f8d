# SPDX-License-Identifier: GPL-2.0-or-later
"""Recovery with no free memory, when only the dead card can free some."""

import re

import pytest

from helpers import storage
from helpers.cards import Card, full
from testbed.bench import Bench


@full
@pytest.mark.parametrize("kernel, card", [("debian", "sinai"), ("debug", "tavor")])
def test_a_card_dies_while_swapping_to_another_host(boot, tmp_path, kernel, card):
    # The subnet manager is on the server, where it cannot be swapped out.
    server, client = boot(f"--cpus 1 --card sinai,cable={tmp_path}/cable",
                          f"--cpus 1 --card {card},cable={tmp_path}/cable --memory 384M "
                          f"--kernel {kernel}")
    bench, dying = Bench([client, server]), Card(client)
    server.run("modprobe brd rd_nr=4 rd_size=262144")
    storage.serve_srp(bench)
    client.run("modprobe ib_srp dev_loss_tmo=off fast_io_fail_tmo=600 reconnect_delay=2")
    disk = storage.log_in_srp(bench)
    client.run(f"mkswap {disk}; swapon {disk}")

    available = int(client.run("grep MemAvailable /proc/meminfo").stdout.split()[1]) // 1024
    said = client.run(f"swap_through {available + 80} catas", 900).stdout
    # Far more than the page cache could have given up.
    assert int(re.search(r"(\d+) MiB to go", said)[1]) > 40
    assert dying.diagnose()["recoveries"] == 1
    assert not re.search("I/O error|allocation failure|swap-device", client.console())
    client.run(f"swapoff {disk}")
