# SPDX-License-Identifier: GPL-2.0-or-later
"""One fault costs no I/O error, even with slow commands, a slow link and a full wire."""

import pytest

from helpers import manual
from helpers.cards import full
from helpers.outages import CONSUMERS, ENDS, Rig
from helpers.storage import set_srp_delay

SLOWEST = "--timing published,command-us=500,sync-us=1000"
# An SDR link carries 985 MB/s. The stream ends with the fault.
FLOOD = """
    stream="ib_read_bw -F -e -s 1048576 -n 1000000"
    $stream -d mthca$((1 - card)) >/dev/null 2>&1 & lab-await tcp 18515
    { $stream -d mthca$card localhost || echo stream ended; kill $!; } >/tmp/stream 2>&1 &
    words=/sys/class/infiniband/mthca$card/ports/1/counters/port_rcv_data
    until start=$(<$words); sleep 0.1; (($(<$words) - start > RATE * 1000000 / 10 / 4)); do
        kill -0 $!
    done"""


def start(guest, one_card_recipe):
    if one_card_recipe:
        guest.run(manual.recipes("server")["/etc/modprobe.d/srp-one-path.conf"])
    # RDS needs a mem-free card at both ends.
    tavor = "MT23108" in guest.run("cat /sys/class/infiniband/mthca1/hca_type").stdout
    rig = Rig(guest, [name for name in CONSUMERS if name != "rds" or not tavor])
    if one_card_recipe:
        guest.run("echo 600 | tee /sys/class/srp_host/*/device/target*/*/timeout")
    else:
        set_srp_delay(guest)
    return rig


def each_end_dies_once(rig, megabytes_a_second):
    for end in ENDS:
        outcomes = rig.outage(end, before=f"RATE={megabytes_a_second}; {FLOOD}")
        print(*outcomes, sep="\n")
        assert [each for each in outcomes if each.failed is not None or each.gone] == []
        rig.guest.run("cat /tmp/stream; grep -q 'stream ended' /tmp/stream")
    assert "I/O error" not in rig.guest.console()


@pytest.mark.parametrize("link_ms, cards", [
    (8000, "--card sinai --card sinai"),
    pytest.param(3000, "--card sinai --card tavor", marks=full),
    pytest.param(500, "--card arbel --card arbel", marks=full)])
def test_on_a_cable(boot, link_ms, cards):
    """OpenSM may find the link as late as its next sweep, 10 s on, which is too late for SRP."""
    [guest] = boot(f"--icount {SLOWEST},link-ms={link_ms} {cards} --param fast_registration=Y")
    each_end_dies_once(start(guest, one_card_recipe=link_ms > 1000), 700)


@full
def test_with_the_subnet_manager_behind_a_switch(boot):
    """The switch's trap brings OpenSM at once. In real time the emulator limits the stream."""
    *_, guest = boot(f"--hosts 2 {SLOWEST},link-ms=8000 --card sinai --card sinai "
                     "--param fast_registration=Y")
    # It has the fabric's address.
    guest.run("modprobe -r ib_ipoib")
    each_end_dies_once(start(guest, one_card_recipe=False), 20)
