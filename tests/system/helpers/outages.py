# SPDX-License-Identifier: GPL-2.0-or-later
"""The kernel's clients on mthca0 and their servers on mthca1, writing while either card is away.

Both ends are in one guest, because only one guest can skip idle time.
"""

import itertools
import shlex
from dataclasses import dataclass

from helpers import storage
from helpers.cards import PARAMETERS, REPORTER, Card
from helpers.storage import CLIENT, SERVER
from testbed.bench import Bench
from testbed.storage import CONFIGFS

CONSUMERS = ("srp", "nfs", "nvme", "iser", "rds", "ipoib")
ENDS = {"client": 0, "server": 1}
# The seconds after which a client, by default, fails its I/O. The others wait for ever.
FAILS_AFTER = {"srp": 15, "iser": 120, "nvme": 600}
# SRP and NVMe give their disks up after this long.
LOSS_SECONDS = 600
PARTITIONS = "/etc/opensm/partitions.conf"
PKEY = "8012"
HOST_SECONDS = 600
# The debug kernel's reports about Linux itself: a part of the first line, and a part of the rest.
# Each comes at most once, and turns its checker's reports off for the rest of the boot.
NOT_OURS = (("circular locking", "rds_trans_sem -->"),
            ("check_unmap", "rds_dma_hdrs_free"),
            ("check_sync", "isert_create_send_desc"),
            ("irq lock inversion", "&sess->conn_lock --> &tpg->tpg_state_lock"))
FUNCTIONS = """
nap() { read -rt $1 <>/run/lab-sm/idle || true; }
recoveries() { read -r count </sys/class/infiniband/mthca$card/hw_counters/recoveries; }
await_recovery() {
    while recoveries; ((count == seen)); do ((SECONDS < 1500)); nap $1; done; seen=$count
}
"""


@dataclass
class Outcome:
    """Of one writer. The seconds count from the fault, and from the ports' return."""

    name: str
    failed: float | None
    resumed: float | None
    gone: bool


def _outcome(line):
    fields = dict(word.split("=") for word in line.split())
    failed, resumed = (None if fields[key] == "-1" else int(fields[key]) / 1000
                       for key in ("failed_ms", "resumed_ms"))
    return Outcome(fields["name"], failed, resumed, fields["gone"] == "1")


def write_partitions(*names):
    """A script that has OpenSM keep the default partition, and these."""
    return (f"mkdir -p /etc/opensm; printf '%s, ipoib : ALL=full;\\n' Default=0x7fff "
            f"{' '.join(names)} >{PARTITIONS}")


