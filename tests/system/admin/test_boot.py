# SPDX-License-Identifier: GPL-2.0-or-later
"""The recipes of Documentation/server.rst that last: follow them, reboot, and inject faults.

host1 is the server, and is set up once. Each test sets up host2 anew as its client.
"""

import pytest

from helpers.cards import full, parameter
from helpers.manual import follow

PACKAGES = ("network-manager,dnsmasq-base,targetcli-fb,srptools,multipath-tools,"
            "nfs-kernel-server,nfs-common,initramfs-tools")
SERVER, CLIENT = "192.0.2.1", "192.0.2.2"
CONNECTED = {"mode": "connected", "mtu": "65520"}
DATAGRAM = {"mode": "datagram", "mtu": "2044"}
RECOVER = "devlink health recover pci/0000:0{}:00.0 reporter fw_fatal"
# The switch's port for the client's second card.
SECOND_CABLE = "hcactl switch1 link 4"

pytestmark = full
two_hosts = pytest.mark.lab("--init systemd --hosts 2 --card sinai --card sinai --no-sm "
                            f"--provider stock --package {PACKAGES}")


def eventually(host, condition):
    return host.run(f"until {condition}; do ((SECONDS < 240)); sleep 1; done", 300).stdout


def add_service(host, name, command, unit="", service=""):
    host.run(f"""printf '%s\\n' [Unit] {unit} [Service] {service} 'ExecStart={command}' \\
        [Install] WantedBy=multi-user.target >/etc/systemd/system/{name}.service
        systemctl enable --no-reload {name}""")


def set_up_server(server, client):
    server.run("""systemctl disable --no-reload NetworkManager srp_daemon multipathd
        truncate -s 32M /srv/disk; modprobe loop; losetup /dev/loop0 /srv/disk""")
    add_service(server, "disk", 'sh -c "modprobe loop; losetup /dev/loop0 /srv/disk"',
                "Before=rtslib-fb-targetctl.service", "Type=oneshot")
    add_service(server, "dhcp", "dnsmasq -k --port=0 --no-ping --dhcp-range=192.0.2.50,192.0.2.99")
    follow(server, "opensm", device="ibp1s0")
    follow(server, "networkd", link="ibs1", address=f"{SERVER}/24", **CONNECTED)
    follow(server, "srp-target", device="ibp1s0", disk="/dev/loop0",
           clients=client.run("ibstat -p").stdout)
    follow(server, "nfs-server", clients="192.0.2.0/24")
    server.run("chmod 777 /srv/nfs")
    server.reboot()


def hosts(guest):
    """Return the server, and a client whose next boot has nothing of an earlier test's."""
    server, client = guest.hosts.values()
    if server.run("test -e /srv/disk", check=False).status:
        set_up_server(server, client)
    client.run(f"""{SECOND_CABLE} up; umount -a -O _netdev; umount -a -t nfs,nfs4; : >/etc/fstab
        systemctl stop srp_daemon 'srp_daemon_port@*' multipathd""")
    eventually(client, "multipath -F; modprobe -r ib_srp")
    client.run("""systemctl disable --no-reload systemd-networkd{,-wait-online@ibs1} \\
            nfs-server rtslib-fb-targetctl
        systemctl enable --no-reload NetworkManager
        rm -f /etc/{modprobe.d/*{srp,storage}*,udev/rules.d/*,multipath.conf,multipath/wwids} \\
            /etc/systemd/{network/*,system/*-daemon.service} /boot/initrd.img-* \\
            /etc/NetworkManager/{conf.d,system-connections}/*
        systemctl start NetworkManager; nmcli connection reload""")
    return server, client


def carries(client, mode, mtu):
    eventually(client, f"ping -c 1 -W 2 -M do -s {int(mtu) - 28} {SERVER}")
    assert client.run("cat /sys/class/net/ibs1/{mode,mtu}").stdout.split() == [mode, mtu]


def addresses(host):
    return host.run("ip -4 -brief address show ibs1").stdout.split()[2:3]


def long_outage(host):
    """Longer than NetworkManager waits for a carrier. The address must stay."""
    before = addresses(host)
    with parameter(host, "catas_reset_disable", 1):
        host.run("hcactl 0 fault catas")
        eventually(host, "grep -x 0 /sys/class/net/ibs1/carrier")
        host.run("sleep 8")
        assert before and addresses(host) == before
        host.run(RECOVER.format(1))


def start_writer(client, folders):
    """Write until /run/stop appears. Then each folder has a copy of /tmp/data."""
    writer = client.start(f"""rm -f /run/stop; until [ -e /run/stop ]; do
            head -c 256K /dev/urandom >/tmp/data
            for folder in {folders}; do
                dd if=/tmp/data of=$folder/file bs=64K oflag=direct conv=fsync status=none
            done; echo round; sleep 1
        done""")
    goes_on(writer)
    return writer


def goes_on(writer):
    writer.wait_for(rf"(round\n){{{writer.output.count('round') + 2}}}", 300)


def finish(writer, server, client):
    """Return the checksum of the data, which the target's disk must hold."""
    client.run("touch /run/stop")
    writer.wait()
    written = client.run("umount /data; cksum </tmp/data").stdout
    assert server.run("sync; e2fsck -nf /srv/disk >&2; debugfs -R 'cat file' /srv/disk | cksum"
                      ).stdout == written
    return written


