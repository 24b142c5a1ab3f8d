# SPDX-License-Identifier: GPL-2.0-or-later
"""Survival under PREEMPT_RT and under KCSAN, on two CPUs and so in real time."""

import pytest

from faults import test_survival as survival
from soak import rounds as soak

pytestmark = [pytest.mark.full, pytest.mark.parametrize("kernel", ["rt", "kcsan"]),
              pytest.mark.lab("--kernel {kernel} --card {card} --card {card}")]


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


def test_short_soak(boot, kernel):
    [guest] = boot(f"--kernel {kernel} {soak.CARDS}")
    soak.soak(guest, seed=1, recoveries=6)


def test_the_kernel_reports_a_planted_fault(boot, kernel):
    fault, report = {"rt": ("lock-in-atomic", "sleeping function called"),
                     "kcsan": ("missing-barrier", "KCSAN: data-race in receive")}[kernel]
    [guest] = boot(f"--kernel {kernel} --driver none")
    guest.run(f"modprobe lab_provoke fault={fault}")
    assert any(report in problem for problem in guest.take_problems())
