# SPDX-License-Identifier: GPL-2.0-or-later
"""The kernel's SRP initiator against the kernel's SRP target."""

from .bench import Bench, expect

CONFIGFS = "/sys/kernel/config"


def srp(bench: Bench) -> None:
    run = bench.guest.run
    initiator, target = (side.read("ports/1/gids/0")[20:] for side in (bench.near, bench.far))
    store = f"{CONFIGFS}/target/core/fileio_0/disk"
    port = f"{CONFIGFS}/target/srpt/{target}"
    portal = f"{port}/tpgt_1"
    megabytes = 1 if bench.quick else 16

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
    with bench.check("discovery and login"):
        found = run("until ibsrpdm -c -d /dev/infiniband/umad0 | "
                    f"grep dgid=fe80000000000000{target.replace(':', '')}; do sleep 1; done", 60)
        run(f"echo {found.stdout.strip()},ch_count=1 "
            f"> /sys/class/infiniband_srp/srp-{bench.near.device}-1/add_target\n"
            "until [ -b /dev/sda ]; do sleep 0.2; done", 60)
    with bench.check("a file written and read back"):
        sums = run(f"""
            mount -t ext2 /dev/sda /mnt/srp
            head -c {megabytes}M /dev/urandom | tee /mnt/srp/file | cksum
            umount /mnt/srp
            echo 3 > /proc/sys/vm/drop_caches
            mount -t ext2 /dev/sda /mnt/srp
            cksum < /mnt/srp/file
            umount /mnt/srp""", 300).stdout
        expect(rf"\A(\d+ {megabytes << 20}\n)\1\Z", sums)
    with bench.check("logout"):
        run(f"""
            rmmod ib_srp
            echo 0 > {portal}/enable
            rm {portal}/acls/{initiator}/lun_0/disk {portal}/lun/lun_0/disk /tmp/disk
            rmdir {portal}/acls/{initiator}{{/lun_0,}} {portal}/lun/lun_0 {portal} {port} {store}
            rmdir {CONFIGFS}/target/srpt
            rmmod ib_srpt""")
