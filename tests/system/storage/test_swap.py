# SPDX-License-Identifier: GPL-2.0-or-later
"""A card dies while its host swaps to an SRP disk on another."""

import re

import pytest

from helpers import manual, storage
from helpers.cards import Card, full
from testbed.bench import Bench
from testbed.storage import CONFIGFS


def start_swapping(boot, tmp_path, kernel, card):
    # The subnet manager is on the server, where it cannot be swapped out.
    server, client = boot(f"--cpus 1 --card sinai,cable={tmp_path}/cable",
                          f"--cpus 1 --card {card},cable={tmp_path}/cable --memory 384M "
                          f"--kernel {kernel}")
    bench, dying = Bench([client, server]), Card(client)
    server.run(f"""modprobe configfs; modprobe brd rd_nr=4 rd_size=262144
                   mount -t configfs none {CONFIGFS}""")
    storage.serve_srp(bench)
    client.run(manual.recipes("server")["/etc/modprobe.d/srp-one-path.conf"])
    disk = storage.log_in_srp(bench)
    client.run(f"mkswap {disk}; swapon {disk}")
    return client, dying


@full
def test_no_page_is_lost(boot, tmp_path):
    client, dying = start_swapping(boot, tmp_path, "debian", "sinai")
    said = client.run("""cd /tmp; mkdir groups; mount -t cgroup2 none groups; cd groups
        echo +memory >cgroup.subtree_control; mkdir small; echo 32M >small/memory.max
        echo $$ >small/cgroup.procs; swap_through 112 catas""", 300).stdout
    assert int(re.search(r"(\d+) MiB to go", said)[1]) > 40
    assert dying.diagnose()["recoveries"] == 1
    assert not re.search("I/O error|swap-device", client.console())


@full
@pytest.mark.spoils
@pytest.mark.parametrize("kernel, card", [("debian", "sinai"), ("debug", "tavor")])
def test_the_reset_needs_no_free_memory(boot, tmp_path, kernel, card):
    """The reconnect does, in the MAD layer and ib_srp, so the host may never get further."""
    client, dying = start_swapping(boot, tmp_path, kernel, card)
    available = int(client.run("grep MemAvailable /proc/meminfo").stdout.split()[1]) // 1024
    client.start(f"exec swap_through {available + 80} catas")
    assert dying.log_time("Recovered") - dying.log_time("Catastrophic error") < 5
    assert dying.count_log("Reset in place") == 1
    assert "allocation failure" not in client.console()
