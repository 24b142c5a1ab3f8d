# SPDX-License-Identifier: GPL-2.0-or-later
"""The recipes of Documentation/server.rst that need no boot. test_boot.py has the others."""

import re
from pathlib import Path

import pytest

from helpers import manual, storage
from helpers.cards import Card, finish_holder, full, parameter, start_holder
from helpers.manual import follow
from helpers.outages import ENDS, Rig
from testbed.storage import CONFIGFS, await_disk

RECIPES = manual.recipes("server")
# Cards 0 and 2 are the server's. Each is cabled to one of its peer's, 1 and 3.
two_pairs = pytest.mark.lab("--icount" + " --card {card}" * 4)


def test_every_recipe_is_followed():
    source = Path(__file__).read_text() + Path(__file__).with_name("test_boot.py").read_text()
    assert RECIPES and set(RECIPES) == set(re.findall(r'follow\(\w+, "([^"]+)"', source))


def await_true(guest, condition):
    guest.run(f"until {condition}; do ((SECONDS < 90)); sleep 0.5; done", 300)


def offer_disk(guest, pairs):
    """One disk, from each target card to its initiator card."""
    store = f"{CONFIGFS}/target/core/fileio_0/disk"
    guest.run(f"""lab-sm start; modprobe -a target_core_file ib_srpt sd_mod
        mountpoint -q {CONFIGFS} || mount -t configfs none {CONFIGFS}
        mkdir -p {store}; truncate -s 32M /tmp/disk
        echo fd_dev_name=/tmp/disk,fd_dev_size=$((32 << 20)) >{store}/control
        echo 1234abcd >{store}/wwn/vpd_unit_serial; echo 1 >{store}/enable""")
    for initiator, target in pairs:
        guest.run(f"""guid() {{ cut -c21- /sys/class/infiniband/$1/ports/1/gids/0; }}
            portal={CONFIGFS}/target/srpt/$(guid {target})/tpgt_1
            acl=$portal/acls/$(guid {initiator}); mkdir -p $portal/lun/lun_0 $acl/lun_0
            ln -s {store} $portal/lun/lun_0/disk; ln -s $portal/lun/lun_0 $acl/lun_0/disk
            echo 1 >$portal/enable""")


def srp_timeouts(guest):
    return guest.run("udevadm settle; cd /sys/class/srp_remote_ports/*; "
                     "echo $(<reconnect_delay) $(<fast_io_fail_tmo)").stdout.strip()


@pytest.mark.parametrize("timing", ["none", pytest.param("published", marks=full)])
def test_srp_writes_again_within_three_seconds_of_active(boot, timing):
    [guest] = boot(f"--icount --timing {timing}")
    guest.run("lab-udev")
    rig = Rig(guest, ["srp"])
    guest.run("udevadm settle")
    # The port returns at different times between two tries.
    for before in ("", *(f"hcactl 0 fault reset-fails ms={ms}" for ms in (1700, 2400, 3100, 6000))):
        # A new OpenSM sweeps only after the reset. One that sweeps during it is 10 s late.
        for writer in rig.outage("client", before=f"lab-sm stop; lab-sm start; {before or ':'}"):
            assert writer.failed is None and writer.resumed <= 3
        rig.settle()


@full
@pytest.mark.parametrize("driver, logins", [
    ("ours", {"": "2 15", "reconnect_delay=7": "7 15", "fast_io_fail_tmo=5": "10 5",
              "fast_io_fail_tmo=off": "10 off"}),
    ("stock", {"": "10 15"})])
def test_the_srp_rule_changes_only_the_defaults_and_only_for_this_driver(boot, driver, logins):
    [guest] = boot(f"--icount --driver {driver}")
    offer_disk(guest, [("mthca0", "mthca1")])
    for options, timeouts in logins.items():
        guest.run(f"lab-udev; modprobe ib_srp {options}; srp_daemon -e -o -i mthca0 -p 1")
        assert srp_timeouts(guest) == timeouts
        guest.run("rmmod ib_srp")


@full
@pytest.mark.parametrize("end", ENDS)
def test_one_card_keeps_its_file_system(boot, end):
    [guest] = boot("--icount")
    rig = Rig(guest, [])
    storage.serve_srp(rig.bench)
    guest.run("lab-udev; sysctl kernel.hung_task_timeout_secs=0")
    follow(guest, "/etc/modprobe.d/srp-one-path.conf")
    follow(guest, "/etc/udev/rules.d/90-srp-one-path.rules")
    guest.run("udevadm control --reload; modprobe ib_srp; srp_daemon -e -o -i mthca0 -p 1")
    disk = await_disk(guest, "/sys/block/sd?")
    guest.run(f"""udevadm settle; grep -x 600 /sys/block/sd?/device/timeout
                  mke2fs -qF -t ext4 {disk}; mount -m {disk} /mnt; touch /mnt/file""")
    rig.streams["ext4"] = "file /mnt/file /mnt/file"

    rig.outage(end, fault="hang")
    rig.settle()
    rig.keep_dying(end)
    rig.reset_slowly(end, 45)
    rig.leave_dead(end, 9 * 60)
    guest.run("grep '/mnt ext4 rw,' /proc/mounts; umount /mnt; e2fsck -nf /dev/ram3")
    assert "I/O error" not in guest.console()


