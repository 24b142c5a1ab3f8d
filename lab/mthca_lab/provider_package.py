# SPDX-License-Identifier: GPL-2.0-or-later
"""Build, install and remove the provider's package in a scratch root of a Debian release."""

import shutil
import tempfile
from pathlib import Path

from . import CHECKOUT, DRIVER_C, archive, cache, checkout, host
from .dkms import ENTER

PACKAGES = ("build-essential", "debhelper", "dh-dkms", "python3", "libibverbs-dev",
            "ibverbs-providers")
SOURCES = ("Makefile", "Kbuild", "README.md", *DRIVER_C, "provider/**/*", "debian/**/*",
           "Documentation/*", "scripts/*", "udev/*")
SCRIPT = """
keep_libraries() {
    mkdir -p /result/$1
    cp -L /usr/lib/*/libibverbs.so.1 /usr/lib/*/libibverbs/libmthca* /result/$1
}
keep_libraries before
make -C /source provider RDMA_CORE=/rdma-core
/source/scripts/build-deb /source/dist /rdma-core
dpkg --install /source/dist/ib-mthca-provider_*.deb
dpkg --install /source/dist/ib-mthca-provider_*.deb
keep_libraries installed
dpkg --remove ib-mthca-provider
keep_libraries removed
"""


def _tarball(release: str) -> Path:
    def bootstrap(folder: Path) -> None:
        with archive.opened(release) as opened:
            opened.bootstrap(f"a root of {release} with a compiler", PACKAGES, folder / "root.tar")

    return cache.product("build-root", cache.key_of(release, PACKAGES), bootstrap) / "root.tar"


def try_on(release: str) -> Path:
    """Return a folder of libibverbs and the providers for the cards at each step.

    Its folders are "before", "installed", which is after an upgrade too, and "removed".
    """
    sources = cache.read_sources(CHECKOUT, SOURCES)

    def install(result: Path) -> None:
        with tempfile.TemporaryDirectory(dir=result) as scratch:
            root = Path(scratch)
            host.output(["tar", "-xf", _tarball(release), "--no-same-owner", "--exclude=./dev/*"],
                        root)
            cache.sync_sources(sources, root / "source")
            for name in sources:
                shutil.copymode(CHECKOUT / name, root / "source" / name)
            (root / "rdma-core").symlink_to(checkout.rdma_core())
            host.run_logged(f"building and installing the provider on {release}",
                            ["unshare", "--map-root-user", "--mount", "sh", "-ec", ENTER, "sh",
                             root, checkout.rdma_core(), SCRIPT], result / "package.log")
            shutil.copytree(root / "result", result, dirs_exist_ok=True)

    return cache.product("provider-package", cache.key_of(release, sources, SCRIPT), install)
