# SPDX-License-Identifier: GPL-2.0-or-later
"""lab/run as its users see it: streams, exit statuses, signals and error messages."""

import contextlib
import os
import pty
import random
import re
import select
import signal
import subprocess
import time
from pathlib import Path

import pytest

from mthca_lab import CHECKOUT, LAB, checkout, cli, kernels, machine, monitor, options, qemu

RUN = LAB / "run"
# The quickest guest: nothing to probe.
BARE = ("--driver", "none", "--card", "sinai")
# Sets the go bit of the command register while the function is no bus master.
VIOLATE = """
import glob, mmap, os
card = os.path.dirname(glob.glob("/sys/bus/pci/devices/*/*:01:00.0/resource0")[0])
registers = memoryview(mmap.mmap(os.open(card + "/resource0", os.O_RDWR), 0)).cast("I")
registers[0x80698 // 4] = int.from_bytes((1 << 23 | 0xfff).to_bytes(4, "big"), "little")
"""


def lab(*arguments, stdin=b"", env=None):
    done = subprocess.run([RUN, *arguments], input=stdin, capture_output=True, timeout=900,
                          env={**os.environ, **(env or {})})
    done.stderr = done.stderr.decode()
    return done


def console_log(stderr):
    return (Path(re.search(r"console log is in (.*)", stderr)[1]) / "console.log").read_text()


def qemus_logging_to(folder):
    found = []
    for command_line in Path("/proc").glob("[0-9]*/cmdline"):
        with contextlib.suppress(OSError):
            if f"{folder}/console.log".encode() in command_line.read_bytes():
                found.append(command_line.parent.name)
    return found


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_streams_and_status_are_the_commands():
    data = random.Random(1).randbytes(300_000)
    done = lab(*BARE, "--", "sh", "-c", 'cat; echo "$1" >&2; exit 7', "sh", "two  words'",
               stdin=data)
    assert (done.returncode, done.stdout) == (7, data)
    assert "\ntwo  words'\n" in done.stderr
    assert "Linux version 6.12" in console_log(done.stderr)


def test_options_shape_the_guest(tmp_path):
    share = tmp_path / "odd, name"
    share.mkdir()
    (share / "program").write_text("""#!/bin/sh
        nproc
        awk '/MemTotal/ { print int($2 / 262144) }' /proc/meminfo
        cd /sys/class/infiniband
        cat /sys/module/ib_mthca/parameters/num_cq mthca0/hca_type mthca1/hca_type mthca2/hca_type
        cat mthca0/ports/1/state mthca1/ports/1/state mthca1/ports/2/state mthca2/ports/1/state
        cat mthca0/device/iommu_group/type
        grep -om1 -w avx2 /proc/cpuinfo
        echo written > /share/result
    """)
    (share / "program").chmod(0o755)
    done = lab("--cpus", "3", "--memory", "1G", "--share", share, "--param", "num_cq=1024",
               "--card", "sinai", "--card", "tavor", "--card", "arbel", "--iommu", "--avx",
               "--module", checkout.driver(kernels.build("debian")), "--", "/share/program")
    assert done.returncode == 0, done.stderr
    assert done.stdout.decode().splitlines() == [
        "3", "3", "1024", "MT25204", "MT23108", "MT25208",
        "4: ACTIVE", "4: ACTIVE", "1: DOWN", "1: DOWN", "DMA", "avx2"]
    assert (share / "result").read_text() == "written\n"


@pytest.mark.parametrize("card", ["sinai"])
@pytest.mark.lab("--driver stock --card {card} --card {card}")
def test_guest_has_bonding(guest):
    bonds = guest.run("modprobe bonding; cat /sys/class/net/bonding_masters; rmmod bonding")
    assert bonds.stdout == "bond0\n"


@pytest.mark.full
def test_icount_skips_idle_time():
    done = lab(*BARE, "--icount", "--timeout", "300", "--", "sh", "-c", "sleep 400; nproc")
    assert (done.returncode, done.stdout) == (0, b"1\n"), done.stderr


def test_shell_on_a_terminal():
    ours, theirs = pty.openpty()
    with subprocess.Popen([RUN, *BARE, "--timeout", "300"], stdin=theirs, stdout=theirs) as run:
        seen = b""
        for prompt, keys in ((b"# ", b"tty; echo $((6 * 7))\n"), (b"42", b"exit 3\n")):
            while prompt not in seen:
                assert select.select([ours], [], [], 300)[0]
                seen += os.read(ours, 4096)
            os.write(ours, keys)
        assert run.wait() == 3
    assert b"/dev/pts/0" in seen
    os.close(ours)
    os.close(theirs)


def test_kernel_warning_gives_125():
    done = lab(*BARE, "--", "modprobe", "lab_provoke", "fault=warning")
    assert done.returncode == 125
    assert "kernel: " in done.stderr and "WARNING" in done.stderr
    assert "a deliberate warning" in console_log(done.stderr)


