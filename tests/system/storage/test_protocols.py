# SPDX-License-Identifier: GPL-2.0-or-later
"""The recipes of Documentation/storage.rst, between two guests on Debian's kernel and tools."""

from pathlib import Path

import pytest

from helpers import storage
from helpers.cards import Card, full
from helpers.storage import CLIENT, RECIPES, SERVER, follow, mount_nfs, serve_nfs
from testbed.bench import Bench
from testbed.network import configure
from testbed.storage import CONFIGFS

FIO = ("fio --name=check --ioengine=libaio --iodepth=32 --direct=1 --rw=randwrite "
       "--bsrange=4k-512k --size=12m --verify=crc32c --verify_state_save=0 --randseed=1")
TREE = "/usr/lib/python3/dist-packages/pyverbs"


def test_every_recipe_is_followed():
    source = Path(__file__).read_text() + Path(storage.__file__).read_text()
    assert RECIPES and not [label for label in RECIPES if f', "{label}"' not in source]


@pytest.fixture
def pair(boot, tmp_path):
    """Returns a client and a server. Only a client of NFS has a parameter set."""
    def start(client_card, server_card, nfs=False):
        client, server = guests = boot(
            f"--cpus 1 --iommu --driver none --card {client_card},cable={tmp_path}/cable",
            f"--cpus 1 --driver none --card {server_card},cable={tmp_path}/cable")
        if nfs:
            follow(client, "/etc/modprobe.d/mthca-storage.conf")
        for guest in guests:
            guest.run(f"""modprobe ib_mthca
                          mountpoint -q {CONFIGFS} || mount -t configfs none {CONFIGFS}""")
        for starting in [guest.start("lab-sm start") for guest in guests]:
            starting.wait()
        bench = Bench(guests)
        for side in (bench.far, bench.near):
            configure(side, "datagram")
        client.run(f"until ping -c 1 -W 1 {SERVER}; do sleep 0.2; done")
        server.run("modprobe brd rd_nr=4 rd_size=65536")
        return client, server

    return start


def connect_nvme(client, server):
    storage.serve_nvme(server)
    return storage.log_in_nvme(client)


def connect_iser(client, server):
    storage.serve_iser(server)
    return storage.log_in_iser(client)


def connect_srp(client, server):
    bench = Bench([client, server])
    storage.serve_srp(bench)
    return storage.log_in_srp(bench)


def mount_disk(client, disk):
    client.run(f"""modprobe ext4; mkdir -p /mnt/disk
                   mke2fs -qF -t ext4 -E nodiscard {disk}; mount {disk} /mnt/disk""")
    return "/mnt/disk"


def copy_tree(client, folder):
    client.run(f"""cp -r {TREE} {folder}/tree; sync; echo 3 >/proc/sys/vm/drop_caches
                   diff -r {TREE} {folder}/tree; rm -r {folder}/tree""", 600)


def die_under_load(client, victims, folder):
    """Each card in turn dies while checked writes flow, and the mount stays."""
    for victim in victims:
        card = Card(victim)
        load = client.start(f"""until [ -e /tmp/stop ]; do
            head -c 2M /dev/urandom >/tmp/sent
            dd if=/tmp/sent of={folder}/load bs=256K oflag=direct conv=fsync status=none
            dd if={folder}/load bs=512K iflag=direct status=none | cmp - /tmp/sent; echo round
            done; rm /tmp/stop""")
        load.wait_for("round")
        card.fault("catas")
        card.await_log("Reset in place")
        load.wait_for("(round\n){%d}" % (load.output.count("round") + 2), 300)
        client.run("touch /tmp/stop")
        load.wait()
    client.run(f"grep ' {folder} .* rw,' /proc/mounts")
    assert "I/O error" not in client.console()


@full
@pytest.mark.parametrize("client_card, server_card", [
    ("tavor", "sinai"), ("arbel-compat", "arbel"), ("sinai", "tavor"),
    ("tavor,hidden-ddr=1", "arbel-compat")])
def test_each_card_can_be_client_and_server(pair, client_card, server_card):
    client, server = pair(client_card, server_card, nfs=True)
    serve_nfs(server)
    mount_nfs(client, "3")
    client.run("file_exerciser /mnt/nfs/file 1 30; umount /mnt/nfs", 600)
    for disk in (connect_nvme(client, server), connect_iser(client, server)):
        client.run(f"{FIO} --size=3m --filename={disk}", 600)


@full
def test_nfs(pair):
    client, server = pair("arbel", "sinai", nfs=True)
    serve_nfs(server)
    for version in ("3", "4.2"):
        mount_nfs(client, version)
        client.run("file_exerciser /mnt/nfs/file 2 200", 900)
        copy_tree(client, "/mnt/nfs")
        die_under_load(client, [client] if version == "3" else [client, server], "/mnt/nfs")
        client.run("umount /mnt/nfs")


@full
@pytest.mark.parametrize("connect", [connect_nvme, connect_iser, connect_srp])
def test_disk(pair, connect):
    client, server = pair("sinai", "arbel")
    disk = connect(client, server)
    client.run(f"{FIO} --filename={disk}", 600)
    assert "rkey" not in client.run("rdma resource show pd").stdout
    die_under_load(client, [client, server], mount_disk(client, disk))
    client.run(f"umount /mnt/disk; e2fsck -nf {disk}")


@full
def test_rds(pair):
    client, server = pair("sinai", "arbel")
    for guest in (client, server):
        guest.run("modprobe rds_rdma")

    def exchange():
        before = client.stats(0)["command_SYNC_TPT"]
        writer = server.start(f"exec rds_rdma write {SERVER} {CLIENT} 10 2>&1")
        writer.wait_for("bound")
        client.run(f"rds_rdma own {CLIENT} {SERVER} 10", 300)
        server.kill_processes()
        assert client.stats(0)["command_SYNC_TPT"] > before

    exchange()
    card = Card(client)
    card.fault("catas")
    card.await_log("Reset in place")
    exchange()


@full
def test_a_newer_server_costs_the_connection_and_no_data(pair):
    client, server = pair("sinai", "sinai", nfs=True)
    serve_nfs(server)
    mount_nfs(client, "3")
    server.run("head -c 1M /dev/urandom >/srv/nfs/file")
    client.run("stat /mnt/nfs/file")
    card = Card(client)

    server.run("hcactl 0 fault send-invalidate count=all")
    reader = client.start("cksum </mnt/nfs/file")
    card.await_log(r"QP \w+ of rdma_cm got an invalid request. If its peer is a newer card")
    server.run("hcactl 0 clear")
    assert reader.wait(300).stdout == server.run("cksum </srv/nfs/file").stdout
    assert card.diagnose()["recoveries"] == 0
