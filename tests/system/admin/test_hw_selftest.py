# SPDX-License-Identifier: GPL-2.0-or-later
"""scripts/hw-selftest, on good cards and on broken ones."""

import re
import runpy
import signal
import subprocess
import sys

import pytest

from mthca_lab import CHECKOUT

SCRIPT = CHECKOUT / "scripts/hw-selftest"
GUID = "0002:c902:0021:0a4f"
full = pytest.mark.full
# The tests take the second card, whose ports come back by themselves: OpenSM runs on the first.
on_cards = pytest.mark.lab(f"--share {SCRIPT.parent} --card {{card}} --card {{card}} "
                           "--param wide_port_counters={wide}")
TIMES = {"time of a message", "time of an interrupt", "time of a command"}
MEM_FREE = pytest.mark.parametrize("card, wide", [("sinai,local-memory=1", "Y")])


@pytest.fixture(scope="module")
def censor():
    return runpy.run_path(SCRIPT)["Censor"]([GUID, "0000:0000:0000:0000"], ["node7", "node7.hpc"])


@pytest.mark.parametrize("secret", [
    GUID, "0x0002c90200210a4f", "0x2c90200210a4f", "0002C90200210A4F", "2c90200210a4f",
    "00-02-c9-02-00-21-0a-4f", "00 02 c9 02 00 21 0a 4f", "0002c902 00210a4f",
    "fe80:0000:0000:0000:0002:c902:0021:0a50", "fe80::2:c902:21:a50", "fe80::202:c902:21:a50",
    "80:00:04:04:fe:80:00:00:00:00:00:00:00:02:c9:02:00:21:0a:50",
    "0x0008f10403961354", "0008:f104:0396:1354", "192.168.7.21",
    "node7", "NODE7.hpc.example.org"])
def test_censor_takes_out(censor, secret):
    assert re.fullmatch(r"peer <(address|host)>, gone", censor(f"peer {secret}, gone"))


@pytest.mark.parametrize("text", [
    "[   12.345678] ib_mthca 0000:01:00.0:   buf[00]: 04328f6f", "firmware 1.2.0 at 12:30:45",
    "node70 has 1048576 segments", "InfiniBand [0c06]: Mellanox [15b3:6274]"])
def test_censor_leaves(censor, text):
    assert censor(text) == text


@pytest.mark.parametrize("work", [
    'script["isolated"](linger)',
    'script["run"]("sh", "-c", "sleep 0.1; kill $PPID; exec sleep 2")'],
    ids=["test", "program"])
def test_an_interruption_leaves_no_process_that_could_hold_the_driver(work):
    done = subprocess.run([sys.executable, "-c", f"""if True:
        import os, runpy, signal, time
        script = runpy.run_path({str(SCRIPT)!r})
        signal.signal(signal.SIGTERM, script["interrupt"])

        def linger():
            try:
                time.sleep(0.1)
                os.kill(os.getppid(), signal.SIGTERM)
                time.sleep(2)
            finally:
                time.sleep(0.2)

        try:
            {work}
        except SystemExit:
            os.waitpid(-1, os.WNOHANG)
        """], capture_output=True, text=True)
    assert "No child processes" in done.stderr


def selftest(guest, arguments):
    """Return the exit status, the verdicts by test, and the report."""
    done = guest.run(f"rm -f /tmp/report; /share/hw-selftest -o /tmp/report {arguments}", 600,
                     check=False)
    assert "Traceback" not in done.output, done.output
    report = guest.run("cat /tmp/report").stdout
    verdicts = re.findall(r"^(PASS|FAIL|SKIP) \S+ (.*?): ", report, re.MULTILINE)
    return done.status, {name: verdict for verdict, name in verdicts}, report


def having(verdict, verdicts):
    return {name for name in verdicts if verdicts[name] == verdict}


@full
@pytest.mark.parametrize("card, wide, option, skipped", [
    ("sinai,local-memory=1", "Y", "--reset", {"NOP when idle"}),
    ("tavor", "N", "", {"reset", "wide port counters"})], ids=["sinai", "tavor"])
