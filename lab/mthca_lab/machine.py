# SPDX-License-Identifier: GPL-2.0-or-later
"""The virtual machine, as QEMU's command line."""

import re
from pathlib import Path

from . import LabError, host
from .boards import BOARDS
from .cables import Plug
from .options import RESERVED_KEYS, Card, Options
from .qemu import Qemu
from .topology import MAX_CARDS

# Each card hangs below one function of this slot, so Linux finds the cards in order
# and they share one INTx line.
CARD_SLOT = 0x10
# Keys of --card that describe the machine around the card.
WIRING_KEYS = ("cable", "high-bars", "bridge")

KERNEL_ARGUMENTS = (
    "loglevel=7", "printk.devkmsg=on", "panic=-1", "oops=panic",
    "kasan_multi_shot", "nokaslr", "mitigations=off", "cryptomgr.notests",
    # A kernel without ASPM does not ask the firmware for hot-plug and AER.
    "pcie_ports=native",
    # A busy host makes the guest look stuck.
    "watchdog_thresh=30", "rcupdate.rcu_cpu_stall_timeout=60",
)
SYSTEMD_ARGUMENTS = (
    "root=/dev/vda", "rw", "systemd.mask=serial-getty@ttyS0.service",
    "systemd.mask=getty.target", "systemd.condition_needs_update=no",
    # An emulated boot on a busy host can take longer than the usual 90 s.
    "systemd.default_timeout_start_sec=300", "systemd.default_device_timeout_sec=300",
)


def _escaped(path: Path) -> str:
    return str(path).replace(",", ",,")


def check_card_keys(options: Options, qemu: Qemu) -> None:
    keys = {key for card in options.cards for key in card.keys}
    if keys:
        listing = host.output([qemu.binary, "-device", "infinihost,help"])
        known = {*re.findall(r"^\s+([\w-]+)=", listing, re.MULTILINE), *WIRING_KEYS}
        generic = host.output([qemu.binary, "-device", "i82801b11-bridge,help"])
        known -= {*re.findall(r"^\s+([\w-]+)=", generic, re.MULTILINE), *RESERVED_KEYS}
        for key in sorted(keys - known):
            raise LabError(f"cards have no key '{key}'; they have {', '.join(sorted(known))}")


def _switch(card: Card, key: str, default: str) -> bool:
    value = card.keys.get(key, default)
    if value not in ("on", "off", "1", "0"):
        raise LabError(f"{key}={value}: expected on or off")
    return value in ("on", "1")


def _slot(index: int, card: Card, express: bool) -> list[str]:
    """The devices between the root bus and a card, whose bus is called slotINDEX."""
    number = index + 1
    # pseries gives no bus number to a bridge that shares its slot.
    top = (f"addr={CARD_SLOT:#x}.{index},multifunction=on" if express
           else f"addr={CARD_SLOT + index:#x}")
    high_bars = _switch(card, "high-bars", "off")
    if high_bars:  # The firmware must place a window this large above 4 GiB.
        top += ",pref64-reserve=4G"
    plain = f"pci-bridge,{top},chassis_nr={number},shpc=off"
    if card.model != "tavor":
        if "bridge" in card.keys:
            raise LabError("only tavor has the key 'bridge'")
        if not express:
            return [f"{plain},id=slot{index}"]
        return [f"pcie-root-port,id=slot{index},{top},chassis={number},slot={number},io-reserve=0"]
    if not _switch(card, "bridge", "on"):
        return [f"{plain},id=slot{index}"]
    own = f"infinihost-bridge,id=slot{index},chassis_nr={MAX_CARDS + number}"
    if high_bars:
        return [f"{plain},id=above{index}", f"{own},bus=above{index},addr=0"]
    return [f"{own},{top}"]


