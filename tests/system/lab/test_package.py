# SPDX-License-Identifier: GPL-2.0-or-later
"""The lab without a checkout: make install-lab, its package, and a cache that is carried."""

import json
import re
import shutil

import pytest

from helpers import fresh_root, manual
from helpers.commands import attempt, make, make_refuses, succeeds
from mthca_lab import (CHECKOUT, LAB, LabError, cache, checkout, host, kernels, payload, qemu,
                       saved_cache, switches)

full = pytest.mark.full
VERSION = re.search(r"\((.*)\)", (CHECKOUT / "debian/changelog").read_text())[1]
MY_TEST = "#!/bin/sh\nset -e\nlab-pingpong rc mthca0 mthca1\necho my test has passed\n"
# After the job: another user with another cache, and no network.
AS_A_USER = """
if command -v cc; then exit 1; fi
useradd -m user
cd /
as_user() { unshare --net setpriv --reuid user --regid user --clear-groups --reset-env "$@"; }
as_user mthca-lab --restore-cache /job/lab-cache.tar.zst
as_user mthca-lab --driver none -- lab-demo
as_user mthca-lab --driver stock --hosts 1 -- sh -c 'test ! -e /sys/module/ib_mthca/version'
dpkg --purge mthca-lab
test ! -e /usr/share/mthca-lab
"""
# The lab's kernel stands in for the server's. Its cache is not where it was built.
FROM_GIT = """
apt-get install -y --no-install-recommends git make gcc gcc-12 libelf1 libssl3 ./mthca-lab_*.deb
export XDG_CACHE_HOME=/job/cache
mthca-lab --restore-cache lab-cache.tar.zst
kernel=$XDG_CACHE_HOME/mthca-lab/kernels/debian/files
cp -r $kernel/lib/modules /lib
git clone file:///job/origin.git ib_mthca
make -j$(nproc) -C ib_mthca install KDIR=$(echo $kernel/usr/src/linux-headers-*-amd64)
module=$(modinfo -k $(ls /lib/modules) -n ib_mthca)
echo "modprobe finds $module"
mthca-lab --driver none --module $module -- lab-demo
"""


@pytest.fixture
def installed(tmp_path):
    prefix = tmp_path / "o'brien's  prefix"
    make("install-lab", f"PREFIX={prefix}")
    return prefix


def test_the_lab_is_installed_and_removed(installed, tmp_path):
    command = installed / "bin/mthca-lab"
    assert succeeds(command, "--version", cwd=tmp_path) == f"mthca-lab {VERSION}\n"
    assert "see mthca-lab --help" in attempt(command, "--frobnicate", cwd=tmp_path).stdout
    page = (installed / "share/man/man1/mthca-lab.1").read_text().replace("\\-", "-")
    named = set(re.findall(r"^  (--[\w-]+)", succeeds(command, "--help"), re.M))
    assert len(named) > 20 and all(f"\\fB{option}\\fR" in page for option in named)

    # Equal sources share their builds with the checkout.
    for folder, patterns in (("", checkout.DRIVER_SOURCES + checkout.PROGRAM_SOURCES),
                             ("lab/model", qemu.MODEL_SOURCES + switches.SOURCES)):
        assert cache.read_sources(installed / "share/mthca-lab" / folder, patterns
                                  ) == cache.read_sources(CHECKOUT / folder, patterns)

    make("uninstall-lab", f"PREFIX={installed}")
    assert not list(installed.rglob("mthca*"))
    make_refuses("nothing to remove", "uninstall-lab", f"PREFIX={installed}")


def test_the_package_names_what_the_lab_would_install():
    depends, _, recommends = (LAB / "debian/control").read_text().partition("Recommends:")
    assert set(payload.PACKAGES) <= set(re.split(r"[,\s]+", depends))
    assert {*qemu.PACKAGES, *switches.PACKAGES, *checkout.PROGRAM_PACKAGES, *kernels.BUILD_PACKAGES,
            *checkout.MODULE_PACKAGES} <= set(re.split(r"[,\s]+", depends + recommends))


@pytest.fixture
def saved(tmp_path, monkeypatch):
    """A file from one cache, with the lab then set to another."""
    def build_kernel(folder):
        cache.product("scaffold", "key", lambda _: None)
        (folder / "build").mkdir()
        (folder / "build/Makefile").write_text(f"include {cache.ROOT}/linux/Makefile")
        (folder / "build/source").symlink_to(cache.ROOT / "linux")

    monkeypatch.setattr(cache, "used", set())
    monkeypatch.setattr(cache, "ROOT", tmp_path / "here")
    cache.ensure(cache.ROOT / "kernels/debug", "key", build_kernel)
    cache.product("thing", "key", lambda folder: (folder / "file").write_text("saved"))
    saved_cache.save(cache.used, tmp_path / "saved")
    monkeypatch.setattr(cache, "ROOT", tmp_path / "there")
    return tmp_path / "saved"


