# SPDX-License-Identifier: GPL-2.0-or-later
"""Carry folders of the cache to another machine, in one file."""

import json
import os
import shutil
import tempfile
from collections.abc import Collection
from pathlib import Path

from . import LabError, cache, host

MANIFEST = "manifest.json"
# A kernel's build folder names its source by an absolute path.
BUILD_FOLDERS = ("kernels/*/build", "kernels/*/files/usr/src/*")


def save(folders: Collection[Path], file: Path) -> None:
    host.need_packages("zstd")
    outermost = sorted(folder for folder in folders if not set(folder.parents) & set(folders))
    with tempfile.TemporaryDirectory(dir=file.parent) as name:
        scratch = Path(name)
        (scratch / MANIFEST).write_text(json.dumps({
            "root": str(cache.ROOT),
            "folders": [str(folder.relative_to(cache.ROOT)) for folder in outermost]}))
        # Not the folders themselves, whose times other runs change.
        contents = [path.relative_to(cache.ROOT) for folder in outermost
                    for path in folder.iterdir()]
        host.say(f"saving {file}")
        host.output(["tar", "--create", "--zstd", "--sparse", "--format=posix", "--file",
                     scratch / "packed", "-C", scratch, MANIFEST, "-C", cache.ROOT, *contents])
        (scratch / "packed").replace(file)


def _move_paths(unpacked: Path, old_root: str) -> None:
    for folder in (folder for pattern in BUILD_FOLDERS for folder in unpacked.glob(pattern)):
        link, makefile = folder / "source", folder / "Makefile"
        if link.is_symlink():
            target = os.readlink(link).replace(old_root, str(cache.ROOT))
            link.unlink()
            link.symlink_to(target)
        if makefile.exists() and old_root in (text := makefile.read_text()):
            makefile.write_text(text.replace(old_root, str(cache.ROOT)))


def _key(unpacked: Path, name: str) -> str:
    """Every build is at least two levels inside the cache."""
    path = Path(name)
    if path.is_absolute() or ".." in path.parts or len(path.parts) < 2:
        raise ValueError(name)
    return (unpacked / path / cache.STAMP).read_text()


def restore(file: Path) -> None:
    """Add the file's folders that the cache lacks. A damaged file adds none."""
    host.need_packages("zstd")
    cache.ROOT.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=cache.ROOT) as scratch:
        unpacked = Path(scratch)
        try:
            host.output(["tar", "--extract", "--zstd", "--no-same-owner", "--file", file], unpacked)
        except LabError as error:
            raise LabError(f"cannot unpack {file}: {error}") from None
        try:
            manifest = json.loads((unpacked / MANIFEST).read_text())
            keys = {name: _key(unpacked, name) for name in manifest["folders"]}
            _move_paths(unpacked, manifest["root"])
        except (FileNotFoundError, KeyError, TypeError, ValueError):
            raise LabError(f"{file} is not from --save-cache") from None
        for name, key in keys.items():
            with cache.locked(cache.ROOT / name) as folder:
                if not (folder / cache.STAMP).exists():
                    shutil.rmtree(folder)
                    (unpacked / name).rename(folder)
                elif not cache.is_complete(folder, key):
                    host.say(f"keeping {folder}; to use the file's version, delete it and "
                             "restore again")
