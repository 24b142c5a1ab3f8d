# SPDX-License-Identifier: GPL-2.0-or-later
"""What to run: the command line of lab/run, checked before anything is built."""

import argparse
import math
import re
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NoReturn

from . import CHECKOUT, LabError, topology, topology_file
from .arch import ARCHES, I386, X86_64, Arch
from .kernels import KERNELS, WITH_CORE_FILES, WITH_KUNIT, WITH_SYSTEMD
from .topology import CARD_PORTS, EVERY_HOST, MAX_CARDS, MAX_HOSTS, Topology

INSTALLED_NAME = "mthca-lab"
VERSION_FILE = "mthca_dev.h"
MODELS = tuple(CARD_PORTS)
TIMINGS = ("published", "random", "none")
TIME_KEYS = ("command-us", "sync-us", "link-ms", "read-ns", "interrupt-ns", "wqe-ns", "bus-ns",
             "switch-ns", "switches", "time-scale")
MAX_SEED = 2**32 - 1
MAX_CPUS = 16
MAX_I386_CPUS = 8
MIN_MEMORY_MIB = 256
# Properties of the device that the lab sets by itself.
RESERVED_KEYS = ("model", "index", "peer", "id", "bus", "addr", "driver")
# Those that it sets for the cards of a fabric.
FABRIC_KEYS = ("cable", "guid-base", "node-guid", "system-guid", "port1-guid", "port2-guid")


@dataclass(frozen=True)
class Card:
    model: str
    keys: dict[str, str]


@dataclass(frozen=True)
class Options:
    cards: list[Card]
    fabric: Topology | None
    on: str | None
    driver: str
    provider: str
    module: Path | None
    checkout: Path
    params: list[str]
    kunit: bool
    arch: Arch
    kernel: str
    kernel_modules: list[str]
    init: str
    append: list[str]
    cpus: int
    memory_mib: int
    iommu: bool
    avx: bool
    icount: bool
    timing: dict[str, str]  # keys for every card
    seed: int
    accel: str
    share: Path | None
    packages: list[str]
    cores: Path | None
    explain: bool
    sm: bool
    pcap: Path | None
    logs: Path | None
    timeout: float | None
    save_cache: Path | None
    restore_cache: Path | None
    command: list[str]

    def peer_of(self, index: int) -> int | None:
        """Name the card in this guest that a card is cabled to."""
        pair = self.cards[index & ~1:][:2]
        if len(pair) == 2 and not any("cable" in card.keys for card in pair):
            return index ^ 1
        return None


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise LabError(f"{message} (see {self.prog} --help)")


def _keys(settings: list[str]) -> dict[str, str]:
    keys = {}
    for setting in settings:
        key, _, value = setting.partition("=")
        if not key or not value:
            raise argparse.ArgumentTypeError(f"'{setting}' is not key=value")
        if key in RESERVED_KEYS:
            raise argparse.ArgumentTypeError(f"the lab sets '{key}' by itself")
        if key in keys:
            raise argparse.ArgumentTypeError(f"'{key}' is given twice")
        keys[key] = value
    return keys


def _card(text: str) -> Card:
    model, *settings = text.split(",")
    if model not in MODELS:
        raise argparse.ArgumentTypeError(f"no card '{model}'; choose from {', '.join(MODELS)}")
    return Card(model, _keys(settings))


def _timing(text: str) -> dict[str, str]:
    name, *settings = text.split(",")
    if name not in TIMINGS:
        raise argparse.ArgumentTypeError(f"no timing '{name}'; choose from {', '.join(TIMINGS)}")
    keys = _keys(settings)
    for key in keys:
        if key not in TIME_KEYS:
            raise argparse.ArgumentTypeError(
                f"'{key}' is not a time; choose from {', '.join(TIME_KEYS)}")
    return {"timing": name, **keys}


def _param(text: str) -> str:
    if not re.fullmatch(r"[\w-]+=\S+", text):
        raise argparse.ArgumentTypeError(f"'{text}' is not NAME=VALUE")
    return text


def _package(text: str) -> str:
    if not re.fullmatch(r"[a-z0-9][a-z0-9+.-]*[a-z0-9+]", text):
        raise argparse.ArgumentTypeError(f"'{text}' is not the name of a Debian package")
    return text


def _packages(text: str) -> list[str]:
    return [_package(name) for name in _names(text)]


def _names(text: str) -> list[str]:
    return text.replace(",", " ").split() or [text]


def _kernel_modules(text: str) -> list[str]:
    for name in _names(text):
        if not re.fullmatch(r"\w[\w-]*", name):
            raise argparse.ArgumentTypeError(f"'{name}' is not the name of a module")
    return _names(text)


