# SPDX-License-Identifier: GPL-2.0-or-later
"""The cache of downloads and builds, which several checkouts may use at once.

A folder is complete when its stamp holds the expected key, so an interrupted build is
never mistaken for a finished one. Whatever a guest uses is a *product*: a folder named
after the hash of its inputs, which is never changed once it is complete.
"""

import contextlib
import fcntl
import hashlib
import os
import shutil
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from .host import say

ROOT = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute() / "mthca-lab"
STAMP = ".complete"
KEEP_NEWEST = 5
KEEP_SECONDS = 3600
# The folders that this process has asked for, without those that only served to build them.
used: set[Path] = set()

# Source files by relative name. They are read once, so that a key describes what was
# built even if the working tree is edited meanwhile.
Sources = dict[str, bytes]


def read_sources(base: Path, patterns: Iterable[str]) -> Sources:
    paths = sorted({path for pattern in patterns for path in base.glob(pattern)})
    return {str(path.relative_to(base)): path.read_bytes() for path in paths
            if path.is_file() and not path.name.endswith(".mod.c")}


def key_of(*inputs: object) -> str:
    return hashlib.sha256(repr(inputs).encode()).hexdigest()[:16]


def sync_sources(sources: Sources, folder: Path) -> None:
    """Make folder hold these sources, touching only those that differ."""
    folder.mkdir(parents=True, exist_ok=True)
    manifest = folder / ".sources"
    if manifest.exists():
        for name in set(manifest.read_text().splitlines()) - set(sources):
            (folder / name).unlink(missing_ok=True)
    manifest.write_text("\n".join(sources))
    for name, content in sources.items():
        path = folder / name
        if not path.exists() or path.read_bytes() != content:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)


def _lock_file(folder: Path) -> Path:
    return folder.with_name(folder.name + ".lock")


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[Path]:
    """Have a folder of the cache to ourselves."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with _lock_file(folder).open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            say(f"waiting for another build of {folder.relative_to(ROOT)}")
            fcntl.flock(lock, fcntl.LOCK_EX)
        folder.mkdir(exist_ok=True)
        yield folder


def is_complete(folder: Path, key: str) -> bool:
    try:
        return (folder / STAMP).read_text() == key
    except FileNotFoundError:
        return False


def ensure(folder: Path, key: str, build: Callable[[Path], None], resume: bool = False) -> Path:
    """Build folder unless it is complete: from nothing or, with resume, from what is there."""
    if not is_complete(folder, key):
        with locked(folder):
            if not is_complete(folder, key):
                (folder / STAMP).unlink(missing_ok=True)
                if not resume:
                    shutil.rmtree(folder)
                    folder.mkdir()
                used_before = set(used)
                build(folder)
                used.intersection_update(used_before)
                (folder / STAMP).write_text(key)
    used.add(folder)
    return folder


def product(kind: str, key: str, build: Callable[[Path], None]) -> Path:
    """Return the folder that build fills for this key."""
    folder = ensure(ROOT / "products" / kind / key, key, build)
    folder.touch()
    prune(folder.parent, KEEP_NEWEST, KEEP_SECONDS)
    return folder


def prune(parent: Path, keep: int, seconds: float) -> None:
    """Delete the folders in parent that are neither among the newest nor recently used."""
    times = {}
    for folder in parent.iterdir():
        with contextlib.suppress(FileNotFoundError):
            if folder.is_dir():
                times[folder] = folder.stat().st_mtime
    for folder in sorted(times, key=times.__getitem__, reverse=True)[keep:]:
        if time.time() - times[folder] > seconds:
            (folder / STAMP).unlink(missing_ok=True)
            shutil.rmtree(folder, ignore_errors=True)
            _lock_file(folder).unlink(missing_ok=True)
