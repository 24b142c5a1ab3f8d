# SPDX-License-Identifier: GPL-2.0-or-later
"""The stock driver meets the published figures, which Documentation/model.rst lists."""

import re

import pytest

MIB = 2**20
PCI = "/sys/class/infiniband/mthca0/device"
# Each figure is what card_times prints: ns for a ping-pong, and MB/s for a stream.
PUBLISHED = {
    "tavor": {"pingpong 1": 5000, "stream 1 1": 780, "stream 1 2": 950},
    "arbel": {"pingpong 1": 3800, "stream 1 1": 968, "stream 1 2": 1916,
              "stream 2 1": 1486, "stream 2 2": 2729},
    "arbel-compat": {"pingpong 1": 3800, "stream 1 1": 968, "stream 1 2": 1916,
                     "stream 2 1": 1486, "stream 2 2": 2729},
}
calibration = pytest.mark.lab("--icount --timing published --driver stock "
                              "--card {card} --card {card}")


def measure(guest, what):
    figure = int(guest.run(f"card_times {what}").stdout)
    print(f"{what}: {figure}")
    return figure


def netpipe_gbits(guest):
    return 8 * MIB / measure(guest, f"pingpong {MIB}")


def about(figure):
    return pytest.approx(figure, rel=0.1)


def set_max_read_request(guest, size):
    guest.run(f"setpci -d 15b3: CAP_EXP+8.w={(size // 128).bit_length() - 1}000:7000")


@calibration
@pytest.mark.parametrize("card", ["tavor", "arbel",
                                  pytest.param("arbel-compat", marks=pytest.mark.full)])
def test_latency_and_bandwidth(guest, card):
    assert {what: measure(guest, what) for what in PUBLISHED[card]} == about(PUBLISHED[card])
    assert guest.stats(0)["retries"] == 0
    # The first card's probe ends where the second's starts.
    first, second = re.findall(r"([\d.]+)\] ib_mthca: Initializing", guest.run("dmesg").stdout)
    print(f"probe: {float(second) - float(first):.2f}")
    assert 0.9 * 1.06 < float(second) - float(first) < 1.1 * 1.70


@calibration
@pytest.mark.parametrize("card", ["sinai,max-read-request=128"])
def test_max_read_request_at_sdr(guest):
    assert measure(guest, "pingpong 1") == about(3000)
    assert measure(guest, "stream 1 1") == about(675)
    set_max_read_request(guest, 4096)
    assert measure(guest, "stream 1 1") == about(933)


@calibration
@pytest.mark.parametrize("card", ["sinai,max-read-request=128,link-speed=ddr"])
def test_max_read_request_at_ddr(guest):
    assert guest.run("cat /sys/class/infiniband/mthca0/ports/1/rate").stdout.startswith("20 Gb")
    latency = measure(guest, "pingpong 1")
    assert netpipe_gbits(guest) == about(5.3)
    for size in (512, 4096):
        set_max_read_request(guest, size)
        assert netpipe_gbits(guest) == about(10)
        assert measure(guest, "pingpong 1") == pytest.approx(latency, rel=0.02)


@pytest.mark.full
@calibration
@pytest.mark.parametrize("card", ["sinai,slot-width=4"])
def test_narrow_slot(guest):
    assert guest.run(f"cat {PCI}/{{max,current}}_link_width").stdout.split() == ["8", "4"]
    # Four lanes carry 1,000 MB/s, and each 64 bytes that are read come with 20 more.
    assert 600 < measure(guest, "stream 1 1") < 1000 * 64 / 84


@pytest.mark.full
@pytest.mark.lab("--hosts 2 --timing published --driver stock --card sinai,link-speed=ddr")
def test_ddr_through_a_switch(guest):
    assert "4X DDR" in guest.run("cat /sys/class/infiniband/mthca0/ports/1/rate").stdout
    guest.run("ping -c 1 -w 60 host2")


@pytest.mark.full
@pytest.mark.lab("--icount --timing none,read-ns=100000 --driver none --card sinai")
def test_register_reads_stall_the_guest(guest):
    registers = "/sys/bus/pci/devices/0000:01:00.0/resource0"
    assert measure(guest, f"read {registers}") == pytest.approx(100000, rel=0.01)
    assert guest.stats(0)["unpaid_read_ns"] == 0


@pytest.mark.full
@pytest.mark.lab("--timing random,link-ms=100 --driver stock --card {card} --card {card}")
def test_stock_puts_up_with_random_timing(guest):
    guest.run("verbs_transfer; verbs_queues; verbs_errors; verbs_states", 300)
    # The card must look in the few instructions between a doorbell record and its doorbell.
    for _ in range(30):
        guest.run("""ib_read_bw -s 64 -F -n 40000 -d mthca0 & lab-await tcp 18515
            ib_read_bw -s 64 -F -n 40000 -d mthca1 localhost; wait $!""", 300)
        if guest.stats(1)["early_sends"]:
            break
    assert guest.stats(1)["early_sends"] > 0