def _count(most: int) -> Callable[[str], int]:
    def count(text: str) -> int:
        if not text.isdecimal() or not 1 <= int(text) <= most:
            raise argparse.ArgumentTypeError(f"'{text}' is not a number from 1 to {most}")
        return int(text)

    return count


def _memory(text: str) -> int:
    size = re.fullmatch(r"(\d+(?:\.\d+)?)([MG]?)", text.upper())
    mib = int(float(size[1]) * (1024 if size[2] == "G" else 1)) if size else 0
    if mib < MIN_MEMORY_MIB:
        raise argparse.ArgumentTypeError(
            f"'{text}' is not a size of at least {MIN_MEMORY_MIB}M, such as 512M or 4G")
    return mib


def _seconds(text: str) -> float:
    try:
        seconds = float(text)
    except ValueError:
        seconds = 0
    if not 0 < seconds < math.inf:
        raise argparse.ArgumentTypeError(f"'{text}' is not a positive number of seconds")
    return seconds


def _file(text: str) -> Path:
    if not Path(text).is_file():
        raise argparse.ArgumentTypeError(f"'{text}' is not a file")
    return Path(text).resolve()


def _folder(text: str) -> Path:
    if not Path(text).is_dir():
        raise argparse.ArgumentTypeError(f"'{text}' is not a folder")
    return Path(text).resolve()


def _new_path(text: str) -> Path:
    return _folder(str(Path(text).parent)) / Path(text).name


def _new_folder(text: str) -> Path:
    return _folder(text) if Path(text).exists() else _new_path(text)


def _new_file(text: str) -> Path:
    if Path(text).exists() and not Path(text).is_file():
        raise argparse.ArgumentTypeError(f"'{text}' is not a file")
    return _new_path(text)


def _checkout(text: str) -> Path:
    if not (_folder(text) / VERSION_FILE).is_file():
        raise argparse.ArgumentTypeError(f"'{text}' is not a checkout of ib_mthca")
    return _folder(text)


def _version() -> str:
    [version] = re.findall(r'MTHCA_VERSION\s+"(.*)"', (CHECKOUT / VERSION_FILE).read_text())
    return f"{INSTALLED_NAME} {version}"


def add_kernel_options(parser: Parser) -> None:
    parser.add_argument("--arch", choices=ARCHES, default=X86_64.name,
                        help="the guest's architecture (default: %(default)s)")
    parser.add_argument("--kernel", choices=KERNELS,
                        help=f"for {X86_64.name}; the others have one each (default: debian)")


def settle_kernel(parser: Parser, given: argparse.Namespace) -> None:
    """Turn what add_kernel_options() took into an Arch, and a name for kernels.build()."""
    given.arch = ARCHES[given.arch]
    if given.kernel and given.arch is not X86_64:
        parser.error(f"--arch {given.arch.name} has one kernel, so it cannot go with --kernel")
    given.kernel = given.kernel or ("debian" if given.arch is X86_64 else given.arch.name)