def await_paths(guest, count):
    await_true(guest, f"[ $(multipath -ll | grep -c 'active *ready') = {count} ]")


def log_in_on_two_paths(guest):
    offer_disk(guest, [("mthca0", "mthca1"), ("mthca2", "mthca3")])
    # What Debian's services do at boot.
    guest.run("lab-udev; modprobe dm_multipath")
    guest.start("exec multipathd -d")
    await_true(guest, "multipathd show daemon | grep idle")
    follow(guest, "/etc/modprobe.d/ib_srp.conf")
    follow(guest, "/etc/multipath.conf")
    guest.run("""modprobe ib_srp; multipathd reconfigure
                 for device in mthca0 mthca2; do srp_daemon -e -o -i $device -p 1; done""")
    await_paths(guest, 2)
    return "/dev/mapper/" + guest.run("udevadm settle; multipath -l -v1").stdout.strip()


@full
def test_multipath_leaves_a_silent_target_five_seconds_after_the_error(boot):
    [guest] = boot("--icount --param catas_reset_disable=1" + " --card sinai" * 4)
    disk = log_in_on_two_paths(guest)
    guest.run(f"""hcactl 1 fault hang
        for i in 1 2 3 4; do dd if=/dev/zero of={disk} bs=1M count=2 oflag=direct & done; wait
        echo all is written >/dev/kmsg""", 300)
    error, written = (float(guest.wait_for_console(rf"\[ *([\d.]+)\] .*{text}")[1])
                      for text in ("ib_srp: failed", "all is written"))
    assert 5 <= written - error < 6


@full
@pytest.mark.spoils
@two_pairs
def test_multipath_keeps_a_disk_through_the_death_of_either_card_and_of_both(guest):
    cards = Card(guest, 0), Card(guest, 2)
    disk = log_in_on_two_paths(guest)
    assert "ib_srp: enabling unsafe global rkey" not in guest.console()

    def write(name, fault):
        return guest.start(f"""head -c 2M /dev/urandom >/tmp/{name}
            dd if=/tmp/{name} of=/mnt/{name} bs=64K count=4 oflag=direct status=none; {fault}
            dd if=/tmp/{name} of=/mnt/{name} bs=64K oflag=direct conv=fsync status=none""")

    assert guest.run("cat /sys/class/srp_remote_ports/*/{fast_io_fail,dev_loss}_tmo"
                     ).stdout.split() == ["5", "5", "off", "off"]
    guest.run(f"mke2fs -qF -t ext4 -E nodiscard {disk}; mount -m {disk} /mnt")
    with parameter(guest, "catas_reset_disable", 1):
        for card in cards:
            write(card.name, f"hcactl {card.index} fault catas").wait(300)
            await_paths(guest, 1)
            assert card.diagnose()["state"] == "dead"
            card.health("recover")
            await_paths(guest, 2)

        writer = write("both", "hcactl 0 fault catas; hcactl 2 fault catas")
        await_paths(guest, 0)
        guest.run("sleep 30")
        assert writer.running
        cards[0].health("recover")
        writer.wait(300)
    # As the target has it.
    guest.run("""umount /mnt; e2fsck -nf /tmp/disk
        for name in mthca0 mthca2 both; do debugfs -R "cat $name" /tmp/disk | cmp - /tmp/$name; done
        """)


@full
def test_a_card_is_unbound_under_a_mounted_disk_and_a_running_job(boot):
    [guest] = boot("--icount")
    offer_disk(guest, [("mthca0", "mthca1")])
    guest.run("""modprobe ib_srp; srp_daemon -e -o -i mthca0 -p 1
        until [ -b /dev/sda ]; do sleep 0.2; done; mke2fs -qF -t ext4 /dev/sda
        mount -m /dev/sda /mnt; echo before >/mnt/file; sync""")
    holder = start_holder(guest)
    assert "in use" in guest.run("modprobe -r ib_mthca", check=False).stderr
    guest.run(f"echo {Card(guest).address} >/sys/bus/pci/drivers/ib_mthca/unbind")
    finish_holder(guest, holder)
    assert guest.run("echo after | dd of=/mnt/file conv=fsync", check=False).status


