# SPDX-License-Identifier: GPL-2.0-or-later
"""What storage clients get with no parameter set, and how much of the card's tables they take."""

import re
import shlex

import pytest

from helpers import storage
from helpers.cards import PARAMETERS, full, reload_module
from helpers.outages import Rig
from helpers.storage import set_srp_delay
from mthca_lab.session import CommandFailed

pytestmark = pytest.mark.spoils
# Reads the disk's first sector into each of two pages, with a fault at the target before the
# second. The first page is then in other use. Prints how many bytes changed that should not have.
TWO_READS = """
import mmap, os, subprocess, sys, time
disk = os.open(sys.argv[1], os.O_RDONLY | os.O_DIRECT)
first, second = mmap.mmap(-1, 4096), mmap.mmap(-1, 4096)
os.preadv(disk, [memoryview(first)[:512]], 0)
sector = first[:512]
first[:] = second[:] = b"x" * 4096
time.sleep(0.01)
subprocess.run(["hcactl", "1", "fault", *sys.argv[2:]], check=True)
os.preadv(disk, [memoryview(second)[:512]], 0)
print(sum(byte != ord("x") for byte in first[:] + second[512:]), second[:512] == sector)
"""


def misbehave(guest, fault):
    disk = guest.run("ls /sys/class/srp_host/*/device/target*/*/block").stdout.strip()
    return guest.run(f"python3 -c {shlex.quote(TWO_READS)} /dev/{disk} {fault}").stdout.split()


def log_in_again(guest, times, channels, check=True):
    """To the target of the first login."""
    return guest.run(f"""cd /sys/class/srp_host/host*/device/scsi_host/host*
        target=$(for key in id_ext ioc_guid dgid pkey service_id; do
            printf %s=%s, $key $(tr -d : <$key | sed s/^0x//); done)
        for ((n = 1; n <= {times}; n++)); do
            echo ${{target}}initiator_ext=$n,ch_count={channels} \\
                >/sys/class/infiniband_srp/srp-mthca0-1/add_target
        done""", 600, check=check)


@pytest.mark.parametrize("card", [
    "sinai", "tavor", *(pytest.param(card, marks=full)
                        for card in ("arbel", "arbel-compat", "tavor,hidden-ddr=1"))])
@pytest.mark.lab("--icount --card {card} --card sinai")
def test_a_target_reaches_only_its_io(guest, card):
    Rig(guest, ["srp"])
    set_srp_delay(guest)
    assert "unsafe global rkey" not in guest.run("dmesg").stdout
    assert misbehave(guest, "stray value=1024") == ["0", "True"]
    assert misbehave(guest, "old-key") == ["0", "True"]
    assert guest.stats(1)["faults"] == 2 and guest.console().count("reconnect succeeded") == 2


@pytest.mark.lab("--icount --param fast_registration=N")
def test_without_it_a_target_reaches_all_memory(guest):
    Rig(guest, ["srp"])
    assert "unsafe global rkey" in guest.run("dmesg").stdout
    assert "MEM_MGT_EXTENSIONS" not in guest.run("ibv_devinfo -v").stdout
    assert misbehave(guest, "stray value=1024") == ["512", "False"]
    assert misbehave(guest, "old-key") == ["512", "False"]


@pytest.mark.lab("--icount --card tavor --card tavor")
def test_nfs_is_refused_with_its_reason_and_the_others_work(guest):
    rig = Rig(guest, ["nvme", "iser"])
    assert "rkey" not in guest.run("rdma resource show pd dev mthca0").stdout
    assert {each.failed for each in rig.outage("client")} == {None}

    storage.serve_nfs(guest)
    guest.clear_console()
    connections = guest.stats(1)["command_RTR2RTS_QP"]
    done = guest.run(f"""mkdir -p /mnt/nfs
        mount -t nfs -o vers=4.2,proto=rdma,port=20049 {storage.SERVER}:/nfs /mnt/nfs""",
                     check=False)
    assert "Operation not permitted" in done.stderr
    assert guest.stats(1)["command_RTR2RTS_QP"] == connections
    assert len(re.findall("Refused a mount by rpcrdma: .*newer card.* set fast_registration=Y",
                          guest.console())) == 1


@pytest.mark.parametrize("card", [pytest.param(card, marks=full) for card in ("sinai", "tavor")])
@pytest.mark.lab("--icount --memory 3G --card {card} --card sinai")
def test_twenty_logins_leave_processes_most_of_the_table(guest, card):
    def registrable():
        return int(guest.run("echo 32 >/proc/sys/vm/nr_hugepages; bench_capacity 16384",
                             600).stdout)

    whole = registrable()
    Rig(guest, ["srp"])
    log_in_again(guest, 20, 4)
    assert guest.run("rdma resource show qp link mthca0/1 | grep -c ib_srp").stdout == "81\n"
    assert "room" not in guest.console()
    assert registrable() > whole * 0.65


@pytest.mark.lab("--icount --param num_mtt=16384")
def test_the_limit_names_its_parameter(guest):
    """Half of the table holds 256 regions, which 1,024 MRs may share. A channel has 124."""
    rig = Rig(guest, ["srp"])
    log_in_again(guest, 1, 7)
    assert guest.console().count("Fast MRs are short of room; raise num_mtt.") == 1
    assert "No room" not in guest.console()

    done = guest.run("""cd /sys/class/srp_host/host0/device/scsi_host/host0
        echo id_ext=1,ioc_guid=$(<ioc_guid),dgid=$(tr -d : <dgid),pkey=ffff,service_id=$(
            <service_id) >/sys/class/infiniband_srp/srp-mthca0-1/add_target""", check=False)
    assert "Cannot allocate memory" in done.stderr
    guest.wait_for_console("No room for another fast MR; raise num_mtt.")
    guest.run(f"cmp {rig.streams['srp'].split(maxsplit=1)[1]}")


@full
@pytest.mark.lab("--icount --param num_mpt=1024 --param fast_registration=Y")
def test_nfs_and_iser_never_share_their_room(guest):
    """NFS waits for room, and fails no I/O. iSER's login fails, with room for half its MRs."""
    Rig(guest, ["nfs"])
    guest.run("""head -c 8M /dev/urandom >/tmp/file; mkfifo /tmp/held
        hold_mrs 0 >/tmp/held & read -r </tmp/held
        (sleep 0.5; kill $!) &
        dd if=/tmp/file of=/mnt/nfs/large bs=8M oflag=direct; cmp /tmp/file /srv/nfs/large""")
    guest.wait_for_console("No room for another fast MR; raise num_mpt.")

    guest.run("umount /mnt/nfs; sleep 1")
    guest.start("exec hold_mrs 70").wait_for("holding")
    storage.serve_iser(guest)
    with pytest.raises(CommandFailed, match="iscsiadm"):
        storage.log_in_iser(guest)


@full
@pytest.mark.lab("--icount")
def test_the_parameter_takes_what_a_boolean_does(guest):
    for given, shown in (("", "auto"), ("fast_registration", "Y"), ("fast_registration=1", "Y"),
                         ("fast_registration=off", "N"), ("fast_registration=auto", "auto")):
        reload_module(guest, given)
        assert guest.run(f"cat {PARAMETERS}/fast_registration").stdout == f"{shown}\n"
    done = guest.run("lab-sm stop; rmmod ib_mthca; modprobe ib_mthca fast_registration=perhaps",
                     check=False)
    assert "Invalid argument" in done.stderr
