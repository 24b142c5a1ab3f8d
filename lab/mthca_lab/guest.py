# SPDX-License-Identifier: GPL-2.0-or-later
"""A running guest, from building its parts to stopping QEMU."""

import contextlib
import queue
import shlex
import shutil
import socket
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from . import (LabError, LabTimeout, cables, cache, gcov, host, kernels, machine, monitor, payload,
               qemu, rootfs, small_root, systemd_root)
from .channel import Answerer, Channel, Running, Sink
from .options import Options
from .reports import Watcher

BOOT_SECONDS = 600
RUNS = cache.ROOT / "runs"
KEEP_RUNS = 30
KEEP_RUN_SECONDS = 7 * 24 * 3600
LOGS = ("console.log", "model.log", "qemu.log")


@dataclass(frozen=True)
class Place:
    """What makes a guest a host of a fabric."""

    name: str
    plugs: dict[int, cables.Plug]
    files: dict[str, str]  # for /etc
    answer: Answerer


def log_folder(wanted: Path | None) -> Path:
    if wanted:
        wanted.mkdir(exist_ok=True)
        for name in LOGS:
            (wanted / name).unlink(missing_ok=True)
        return wanted
    RUNS.mkdir(exist_ok=True)
    return Path(tempfile.mkdtemp(prefix=time.strftime("%Y%m%d-%H%M%S-"), dir=RUNS))


def discard_logs(options: Options, folder: Path) -> None:
    """Delete the logs of a run that went well, unless the user asked for them."""
    if not options.logs:
        shutil.rmtree(folder, ignore_errors=True)
        cache.prune(RUNS, KEEP_RUNS, KEEP_RUN_SECONDS)


def disks(options: Options) -> tuple[Path, Path | None]:
    """Build the root, and the disk of added packages if the root does not have them."""
    if options.init == "systemd":
        return systemd_root.build(options.packages), None
    if not options.arch.debian:
        return small_root.build(options.arch), None
    return (rootfs.build(options.arch),
            rootfs.build_extras(options.packages, options.arch) if options.packages else None)


