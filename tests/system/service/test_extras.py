# SPDX-License-Identifier: GPL-2.0-or-later
"""What stock never sends is sent only on request, and like_stock turns it all off."""

import pytest

from helpers.cards import PARAMETERS, Card, alone, full, quick, reload_alone, reload_driver, slow

COUNTERS = "/sys/class/infiniband/mthca0/hw_counters"


def sent(card, command):
    return card.stats().get(f"command_{command}", 0)


@alone
@quick
def test_diag_rprt_waits_for_its_parameter_and_a_reader(guest, iommu):
    card = Card(guest)
    before = sent(card, "DIAG_RPRT")
    assert "lost_events" not in guest.run(f"grep . {COUNTERS}/*; rdma statistic").stdout
    reload_driver(guest, "diag_counters=Y")
    guest.run(f"""cat {COUNTERS}/recoveries {COUNTERS}/internal_error; sleep 70
        devlink dev reload {card.handle}; sleep 1""")
    assert sent(card, "DIAG_RPRT") == before

    guest.run(f"cat {COUNTERS}/lost_events; sleep 70")
    assert sent(card, "DIAG_RPRT") >= before + 2
    reload_alone(guest)


@full
@pytest.mark.lab("--kernel debug --icount --no-sm --param diag_counters=Y "
                 "--card {card},diag-counters=0")
def test_firmware_without_diag_rprt_is_asked_once(guest):
    card = Card(guest)
    for _ in range(2):
        assert guest.run(f"sleep 70; cat {COUNTERS}/lost_events").stdout == "0\n"
    assert sent(card, "DIAG_RPRT") == 1
    assert card.count_log("The firmware does not answer DIAG_RPRT") == 1
    assert card.new_faults() == {}


@alone
@slow
def test_a_reader_can_kill_the_card_only_once(guest, iommu):
    reload_driver(guest, "diag_counters=Y")
    card = Card(guest)
    guest.run(f"hcactl 0 fault catas at=DIAG_RPRT resets=all; sleep 1; cat {COUNTERS}/lost_events")
    card.await_recovery()
    guest.run(f"sleep 1; cat {COUNTERS}/lost_events; sleep 70; hcactl 0 clear")
    assert card.new_faults() == {"internal_error": 1}
    reload_alone(guest)


@alone
@quick
def test_like_stock_overrides_every_extra(guest, iommu):
    extras = {"num_comp_vectors": "1", "large_pages": "N", "idle_nop": "N",
              "num_mtt_auto": "N", "diag_counters": "N", "wide_port_counters": "N",
              "fast_registration": "N"}
    reload_driver(guest, "like_stock=Y num_comp_vectors=4 num_mtt_auto=Y wide_port_counters=Y "
                         "fast_registration=Y diag_counters=Y")
    card = Card(guest)
    assert guest.run(f"cd {PARAMETERS}; cat {' '.join(extras)}").stdout.split() == [
        *extras.values()]

    commands = card.stats()["commands"]
    assert "lost_events" not in guest.run(f"sleep 1; grep . {COUNTERS}/*; sleep 70").stdout
    assert card.stats()["commands"] == commands
    reload_alone(guest)