class Rig:
    def __init__(self, guest, consumers, partition=False):
        self.guest = guest
        self.bench = Bench([guest])
        self.cards = Card(guest, 0), Card(guest, 1)
        self.pkey = PKEY if partition else "ffff"
        self.seeds = itertools.count(1)
        self.streams = {}
        # What the latest outage's script printed.
        self.said = ""
        if partition:
            guest.run(f"""lab-sm stop; {write_partitions(f'Own=0x{PKEY}')}; lab-sm start
                for card in /sys/class/infiniband/*; do
                    until grep -x 0x{PKEY} $card/ports/1/pkeys/[0-3]; do sleep 0.2; done
                done""")
        guest.run(f"""modprobe brd rd_nr=4 rd_size=16384
                      mountpoint -q {CONFIGFS} || mount -t configfs none {CONFIGFS}""")
        if set(consumers) - {"srp", "ipoib"}:
            self._address_both_ends()
        for name in consumers:
            self._serve(name)
            self.log_in(name)

    def _add_interfaces(self, near, far):
        self.guest.run(f"""modprobe ib_ipoib; echo 1 >/proc/sys/net/ipv6/conf/default/disable_ipv6
            for end in 0:{near} 1:{far}; do
                for link in /sys/class/infiniband/mthca${{end%:*}}/device/net/ib*; do
                    [[ $(<$link/dev_port) == 0 ]] && break
                done
                ip link add link ${{link##*/}} name ${{end#*:}} up type ipoib pkey 0x{self.pkey}
            done""")

    def _address_both_ends(self):
        """Most consumers work only in the first network namespace, so both addresses are there.

        Without their local routes, rdma_cm takes each for a neighbour across the cable.
        """
        self._add_interfaces("client", "server")
        self.guest.run(f"""cd /proc/sys/net/ipv4
            echo 1 | tee ip_nonlocal_bind conf/{{client,server}}/{{accept_local,forwarding}}
            echo 0 | tee neigh/{{client,server}}/proxy_delay
            ip -batch - <<<'link set lo up
                address add {CLIENT} dev client
                address add {SERVER} dev server
                route add {SERVER} dev client src {CLIENT}
                route add {CLIENT} dev server src {SERVER}
                neighbour add proxy {CLIENT} dev client
                neighbour add proxy {SERVER} dev server
                route delete local {CLIENT} table local
                route delete local {SERVER} table local'
            until grep -q 1 /sys/class/net/client/carrier && grep -q 1 /sys/class/net/server/carrier
            do sleep 0.2; done""")

    def _serve(self, name):
        if name == "srp":
            storage.serve_srp(self.bench)
        elif name in ("nfs", "nvme", "iser"):
            getattr(storage, f"serve_{name}")(self.guest)

    def _connect_ipoib(self):
        self._add_interfaces("near", "far")
        self.guest.run("ip netns add far; ip link set far netns far")
        for number, (ip, link) in enumerate((("ip", "near"), ("ip -n far", "far")), 1):
            self.guest.run(f"""{ip} -batch - <<<'link set {link} type ipoib mode connected
                link set {link} mtu 65520 up
                address add 192.168.78.{number}/24 dev {link}'""")
        self.guest.run("""until ping -c 1 -W 1 192.168.78.2; do sleep 0.2; done
                          until rdma resource show qp | grep 'type RC.*ib_ipoib'; do sleep 0.2; done
                          """)

    def _connect_rds(self):
        self.guest.run(f"""modprobe rds_rdma
            rds_rdma write {SERVER} {CLIENT} 1 2>/tmp/rds & trap "kill $!" EXIT
            until grep bound /tmp/rds; do sleep 0.1; done; rds_rdma own {CLIENT} {SERVER} 1""")

    def _check(self):
        for problem in self.guest.take_problems():
            report = self.guest.console().partition(problem.removeprefix("kernel: "))[2][:8000]
            assert any(first in problem and rest in report for first, rest in NOT_OURS), problem

    def log_in(self, name):
        guest = self.guest
        match name:
            case "srp":
                stream = f"file {storage.log_in_srp(self.bench, self.pkey)} /dev/ram3"
            case "nvme":
                stream = f"file {storage.log_in_nvme(guest)} /dev/ram1"
            case "iser":
                stream = f"file {storage.log_in_iser(guest)} /dev/ram2"
            case "nfs":
                # The debug kernel has no later version, and version 3 mounts over TCP.
                storage.mount_nfs(guest, "4.0")
                guest.run("touch /mnt/nfs/file")
                stream = "file /mnt/nfs/file /srv/nfs/file"
            case "rds":
                self._connect_rds()
                stream = f"rds {CLIENT} {SERVER}"
            case "ipoib":
                self._connect_ipoib()
                stream = "tcp /run/netns/far 192.168.78.2"
        self.streams[name] = stream
        self._check()

    def outage(self, end, script="", fault="catas", before=""):
        """Inject the fault amid writes, run the script, and wait until all write again.

        The guest's clock races between two commands, so this is one. The scripts have $card,
        $handle, "nap SECONDS" and "await_recovery SECONDS-BETWEEN-LOOKS". No client may give up
        before its own timeout.
        """
        print(f"{end}: {before}; {fault}; {script}")
        card = self.cards[ENDS[end]]
        streams = " ".join(f"{name} {stream}" for name, stream in self.streams.items())
        writing = self.guest.start(f"""set -a; card={card.index} handle={card.handle}
            script={shlex.quote(FUNCTIONS + script)}
            seen=$(</sys/class/infiniband/mthca$card/hw_counters/recoveries)
            {before}
            checked_writes {next(self.seeds)} $card '{fault}' 'exec bash -ec "$script" >&2' \\
                {streams}""")
        result = writing.wait(HOST_SECONDS, check=False)
        self._check()
        assert not result.status, result.output
        outcomes = [_outcome(line) for line in result.stdout.splitlines()]
        assert {each.name for each in outcomes} == set(self.streams)
        for each in outcomes:
            assert each.failed is None or each.failed >= FAILS_AFTER.get(each.name, 1e9), each
        self.said = result.stderr
        return outcomes

    def settle(self):
        """Withdraw all faults, and wait until the driver has forgiven the resets."""
        self.guest.run("hcactl 0 clear; hcactl 1 clear; lab-sm start 600", HOST_SECONDS)
        health = [card.diagnose() for card in self.cards]
        assert [each["state"] for each in health] == ["running", "running"]
        self.guest.run(f"sleep {10 * max(each['strikes'] for each in health)}")

    def keep_dying(self, end):
        """The back-off after the fourth death covers ib_srp's first reconnect."""
        self.outage(end, "for i in 1 2 3; do nap 3.15; recoveries; seen=$count; "
                         "hcactl $card fault catas; done; await_recovery 0.5")
        self.settle()

    def reset_slowly(self, end, seconds):
        self.outage(end, "await_recovery 1",
                    before=f"hcactl $card fault reset-fails ms={seconds}000")
        self.settle()

    def leave_dead(self, end, seconds):
        switch = f"{PARAMETERS}/catas_reset_disable"
        outcomes = self.outage(
            end, f"nap {seconds}; echo 0 >{switch}; devlink health recover $handle {REPORTER}",
            before=f"echo 1 >{switch}")
        self.settle()
        for name in sorted({each.name for each in outcomes if each.gone}):
            assert seconds >= LOSS_SECONDS
            self.log_in(name)
        if any(each.name == "iser" and each.failed for each in outcomes):
            # The SCSI layer leaves the age of a command that it has failed to its tag's next one,
            # which would time out at the next fault. A new session has new tags.
            self.streams["iser"] = f"file {storage.log_in_iser_again(self.guest)} /dev/ram2"
