# SPDX-License-Identifier: GPL-2.0-or-later
"""What an operator sees through rdma, devlink, perfquery, trace-cmd and the log."""

import json
import re

import pytest

from helpers.cards import PARAMETERS, Card, full, reload_module
from mthca_lab import CHECKOUT

SYSFS = "/sys/class/infiniband/mthca0"
TRAFFIC = ("port_xmit_data", "port_rcv_data", "port_xmit_packets", "port_rcv_packets")
SATURATED = 2**32 - 1


def files(guest, folder):
    lines = guest.run(f"cd {SYSFS}/{folder}; grep . *").stdout
    return {name: int(value) for name, value in re.findall(r"^(\w+):(\d+)$", lines, re.M)
            if name != "lifespan"}


def statistic(guest, port=1):
    [link] = json.loads(guest.run(f"rdma -j statistic show link mthca0/{port}").stdout)
    return {name: link[name] for name in link.keys() - {"ifname", "ifindex", "port"}}


def gains(before, after):
    return {name: after[name] - before[name] for name in after if after[name] != before[name]}


def resources(guest, kind, pid):
    text = guest.run(f"rdma -j -dd resource show {kind} pid {pid}").stdout
    return json.loads(text.replace('"drv_', '"'))


def perfquery(guest, options=""):
    text = guest.run(f"perfquery -C mthca0 -P 1 {options}").stdout
    return {name: int(value) for name, value in re.findall(r"^(\w+):\.+(\d+)$", text, re.M)}


def test_counters_agree_everywhere_and_outlive_a_reset(guest):
    reload_module(guest, "diag_counters=Y")
    card = Card(guest)
    before = statistic(guest)
    guest.run("""hcactl 0 fault ecc count=3; hcactl 0 fault event type=5 data0=0x123456
        verbs_errors deregistered_remote_key""")
    assert gains(before, statistic(guest))["req_remote_access_errors"] >= 1
    card.fault("catas type=ddr")
    card.await_recovery()
    guest.run("lab-sm start")

    after = statistic(guest)
    gained = gains(before, after)
    assert [gained[name] for name in ("ecc_corrected", "stale_event", "ddr_data_error",
                                      "recoveries", "link_up")] == [3, 1, 1, 1, 1]
    assert gained["req_remote_access_errors"] >= 1
    assert files(guest, "ports/1/hw_counters") == after
    assert files(guest, "hw_counters") == {name: count for name, count in after.items()
                                           if not name.startswith("link_")}
    assert card.diagnose()["faults"].items() <= after.items()
    reload_module(guest)


@full
def test_a_dead_card_still_shows_its_counters(guest):
    card = Card(guest)
    before = statistic(guest)
    guest.run(f"echo 1 > {PARAMETERS}/catas_reset_disable; hcactl 0 fault eq-overflow")
    card.await_log("Automatic recovery is off")
    assert gains(before, statistic(guest))["eq_overflow"] == 1
    guest.run(f"echo 0 > {PARAMETERS}/catas_reset_disable")
    card.health("recover")
    guest.run("lab-sm start")


def test_each_link_change_is_logged_and_counted(guest, card):
    hca = Card(guest)
    port = 1 if card == "sinai" else 2
    before = [statistic(guest, number) for number in (1, port)]
    # The pause ends the rate limit of any earlier test's messages.
    guest.run(f"sleep 5; hcactl 0 link {port} down")
    hca.await_log(f"Port {port}: link down, was 4X SDR")
    guest.run(f"hcactl 0 link {port} up; lab-sm start")
    hca.await_log(f"Port {port}: link up, 4X SDR")

    assert hca.count_log("Port") == 2
    assert gains(before[1], statistic(guest, port)) == {"link_up": 1, "link_down": 1}
    assert port == 1 or not gains(before[0], statistic(guest, 1))


def test_resources_show_the_hardware(guest):
    card = Card(guest)
    victim = guest.start("lab-sm start; echo pid $$; exec fault_victim linger")
    pid = victim.wait_for(r"pid (\d+)\nready")[1]

    qp = next(qp for qp in resources(guest, "qp", pid) if qp["ifname"] == "mthca0")
    assert (qp["state"], qp["hw_qpn"]) == ("RTS", qp["lqpn"])
    assert (qp["sq_depth"], qp["sq_stride"], qp["rq_depth"]) == (16, 64, 16)
    regions = resources(guest, "mr", pid)
    assert {region["state"] for region in regions} == {"ring", "data"}
    assert all(region["pages"] * region["page_size"] >= region["mrlen"] and "mpt_index" in region
               for region in regions)

    [cq] = [cq for cq in resources(guest, "cq", pid) if cq["ifname"] == "mthca0"]
    assert (cq["state"], cq["ring_entries"]) == ("ok", cq["cqe"] + 1)
    card.fault(f"cq-access cq={cq['hw_cqn']}")
    card.await_log("CQ access violation")
    [cq] = [cq for cq in resources(guest, "cq", pid) if cq["ifname"] == "mthca0"]
    assert (cq["state"], cq["cause"]) == ("error", "cq_access_violation")

    unprivileged = guest.run("setpriv --reuid 1000 rdma -dd resource show mr").stdout
    assert "first_mtt" in unprivileged and "mpt_index" not in unprivileged
    assert "rq_outstanding 512" in guest.run("rdma -dd resource show qp").stdout


