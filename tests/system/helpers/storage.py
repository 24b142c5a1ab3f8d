# SPDX-License-Identifier: GPL-2.0-or-later
"""Storage servers and their clients, set up by the recipes of Documentation/storage.rst."""

import shlex

from helpers import manual
from testbed.bench import Bench
from testbed.storage import CONFIGFS, await_disk, srp_login, start_nfs_server

RECIPES = manual.recipes("storage")
CLIENT, SERVER = "192.168.77.1", "192.168.77.2"
ISER_DISK = "/sys/class/iscsi_session/*/device/target*/*/block/*"


def follow(guest, label, **variables):
    variables = {"client": CLIENT, "server": SERVER, **variables}
    script = "".join(f"{name}={shlex.quote(value)}\n" for name, value in variables.items())
    guest.run(f"bash -euc {shlex.quote(script + RECIPES[label])}", 300)


def serve_nfs(server):
    server.run("""mkdir -p /srv; mount -t tmpfs none /srv; mkdir /srv/nfs
                  modprobe ext4; mke2fs -q -t ext4 /dev/ram0; mount /dev/ram0 /srv/nfs""")
    start_nfs_server(Bench([server]).near, "/srv")
    follow(server, "nfs-server", folder="/srv/nfs")


def mount_nfs(client, version):
    # Version 4 counts from the root of the exports.
    follow(client, "nfs-client", version=version, folder="/srv/nfs" if version == "3" else "/nfs")
    assert "proto=rdma" in client.run("grep /mnt/nfs /proc/mounts").stdout


def serve_nvme(server):
    follow(server, "nvme-server", disk="/dev/ram1")


def log_in_nvme(client):
    follow(client, "nvme-client")
    return await_disk(client, "/sys/block/nvme*n1")


def serve_iser(server):
    follow(server, "iser-server", disk="/dev/ram2")


def log_in_iser(client):
    client.run("""modprobe -a sd_mod ib_iser; mkdir -p /etc/iscsi /run/lock
        echo InitiatorName=iqn.2003-01.org.linux-iscsi:client >/etc/iscsi/initiatorname.iscsi""")
    client.start("exec iscsid --foreground")
    client.run("until grep -q ISCSIADM /proc/net/unix; do sleep 0.2; done")
    follow(client, "iser-client")
    return await_disk(client, ISER_DISK)


def log_in_iser_again(client):
    client.run("iscsiadm --mode node --logout; iscsiadm --mode node --login")
    return await_disk(client, ISER_DISK)


def serve_srp(bench):
    initiator, target = (side.read("ports/1/gids/0")[20:] for side in (bench.near, bench.far))
    bench.far.guest.run(f"""modprobe -a target_core_iblock ib_srpt; cd {CONFIGFS}/target
        store=$PWD/core/iblock_1/srp group=$PWD/srpt/{target}/tpgt_1
        mkdir -p $store $group/lun/lun_0 $group/acls/{initiator}/lun_0
        echo udev_path=/dev/ram3 >$store/control; echo 1 >$store/enable
        ln -s $store $group/lun/lun_0/; ln -s $group/lun/lun_0 $group/acls/{initiator}/lun_0/
        echo 1 >$group/enable""")


def log_in_srp(bench, pkey="ffff"):
    bench.guest.run("modprobe -a ib_srp sd_mod")
    return srp_login(bench, pkey)


def set_srp_delay(guest, seconds=2):
    """By default, what the shipped udev rule does. udev runs in few guests."""
    guest.run(f"""for delay in $(compgen -G '/sys/class/srp_remote_ports/*/reconnect_delay'); do
                      echo {seconds} >$delay; done""")
