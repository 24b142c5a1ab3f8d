# SPDX-License-Identifier: GPL-2.0-or-later
"""The entry points of lab/run and lab/prepare."""

import signal
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from . import (LabError, LabTimeout, Rebooted, cache, checkout, cores, host, kernels, options,
               payload, qemu, reports, rootfs, saved_cache, small_root, stdio, switches)
from .arch import Arch
from .fabric import Fabric
from .guest import Guest, disks
from .host import say
from .topology import EVERY_HOST

TIMED_OUT = 124
LAB_FAILED = 125
PROBLEMS_SHOWN = 10


def guarded(action: Callable[[], int]) -> int:
    """Turn errors into one message and signals into an orderly exit."""
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, lambda caught, _: sys.exit(128 + caught))
    try:
        return action()
    except (LabError, OSError) as error:
        if str(error):
            say(str(error))
        return LAB_FAILED


def _announce(chosen: options.Options) -> None:
    if chosen.fabric:
        say(f"booting the {chosen.kernel} kernel on {', '.join(chosen.fabric.hosts)}, cabled "
            + (f"through {', '.join(chosen.fabric.switches)}" if chosen.fabric.switches
               else "to each other"))
    else:
        say(f"booting the {chosen.kernel} kernel with "
            + ", ".join(card.model for card in chosen.cards))


def _run_command(lab: Guest | Fabric, booted: Callable[[], None]) -> int:
    """Start the command in each boot, until it ends."""
    while True:
        lab.boot()
        booted()
        try:
            return stdio.run(lab, lab.options.command)
        except Rebooted:
            if lab.options.on == EVERY_HOST:
                raise
            say("the guest is shutting down; the command starts again if it boots")


def _run(chosen: options.Options) -> int:
    lab: Guest | Fabric = Fabric(chosen, chosen.fabric) if chosen.fabric else Guest(chosen)
    guests = list(lab.guests.values()) if isinstance(lab, Fabric) else [lab]
    timed_out = False
    explained: dict[Guest, int] = {}

    def skip_explanations() -> None:
        """The driver's own test has the card refuse a key as the ports come up."""
        for guest in guests:
            explained[guest] = len(reports.explanations(guest.logs / "model.log"))

    try:
        _announce(chosen)
        status = _run_command(lab, skip_explanations)
        if chosen.cores:
            for guest in guests:
                cores.fetch(guest, chosen.cores)
    except LabTimeout:
        say(f"timed out after {chosen.timeout:g} s")
        status, timed_out = TIMED_OUT, True
    except LabError as error:
        say(lab.cause_of(error))
        status = LAB_FAILED
    finally:
        lab.stop()

    for guest in guests if chosen.explain else ():
        for line in reports.explanations(guest.logs / "model.log")[explained.get(guest, 0):]:
            say(guest.label + line)
    problems = [guest.label + problem for guest in guests
                for problem in guest.watcher.new_problems()]
    for problem in problems[:PROBLEMS_SHOWN]:
        say(problem)
    if len(problems) > PROBLEMS_SHOWN:
        say(f"and {len(problems) - PROBLEMS_SHOWN} more")
    if problems and not timed_out:
        status = LAB_FAILED
    if status:
        what = ("each host's logs are" if chosen.fabric else "the console log is"
                if guests[0].has_console_log() else "qemu.log is")
        say(f"exit status {status}; {what} in {lab.logs}")
    else:
        lab.discard_logs()
    return status


def _save_cache(chosen: options.Options, file: Path) -> None:
    """What is saved serves any cards and any fabric, under either driver."""
    qemu.build(chosen.arch)
    switches.build()
    disks(chosen)
    kernel = kernels.build(chosen.kernel)
    arch = ["--arch", chosen.arch.name]
    for each in (chosen, options.parse(arch), options.parse([*arch, "--driver", "stock"])):
        with tempfile.TemporaryDirectory() as scratch:
            payload.write(each, kernel, {}, Path(scratch))
    saved_cache.save(cache.used, file)


def _act(chosen: options.Options) -> int:
    if chosen.save_cache:
        _save_cache(chosen, chosen.save_cache)
    elif chosen.restore_cache:
        saved_cache.restore(chosen.restore_cache)
    else:
        return _run(chosen)
    return 0


def run_main(arguments: Sequence[str]) -> int:
    return guarded(lambda: _act(options.parse(arguments)))


def _build_all(arch: Arch, kernel_name: str) -> None:
    host.need_packages(*payload.PACKAGES)
    qemu.build(arch)
    switches.build()
    checkout.programs(arch)
    if arch.debian:
        rootfs.build(arch)
        checkout.provider(arch=arch)
    else:
        small_root.build(arch)
    kernel = kernels.build(kernel_name)
    checkout.guest_modules(kernel)
    checkout.driver(kernel)


def _prepare(arguments: Sequence[str]) -> int:
    parts: dict[str, Callable[[], Path]] = {
        "kdir": lambda: kernels.build(given.kernel).kdir,
        "source": kernels.source_tree,
        "module": lambda: checkout.driver(kernels.build(given.kernel)),
        "objects": lambda: checkout.driver_objects(kernels.build(given.kernel)),
        "programs": lambda: checkout.programs(given.arch),
        "provider": lambda: checkout.provider(arch=given.arch),
        "rdma-core": checkout.rdma_core,
        "root": lambda: rootfs.build(given.arch),
    }
    parser = options.Parser(prog="lab/prepare", description="Build what lab/run needs.")
    options.add_kernel_options(parser)
    only = parser.add_mutually_exclusive_group()
    only.add_argument("--print", choices=parts,
                      help="make one part and print its path: the kernel's KDIR, the source of "
                      "Linux 6.12, our module, its objects, the guest's programs, its provider, "
                      "the source of its libibverbs or its root disk")
    only.add_argument("--check", action="store_true",
                      help="only compile our kernel code, with W=1 and sparse")
    given = parser.parse_args(arguments)
    options.settle_kernel(parser, given)
    if given.print in ("provider", "root") and not given.arch.debian:
        parser.error(f"--arch {given.arch.name} has no Debian user space, and so no {given.print}")
    if given.print:
        print(parts[given.print]())
    elif given.check:
        checkout.check_modules(kernels.build(given.kernel))
    else:
        _build_all(given.arch, given.kernel)
    return 0


def prepare_main(arguments: Sequence[str]) -> int:
    return guarded(lambda: _prepare(arguments))
