# SPDX-License-Identifier: GPL-2.0-or-later
"""Have guests count the driver's lines, if the variable MTHCA_LAB_COVERAGE names a folder.

Each guest leaves a subfolder with its counts, gcov's notes and the sources that they describe.
"""

import io
import os
import shutil
import tarfile
import tempfile
from pathlib import Path

from . import LabError, checkout, host
from .channel import Channel
from .kernels import Kernel
from .options import Options

VARIABLE = "MTHCA_LAB_COVERAGE"
FETCH_SECONDS = 120
# The kernel keeps the counts of an unloaded module. Its files claim to be empty, which tar
# would believe.
PACK = """copies=$(mktemp -d); cd "/sys/kernel/debug/gcov$1"
    find . -name '*.gcda' -exec cp --parents -t "$copies" {} +
    tar -c -C "$copies" ."""


def folder() -> Path | None:
    return Path(os.environ[VARIABLE]).resolve() if os.environ.get(VARIABLE) else None


def origin(counts: Path) -> Path:
    """The folder in which the module of these counts was built."""
    return Path((counts / checkout.GCOV_ORIGIN).read_text())


class Counts:
    """The driver that one guest is to load, and where its counts go."""

    def __init__(self, module: Path, parent: Path) -> None:
        parent.mkdir(parents=True, exist_ok=True)
        self.module = module
        self._folder = Path(tempfile.mkdtemp(prefix="guest-", dir=parent))
        shutil.copytree(module.parent / "source", self._folder, dirs_exist_ok=True)

    def fetch(self, channel: Channel) -> None:
        archive, complaint = bytearray(), bytearray()
        try:
            channel.wait_until_ready(0)
            job = channel.start(["sh", "-ec", PACK, "pack", str(origin(self._folder))],
                                archive.extend, complaint.extend)
            job.close_input()
            if job.wait(FETCH_SECONDS):
                raise LabError(complaint.decode(errors="replace").strip())
        except LabError as error:
            host.say(f"the guest's line counts are lost: {error}")
            return
        with tarfile.open(fileobj=io.BytesIO(archive)) as packed:
            for member in packed:
                path = self._folder / member.name
                if path.with_suffix(".gcno").exists() and (content := packed.extractfile(member)):
                    path.write_bytes(content.read())


def counts_for(options: Options, kernel: Kernel) -> Counts | None:
    """Only the debug kernel can count, and only in a driver that the lab builds."""
    parent = folder()
    if not parent or kernel.name != "debug" or options.module or options.driver == "stock":
        return None
    return Counts(checkout.driver(kernel, options.kunit, profiled=True, top=options.checkout),
                  parent)