@on_cards
def test_good_card(guest, card, wide, option, skipped):
    guid = guest.run("cat /sys/class/infiniband/mthca1/node_guid").stdout.strip()
    guest.run(f"""hostname rack9; echo 1 >/proc/sys/vm/compact_memory
                  echo 'ib_mthca: rack9 has {guid}' >/dev/kmsg""")
    resets = guest.stats(1)["resets"]
    status, verdicts, report = selftest(guest, f"mthca1 {option}")
    assert status == 0 and not having("FAIL", verdicts), report
    # Without --icount a time is the host's, and may be one that the model cannot take.
    assert having("SKIP", verdicts) - TIMES == skipped | {"larger translation table"}, report
    assert "WARNING" not in report
    assert guest.stats(1)["resets"] - resets == bool(option)
    assert "command_DIAG_RPRT" not in guest.stats(1)
    assert f"Driver version: {guest.run('modinfo -F version ib_mthca').stdout}" in report
    assert "<host> has <address>" in report
    assert guid.replace(":", "")[3:12] not in re.sub("[-: ]", "", report.lower())
    assert not guest.run("ls /sys/kernel/tracing/instances").stdout


@full
@MEM_FREE
@on_cards
def test_bad_usage(guest, card, wide):
    for arguments, complaint in (("mthca7", "no card 'mthca7'"), ("-o /etc/passwd", "File exists"),
                                 ("--extras mthca0", "takes no CARD")):
        done = guest.run(f"/share/hw-selftest {arguments}", check=False)
        assert done.status == 2 and complaint in done.stderr

    resets = guest.stats(0)["resets"]
    done = guest.run("""mkdir /tmp/other; printf '#!/bin/sh\\necho 1.0' >/tmp/other/modinfo
        chmod +x /tmp/other/modinfo; PATH=/tmp/other:$PATH /share/hw-selftest --extras""",
                     check=False)
    assert done.status == 2 and "would not load the ib_mthca that is running" in done.stderr
    assert guest.stats(0)["resets"] == resets


@full
@pytest.mark.spoils
@MEM_FREE
@on_cards
def test_broken_card(guest, card, wide):
    guest.run("hcactl 1 fault status status=3 at=RTR2RTS_QP count=all")
    status, verdicts, report = selftest(guest, "mthca1")
    assert status == 1 and {"probe", "queries"} <= having("PASS", verdicts), report
    assert {"port 1 rc loopback", "port 1 RDMA loopback"} <= having("FAIL", verdicts), report

    guest.run("""lab-sm stop; echo 1 >/sys/module/ib_mthca/parameters/catas_reset_disable
                 hcactl 1 fault catas type=ddr""")
    guest.wait_for_console("Catastrophic error detected")
    status, verdicts, report = selftest(guest, "mthca1")
    assert status == 1 and {"port 1 datagram loopback", "health"} <= having("FAIL", verdicts)
    assert "NO DATA WAS MOVED" in report and "cable the card" not in report
    assert "ddr_data_error" in report and "buf[00]" in report

    address = guest.run("cd -P /sys/class/infiniband/mthca1/device; echo ${PWD##*/}").stdout.strip()
    guest.run(f"echo {address} >/sys/bus/pci/drivers/ib_mthca/unbind")
    status, verdicts, report = selftest(guest, address)
    assert status == 1 and verdicts["probe"] == "FAIL" and not having("PASS", verdicts), report


PARAMETERS = "grep -r . /sys/module/ib_mthca/parameters | sort"
# Idle time is skipped, and events come as fast as on a real machine. There is one vector only.
QUICK = f"--share {SCRIPT.parent} --icount"


def earned(report):
    [line] = re.findall(r"^options ib_mthca (.*)", report, re.MULTILINE)
    return dict(word.split("=") for word in line.split())


@full
def test_a_card_that_cannot_remap_fails(boot):
    [guest] = boot(f"{QUICK} --card sinai --card sinai,remap=stale")
    status, verdicts, report = selftest(guest, "mthca1")
    assert status == 1 and having("FAIL", verdicts) == {"remapping for storage"}, report
    assert "remapping for storage: a revoked key still works" in report