@full
@pytest.mark.parametrize("vectors, channels", [(0, 5), (1, 4)])
def test_more_vectors_mean_more_srp_channels(boot, vectors, channels):
    [guest] = boot(f"--cpus 5 --param num_comp_vectors={vectors}")
    offer_disk(guest, [("mthca0", "mthca1")])
    guest.run("modprobe ib_srp; srp_daemon -e -o -i mthca0 -p 1")
    assert guest.run("cat /sys/class/scsi_host/*/ch_count").stdout == f"{channels}\n"


@full
@pytest.mark.spoils
@pytest.mark.lab("--icount --no-sm --card {card}")
def test_udev_raises_an_alert(guest):
    card = Card(guest)
    syslog = guest.start("exec socat -u UNIX-RECV:/dev/log -")
    guest.run("lab-udev; until [ -S /dev/log ]; do sleep 0.1; done")
    follow(guest, "/etc/udev/rules.d/90-mthca-alert.rules")
    follow(guest, "udev")

    def alerts():
        guest.run("udevadm settle; logger end")
        syslog.wait_for(r"end$")
        # 26 is daemon.crit.
        return re.findall(rf"<26>[^<]* mthca-alert: {card.address} ([^<]*)", syslog.output)

    card.fault("catas type=parity")
    card.await_recovery()
    guest.clear_console()
    card.health("test")
    card.await_recovery()
    assert alerts() == ["is dead; latest fault 1, parity_error", "is dead; latest fault 2, test"]
    card.fault("hang")
    syslog.wait_for("is unresponsive")


def scrape(guest):
    text = guest.run("""/usr/local/sbin/mthca-metrics; exec 3<>/dev/tcp/127.0.0.1/9100
        printf 'GET /metrics HTTP/1.0\\r\\n\\r\\n' >&3; cat <&3""").stdout
    return {name: float(value) for name, value in re.findall(r"^([a-z]\S+) (\S+)$", text, re.M)}


@full
@two_pairs
def test_node_exporter_serves_what_to_alert_on(guest):
    card, other = Card(guest, 0), Card(guest, 2)
    guest.run("lab-sm start; mkdir -p /etc/cron.d")
    follow(guest, "/usr/local/sbin/mthca-metrics")
    follow(guest, "metrics")
    # With cron's own PATH.
    guest.run("""rm /var/lib/prometheus/node-exporter/mthca.prom
        env -i PATH=/usr/bin:/bin sh -c "$(cut -d' ' -f7- /etc/cron.d/mthca)"
        test -s /var/lib/prometheus/node-exporter/mthca.prom""")
    guest.start("exec prometheus-node-exporter --web.listen-address 127.0.0.1:9100")
    guest.run("lab-await tcp 9100")

    before = scrape(guest)
    advised = set(re.findall(r"``((?:mthca|node)_\w+)``",
                             manual.section("server", "What to alert on")))
    assert advised and advised <= {name.partition("{")[0] for name in before}
    assert before["node_textfile_scrape_error"] == 0
    assert before['node_infiniband_state_id{device="mthca0",port="1"}'] == 4

    label = f'card="{card.address}"'
    running, recoveries = f"mthca_running{{{label}}}", f"mthca_recoveries_total{{{label}}}"
    parity = f'mthca_faults_total{{{label},cause="parity_error"}}'
    with parameter(guest, "catas_reset_disable", 1):
        card.fault("catas type=parity")
        card.await_log("Automatic recovery is off")
        dead = scrape(guest)
    assert (before[running], dead[running], dead[parity] - before[parity]) == (1, 0, 1)
    assert dead[f'mthca_running{{card="{other.address}"}}'] == 1

    card.health("recover")
    back = scrape(guest)
    assert (back[running], back[recoveries] - before[recoveries]) == (1, 1)
    guest.run("lab-sm start")


@full
def test_old_firmware(boot):
    [guest] = boot("--icount --no-sm --card sinai,firmware=1.0.800")
    log = guest.run("dmesg").stdout
    quoted = re.findall(r"^  (ib_mthca .*)", manual.section("server", "Old firmware"), re.M)
    assert quoted and all(line in log for line in quoted)
    address = Card(guest).address

    def can_map():
        return not guest.run(f"""python3 -c 'import mmap, os, sys
mmap.mmap(os.open(sys.argv[1], os.O_RDWR), 4096)' /sys/bus/pci/devices/{address}/resource0""",
                             check=False).status

    assert not can_map()
    noted = follow(guest, "firmware-unbind", card=address)
    assert "board.id" in noted and "fw 1.0.800" in noted
    assert can_map()
    assert "Cannot open Device" in guest.run(f"mstflint -d {address} query", check=False).output
    guest.run("hcactl 0 fault changed what=firmware")
    assert "fw 1.0.801" in follow(guest, "firmware-bind", card=address)
    guest.run("ibv_devinfo -d mthca0")