def test_a_restored_cache_builds_nothing_and_names_its_new_place(saved):
    saved_cache.restore(saved)
    assert (cache.product("thing", "key", pytest.fail) / "file").read_text() == "saved"
    build = cache.ensure(cache.ROOT / "kernels/debug", "key", pytest.fail) / "build"
    assert (build / "Makefile").read_text() == f"include {cache.ROOT}/linux/Makefile"
    assert (build / "source").readlink() == cache.ROOT / "linux"
    assert not (cache.ROOT / "products/scaffold").exists()


def test_restoring_keeps_what_the_cache_has(saved):
    own = cache.product("thing", "key", lambda folder: (folder / "file").write_text("own"))
    saved_cache.restore(saved)
    assert (own / "file").read_text() == "own"


def test_restoring_keeps_another_versions_build(saved, capsys):
    own = cache.ensure(cache.ROOT / "kernels/debug", "newer", lambda _: None)
    saved_cache.restore(saved)
    assert cache.is_complete(own, "newer")
    assert f"keeping {own}" in capsys.readouterr().err


def test_restoring_replaces_an_unfinished_build(saved):
    (cache.ROOT / "kernels/debug/build").mkdir(parents=True)
    saved_cache.restore(saved)
    assert cache.is_complete(cache.ROOT / "kernels/debug", "key")


@pytest.mark.parametrize("name", [".", "products", "../products/thing/key"])
def test_a_file_cannot_name_a_folder_that_is_no_build(saved, tmp_path, name):
    saved_cache.restore(saved)
    foreign = tmp_path / "foreign"
    (foreign / "products").mkdir(parents=True)
    for folder in (foreign, foreign / "products"):
        (folder / cache.STAMP).write_text("key")
    (foreign / saved_cache.MANIFEST).write_text(json.dumps({"root": "/old", "folders": [name]}))
    succeeds("tar", "--zstd", "-cf", saved, "-C", foreign, ".")
    with pytest.raises(LabError, match="is not from --save-cache"):
        saved_cache.restore(saved)
    assert (cache.ROOT / "products/thing/key/file").exists()


def test_a_module_is_found_in_a_kernel_that_was_fetched_again(tmp_path):
    """Debian's package has no modules.dep, and the product that made one is still cached."""
    tree = tmp_path / "lib/modules/6.12.0"
    tree.mkdir(parents=True)
    (tree / "modules.builtin").write_text("kernel/fs/ext4/ext4.ko\n")
    (tree / "modules.builtin.modinfo").touch()
    (tree / "modules.order").touch()
    (tmp_path / tree.name).mkdir()
    kernel = kernels.Kernel("debian", "key", tmp_path, tmp_path, tree, tmp_path)
    with pytest.raises(LabError, match="has no module 'ext5'"):
        kernels.add_modules(kernel, ["ext4", "ext5"], tmp_path)


def test_a_bad_file_restores_nothing(saved):
    saved.write_bytes(saved.read_bytes()[:-20])
    with pytest.raises(LabError, match="(?s)cannot unpack.*premature end"):
        saved_cache.restore(saved)
    saved.write_text("404 Not Found")
    with pytest.raises(LabError, match="(?s)cannot unpack.*(unsupported format|not look like)"):
        saved_cache.restore(saved)
    succeeds("tar", "--zstd", "-cf", saved, "COPYING")
    with pytest.raises(LabError, match="is not from --save-cache"):
        saved_cache.restore(saved)
    assert not list(cache.ROOT.iterdir())


@full
def test_the_installed_lab_builds_another_checkouts_driver(installed, tmp_path):
    other = shutil.copytree(installed / "share/mthca-lab", tmp_path / "other")
    main = other / "mthca_main.c"
    main.write_text(main.read_text().replace("(MTHCA_VERSION)", '("9.9")'))
    said = succeeds(installed / "bin/mthca-lab", "--checkout", "other", "--no-sm", "--",
                    "cat", "/sys/module/ib_mthca/version", cwd=tmp_path)
    assert said.endswith("\n9.9\n")


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    """The folder of a CI job, with the package and a saved cache."""
    folder = tmp_path_factory.mktemp("ci") / "job"
    succeeds("scripts/build-lab-deb", folder)
    succeeds(LAB / "run", "--save-cache", folder / "lab-cache.tar.zst")
    yield folder
    shutil.rmtree(folder)


@full
def test_lintian_finds_nothing(job):
    host.need_packages("lintian")
    succeeds("lintian", "--fail-on", "error,warning", *job.glob("*.deb"))


@full
def test_the_manuals_ci_job_runs_in_a_fresh_root(job):
    (job / "my-test").write_text(MY_TEST)
    (job / "my-test").chmod(0o755)
    said = fresh_root.run(job, manual.recipes("lab")["ci-job"] + AS_A_USER)
    assert "my test has passed" in said and "The copy is whole." in said
    assert set(re.findall(r"^lab: (\w+)", said, re.M)) == {"booting"}


@full
def test_the_driver_from_a_git_url_comes_through_a_fault(job):
    if not (CHECKOUT / ".git").exists():
        pytest.skip("this is not a git checkout")
    succeeds("git", "clone", "--bare", "--depth=1", CHECKOUT.as_uri(), job / "origin.git")
    said = fresh_root.run(job, FROM_GIT)
    assert re.search("modprobe finds .*/updates/ib_mthca.ko", said)
    assert "Recovered as mthca0" in said and "The copy is whole." in said
