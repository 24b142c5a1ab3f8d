# SPDX-License-Identifier: GPL-2.0-or-later
"""Subnet management: OpenSM, the diagnostic tools, and the events that they cause."""

import re

from mthca_lab.session import CommandFailed
from testbed.bench import Bench, expect

TOOLS = "-C mthca0 -P 1"


def _queries(bench: Bench) -> dict[str, str]:
    """Commands, each with what its output must match."""
    far = bench.far
    lid = int(far.read("ports/1/lid"), 16)
    guid = far.read("node_guid").replace(":", "")
    return {
        f"sminfo {TOOLS}": "SMINFO_MASTER",
        "ibstat mthca0 1": r"State: Active\s+Physical state: LinkUp",
        f"ibnetdiscover {TOOLS}": f"caguid=0x{guid.lstrip('0')}",
        f"iblinkinfo {TOOLS}": r"4X .*Active/ +LinkUp",
        f"smpquery {TOOLS} nodeinfo {lid}": rf"^Guid:\.+0x{guid}",
        f"smpquery {TOOLS} -D portinfo 0,1 1": rf"^Lid:\.+{lid}$",
        f"smpquery {TOOLS} pkeys {lid}": "0: 0xffff",
        f"smpquery {TOOLS} sl2vl {lid}": r"^ports: in +0, out +0: (\| ?\d+){16}",
        f"smpquery {TOOLS} vlarb {lid}": r"^WEIGHT: \|",
        f"saquery {TOOLS} NodeRecord {lid}": rf"node_guid\.+0x{guid}",
        f"saquery {TOOLS} PathRecord": rf"dlid\.+{lid}$",
        f"perfquery {TOOLS} {lid} 1": r"^PortRcvPkts:\.+[1-9]",
    }


def _ibping(bench: Bench) -> None:
    server = bench.far.start(f"exec ibping -C {bench.far.device} -P 1 --Server")
    ping = f"ibping {TOOLS} --flood --Lid {int(bench.far.read('ports/1/lid'), 16)}"
    try:
        bench.near.run(f"until {ping} --count 1 | grep -q ' 1 received'; do :; done", 60)
        expect("5 packets transmitted, 5 received", bench.near.run(f"{ping} --count 5").stdout)
    finally:
        server.kill()


def _node_description(bench: Bench) -> None:
    path = f"/sys/class/infiniband/{bench.far.device}/node_desc"
    before = bench.far.read("node_desc")
    bench.far.run(f"printf 'a new name' > {path}")
    expect(r"\.a new name$", bench.near.run(f"smpquery {TOOLS} -D nodedesc 0,1").stdout)
    bench.far.run(f"printf '%s' '{before}' > {path}")


def _counters_follow_traffic(bench: Bench) -> None:
    before = int(bench.near.read("ports/1/counters/port_xmit_packets"))
    bench.guest.run(f"lab-pingpong ud {bench.far.device} {bench.near.device} --events --iters 20")
    sent = int(bench.near.read("ports/1/counters/port_xmit_packets")) - before
    if sent < 20:
        raise CommandFailed(f"only {sent} of 20 packets were counted")


def diagnostics(bench: Bench) -> None:
    for command, pattern in _queries(bench).items():
        with bench.check(re.sub(rf" {TOOLS}| -D| [\d,]+| mthca0", "", command)):
            expect(pattern, bench.near.run(command).stdout)
    for name, action in (("ibping", _ibping), ("node description", _node_description),
                         ("port counters", _counters_follow_traffic)):
        with bench.check(name):
            action(bench)


def port_events(bench: Bench) -> None:
    """Act on the far card from the near one, and watch what the far card's users are told."""
    run = bench.guest.run
    lid = int(bench.far.read("ports/1/lid"), 16)
    guid = bench.near.read("ports/1/gids/0")[20:].replace(":", "")
    run("echo 'Default=0x7fff: ALL=full; Other=0x0123: ALL=full;' > /tmp/partitions")
    steps = {
        "ibportstate disable": (f"ibportstate {TOOLS} -D 0 1 disable", "PORT_ERR"),
        "ibportstate enable": (f"ibportstate {TOOLS} -D 0 1 enable; lab-sm start", "PORT_ACTIVE"),
        "LID change": (f"lab-sm stop; ibportstate {TOOLS} -D 0,1 1 lid {lid + 100}", "LID_CHANGE"),
        "P_Key change": (f"OSM_CACHE_DIR=/tmp opensm --once --guid 0x{guid} --log_file /tmp/log "
                         "--Pconfig /tmp/partitions", "PKEY_CHANGE", "CLIENT_REREGISTER"),
        "client reregistration": ("lab-sm start", "CLIENT_REREGISTER"),
    }
    # Events can come late, so a step waits for any that the next would take for its own.
    for name, (script, *events) in steps.items():
        watcher = bench.far.start(f"exec stdbuf -oL ibv_asyncwatch -d {bench.far.device}")
        with bench.check(name):
            watcher.wait_for("async event FD")
            run(script, 90)
            for event in events:
                watcher.wait_for(rf"IBV_EVENT_{event} \(\d+\), port 1", 60)
        watcher.kill()
        if bench.findings.failures():
            return  # Each step builds on the last.
    with bench.check("traffic afterwards"):
        run(f"lab-sm start; lab-pingpong rc {bench.far.device} {bench.near.device} --events")
