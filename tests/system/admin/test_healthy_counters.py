# SPDX-License-Identifier: GPL-2.0-or-later
"""No error counter rises on a healthy fabric, unless the manual says that it is harmless."""

import re

import pytest

from helpers import manual
from helpers.cards import full
from testbed.bench import Bench
from testbed.network import ipoib
from testbed.storage import srp_disk, srp_mounted

NOT_ERRORS = {"lifespan", "link_up", "port_xmit_data", "port_rcv_data", "port_xmit_packets",
              "port_rcv_packets"}


def risen(guest):
    """The error counters of every port that are not 0, by name."""
    lines = guest.run("sleep 1; grep -H . /sys/class/infiniband/*/ports/*/*counters/*").stdout
    counts = {}
    for name, count in re.findall(r"/(\w+):(\d+)$", lines, re.M):
        if int(count) and name not in NOT_ERRORS:
            counts[name] = counts.get(name, 0) + int(count)
    return counts


def harmless():
    terms = re.findall(r"^``.*``$", manual.section("counters", "What rises on a healthy fabric"),
                       re.M)
    return set(re.findall(r"\w+", " ".join(terms)))


@full
def test_only_harmless_counters_rise(boot, card):
    [guest] = boot(f"--icount --param diag_counters=Y --card {card} --card {card}")
    bench = Bench([guest], quick=True)
    guest.run("""sleep 30; for kind in rc uc ud srq; do lab-pingpong $kind mthca0 mthca1; done
        ibnetdiscover; perfquery; lab-sm stop; lab-sm start""", 300)
    assert not risen(guest)

    for mode in ("datagram", "connected"):
        with ipoib(bench, mode):
            rping = f"rping -V -C 3 -a {bench.far.address} -p 7200"
            bench.serve("cm", 7200, f"{rping} -s", f"{rping} -c")
            bench.serve("tcp", 7000, "socat -u TCP-LISTEN:7000,reuseaddr /dev/null",
                        f"head -c 2M /dev/zero | socat -u - TCP:{bench.far.address}:7000; sleep 20")
    with srp_disk(bench), srp_mounted(bench):
        guest.run("head -c 2M /dev/zero >/mnt/srp/file")
    assert set(risen(guest)) == harmless(), risen(guest)


@full
@pytest.mark.parametrize("card", ["sinai"])
def test_bad_multicast_counts_what_is_sent_to_a_group_that_nobody_joined(boot, card):
    [guest] = boot(f"--icount --param diag_counters=Y --card {card} --card {card} "
                   "--append ipv6.disable=1")
    bench = Bench([guest], quick=True)
    with ipoib(bench):
        guest.run("ping -b -c 3 -W 1 192.168.77.255 || [ $? = 1 ]")
        assert not risen(guest)
        bench.far.start("exec socat -u UDP-RECV:5000,ip-add-membership=239.1.2.3:to-peer -")
        guest.run("sleep 10")
        before = risen(guest).get("resp_bad_multicast", 0)
        guest.run("ping -c 5 -W 1 -L -I to-peer 239.1.2.3 || [ $? = 1 ]")
        # The sender's card counts them; the listener's does not.
        assert risen(guest) == {"resp_bad_multicast": before + 5}
