# SPDX-License-Identifier: GPL-2.0-or-later
"""A running guest, from building its parts to stopping QEMU."""

import contextlib
import shlex
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path

from . import (LabError, LabTimeout, cables, cache, gcov, host, kernels, machine, payload, qemu,
               rootfs)
from .channel import Channel
from .options import Options
from .reports import Watcher

BOOT_SECONDS = 600
RUNS = cache.ROOT / "runs"
KEEP_RUNS = 30
KEEP_RUN_SECONDS = 7 * 24 * 3600
LOGS = ("console.log", "model.log", "qemu.log")


def _log_folder(options: Options) -> Path:
    if options.logs:
        options.logs.mkdir(exist_ok=True)
        for name in LOGS:
            (options.logs / name).unlink(missing_ok=True)
        return options.logs
    return Path(tempfile.mkdtemp(prefix=time.strftime("%Y%m%d-%H%M%S-"), dir=RUNS))


class Guest:
    """Making one starts QEMU; call boot() next, and stop() whatever happens."""

    def __init__(self, options: Options) -> None:
        self.options = options
        emulator = qemu.build()
        machine.check_card_keys(options, emulator)
        kernel = kernels.build(options.kernel)
        root = rootfs.build()
        self._counts = gcov.counts_for(options, kernel)
        with contextlib.ExitStack() as resources:
            plugs = {index: resources.enter_context(cables.plugged(Path(card.keys["cable"])))
                     for index, card in enumerate(options.cards) if "cable" in card.keys}
            RUNS.mkdir(exist_ok=True)
            scratch = Path(resources.enter_context(tempfile.TemporaryDirectory(dir=RUNS)))
            payload.write(options, kernel, cables.describe(options, plugs), scratch,
                          self._counts.module if self._counts else None)
            self.logs = _log_folder(options)
            self.watcher = Watcher(self.logs / "console.log", self.logs / "model.log",
                                   options.driver == "stock")
            ours, theirs = socket.socketpair()
            resources.enter_context(ours)
            with theirs:
                self._qemu = self._launch(
                    machine.hardware(options, emulator, plugs, self.logs)
                    + machine.linux(options, kernel.image, root, scratch, theirs.fileno()),
                    [theirs, *(plug.socket for plug in plugs.values())])
            self._started = time.monotonic()
            self.channel = Channel(ours)
            self._resources = resources.pop_all()

    def _launch(self, command: list[str], sockets: list[socket.socket]) -> subprocess.Popen[bytes]:
        (self.logs / "qemu-command.txt").write_text(shlex.join(command) + "\n")
        with (self.logs / "qemu.log").open("wb") as log:
            return subprocess.Popen(host.tied_to_us(command, "KILL"), stdin=subprocess.DEVNULL,
                                    stdout=log, stderr=log, start_new_session=True,
                                    pass_fds=[each.fileno() for each in sockets])

    def time_left(self) -> float | None:
        if self.options.timeout is None:
            return None
        return max(0, self._started + self.options.timeout - time.monotonic())

    def boot(self) -> None:
        """Wait for the guest, then load the driver and bring the ports up."""
        try:
            if not self.channel.wait_until_ready(self._boot_limit()):
                raise LabError(self.why_stopped())
            self._set_up()
        except LabTimeout:
            if self.options.timeout is None:
                raise LabError(f"the guest was not ready after {BOOT_SECONDS} s") from None
            raise

    def _boot_limit(self) -> float | None:
        return BOOT_SECONDS if self.options.timeout is None else self.time_left()

    def _set_up(self) -> None:
        steps = {"share": self.options.share, "driver": self.options.driver != "none",
                 "sm": self.options.sm and self.options.driver != "none"}
        said = bytearray()
        job = self.channel.start(["lab-setup", *(step for step in steps if steps[step])],
                                 said.extend, said.extend)
        job.close_input()
        if job.wait(self._boot_limit()):
            raise LabError(f"the guest's set-up failed: {said.decode(errors='replace').strip()}")

    def why_stopped(self) -> str:
        """Explain why the channel has closed."""
        status = self._qemu.wait()
        if status == 0:
            return "the guest stopped by itself"
        said = (self.logs / "qemu.log").read_text(errors="replace").strip().splitlines()
        # QEMU starts a complaint with its name and the whole option at fault.
        cause = said[-1].split(": ", 2)[-1] if said and status > 0 else f"signal {-status}"
        return f"QEMU failed: {cause}"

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

    def discard_logs(self) -> None:
        """Delete the logs of a run that went well, unless the user asked for them."""
        if not self.options.logs:
            shutil.rmtree(self.logs, ignore_errors=True)
            cache.prune(RUNS, KEEP_RUNS, KEEP_RUN_SECONDS)
