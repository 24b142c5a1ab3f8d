# SPDX-License-Identifier: GPL-2.0-or-later
"""Fetch packages from any Debian suite without touching the host's own apt state."""

import contextlib
import os
import re
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from . import LabError, cache, host
from .arch import X86_64, Arch

KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"
SUITES = {
    "bookworm": ("bookworm", "bookworm-security"),
    "trixie": ("trixie",),
    "trixie-backports": ("trixie-backports",),
}


def mirror(security: bool) -> str:
    setting = "MTHCA_LAB_SECURITY_MIRROR" if security else "MTHCA_LAB_MIRROR"
    if os.environ.get(setting):
        return os.environ[setting]
    query = ["apt-get", "indextargets", "--format", "$(REPO_URI)"]
    label = "Debian-Security" if security else "Debian"
    known = host.output([*query, f"Label: {label}"]).split()
    # Labels are unknown until the host has fetched its lists; go by the usual path.
    guessed = [uri for uri in host.output([*query, "--no-release-info"]).split()
               if uri.rstrip("/").endswith("/" + label.lower())]
    if not known + guessed:
        raise LabError(f"the host's apt sources name no {label} mirror; set {setting}")
    return (known + guessed)[0]


class Archive:
    """One release of Debian. What it downloads lasts until it is closed."""

    def __init__(self, release: str, state: Path, arch: Arch = X86_64) -> None:
        self._release = release
        self._arch = arch
        self._state = state
        self._downloads = state / "archives"
        shutil.rmtree(self._downloads, ignore_errors=True)
        for folder in (state / "lists/partial", self._downloads / "partial"):
            folder.mkdir(parents=True, exist_ok=True)
        (state / "status").write_text("")
        (state / "sources.list").write_text("".join(
            f"{kind} [signed-by={KEYRING}] {mirror(suite.endswith('-security'))} {suite} main\n"
            for suite in SUITES[release] for kind in ("deb", "deb-src")))
        settings = {
            "Dir::Etc::sourcelist": state / "sources.list",
            "Dir::Etc::sourceparts": os.devnull,
            "Dir::Etc::preferences": os.devnull,
            "Dir::Etc::preferencesparts": os.devnull,
            "Dir::State": state,
            "Dir::State::status": state / "status",
            "Dir::Cache": state,
            "Dir::Cache::pkgcache": "pkgcache.bin",
            "APT::Architecture": arch.debian,
            "APT::Architectures": arch.debian,
            "APT::Cmd::Pattern-Only": "true",  # A name is no regular expression.
            "APT::Default-Release": "",
            "APT::Sandbox::User": "root",
            "Acquire::Languages": "none",
            "Acquire::Retries": "2",
        }
        self._options = [f"-o{name}={value}" for name, value in settings.items()]
        self._apt_get(f"fetching the package lists of {release}", "update", "--error-on=any")

    def _apt_get(self, activity: str, *arguments: str) -> None:
        host.run_logged(activity, ["apt-get", "-y", *self._options, *arguments],
                        self._state / "apt.log", cwd=self._downloads)

    def close(self) -> None:
        shutil.rmtree(self._downloads)

    def dependency(self, package: str, pattern: str) -> str:
        """Name the package's dependency that matches the regular expression."""
        listing = host.output(["apt-cache", *self._options, "depends", package])
        found = re.search(rf"Depends: ({pattern})$", listing, re.MULTILINE)
        if not found:
            raise LabError(f"Debian's {package} no longer depends on {pattern}")
        return found[1]

    def unpack(self, what: str, packages: Sequence[str], folder: Path) -> None:
        """Unpack these packages alone into folder."""
        self._apt_get(f"fetching {what}", "download", *packages)
        self._unpack_downloads(folder)

    def unpack_with_dependencies(self, what: str, packages: Sequence[str],
                                 without: Sequence[str], folder: Path) -> None:
        """Unpack the packages and all they need, pretending that some are installed."""
        (self._state / "status").write_text("".join(
            f"Package: {name}\nStatus: install ok installed\nArchitecture: {self._arch.debian}\n"
            f"Multi-Arch: allowed\nVersion: 99:0\n\n" for name in without))
        self._apt_get(f"fetching {what}", "install", "--download-only",
                      "--no-install-recommends", *packages)
        self._unpack_downloads(folder)

    def _unpack_downloads(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        # Point releases come and go, so keep a record of what arrived.
        with (folder / "packages.txt").open("a") as record:
            for deb in sorted(self._downloads.glob("*.deb")):
                host.output(["dpkg-deb", "-x", deb, folder])
                print(deb.name, file=record)
                deb.unlink()

    def bootstrap(self, what: str, packages: Sequence[str], tarball: Path) -> None:
        """Make a root in which the packages are properly installed."""
        host.need_packages("mmdebstrap", "uidmap")
        host.run_logged(f"installing {what}",
                        ["mmdebstrap", "--variant=essential", f"--include={','.join(packages)}",
                         self._release, tarball, self._state / "sources.list"],
                        self._state / "bootstrap.log")

    def unpack_upstream(self, package: str, parts: Sequence[str], folder: Path) -> None:
        """Unpack some files and folders of the tarball from which Debian builds a package."""
        self._apt_get(f"fetching the source of {package}", "source", "--download-only", package)
        host.output(["tar", "-xf", next(self._downloads.glob("*.orig.tar.?z")), "--no-same-owner",
                     "--strip-components=1", "--wildcards", "--no-wildcards-match-slash",
                     *(f"*/{part}" for part in parts)], folder)

    def unpack_source(self, package: str, folder: Path) -> None:
        self._apt_get(f"fetching the source of {package}", "source", "--download-only", package)
        host.output(["dpkg-source", "--no-copy", "-x", next(self._downloads.glob("*.dsc")), folder])


@contextlib.contextmanager
def opened(release: str, arch: Arch = X86_64) -> Iterator[Archive]:
    host.need_packages("debian-archive-keyring", "dpkg-dev", "xz-utils")
    with cache.locked(cache.ROOT / "apt" / arch.qualified(release)) as state:
        with contextlib.closing(Archive(release, state, arch)) as archive:
            yield archive
