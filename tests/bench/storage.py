# SPDX-License-Identifier: GPL-2.0-or-later
"""Storage over two cards of one guest under --icount. The figures count both ends."""

from mthca_lab.session import Session
from testbed.bench import Bench
from testbed.network import ipoib
from testbed.storage import CONFIGFS, srp_disk, srp_login, start_nfs_server

from . import Samples
from .counted import measure


def _queue_depths(guest: Session, name: str, disk: str) -> Samples:
    return measure(guest, f"""bench_io {name}.1 {disk} r 4 1 100
                              bench_io {name}.32 {disk} r 4 32 1500""")


def _srp(bench: Bench) -> Samples:
    with srp_disk(bench):
        return _queue_depths(bench.guest, "fast.srp", srp_login(bench))


def _nvme(bench: Bench) -> Samples:
    """Both ends insist on the first namespace, so this runs from mthca0 to itself."""
    guest = bench.guest
    guest.run(f"""modprobe -a nvmet_rdma nvme_rdma; modprobe brd rd_nr=1 rd_size=16384
        cd {CONFIGFS}/nvmet; mkdir -p subsystems/bench/namespaces/1 ports/1
        echo /dev/ram0 >subsystems/bench/namespaces/1/device_path
        echo 1 | tee subsystems/bench/{{attr_allow_any_host,namespaces/1/enable}}
        cd ports/1; echo rdma >addr_trtype; echo ipv4 >addr_adrfam; echo 4420 >addr_trsvcid
        echo {bench.near.address} >addr_traddr
        ln -s {CONFIGFS}/nvmet/subsystems/bench subsystems/
        nvme connect -t rdma -a {bench.near.address} -s 4420 -n bench
        until [ -b /dev/nvme0n1 ]; do sleep 0.2; done""")
    samples = _queue_depths(guest, "fast.nvme", "/dev/nvme0n1")
    guest.run("nvme disconnect -n bench")
    return samples


def _nfs(bench: Bench, transport: str) -> Samples:
    guest = bench.guest
    guest.run("""modprobe rpcrdma; mkdir -p /srv /mnt/nfs; mount -t tmpfs none /srv
                 head -c 16M /dev/zero >/srv/file""")
    start_nfs_server(bench.far, "/srv")
    bench.far.run("echo rdma 20049 >/proc/fs/nfsd/portlist")
    guest.run(f"mount -t nfs -o vers=3,nolock,rsize=1048576,wsize=1048576,{transport} "
              f"{bench.far.address}:/srv /mnt/nfs")
    samples = measure(guest, """bench_io nfs.read /mnt/nfs/file r 1024 1 8
                                bench_io nfs.mixed /mnt/nfs/file rw 1024 1 8""")
    guest.run("umount /mnt/nfs")
    bench.far.run("rpc.nfsd 0")
    return samples


def fast_registration(guest: Session) -> Samples:
    """The stock driver has none, so its NFS runs over TCP, in IPoIB's cheaper mode."""
    bench = Bench([guest])
    guest.run("modprobe lab_bench")
    samples = _srp(bench)
    if guest.options.driver == "stock":
        with ipoib(bench, "connected"):
            return samples | _nfs(bench, "proto=tcp")

    with ipoib(bench):
        return samples | _nvme(bench) | _nfs(bench, "proto=rdma,port=20049")