@full
def test_good_cards_earn_their_extras_and_get_their_parameters_back(boot):
    # With such short segments, this much memory makes the translation table grow.
    [guest] = boot(f"{QUICK} --memory 5G --param log_mtts_per_seg=1 --param like_stock=Y"
                   + 2 * " --card sinai")
    before = guest.run(f"echo 250 >/sys/module/ib_mthca/parameters/catas_poll_ms; {PARAMETERS}")
    status, verdicts, report = selftest(guest, "--extras")
    assert status == 0, report
    assert "large pages: like_stock is on" in report and "like_stock=Y is removed" in report
    assert earned(report) == {
        "num_comp_vectors": "1", "large_pages": "Y", "num_mtt_auto": "Y", "diag_counters": "Y",
        "wide_port_counters": "Y", "idle_nop": "Y"}, report
    assert verdicts["with only completion vectors"] == "SKIP"
    assert guest.run(PARAMETERS) == before
    assert guest.run("cat /sys/class/infiniband/*/ports/1/state").stdout.count("ACTIVE") == 2


# What Documentation/hw-selftest.rst promises: how far a time may lie from its key.
TOLERANCE = {"command-us": 10, "sync-us": 5, "link-ms": 5, "read-ns": 50, "interrupt-ns": 500,
             "wqe-ns": 150, "bus-ns": 50}


def keys_of(card):
    return {key: int(value) for key, value in re.findall(r",([\w-]+-[mun]s)=(\d+)", card)}


@full
@pytest.mark.parametrize("card, arguments", [
    ("sinai,command-us=320,sync-us=750,link-ms=6500,read-ns=1700,interrupt-ns=4200,wqe-ns=2600,"
     "bus-ns=850", "--reset --extras"),
    ("tavor,command-us=15,sync-us=30,link-ms=180,interrupt-ns=300,wqe-ns=600,bus-ns=210",
     "mthca1 --reset"),
    ("arbel,msix=0,command-us=130,interrupt-ns=2300,wqe-ns=850,bus-ns=520", "mthca1")],
    ids=["sinai", "tavor", "arbel"])
@pytest.mark.lab(f"{QUICK} --timing published --card {{card}} --card {{card}}")
def test_the_times_of_the_model_come_back(guest, card, arguments):
    status, _, report = selftest(guest, arguments)
    assert status == 0, report
    given, lines = keys_of(card), re.findall(r"^  --card (\S+)$", report, re.MULTILINE)
    print(*lines, sep="\n")
    assert len(lines) == (1 if "mthca1" in arguments else 2), report
    for printed in lines:
        assert printed.split(",")[0] == card.split(",")[0]
        assert keys_of(printed) == {key: pytest.approx(value, abs=TOLERANCE[key])
                                    for key, value in given.items()}, report
    assert set(re.findall(r"^  no (\S+): ", report, re.MULTILINE)) == set(TOLERANCE) - set(given)


@full
@pytest.mark.parametrize("second, fault, vectors, others", [
    ("tavor,large-pages=ignored,diag-counters=0", "clear", "0", "N"),
    ("sinai", "fault drop-msix vector=3", "1", "Y")], ids=["pages-and-counters", "vector"])
def test_what_one_card_fails_is_not_earned(boot, second, fault, vectors, others):
    [guest] = boot(f"--share {SCRIPT.parent} --card sinai --card {second}")
    guest.run(f"hcactl 1 {fault}")
    status, _, report = selftest(guest, "--extras")
    assert status == 1, report
    assert earned(report).items() >= {
        "num_comp_vectors": vectors, "large_pages": others, "diag_counters": others,
        "num_mtt_auto": "N", "wide_port_counters": "Y"}.items(), report
    assert not re.search("^FAIL 0000:01:00.0", report, re.MULTILINE), report