def find_disk(client, pattern):
    """Log in, as a reboot would, and make a file system."""
    client.run("modprobe ib_srp; udevadm settle; systemctl start srp_daemon")
    disk = eventually(client, f"compgen -G '{pattern}'").split()[0]
    client.run(f"mke2fs -qF -t ext4 -E nodiscard {disk}")
    return disk


@two_hosts
def test_storage_and_daemons_on_one_card(guest):
    server, client = hosts(guest)
    client.run(f"{SECOND_CABLE} down")
    follow(client, "/etc/NetworkManager/conf.d/ipoib.conf")
    follow(client, "network-manager", link="ibs1", address=f"{CLIENT}/24", **CONNECTED)
    follow(client, "/etc/modprobe.d/srp-one-path.conf")
    follow(client, "/etc/udev/rules.d/90-srp-one-path.rules")
    follow(client, "srp-fstab", disk=find_disk(client, "/dev/disk/by-id/wwn-*"))
    follow(client, "nfs-client", server=SERVER)
    follow(client, "/etc/udev/rules.d/90-mthca-restart.rules")
    for name, port in (("my-daemon", 7001), ("other-daemon", 7002)):
        add_service(client, name, f"ibv_ud_pingpong -d ibp1s0 -e -n 5 -p {port}")
    client.reboot()

    carries(client, **CONNECTED)
    assert "proto=rdma" in client.run("findmnt /data && findmnt /mnt/nfs").stdout
    assert client.run("cat /sys/class/srp_remote_ports/*/fast_io_fail_tmo "
                      "/sys/block/sd?/device/timeout").stdout == "600\n600\n"
    client.run("systemctl restart my-daemon other-daemon; lab-await tcp 7001; lab-await tcp 7002")
    writer = start_writer(client, "/data /mnt/nfs")
    for host in (client, server):
        long_outage(host)
        goes_on(writer)
    assert finish(writer, server, client) == server.run("cksum </srv/nfs/file").stdout
    carries(client, **CONNECTED)

    ask = f"timeout 20 ibv_ud_pingpong -d ibp1s0 -e -n 5 {CLIENT} -p"
    server.run(f"{ask} 7001")
    assert server.run(f"{ask} 7002", check=False).status


@two_hosts
@pytest.mark.parametrize("manager", ["networkd", "NetworkManager"])
def test_an_address_by_dhcp(guest, manager):
    _, client = hosts(guest)
    if manager == "networkd":
        client.run("systemctl disable --no-reload NetworkManager")
        follow(client, "networkd", link="ibs1", address="", **DATAGRAM)
    else:
        follow(client, "/etc/NetworkManager/conf.d/ipoib.conf")
        follow(client, "network-manager", link="ibs1", address="", **DATAGRAM)
    client.reboot()
    carries(client, **DATAGRAM)
    assert "dynamic" in client.run("ip -4 address show ibs1").stdout
    long_outage(client)
    carries(client, **DATAGRAM)


@two_hosts
def test_a_bond_and_multipath_on_two_cards_with_the_driver_in_the_initramfs(guest):
    server, client = hosts(guest)
    follow(client, "/etc/NetworkManager/conf.d/ipoib.conf")
    follow(client, "bond", link="ibs1", backup="ibs2", address=f"{CLIENT}/24")
    follow(client, "/etc/modprobe.d/ib_srp.conf")
    follow(client, "/etc/multipath.conf")
    client.run("systemctl start multipathd")
    follow(client, "srp-fstab", disk=find_disk(client, "/dev/mapper/3*"))
    client.run("touch /boot/initrd.img-$(uname -r)")  # A server's kernel comes with one.
    follow(client, "initramfs")
    client.reboot()

    log = client.run("dmesg").stdout
    assert log.index("ib_mthca: This is the rewritten driver") < log.index("EXT4-fs (vda)")
    assert "/dev/mapper/" in client.run("findmnt /data").stdout
    server.start("exec socat TCP-LISTEN:7000,reuseaddr EXEC:cat")
    server.run("lab-await tcp 7000")
    eventually(client, f"ping -c 1 -W 2 {SERVER}")
    echoes = client.start(f"while sleep 1; do echo round; done | socat - TCP:{SERVER}:7000")
    writer = start_writer(client, "/data")
    with parameter(client, "catas_reset_disable", 1):
        for card, survivor in ((0, "ibs2"), (1, "ibs1")):
            eventually(client, "[ $(multipath -ll | grep -c 'active *ready') = 2 ] && "
                               "[ $(grep -c 'Status: up' /proc/net/bonding/bond-ib) = 3 ]")
            client.run(f"hcactl {card} fault catas")
            eventually(client, f"grep -x {survivor} /sys/class/net/bond-ib/bonding/active_slave")
            goes_on(writer)
            goes_on(echoes)
            client.run(RECOVER.format(card + 1))
    finish(writer, server, client)


def test_ipoib_cannot_join_a_group_with_an_mtu_of_4096(boot):
    [guest] = boot("--icount --no-sm")
    carriers = [guest.run(f"""mkdir -p /etc/opensm
        echo 'Default=0x7fff, ipoib, mtu={mtu} : ALL=full;' >/etc/opensm/partitions.conf
        lab-sm start; modprobe ib_ipoib; ip link set ib1 up; sleep 20
        cat /sys/class/net/ib1/carrier; rmmod ib_ipoib; lab-sm stop""").stdout for mtu in (5, 4)]
    assert carriers == ["0\n", "1\n"]