class Guest:
    """Making one starts QEMU; call boot() next, and stop() whatever happens."""

    def __init__(self, options: Options, place: Place | None = None) -> None:
        self.options = options
        self.place = place
        # What starts a message about this guest.
        self.label = f"{place.name}: " if place else ""
        emulator = qemu.build(options.arch)
        machine.check_card_keys(options, emulator)
        kernel = kernels.build(options.kernel)
        root, extras = disks(options)
        self._counts = gcov.counts_for(options, kernel)
        with contextlib.ExitStack() as resources:
            plugs = {index: resources.enter_context(cables.plugged(Path(card.keys["cable"])))
                     for index, card in enumerate(options.cards) if "cable" in card.keys}
            files = {"lab-cables": cables.describe(options, plugs)}
            if place:
                plugs, files = place.plugs, place.files
            RUNS.mkdir(exist_ok=True)
            scratch = Path(resources.enter_context(tempfile.TemporaryDirectory(dir=RUNS)))
            payload.write(options, kernel, files, scratch,
                          self._counts.module if self._counts else None)
            self.logs = log_folder(options.logs)
            self.watcher = Watcher(self.logs / "console.log", self.logs / "model.log",
                                   options.driver == "stock")
            ours, theirs = socket.socketpair()
            resources.enter_context(ours)
            our_monitor, their_monitor = socket.socketpair()
            resources.enter_context(our_monitor)
            with theirs, their_monitor:
                self._qemu = self._launch(
                    machine.hardware(options, emulator, plugs, self.logs)
                    + machine.monitor(their_monitor.fileno())
                    + machine.linux(options, kernel.image, root, extras, scratch, theirs.fileno()),
                    [theirs, their_monitor, *(plug.socket for plug in plugs.values())])
            self._started = time.monotonic()
            self._halted = ""
            monitor.watch(our_monitor, self._halt, self._stop_if_panicked)
            self.channel = Channel(ours, place.answer if place else None)
            self._resources = resources.pop_all()

    def _launch(self, command: list[str], sockets: list[socket.socket]) -> subprocess.Popen[bytes]:
        (self.logs / "qemu-command.txt").write_text(shlex.join(command) + "\n")
        with (self.logs / "qemu.log").open("wb") as log:
            return subprocess.Popen(host.tied_to_us(command, "KILL"), stdin=subprocess.DEVNULL,
                                    stdout=log, stderr=log, start_new_session=True,
                                    pass_fds=[each.fileno() for each in sockets])

    def _halt(self, state: str) -> None:
        self._halted = f"it halted the guest in the state {state}"
        self._qemu.terminate()

    def _stop_if_panicked(self) -> None:
        """A guest that may reboot would do so after each panic."""
        if b"Kernel panic" in (self.logs / "console.log").read_bytes():
            self._qemu.terminate()

    def time_left(self) -> float | None:
        if self.options.timeout is None:
            return None
        return max(0, self._started + self.options.timeout - time.monotonic())

    def boot(self) -> None:
        """Wait for the guest, then load the driver and bring the ports up."""
        with self._booting():
            if not self.channel.wait_until_ready(self._boot_limit()):
                raise LabError(self.why_stopped())
        if self.options.init == "systemd":
            self.set_up(["booted"])
            return
        driver = self.options.driver != "none"
        steps = {"share": self.options.share, "cores": self.options.cores, "driver": driver,
                 "join": self.place and driver, "sm": self.options.sm and driver}
        self.set_up([step for step in steps if steps[step]])

    @contextlib.contextmanager
    def _booting(self) -> Iterator[None]:
        try:
            yield
        except LabTimeout:
            if self.options.timeout is None:
                raise LabError(f"the guest was not ready after {BOOT_SECONDS} s") from None
            raise

    def _boot_limit(self) -> float | None:
        return BOOT_SECONDS if self.options.timeout is None else self.time_left()

    def set_up(self, steps: Sequence[str]) -> None:
        said = bytearray()
        job = self.start(["lab-setup", *steps], said.extend, said.extend)
        job.close_input()
        with self._booting():
            status = job.wait(self._boot_limit())
        if status:
            raise LabError(f"the guest's set-up failed: {said.decode(errors='replace').strip()}")

    def start(self, command: Sequence[str], stdout: Sink, stderr: Sink,
              terminal: bool = False) -> Running:
        return self.channel.start(command, stdout, stderr, terminal)

    def cause_of(self, error: LabError) -> str:
        return self.label + (self.why_stopped() if self.channel.closed else str(error))

    def why_stopped(self) -> str:
        """Explain why the channel has closed."""
        status = self._qemu.wait()
        if status == 0 and not self._halted:
            return "the guest stopped by itself"
        causes = (monitor.complaint(self.logs / "qemu.log"), self._halted,
                  f"signal {-status}" * (status < 0))
        return f"QEMU failed: {'; '.join(filter(None, causes)) or f'exit status {status}'}"

    def stop(self) -> None:
        try:
            if self._counts:
                self._counts.fetch(self.channel)
        finally:
            self._end_qemu()

    def _end_qemu(self) -> None:
        if self._qemu.poll() is None:
            self._qemu.terminate()  # Lets the model finish its capture file.
            try:
                self._qemu.wait(5)
            except subprocess.TimeoutExpired:
                self._qemu.kill()
                self._qemu.wait()
        self._resources.close()

    def has_console_log(self) -> bool:
        console = self.logs / "console.log"
        return console.exists() and console.stat().st_size > 0

    def discard_logs(self) -> None:
        discard_logs(self.options, self.logs)


def side_by_side(guests: Iterable[Guest], step: Callable[[Guest], None]) -> None:
    """Take a step in all at once, since a guest's ports come up only when another's do.

    The first failure ends the wait. The other steps end when their guests are stopped.
    """
    outcomes: queue.SimpleQueue[Exception | None] = queue.SimpleQueue()

    def take(guest: Guest) -> None:
        try:
            step(guest)
            outcomes.put(None)
        except LabError as error:
            outcomes.put(type(error)(guest.cause_of(error)))
        except Exception as error:
            outcomes.put(error)

    threads = [threading.Thread(target=take, args=(guest,), daemon=True) for guest in guests]
    for thread in threads:
        thread.start()
    for _ in threads:
        if failure := outcomes.get():
            raise failure