def _parser() -> Parser:
    parser = Parser(
        prog=INSTALLED_NAME if Path(sys.argv[0]).name == INSTALLED_NAME else "lab/run",
        usage="%(prog)s [options] [-- COMMAND [ARG...]]", allow_abbrev=False,
        description="Run a command, or a root shell, in a virtual machine that has emulated "
        "InfiniHost cards.",
        epilog="The exit status is the command's; or 124 on a timeout; or 125 if the lab failed, "
        "the kernel printed a report or the model recorded a violation.")
    add = parser.add_argument
    add("--card", dest="cards", metavar="MODEL[,key=value...]", type=_card, action="append",
        help=f"{' | '.join(MODELS)}; repeatable. Cards 0 and 1 are cabled port to port, then 2 "
        "and 3, and so on. The key cable=SOCKET cables a card to another guest instead "
        "(default: two sinai)")
    fabric = parser.add_mutually_exclusive_group()
    fabric.add_argument("--hosts", metavar="N", type=_count(MAX_HOSTS),
                        help="run N guests on one switch, each with the cards of --card "
                        "(default: one sinai)")
    fabric.add_argument("--topology", metavar="FILE", type=Path,
                        help="run the hosts and switches of a file that ibnetdiscover printed")
    add("--boot", metavar="HOST[,HOST...]", type=_names, action="extend", default=[],
        help="boot only these hosts of the file, and leave the others' ports empty; repeatable")
    add("--on", metavar="HOST", help=f"the host that runs the command, or {EVERY_HOST} "
        "(default: the first)")
    add("--driver", choices=("ours", "stock", "none"), default="ours",
        help="the ib_mthca to load; none leaves ours for modprobe (default: ours)")
    add("--provider", choices=("ours", "stock"),
        help="libibverbs' provider for the cards (default: stock with --driver stock, else ours)")
    add("--module", metavar="FILE", type=_file, help="use this ib_mthca.ko in place of ours")
    add("--checkout", metavar="DIR", type=_checkout, default=CHECKOUT,
        help="build our driver from the sources in DIR (default: those that came with the lab)")
    add("--param", dest="params", metavar="NAME=VALUE", type=_param, action="append", default=[],
        help="module parameter; repeatable")
    add("--kunit", action="store_true", help="build our driver with its KUnit suites")
    add_kernel_options(parser)
    add("--kernel-module", dest="kernel_modules", metavar="NAME[,NAME...]", type=_kernel_modules,
        action="extend", default=[], help="add modules of that kernel for modprobe; repeatable")
    add("--init", choices=("lab", "systemd"), default="lab",
        help="systemd boots as Debian does, with udev and services, and can reboot (default: lab)")
    add("--append", metavar="TEXT", action="append", default=[],
        help="add to the kernel's command line; repeatable")
    add("--cpus", metavar="N", type=_count(MAX_CPUS), help="default: 2, or 1 on a fabric")
    add("--memory", dest="memory_mib", metavar="SIZE", type=_memory, default="2G",
        help="default: 2G")
    add("--avx", action="store_true", help="give the emulated CPU x86-64-v3, with AVX2")
    add("--iommu", action="store_true", help="put the cards behind a strict emulated IOMMU")
    add("--icount", action="store_true",
        help="one CPU, one instruction per virtual nanosecond, idle time skipped")
    add("--timing", metavar="NAME[,key=value...]", type=_timing, default="published",
        help=f"{' | '.join(TIMINGS)}: the cards take the time that real ones took, any time in "
        "each range, or next to none. Keys such as link-ms=8000 fix a time for every card "
        "(default: %(default)s)")
    add("--seed", metavar="N", type=_count(MAX_SEED), default=1,
        help="for --timing random and the key loss (default: %(default)s)")
    add("--accel", choices=("tcg", "kvm"), default="tcg", help="default: tcg")
    add("--share", metavar="DIR", type=_folder, help="show a host folder at /share")
    add("--package", dest="packages", metavar="NAME[,NAME...]", type=_packages, action="extend",
        default=[], help="add Debian packages to the guest; repeatable")
    add("--cores", metavar="DIR", type=_new_folder,
        help="copy the core files of programs that crash to DIR")
    add("--explain", action="store_true",
        help="print why the cards refused a program's work, once it has ended")
    add("--no-sm", dest="sm", action="store_false",
        help="do not start OpenSM or wait for the cabled ports to be ACTIVE")
    add("--pcap", metavar="FILE", type=_new_path, help="write the cables' traffic to FILE")
    add("--logs", metavar="DIR", type=_new_path, help="keep the logs in DIR, even on success")
    add("--timeout", metavar="SECONDS", type=_seconds,
        help="stop the guest this long after starting it; builds do not count")
    saved = parser.add_mutually_exclusive_group()
    saved.add_argument("--save-cache", metavar="FILE", type=_new_file,
                       help="boot nothing; build what the other options need, and pack it in FILE")
    saved.add_argument("--restore-cache", metavar="FILE", type=_file,
                       help="boot nothing; add what --save-cache has packed to the cache")
    add("--version", action="version", version=_version())
    return parser