def test_violation_gives_125():
    done = lab(*BARE, "--", "python3", "-c", VIOLATE)
    assert done.returncode == 125, done.stderr
    assert "model: violation card=0 name=" in done.stderr


@pytest.mark.full
def test_panic_gives_125():
    done = lab(*BARE, "--", "modprobe", "lab_provoke", "fault=panic")
    assert done.returncode == 125
    assert "Kernel panic" in done.stderr


@pytest.mark.parametrize("card", ["sinai"])
@pytest.mark.spoils
def test_debug_kernel_catches_faults(guest):
    """Any report switches lockdep off, so it comes first."""
    for fault, report in (("lock-order", "circular locking dependency"),
                          ("sleep-in-atomic", "sleeping function called from invalid context"),
                          ("use-after-free", "KASAN: slab-use-after-free")):
        guest.run(f"modprobe lab_provoke fault={fault}; rmmod lab_provoke")
        assert report in "\n".join(guest.take_problems())
    assert guest.run("cat /sys/kernel/debug/dma-api/disabled").stdout == "N\n"


def test_timeout_gives_124_and_leaves_no_qemu(tmp_path):
    done = lab(*BARE, "--logs", tmp_path, "--timeout", "2", "--", "sleep", "1000")
    assert done.returncode == 124
    assert "timed out after 2 s" in done.stderr
    assert not qemus_logging_to(tmp_path)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL],
                         ids=lambda number: number.name)
def test_signal_leaves_no_qemu(tmp_path, number):
    with subprocess.Popen(["env", "--default-signal", RUN, *BARE, "--logs", tmp_path, "--",
                           "sleep", "1000"], stderr=subprocess.PIPE, text=True) as run:
        wait_until(lambda: (tmp_path / "console.log").exists(), 900)
        assert qemus_logging_to(tmp_path)
        run.send_signal(number)
        assert "Traceback" not in run.communicate(timeout=60)[1]
    assert run.returncode == (-number if number == signal.SIGKILL else 128 + number)
    wait_until(lambda: not qemus_logging_to(tmp_path))


@pytest.mark.parametrize("arguments,message", [
    ("--frobnicate", "unknown option --frobnicate"),
    ("ls", "put -- before the command 'ls'"),
    ("--card hermon", "no card 'hermon'; choose from sinai"),
    ("--card sinai,lossy", "'lossy' is not key=value"),
    ("--card sinai,index=3", "the lab sets 'index'"),
    ("--card sinai,colour=red", "cards have no key 'colour'; they have"),
    ("--card sinai,high-bars=maybe", "expected on or off"),
    ("--card sinai,cable=/nowhere/socket", "cannot use cable=/nowhere/socket"),
    (f"--card sinai,cable={RUN}", "is not a socket"),
    ("--card sinai " * 9, "at most 8 cards"),
    ("--driver theirs", "invalid choice: 'theirs'"),
    ("--kernel 2.6", "invalid choice: '2.6'"),
    ("--kernel arm64", "invalid choice: 'arm64'"),
    ("--arch sparc", "invalid choice: 'sparc'"),
    ("--arch arm64 --kernel debug", "--arch arm64 has one kernel"),
    ("--arch i386 --no-sm --cpus 9", "the i386 kernel runs at most 8 CPUs"),
    ("--arch arm64 --avx", "--avx needs --arch x86-64"),
    ("--arch arm64 --accel kvm", "--accel kvm needs --arch x86-64"),
    ("--arch arm64 --init systemd", "--init systemd needs --arch x86-64"),
    ("--arch arm64 --cores /tmp", "--cores needs --arch x86-64 and --kernel debian"),
    ("--kernel debug --cores /tmp", "--cores needs --arch x86-64 and --kernel debian"),
    ("--cpus 0", "not a number from 1 to 16"),
    ("--memory lots", "'lots' is not a size"),
    ("--timeout nan", "not a positive number"),
    ("--param msi_x", "not NAME=VALUE"),
    ("--param msix=0", "no parameter 'msix'; it has"),
    ("--share /nowhere", "'/nowhere' is not a folder"),
    ("--pcap /nowhere/file", "'/nowhere' is not a folder"),
    ("--module /nowhere.ko", "is not a file"),
    (f"--module {RUN}", "is not an ib_mthca module"),
    (f"--module {RUN} --driver stock", "cannot go with --driver stock"),
    ("--icount --cpus 2", "--icount runs one CPU"),
    ("--timing fast", "no timing 'fast'; choose from published"),
    ("--timing none,msix=0", "'msix' is not a time; choose from command-us"),
    ("--seed -1", "is not a number from 1"),
    ("--init systemd --kernel debug", "--init systemd needs --kernel debian"),
    ("--kernel-module ../x", "'../x' is not the name of a module"),
    ("--kernel-module nonesuch", "the debian kernel has no module 'nonesuch'"),
    (f"--checkout {LAB}", "is not a checkout of ib_mthca"),
    (f"--restore-cache {RUN}", "run no command"),
    ("--kunit", "--kunit needs --kernel debug"),
], ids=lambda text: text.replace(str(CHECKOUT), "")[:40])
def test_bad_option_gets_one_message(arguments, message):
    done = lab(*arguments.split(), "--", "true")
    said = [line for line in done.stderr.splitlines() if not line.startswith("lab: building")]
    assert (done.returncode, done.stdout, len(said)) == (125, b"", 1), done.stderr
    assert message in said[0]


