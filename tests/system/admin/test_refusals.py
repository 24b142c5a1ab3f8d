# SPDX-License-Identifier: GPL-2.0-or-later
"""The driver says why it refuses a verb or a parameter, and why a QP has failed."""

import contextlib
import re

import pytest

from helpers.cards import (Card, finish_holder, full, parameter, reload_alone,
                           reload_driver, start_holder)
from helpers.programs import LONG_SECONDS, cases_of

TRACING = "/sys/kernel/tracing"
INSTANCE = f"{TRACING}/instances/reasons"
alone = pytest.mark.lab("--kernel debug --icount --no-sm --card {card}")


@contextlib.contextmanager
def tracing(guest, event):
    """Yields a function that returns the records so far."""
    guest.run(f"""mountpoint -q {TRACING} || mount -t tracefs none {TRACING}
                  mkdir {INSTANCE}; echo 1 > {INSTANCE}/events/ib_mthca/{event}/enable""")
    guest.clear_console()
    try:
        yield lambda: guest.run(f"cat {INSTANCE}/trace").stdout
    finally:
        guest.run(f"rmdir {INSTANCE}")


def walk(guest, *cases):
    with tracing(guest, "mthca_refusal"):
        output = guest.run(f"refusals {' '.join(cases)} < {INSTANCE}/trace_pipe",
                           check=False).stdout
    assert re.findall(r"^ok (\w+)", output, re.MULTILINE) == list(cases), output


def test_each_refusal_is_traced_with_its_reason(guest):
    walk(guest, *cases_of("refusals"))
    # Only the firmware's refusal of a transition is worth the log by default.
    assert re.findall(r"modify QP.*\.|Refused", guest.console()) == ["modify QP 1->2 returned -16."]


def test_debug_level_logs_reasons_at_a_limited_rate(guest):
    with parameter(guest, "debug_level", 1):
        walk(guest, "repeated_mistake")
    lines = re.findall(r"Refused refusals \(pid \d+\) with -(?:EINVAL|22): QP \w{6}: path_mtu is 5",
                       guest.console())
    assert 0 < len(lines) < 100


def test_a_failed_qp_names_its_owner_and_cause(guest):
    with tracing(guest, "mthca_qp_error") as records:
        guest.run("verbs_errors misaligned_atomic")
        assert " failed: " not in guest.console()
        with parameter(guest, "debug_level", 1):
            guest.run("verbs_errors deregistered_remote_key")
        owner = guest.wait_for_console(r"QP \w{6} of (.*) failed: its peer used a wrong key")[1]
        assert re.fullmatch(r"process verbs_errors \(pid \d+\)", owner)
        pid = owner.split()[-1].rstrip(")")
        assert re.search(r"owner=verbs_errors pid=\d+: its peer sent an invalid request", records())
        assert f"owner=verbs_errors pid={pid}: its peer used a wrong key" in records()


@full
def test_a_modules_failed_qp_names_the_module(guest):
    with tracing(guest, "mthca_qp_error") as records:
        guest.run("modprobe kverbs; sleep 5; cat /sys/kernel/debug/kverbs/bad_local_key")
        assert re.search(r"qpn=0x\w{6} owner=kverbs pid=0: local protection error", records())
    guest.wait_for_console(r"Send on QP \w{6} failed: .* in module kverbs")


@full
def test_a_death_names_each_qp_that_it_costs(guest):
    card = Card(guest)
    holder = start_holder(guest)
    with tracing(guest, "mthca_qp_error") as records:
        for _ in range(2):
            guest.clear_console()
            card.fault("catas")
            card.await_recovery()
        lost = re.findall(rf"qpn=(\w+) owner=fault_victim pid={holder.pid}: the card has died",
                          records())
    # Both ends of its connection are on this card, and each is lost only once.
    assert len(lost) == len(set(lost)) == 2
    finish_holder(guest, holder, kept=True)


@full
def test_a_dropped_mad_is_described(guest):
    with tracing(guest, "mthca_refusal") as records:
        guest.run("""hcactl 0 fault status status=0x30 at=MAD_IFC count=all
                     cat /sys/class/infiniband/mthca0/ports/1/counters/symbol_error || true
                     hcactl 0 clear""")
        assert re.search(r"caller=cat .* err=-74: port 1: MAD of class 0x04, method 0x01 and "
                         r"attribute 0x0012 from LID 0: the firmware answers BAD_PKT", records())
    guest.run("lab-sm start")


@full
@alone
def test_a_full_table_is_named_with_its_parameter(guest):
    reload_driver(guest, "num_cq=256 num_mpt=256 num_mtt=1024 num_mcg=16 large_pages=N")
    for case, reason in [
            ("cqs", r"table of CQs \(num_cq\): full with 256 entries"),
            ("mrs", r"table of MRs \(num_mpt\): full with 256 entries"),
            ("translations", r"\(num_mtt\): no aligned run of 256 entries among .* of 8192"),
            ("groups", r"group ff00::\S+ .* all 8 further entries \(num_mcg\)")]:
        with tracing(guest, "mthca_refusal") as records:
            guest.run(f"abuse_limits {case}", LONG_SECONDS)
            assert re.search(rf"caller=abuse_limits pid=\d+ err=-12: .*{reason}", records())
    reload_alone(guest)


@full
@alone
@pytest.mark.parametrize("name, others", [
    ("num_qp", ""), ("num_cq", ""), ("num_mcg", ""), ("num_mpt", ""), ("num_mtt", ""),
    ("num_mtt", "num_cq=256"), ("num_mtt", "num_cq=256 log_mtts_per_seg=5"),
    ("num_mtt", "log_mtts_per_seg=1")])
def test_the_smallest_size_that_is_offered_works(guest, name, others):
    card = Card(guest)
    reload_driver(guest, f"{name}=1 {others}")
    smallest = card.await_log(rf"Module parameter {name} is 1, but this card takes (\d+) to")[1]
    reload_driver(guest, f"{name}={smallest} {others}")
    assert card.is_registered()
    reload_alone(guest)