def _conflict(given: argparse.Namespace, command: list[str]) -> str | None:
    fabric = given.hosts or given.topology
    cross = given.arch is not X86_64
    conflicts = {
        f"--avx needs --arch {X86_64.name}": cross and given.avx,
        f"--accel kvm needs --arch {X86_64.name}": cross and given.accel == "kvm",
        f"--init systemd needs --arch {X86_64.name}": cross and given.init == "systemd",
        f"--cores needs --arch {X86_64.name} and --kernel {' or '.join(WITH_CORE_FILES)}":
            given.cores and given.kernel not in WITH_CORE_FILES,
        **{f"--arch {given.arch.name} has only BusyBox, and cannot go with {option}":
           value and not given.arch.debian for option, value in (
               ("--share", given.share), ("--package", given.packages), ("--iommu", given.iommu),
               ("--save-cache", given.save_cache))},
        f"--arch {given.arch.name} has no OpenSM, so it needs --hosts 2 or --no-sm":
            not given.arch.debian and given.sm and not fabric,
        f"the {I386.name} kernel runs at most {MAX_I386_CPUS} CPUs":
            given.arch is I386 and given.cpus > MAX_I386_CPUS,
        # Linux 6.12's ioremap() masks the address with a PAGE_MASK of 32 bits.
        f"the {I386.name} kernel cannot map a BAR above 4 GiB, so it cannot go with high-bars":
            given.arch is I386 and any(card.keys.get("high-bars") in ("on", "1")
                                       for card in given.cards),
        f"at most {MAX_CARDS} cards fit": len(given.cards) > MAX_CARDS,
        "--module replaces our driver, so it cannot go with --driver stock":
            given.module and given.driver == "stock",
        "--checkout cannot go with --module or --driver stock":
            given.checkout != CHECKOUT and (given.module or given.driver == "stock"),
        "--save-cache and --restore-cache run no command":
            command and (given.save_cache or given.restore_cache),
        "--kunit needs our driver, built from the working tree":
            given.kunit and (given.module or given.driver == "stock"),
        f"--kunit needs --kernel {' or '.join(WITH_KUNIT)}":
            given.kunit and not cross and given.kernel not in WITH_KUNIT,
        f"--init systemd needs --kernel {' or '.join(WITH_SYSTEMD)}":
            given.init == "systemd" and given.kernel not in WITH_SYSTEMD,
        "--icount runs one CPU": given.icount and given.cpus != 1,
        "--icount needs --accel tcg": given.icount and given.accel != "tcg",
        "--icount would give each host of a fabric a clock of its own": given.icount and fabric,
        "--boot needs --topology": given.boot and not given.topology,
        "--on needs --hosts or --topology": given.on is not None and not fabric,
        f"--on {EVERY_HOST} needs a command": given.on == EVERY_HOST and not command,
        "--topology takes one --card, which stands in for all its cards":
            given.topology and len(given.cards) > 1,
        **{f"on a fabric the lab sets '{key}' by itself": fabric
           for card in given.cards for key in card.keys if key in FABRIC_KEYS},
    }
    return next((message for message, present in conflicts.items() if present), None)


def _from_file(file: Path, boot: list[str], cards: list[Card]) -> Topology:
    fabric = topology.with_hosts(topology_file.read(file), boot)
    for name, nodes in fabric.hosts.items() if cards else ():
        for node in nodes:
            node.model = cards[0].model
            if max(fabric.cabled_ports(node)) > CARD_PORTS[cards[0].model]:
                raise LabError(f"{name} has a cable on port 2, which a {node.model} lacks")
    return fabric


def _fabric(hosts: int | None, file: Path | None, boot: list[str],
            cards: list[Card]) -> Topology | None:
    if file:
        fabric = _from_file(file, boot, cards)
    elif hosts:
        fabric = topology.star(hosts, [card.model for card in cards])
    else:
        return None
    if speeds := {card.keys["link-speed"] for card in cards if "link-speed" in card.keys}:
        fabric.cables[:] = [replace(cable, ddr="ddr" in speeds) for cable in fabric.cables]
    return fabric


def parse(arguments: Sequence[str]) -> Options:
    split = arguments.index("--") if "--" in arguments else len(arguments)
    parser = _parser()
    given, unknown = parser.parse_known_args(arguments[:split])
    if unknown:
        parser.error(f"unknown option {unknown[0]}" if unknown[0].startswith("-")
                     else f"put -- before the command '{unknown[0]}'")
    command = list(arguments[split + 1:])
    settle_kernel(parser, given)
    usual_cards = 0 if given.topology else 1 if given.hosts else 2
    given.cards = given.cards or [Card("sinai", {})] * usual_cards
    given.cpus = given.cpus or (1 if given.icount or given.hosts or given.topology else 2)
    given.provider = given.provider or ("stock" if given.driver == "stock" else "ours")
    if conflict := _conflict(given, command):
        parser.error(conflict)
    values = vars(given)
    fabric = _fabric(values.pop("hosts"), values.pop("topology"), values.pop("boot"), given.cards)
    if fabric and given.on not in (None, EVERY_HOST, *fabric.hosts):
        parser.error(f"there is no host '{given.on}'; there are {', '.join(fabric.hosts)}")
    if fabric and not given.arch.debian:
        others = [name for name in fabric.hosts if name not in fabric.manager_hosts()]
        if not others:
            parser.error(f"--arch {given.arch.name} needs a host besides the one that runs OpenSM")
        given.on = given.on or others[0]
    return Options(**values, fabric=fabric, command=command)
