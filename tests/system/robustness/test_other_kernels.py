# SPDX-License-Identifier: GPL-2.0-or-later
"""Survival under PREEMPT_RT and under KCSAN, on two CPUs and so in real time."""

import pytest

from faults import test_survival as survival
from soak import rounds as soak
from testbed.bench import Bench
from testbed.network import ipoib
from testbed.storage import srp_disk, srp_login

# A reset takes the host's time here. With a sweep of OpenSM in it, that can pass SRP's 15 s.
LAB = "--append ib_srp.fast_io_fail_tmo=60"
pytestmark = [pytest.mark.full, pytest.mark.parametrize("kernel", ["rt", "kcsan"]),
              pytest.mark.lab(LAB + " --kernel {kernel} --card {card} --card {card}")]


@pytest.mark.parametrize("scenario, case", [
    (survival.test_tcp_connection_finishes, {"mode": "datagram", "end": "both"}),
    (survival.test_tcp_connection_finishes, {"mode": "connected", "end": "both"}),
    (survival.test_every_cause_keeps_the_connection, {"how": "recover"}),
    (survival.test_every_cause_keeps_the_connection, {"how": "pci-reset"}),
    (survival.test_srp_disk_stays_mounted, {"end": "both", "srq": 0}),
    (survival.test_listening_server_accepts_again, {}),
    (survival.test_unmodified_program_gets_an_error, {"program": "ibv_rc_pingpong -n 10000000 -e"}),
], ids=["datagram", "connected", "recover", "pci-reset", "srp", "listener", "program"])
def test_survival(guest, card, kernel, scenario, case):
    scenario(guest, card, "", **case)


def test_everything_at_once(guest, card, kernel):
    """Each CPU posts, polls, creates and reads counters, while each card dies twice."""
    cards, bench = survival.settle(guest), Bench([guest])
    with srp_disk(bench), ipoib(bench):
        disk = srp_login(bench)
        load = guest.start(f"""rm -f /tmp/over; ethtool -C to-peer rx-usecs 50
            repeat() {{ until [ -e /tmp/over ]; do eval "$1" >/dev/null || exit; done; }}
            for cpu in 0 1; do
                on="taskset -c $cpu"; part="{disk} bs=16K count=64"
                repeat "$on dd if=/tmp/data of=$part seek=$((64 * cpu)) oflag=direct status=none &&
                    $on dd if=$part skip=$((64 * cpu)) iflag=direct status=none |
                    cmp -n 1M - /tmp/data" &
                repeat "$on ping -f -w 2 {bench.far.address} || sleep 1" &
                repeat "$on churn \\$RANDOM 2 stays" &
                repeat "rdma statistic; rdma resource show qp; ibv_devinfo; sleep 0.5" &
            done
            for job in $(jobs -p); do wait $job; done""")
        for hca in cards * 2:
            guest.run("sleep 10")
            guest.check()
            guest.clear_console()
            hca.fault("catas")
            hca.await_log("Reset in place")
            hca.await_log("Port 1: link up")
        guest.run("sleep 10; : > /tmp/over")
        load.wait()


def test_short_soak(boot, kernel):
    [guest] = boot(f"{LAB} --kernel {kernel} {soak.CARDS}")
    soak.soak(guest, seed=1, recoveries=6)


def test_the_kernel_reports_a_planted_fault(boot, kernel):
    fault, report = {"rt": ("lock-in-atomic", "sleeping function called"),
                     "kcsan": ("missing-barrier", "KCSAN: data-race in receive")}[kernel]
    [guest] = boot(f"--kernel {kernel} --driver none")
    # KCSAN samples, and sees a race only while the host runs both CPUs.
    guest.run(f"""for try in $(seq 10); do
                      modprobe lab_provoke fault={fault} && rmmod lab_provoke || exit
                      dmesg | grep -q '{report}' && break
                  done""", timeout=900)
    assert any(report in problem for problem in guest.take_problems())