def _card(options: Options, index: int, plugs: dict[int, Plug]) -> list[str]:
    card = options.cards[index]
    properties = {"id": f"card{index}", "bus": f"slot{index}", "addr": "0", "model": card.model,
                  "index": str(index), "seed": str(options.seed), **options.timing}
    arguments = []
    if options.peer_of(index) == index - 1 and index not in plugs:
        properties["peer"] = str(index - 1)
    if plug := plugs.get(index):
        role = ",server=on,wait=off" if plug.first else ""
        arguments += ["-chardev", f"socket,id=cable{index},fd={plug.socket.fileno()}{role}"]
        properties["cable"] = f"cable{index}"
        if not plug.first:
            properties["guid-base"] = str(MAX_CARDS)
    if options.explain:
        properties["explain"] = "1"
    properties |= {key: value for key, value in card.keys.items() if key not in WIRING_KEYS}
    device = ",".join(["infinihost", *(f"{key}={value}" for key, value in properties.items())])
    for description in (*_slot(index, card, BOARDS[options.arch].express), device):
        arguments += ["-device", description]
    return arguments


def hardware(options: Options, qemu: Qemu, plugs: dict[int, Plug], logs: Path) -> list[str]:
    """QEMU with the cards and a console, but nothing to boot."""
    arguments = [
        str(qemu.binary), "-nodefaults", "-no-user-config", "-display", "none",
        "-action", "reboot=reset" if options.init == "systemd" else "reboot=shutdown",
        *BOARDS[options.arch].hardware(options),
        "-accel", options.accel, "-smp", str(options.cpus), "-m", f"{options.memory_mib}M",
        "-chardev", f"file,id=console,path={_escaped(logs / 'console.log')}",
        "-serial", "chardev:console",
    ]
    for folder in qemu.firmware:
        arguments += ["-L", str(folder)]
    if options.icount:
        arguments += ["-icount", "shift=0,sleep=off"]
    pcap = f",pcap={_escaped(options.pcap)}" if options.pcap else ""
    arguments += ["-device", f"infinihost-lab,log={_escaped(logs / 'model.log')}{pcap}"]
    for index in range(len(options.cards)):
        arguments += _card(options, index, plugs)
    return arguments


def monitor(fd: int) -> list[str]:
    return ["-chardev", f"socket,id=monitor,fd={fd}", "-mon", "monitor,mode=control"]


def linux(options: Options, image: Path, root: Path, extras: Path | None, payload: Path,
          channel_fd: int) -> list[str]:
    """What to add to the hardware to boot the guest."""
    systemd = options.init == "systemd"
    kernel_arguments = [*BOARDS[options.arch].kernel_arguments(options), *KERNEL_ARGUMENTS,
                        *(SYSTEMD_ARGUMENTS if systemd else ["net.ifnames=0"]), *options.append]
    if options.driver == "stock":
        # It relies on zeroed allocations, which Debian's kernels give and ours do not.
        kernel_arguments.append("init_on_alloc=1")
    if options.iommu:
        kernel_arguments.append("iommu.strict=1")
    arguments = [
        "-kernel", str(image), "-initrd", str(payload / "initramfs.cpio"),
        "-append", " ".join(kernel_arguments),
        "-chardev", f"socket,id=channel,fd={channel_fd}",
        "-device", "virtio-serial-pci,max_ports=2",
        "-device", "virtserialport,chardev=channel,nr=1",
    ]
    disks = {"root": root, "layer": payload / "layer.erofs"}
    if extras:
        disks["extras"] = extras
    for name, disk in disks.items():
        access = "snapshot" if systemd and name == "root" else "readonly"
        arguments += ["-drive", f"id={name},file={_escaped(disk)},if=none,format=raw,{access}=on",
                      "-device", f"virtio-blk-pci,drive={name},num-queues=1"]
    if options.share:
        arguments += ["-fsdev", f"local,id=share,path={_escaped(options.share)},"
                      "security_model=none,multidevs=remap",
                      "-device", "virtio-9p-pci,fsdev=share,mount_tag=share"]
    return arguments