@full
@pytest.mark.parametrize("name, moment", [("INT", "Reloading"), ("TERM", "with only large pages")])
@pytest.mark.lab(f"{QUICK} --param num_qp=32768")
def test_an_interruption_puts_the_parameters_back(guest, name, moment):
    before = guest.run(PARAMETERS)
    script = guest.start("rm -f /tmp/report; exec /share/hw-selftest --extras -o /tmp/report")
    script.wait_for(moment, 600)
    number = signal.Signals[f"SIG{name}"]
    script.kill(number)
    done = script.wait(check=False)
    assert done.status == 128 + number and "Traceback" not in done.output, done.output
    assert "back with its original parameters" in done.stdout and "options" not in done.stdout
    assert guest.run(PARAMETERS) == before
    guest.run("lab-sm start")


@full
@pytest.mark.lab(f"{QUICK} --no-sm --card tavor")
def test_a_card_that_moves_no_data_earns_nothing(guest):
    status, verdicts, report = selftest(guest, "--extras")
    assert status == 3 and verdicts["with no extra"] == "SKIP", report
    assert earned(report) == {"like_stock": "Y"}


uncabled = pytest.mark.lab(f"{QUICK} --no-sm --card {{card}}")
CONNECTED = {f"port 1 {kind} loopback" for kind in ("RDMA", "rc", "uc", "ud", "srq")}


@full
@uncabled
def test_without_a_lid_only_datagrams_loop_back_and_it_says_so(guest):
    status, verdicts, report = selftest(guest, "")
    assert status == 3 and CONNECTED <= having("SKIP", verdicts), report
    assert {"port 1 datagram loopback", "multicast overflow",
            "event queues"} <= having("PASS", verdicts), report
    assert "NO DATA WAS MOVED by RDMA" in report and "No port is ACTIVE" in report


@full
@uncabled
def test_with_a_reset_allowed_everything_loops_back_on_a_lent_lid(guest):
    status, verdicts, report = selftest(guest, "--reset")
    assert status == 0 and CONNECTED | {"loopback after reset"} <= having("PASS", verdicts), report
    assert "has no ACTIVE port. NO DATA WAS MOVED over a cable" in report
    assert set(guest.run("cat /sys/class/infiniband/*/ports/*/lid").stdout.split()) == {"0x0"}


@full
@pytest.mark.spoils
@pytest.mark.parametrize("card", ["sinai"])
@uncabled
def test_a_card_that_loops_nothing_back_ends_on_a_warning(guest, card):
    # A mute card drops every packet. The script is done before the driver looks again.
    done = guest.run("""ibportstate -D 0 1 lid 1 smlid 1
        echo 60000 >/sys/module/ib_mthca/parameters/catas_poll_ms; sleep 1
        hcactl 0 fault catas answers=1; /share/hw-selftest -o /tmp/mute""", 600, check=False)
    assert done.status == 3, done.output
    assert done.stdout.count("the card looped nothing back") == len(CONNECTED) + 1, done.output
    assert "is NOT PROVEN. NO DATA WAS MOVED. " in done.stdout.splitlines()[-1]


@full
@pytest.mark.spoils
@pytest.mark.parametrize("card", ["sinai"])
@uncabled
def test_a_card_that_does_not_start_again_is_out_of_service(guest, card):
    guest.run("hcactl 0 fault bad-flash resets=all")
    status, verdicts, report = selftest(guest, "--reset")
    assert status == 1 and verdicts["reset"] == "FAIL", report
    assert not guest.run("ls /sys/class/infiniband").stdout
    guest.run("hcactl 0 clear; until [ -e /sys/class/infiniband/mthca0 ]; do sleep 1; done", 120)

    guest.run("hcactl 0 fault bad-flash resets=all")
    status, verdicts, report = selftest(guest, "--extras")
    assert status == 1 and verdicts["putting the card back"] == "FAIL", report
    assert not guest.run("hcactl 0 clear; sleep 30; ls /sys/class/infiniband").stdout
    [remedy] = re.findall("To try again: (.*)", report)
    assert guest.run(f"{remedy}; ls /sys/class/infiniband").stdout
