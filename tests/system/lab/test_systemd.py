# SPDX-License-Identifier: GPL-2.0-or-later
"""lab/run --init systemd, and --kernel-module."""

import os
import pty
import subprocess
import termios

import pytest

from mthca_lab import LAB

pytestmark = pytest.mark.full

TWO_BOOTS = """set -e
    systemctl is-system-running
    first=$(lab-name 0) second=$(lab-name 1)
    echo $first $second $(ls /sys/class/net); cat /sys/class/infiniband/$first/node_desc
    lab-pingpong rc $first $second >/dev/null
    if [ ! -e /root/kept ]; then
        touch /root/kept; reboot; sleep infinity
    fi
    devlink dev reload pci/0000:01:00.0; lab-sm start
    lab-pingpong rc $first $second >/dev/null
    echo written >/share/result; sh -c 'kill -SEGV $$' || exit 7"""


def lab(*arguments):
    return subprocess.run([LAB / "run", "--timeout", "900", *arguments], text=True,
                          stdin=subprocess.DEVNULL, capture_output=True)


def test_the_guest_boots_as_debian_does_and_reboots(tmp_path):
    done = lab("--init", "systemd", "--share", tmp_path, "--cores", tmp_path, "--",
               "sh", "-c", TWO_BOOTS)
    assert done.returncode == 7, done.stderr
    assert done.stdout == "running\nibp1s0 ibp2s0 ibs1 ibs2 lo\nlab ibp1s0\n" * 2
    assert (tmp_path / "result").read_text() == "written\n" and list(tmp_path.glob("core.sh.*"))


def test_a_fabric_is_up_before_the_command():
    done = lab("--init", "systemd", "--hosts", "2", "--driver", "stock", "--on", "host2", "--",
               "sh", "-ec", "ping -c 1 -w 60 host1; ibhosts")
    assert done.returncode == 0 and '"host1 ibp1s0"' in done.stdout, done.stderr


def test_no_driver_is_loaded_and_a_panic_is_no_reboot():
    done = lab("--init", "systemd", "--driver", "none", "--card", "sinai", "--", "sh", "-c",
               "lab-name 0; modprobe lab_provoke fault=panic")
    assert done.returncode == 125 and done.stderr.count("card 0 has no RDMA device") == 1
    assert "the guest stopped by itself" in done.stderr and "Kernel panic" in done.stderr


def test_a_program_runs_on_an_added_module_and_on_the_cards(boot):
    [guest] = boot("--kernel-module rdma_rxe,vfat")
    guest.run("""modprobe -a rdma_rxe dummy vfat; ip link add wire type dummy
        ip address add 198.51.100.1/24 dev wire; ip link set wire up
        rdma link add rxe0 type rxe netdev wire
        lab-pingpong rc rxe0 rxe0 --gid-idx 1; lab-pingpong rc mthca0 mthca1""")


def answer(terminal, prompt, keys):
    seen = b""
    while prompt not in seen:
        seen += os.read(terminal, 4096)
    os.write(terminal, keys)


def test_a_shell_starts_again_after_a_reboot_and_ends_with_the_power():
    ours, theirs = pty.openpty()
    with subprocess.Popen([LAB / "run", "--init", "systemd", "--kernel", "debian-6.1", "--card",
                           "tavor,high-bars=on", "--timeout", "900"], stdin=theirs, stdout=theirs,
                          stderr=subprocess.PIPE, text=True) as run:
        os.close(theirs)
        answer(ours, b"# ", b"lab-name 0 >name; reboot\n")
        assert any("starts again" in line for line in run.stderr)
        termios.tcflush(ours, termios.TCIFLUSH)
        answer(ours, b"# ", b"cat name\n")
        answer(ours, b"ibp2s0", b"poweroff\n")
        assert "the guest stopped by itself" in run.stderr.read()
    os.close(ours)
