# SPDX-License-Identifier: GPL-2.0-or-later
"""iPXE has a driver of its own for the mem-free cards: a second opinion on the model."""

import subprocess
import time

import pytest

from mthca_lab import archive, cables, cache, host, machine, options, qemu

SCRIPT = """#!ipxe
ifopen net0 && echo port opened ||
:wait
iflinkwait --timeout 5000 net0 || goto wait
echo link is up
set net0/ip 192.168.77.2
set net0/netmask 255.255.255.0
:fetch
chain --timeout 5000 http://192.168.77.1/next || goto fetch
"""
SERVER = r"""
modprobe ib_ipoib
ip address add 192.168.77.1/24 dev ib0
ip link set ib0 up
printf 'HTTP/1.0 200 OK\r\n\r\n#!ipxe\necho fetched over IPoIB\nshell\n' > /tmp/reply
exec socat TCP-LISTEN:80,reuseaddr,fork 'SYSTEM:read line; cat /tmp/reply'
"""


def ipxe_image():
    def fetch(folder):
        with archive.opened("trixie") as trixie:
            trixie.unpack("iPXE", ["ipxe"], folder)

    return cache.ensure(cache.ROOT / "ipxe", "trixie", fetch) / "usr/lib/ipxe/ipxe.lkrn"


@pytest.mark.parametrize("model", ["sinai", pytest.param("arbel", marks=pytest.mark.full)])
def test_ipxe_fetches_a_script_over_ipoib(boot, tmp_path, model):
    card = f"--card {model},cable={tmp_path}/cable"
    image = ipxe_image()
    (tmp_path / "script").write_text(SCRIPT)
    [linux] = boot(f"--driver stock --no-sm --cpus 1 {card}")
    with cables.plugged(tmp_path / "cable") as plug:
        command = machine.hardware(options.parse(f"--cpus 1 {card}".split()), qemu.build(),
                                   {0: plug}, tmp_path)
        command += ["-machine", "graphics=off", "-kernel", image, "-initrd", tmp_path / "script"]
        with subprocess.Popen(host.tied_to_us(command, "KILL"),
                              pass_fds=[plug.socket.fileno()]) as ipxe:
            try:
                linux.run("lab-sm start", check=False)
                linux.start(SERVER)
                deadline = time.monotonic() + 90
                while (b"fetched over" not in (console := (tmp_path / "console.log").read_bytes())
                       and time.monotonic() < deadline):
                    time.sleep(0.2)
            finally:
                ipxe.kill()
    print(console.decode(errors="replace"), (tmp_path / "model.log").read_text())
    for milestone in (b"port opened", b"link is up", b"fetched over IPoIB"):
        assert milestone in console
