# SPDX-License-Identifier: GPL-2.0-or-later
"""Storage over two cards of one guest under --icount. The figures count both ends."""

import re
import statistics

from mthca_lab.session import Session
from testbed.bench import Bench
from testbed.network import ipoib
from testbed.storage import CONFIGFS, srp_disk, srp_login, start_nfs_server

from . import Samples
from .counted import measure


def _queue_depths(guest: Session, name: str, disk: str) -> Samples:
    return measure(guest, f"""bench_io {name}.1 {disk} r 4 1 100
                              bench_io {name}.32 {disk} r 4 32 1500""")


def _stale_keys(guest: Session, disk: str) -> Samples:
    """From each I/O's completion to the end of the first SYNC_TPT that began after it."""
    trace = guest.run(f"""cd /sys/kernel/tracing; [ -e trace ] || mount -t tracefs none .; cd "$PWD"
        echo mono >trace_clock
        echo 1 | tee events/{{scsi/scsi_dispatch_cmd_done,ib_mthca/mthca_command}}/enable
        bench_io window {disk} r 4 32 500; bench_io window {disk} r 4 latency 100; sleep 0.01
        echo 0 >events/enable; cat trace""").stdout
    syncs = [(1e6 * float(end) - int(ns) / 1e3, 1e6 * float(end)) for end, ns in
             re.findall(r" ([\d.]+): mthca_command: \S+ SYNC_TPT .* latency_ns=(\d+)", trace)]
    if not syncs:
        return {}
    completions = (1e6 * float(time) for time in re.findall(r" ([\d.]+): scsi_dispatch", trace))
    windows = [next(end for began, end in syncs if began >= done) - done for done in completions]
    return {"window:median_us": [statistics.median(windows)], "window:longest_us": [max(windows)]}


def _srp(bench: Bench) -> Samples:
    with srp_disk(bench):
        disk = srp_login(bench)
        samples = _queue_depths(bench.guest, "fast.srp", disk)
        if bench.guest.options.driver == "ours":
            samples |= _stale_keys(bench.guest, disk)
        return samples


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