@full
def test_resources_show_an_srq(guest):
    server = guest.start("echo pid $$; exec ibv_srq_pingpong -d mthca0 --rx-depth 100 --num-qp 1")
    pid = server.wait_for(r"pid (\d+)\n")[1]
    guest.run("lab-await tcp 18515")
    [srq] = resources(guest, "srq", pid)
    assert srq["depth"] > 100 and srq["stride"] >= 32 and "hw_srqn" in srq


def test_devlink_info(guest):
    card = Card(guest)
    info = json.loads(guest.run(f"devlink -j dev info {card.handle}").stdout)["info"][card.handle]
    chip, board, firmware = guest.run(f"cd {SYSFS}; cat hca_type board_id fw_ver").stdout.split()
    assert info["driver"] == "ib_mthca"
    assert info["versions"] == {"fixed": {"asic.id": chip, "board.id": board},
                                "running": {"fw": firmware}}


@full
def test_trace_cmd_records_and_prints_each_tracepoint(guest):
    card = Card(guest)
    guest.run("trace-cmd start -e ib_mthca; fault_victim overrun")
    card.fault("catas type=uplink")
    card.await_recovery()
    report = guest.run("""cd /tmp; trace-cmd stop; trace-cmd extract >/dev/null 2>&1
        trace-cmd report; trace-cmd reset; lab-sm start""").stdout
    for line in (r"mthca_command: +\S+ SW2HW_CQ modifier=0x\w+ status=OK latency_ns=[1-9]",
                 r"mthca_event: +\S+ cq_error eqn=\d+", r"mthca_cq_error: +\S+ cq_overrun",
                 r"mthca_qp_transition: +\S+ qpn=0x\w{6} RTR->RTS err=0",
                 r"mthca_fault: +\S+ uplink_bus_error", r"mthca_state: +\S+ recovering->running"):
        assert re.search(line, report)


@full
def test_port_counters_are_the_cards_own_by_default(guest):
    guest.run("hcactl 0 counters 1 xmit-data=0xffffffff; sleep 3")
    assert files(guest, "ports/1/counters")["port_xmit_data"] == SATURATED
    guest.run("perfquery -C mthca0 -P 1 -R")


@full
@pytest.mark.spoils
def test_wide_port_counters(guest):
    reload_module(guest, "wide_port_counters=1")
    card = Card(guest)
    # Three quarters each time: the driver must clear them in between, unasked.
    for _ in range(3):
        cleared = card.stats()["command_MAD_IFC"]
        guest.run("hcactl 0 counters 1 xmit-data=0xc0000000 rcv-packets=0xc0000000; sleep 5")
        assert card.stats()["command_MAD_IFC"] > cleared
    added = 3 * 0xc0000000

    def assert_wide():
        counts = files(guest, "ports/1/counters")
        for name in TRAFFIC:
            assert 0 < counts[name] - added * (name in ("port_xmit_data", "port_rcv_packets")) < 1e7

    assert_wide()
    assert perfquery(guest, "-x")["PortXmitData"] > added
    assert perfquery(guest)["PortXmitData"] == SATURATED
    guest.run("perfquery -C mthca0 -P 1 -R")
    assert perfquery(guest)["PortXmitData"] < 1e7

    card.fault("catas")
    card.await_recovery()
    guest.run("lab-sm start")
    assert_wide()
    guest.run("perfquery -C mthca0 -P 1 -x -R")
    assert perfquery(guest, "-x")["PortRcvPkts"] < 1e7
    assert guest.run("perfquery -C mthca0 -P 1 -x 1 3", check=False).status


@full
@pytest.mark.lab("--kernel debug --card {card},link-width=1 --card {card}")
def test_narrow_link(guest):
    log = guest.run("dmesg").stdout
    assert "Port 1: link up, 1X SDR" in log
    assert "Port 1: the link is only 1X, but the port allows 4X" in log


def test_the_driver_says_which_it_is(guest):
    version = re.match(r"\S+ \((.*?)\)", (CHECKOUT / "debian/changelog").read_text())[1]
    assert guest.run("modinfo -F version ib_mthca").stdout == f"{version}\n"
    reload_module(guest)
    assert f"This is the rewritten driver, version {version}" in guest.console()


def test_old_modprobe_lines_still_load(guest):
    reload_module(guest, "fmr_reserved_mtts=1024 tcp_segmentation=N reuse_rings=N "
                         "event_pause_us=0 cq_holdoff_us=0")
    assert guest.console().count("ib_mthca: unknown parameter") == 5
    guest.run("ibv_devinfo -d mthca0")
