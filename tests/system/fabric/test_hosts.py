# SPDX-License-Identifier: GPL-2.0-or-later
"""lab/run with several hosts, as its users see it."""

import random
import re
import subprocess

import pytest

from helpers.commands import succeeds
from mthca_lab import LAB

TWO_HOSTS = pytest.mark.lab("--hosts 2 --driver stock --no-sm")


def lab(*arguments, stdin=""):
    return subprocess.run([LAB / "run", *arguments], input=stdin, capture_output=True, text=True,
                          timeout=900)


def test_two_hosts_on_a_switch(tmp_path):
    script = """set -e
        hostname
        ping -c 1 -w 60 host1 >/dev/null
        lab-on host1 ibnetdiscover | grep -c '^[[].*4xSDR'
        hcactl switch1 link 1 down
        until lab-on host1 grep DOWN /sys/class/infiniband/mthca0/ports/1/state; do :; done
        exit 7"""
    done = lab("--hosts", "2", "--on", "host2", "--logs", tmp_path, "--pcap", tmp_path / "pcap",
               "--timeout", "600", "--", "sh", "-c", script)
    assert (done.returncode, done.stdout) == (7, "host2\n4\n1: DOWN\n"), done.stderr
    console = (tmp_path / "host1/console.log").read_text()
    told = int(re.search(r"tsc_early_khz=(\d+)", console)[1])
    measured = float(re.search(r"Refined TSC clocksource calibration: ([\d.]+)", console)[1])
    assert told == pytest.approx(1000 * measured, rel=0.01)
    packets = succeeds("tshark", "-r", tmp_path / "pcap")
    assert "SubnSet(LinearForwardingTable)" in packets and "Echo (ping) reply" in packets


@pytest.mark.full
def test_a_files_rates_reach_the_chosen_hosts(tmp_path):
    (tmp_path / "file").write_text("""Switch 8 "hub"
        [1] "a"[1] # 4xQDR\n[2] "a"[2] # 4xSDR\n[3] "b"[1] w=1 s=2\n[4] "absent"[1]
        Ca 1 "absent"\nCa 2 "a"\nCa 1 "b" """)
    done = lab("--topology", tmp_path / "file", "--boot", "a,b", "--timeout", "600", "--",
               "sh", "-ec", """lab-on all sh -c 'cat /sys/class/infiniband/*/ports/*/rate' | sort
                               ping -c 1 -w 60 b >/dev/null; iblinkinfo --switches-only""")
    assert done.returncode == 0, done.stderr
    assert done.stdout.splitlines()[:3] == [
        "a: 10 Gb/sec (4X SDR)", "a: 20 Gb/sec (4X DDR)", "b: 5 Gb/sec (1X DDR)"]
    assert re.findall(r"(\d)\[ *\] ==\( *(\d)X +([\d.]+) Gbps Active", done.stdout) == [
        ("1", "4", "5.0"), ("2", "4", "2.5"), ("3", "1", "5.0")]


@pytest.mark.full
def test_a_command_on_all_hosts_and_a_report_on_one():
    script = 'read -r word; printf %s "$word"; [ $(hostname) = host1 ] || exec "$@"'
    done = lab("--hosts", "2", "--driver", "none", "--on", "all", "--", "sh", "-c", script, "sh",
               "modprobe", "lab_provoke", "fault=warning", stdin="hello\n")
    assert sorted(done.stdout.splitlines()) == ["host1: hello", "host2: hello"]
    assert done.returncode == 125
    assert set(re.findall(r"lab: (\w+): kernel: .*WARNING", done.stderr)) == {"host2"}


@pytest.mark.full
def test_a_host_that_panics_is_named_and_its_link_drops():
    script = """until hcactl switch1 stats | grep -q link_changes=2; do sleep 0.2; done
                lab-on host2 sh -c 'echo c >/proc/sysrq-trigger'
                until hcactl switch1 stats | grep link_changes=3; do sleep 0.2; done"""
    done = lab("--hosts", "2", "--driver", "stock", "--no-sm", "--timeout", "600", "--",
               "sh", "-c", script)
    assert (done.returncode, done.stdout) == (125, "link_changes=3\n"), done.stderr
    assert re.search("host2: kernel: .*Kernel panic", done.stderr)


@pytest.mark.full
@TWO_HOSTS
@pytest.mark.parametrize("host", ["host1", "host2"])
def test_lab_on_passes_words_streams_and_status(guest, host):
    text = random.Random(1).randbytes(50_000).hex()
    result = guest.run(f"""echo {text} | lab-on {host} \\
        sh -c 'cat; echo "$1" >&2; exit 9' sh 'two  words; $HOME'""", check=False)
    assert (result.status, result.stdout, result.stderr) == (9, f"{text}\n", "two  words; $HOME\n")


@pytest.mark.full
@TWO_HOSTS
def test_lab_on_leaves_nothing_behind(guest):
    caller = guest.start("exec lab-on host2 sh -c 'echo started; exec sleep 1000'")
    caller.wait_for("started")
    caller.kill()
    guest.hosts["host2"].run("while pgrep -x sleep; do :; done")
    # More calls than init has slots for.
    guest.run("for i in {1..70}; do lab-on switch1 hcactl 0 stats; done", timeout=300)


@pytest.mark.full
@TWO_HOSTS
@pytest.mark.parametrize("command, status, message", [
    ("lab-on all sh -c '[ $(hostname) = host1 ] || { echo no >&2; exit 4; }'", 4, "host2: no"),
    ("lab-on host2 nonesuch", 127, "cannot run nonesuch"),
    ("lab-on host3 true", 1, "there is no 'host3'; there are host1, host2, switch1"),
    ("lab-on switch1 true", 1, "switch1 is a switch"),
    ("hcactl host2:1 stats", 1, "there is no card '1'"),
    ("hcactl switch1 link 3 down", 1, "port 3 of switch1 has no cable"),
    ("hcactl switch1 fault catas", 1, "a switch takes stats or link"),
])
def test_failures_are_explained(guest, command, status, message):
    result = guest.run(command, check=False)
    assert result.status == status and message in result.stderr, result