def test_cards_take_time_unless_told_not_to(tmp_path):
    def card_of(arguments):
        chosen = options.parse(arguments.split())
        return machine.hardware(chosen, qemu.Qemu(tmp_path, ()), {}, tmp_path)[-1].split(",")

    assert {"timing=published", "seed=1"} <= set(card_of(""))
    assert {"timing=random", "seed=7"} <= set(card_of("--timing random --seed 7"))
    assert {"timing=none", "link-ms=1", "sync-us=3"} <= set(
        card_of("--timing none,link-ms=2,sync-us=3 --card tavor,link-ms=1"))


def test_bad_value_of_a_card_key_is_explained():
    done = lab("--card", "sinai,guid-base=many", "--", "true")
    assert done.returncode == 125
    assert re.search("QEMU failed: .*guid-base", done.stderr)


@pytest.mark.full
def test_kvm_works_or_says_why_not():
    done = lab(*BARE, "--accel", "kvm", "--timeout", "300", "--", "true")
    assert done.returncode == 0 or (
        done.returncode == 125 and re.search("QEMU failed: .*(KVM|kvm)", done.stderr)), done.stderr


@pytest.mark.parametrize("arguments, victim, message", [
    (BARE, "", "QEMU failed: it halted the guest in the state prelaunch\n.* qemu.log is in"),
    (("--hosts", "2"), "host2", "host2: QEMU failed: it halted the guest")], ids=["one", "fabric"])
def test_a_halted_guest_ends_the_run(monkeypatch, capsys, tmp_path, arguments, victim, message):
    usual = machine.hardware
    monkeypatch.setattr(machine, "hardware",
                        lambda *given: usual(*given) + ["-S"] * (victim in given[-1].name))
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    assert cli.run_main([*arguments, "--logs", str(tmp_path), "--timeout", "300"]) == 125
    assert re.search(message, capsys.readouterr().err)
    assert not any("ib_mthca" in log.read_text() for log in tmp_path.rglob("console.log"))


@pytest.mark.parametrize("log, cause", [
    ("qemu-system-x86_64: warning: host doesn't support requested feature\n"
     "KVM internal error. Suberror: 1\nextra data[0]: 0x0\nemulation failure\nEAX=00000000\n"
     "EIP=0000fff0\n", "KVM internal error. Suberror: 1"),
    ("Could not access KVM kernel module: Permission denied\n"
     "qemu-system-x86_64: -accel kvm: failed to initialize kvm: Permission denied\n",
     "Could not access KVM kernel module: Permission denied; "
     "failed to initialize kvm: Permission denied"),
    ("**\nERROR:cq.c:7:poll: code should not be reached\n",
     "ERROR:cq.c:7:poll: code should not be reached"),
], ids=["halted", "refused", "aborted"])
def test_the_cause_is_picked_from_qemus_log(tmp_path, log, cause):
    (tmp_path / "log").write_text(log)
    assert monitor.complaint(tmp_path / "log") == cause


def test_module_for_another_kernel_is_refused():
    done = lab("--module", checkout.driver(kernels.build("debug")), "--", "true")
    assert done.returncode == 125
    assert "was built for Linux" in done.stderr


def test_failed_download_is_explained(tmp_path):
    done = lab("--", "true", env={"XDG_CACHE_HOME": str(tmp_path),
                                  "MTHCA_LAB_MIRROR": f"file:{tmp_path}/no-mirror"})
    assert done.returncode == 125
    assert "fetching the package lists of trixie failed" in done.stderr
    assert "Traceback" not in done.stderr


def test_missing_package_is_named_to_a_user_without_root(tmp_path):
    for name, body in (("id", "echo 1000"), ("sudo", "exit 1")):
        (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / name).chmod(0o755)
    done = subprocess.run([CHECKOUT / "scripts/need-packages", "dpkg", "no-such-package"],
                          env={"PATH": f"{tmp_path}:/usr/bin:/bin"}, capture_output=True, text=True)
    assert done.returncode == 1
    assert done.stderr == "lab: missing packages; as root, run: apt-get install no-such-package\n"
