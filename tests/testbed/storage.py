# SPDX-License-Identifier: GPL-2.0-or-later
"""The kernel's SRP initiator against the kernel's SRP target, and an NFS server."""

import contextlib
from collections.abc import Iterator

from mthca_lab.session import Session

from .bench import Bench, Side

CONFIGFS = "/sys/kernel/config"


def _guid(side: Side) -> str:
    return side.read("ports/1/gids/0")[20:]


@contextlib.contextmanager
def srp_disk(bench: Bench) -> Iterator[None]:
    """Let the far side offer the near side a disk with a file system."""
    run = bench.guest.run
    initiator, target = _guid(bench.near), _guid(bench.far)
    store = f"{CONFIGFS}/target/core/fileio_0/disk"
    port = f"{CONFIGFS}/target/srpt/{target}"
    portal = f"{port}/tpgt_1"

    run(f"""
        modprobe -a target_core_file ib_srpt ib_srp sd_mod
        mountpoint -q {CONFIGFS} || mount -t configfs none {CONFIGFS}
        mkdir -p {store} {portal}/lun/lun_0 {portal}/acls/{initiator}/lun_0 /mnt/srp
        truncate -s 64M /tmp/disk
        mke2fs -q -t ext2 /tmp/disk
        echo fd_dev_name=/tmp/disk,fd_dev_size=$((64 << 20)) > {store}/control
        echo 1 > {store}/enable
        ln -s {store} {portal}/lun/lun_0/disk
        ln -s {portal}/lun/lun_0 {portal}/acls/{initiator}/lun_0/disk
        echo 1 > {portal}/enable""")
    yield
    run(f"""
        rmmod ib_srp
        echo 0 > {portal}/enable
        rm {portal}/acls/{initiator}/lun_0/disk {portal}/lun/lun_0/disk /tmp/disk
        rmdir {portal}/acls/{initiator}{{/lun_0,}} {portal}/lun/lun_0 {portal} {port} {store}
        rmdir {CONFIGFS}/target/srpt
        rmmod ib_srpt""")


def await_disk(guest: Session, pattern: str) -> str:
    """Return the path of the disk that the pattern finds in sysfs."""
    return guest.run(f"""until disk=$(compgen -G '{pattern}') && [ -b /dev/${{disk##*/}} ]; do
        sleep 0.2; done; echo /dev/${{disk##*/}}""").stdout.strip()


def srp_login(bench: Bench, pkey: str = "ffff") -> str:
    """Discover the target and log in. Returns the disk's path."""
    device, target = bench.near.device, _guid(bench.far).replace(":", "")
    bench.guest.run(f"""
        umad=$(cd /sys/class/infiniband/{device}/device/infiniband_mad
               grep -lx 1 umad*/port)
        until found=$(ibsrpdm -c -d /dev/infiniband/${{umad%/port}} |
                      grep -m 1 dgid=fe80000000000000{target}); do sleep 1; done
        echo $found,pkey={pkey},ch_count=1 \
            > /sys/class/infiniband_srp/srp-{device}-1/add_target""")
    return await_disk(bench.guest, "/sys/class/srp_host/*/device/target*/*/block/*")


@contextlib.contextmanager
def srp_mounted(bench: Bench) -> Iterator[str]:
    """Log in and mount the disk. Afterwards it must be the same disk, and sound."""
    kind = "ext4" if bench.guest.options.kernel.startswith("debian") else "ext2"
    disk = srp_login(bench)
    bench.guest.run(f"mke2fs -qF -t {kind} -E nodiscard {disk}; mount -t {kind} {disk} /mnt/srp")
    yield disk
    bench.guest.run(f"grep '^{disk} /mnt/srp {kind} rw' /proc/mounts; umount /mnt/srp; "
                    f"e2fsck -nf {disk}")


def start_nfs_server(side: Side, root: str) -> None:
    """What Debian's services do at boot, with no grace period. Root is that of version 4."""
    side.run(f"""
        modprobe nfsd; mount -t nfsd none /proc/fs/nfsd
        mkdir -p /var/lib/nfs /run/rpcbind; touch /etc/exports /var/lib/nfs/{{etab,rmtab}}
        exportfs -o rw,fsid=0,insecure,no_root_squash,no_subtree_check '*:{root}'""")
    side.start("exec rpcbind -f")
    side.run("lab-await tcp 111")
    side.start("exec rpc.mountd --foreground --port 20048")
    side.run("lab-await tcp 20048; rpc.nfsd --nfs-version 4.0 4\n"
             "echo Y >/proc/fs/nfsd/v4_end_grace || true")
