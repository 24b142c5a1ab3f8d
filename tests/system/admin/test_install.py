# SPDX-License-Identifier: GPL-2.0-or-later
"""make install, make deb and make in-tree. Nothing here touches the host's own modules."""

import filecmp
import shutil

import pytest

from helpers import trees
from helpers.commands import make, make_refuses, succeeds
from mthca_lab import (CHECKOUT, DRIVER_C, cache, checkout, dkms, host, intree, kernels,
                       provider_package)

full = pytest.mark.full
DEBIAN_KERNELS = ("debian-6.1", "debian")
RULE = "95-ib-mthca-srp.rules"
INSTALLED_RULE = f"usr/local/lib/udev/rules.d/{RULE}"


def files(folder):
    return {str(path.relative_to(folder)): path.stat().st_mtime_ns
            for path in folder.rglob("*") if path.is_file()}


def copy_of_checkout(folder):
    return shutil.copytree(CHECKOUT, folder, ignore=shutil.ignore_patterns(
        ".git", "dist", "__pycache__", "*.o", "*.ko", "*.mod.c"))


class Server:
    """A root with Debian's kernel, and a checkout in which make has been run."""

    def __init__(self, folder):
        kernel = kernels.build("debian")
        self.checkout = copy_of_checkout(folder / "checkout")
        self.ours = shutil.copy(checkout.driver(kernel), self.checkout / "ib_mthca.ko")
        self.root = folder / "a root"
        self.modules = self.root / "lib/modules" / kernel.modules.name
        shutil.copytree(kernel.modules, self.modules)
        self.options = ("--old-file=modules", f"KDIR={kernel.kdir}", f"DESTDIR={self.root}")

    def make(self, target):
        make(target, *self.options, cwd=self.checkout)

    def refuses(self, complaint, target):
        make_refuses(complaint, target, *self.options, cwd=self.checkout)

    def found(self):
        path = host.output(["modinfo", "-b", self.root, "-k", self.modules.name, "-n", "ib_mthca"])
        return path.strip().removeprefix(f"{self.modules}/")


@pytest.fixture
def server(tmp_path):
    return Server(tmp_path)


def code_of(module):
    return host.output(["readelf", "--hex-dump=.text", "--string-dump=.modinfo", module])


def has_debug_information(module):
    return ".debug_info" in host.output(["readelf", "--sections", "--wide", module])


def test_install_takes_precedence_and_uninstall_undoes_it(server):
    server.make("install")
    assert server.found() == "updates/ib_mthca.ko"
    installed = server.modules / server.found()
    assert code_of(installed) == code_of(server.ours)
    assert has_debug_information(server.ours) and not has_debug_information(installed)
    # The headers need not be there any more.
    make("uninstall", f"KDIR=/lib/modules/{server.modules.name}/build",
         f"INSTALL_MOD_PATH={server.root}", cwd=server.checkout)
    assert server.found() == f"kernel/{intree.FOLDER}/ib_mthca.ko"
    assert not (server.root / INSTALLED_RULE).exists()
    server.refuses("nothing to remove", "uninstall")


def test_the_udev_rule_stays_while_another_kernel_has_the_driver(server):
    server.make("install")
    shutil.copytree(server.modules / "updates", server.modules.parent / "6.1.0/updates")
    server.make("uninstall")
    assert filecmp.cmp(server.root / INSTALLED_RULE, CHECKOUT / "udev" / RULE, False)


def test_install_keeps_a_signature(server, tmp_path):
    host.need_packages("openssl")
    key = tmp_path / "key.pem"
    succeeds("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=test",
             "-keyout", key, "-out", key)
    succeeds(kernels.build("debian").kdir / "scripts/sign-file", "sha256", key, key, server.ours)
    server.make("install")
    assert (server.modules / server.found()).read_bytes() == server.ours.read_bytes()


@full
def test_make_builds_what_install_installs(server, boot):
    server.ours.unlink()
    make(host.JOBS, *server.options[1:], cwd=server.checkout)
    make("install", *server.options[1:], cwd=server.checkout)
    [guest] = boot(f"--driver none --module '{server.modules / server.found()}'")
    assert "Recovered as mthca0" in guest.run("lab-demo", 300).stdout


def test_install_into_an_empty_folder_writes_two_files(server):
    shutil.rmtree(server.root)
    server.make("install")
    assert set(files(server.root)) == {
        f"lib/modules/{server.modules.name}/updates/ib_mthca.ko", INSTALLED_RULE}


def test_install_says_when_it_cannot_win(server):
    (server.modules / "updates/dkms").mkdir(parents=True)
    shutil.copy(server.ours, server.modules / "updates/dkms")
    server.refuses("updates/dkms/ib_mthca.ko", "install")
    assert not (server.modules / "updates/ib_mthca.ko").exists()

    (server.modules / "modules.builtin").write_text(f"kernel/{intree.FOLDER}/ib_mthca.ko\n")
    server.refuses("built in", "install")


@pytest.fixture
def tree(tmp_path):
    return trees.small_linux(tmp_path)


def test_in_tree_replaces_stock_and_then_changes_nothing(tree):
    make("in-tree", f"KSRC={tree}")
    driver = tree / intree.FOLDER
    ours = cache.read_sources(CHECKOUT, (*DRIVER_C, "tests/kunit/*.[ch]"))
    assert set(files(driver)) == {*ours, "Makefile", "Kconfig", ".kunitconfig"} - {
        "base/compat.h", "uapi/mthca_restore.h"}
    assert (tree / "include/uapi/rdma/mthca_restore.h").exists()
    makefile = (driver / "Makefile").read_text()
    assert "ib_mthca-y" in makefile and "compat" not in makefile and "EXTMOD" not in makefile
    assert (tree / "Documentation/infiniband/mthca.rst").exists()
    assert "ipoib\n   mthca\n" in (tree / "Documentation/infiniband/index.rst").read_text()

    before = files(tree)
    make("in-tree", f"KSRC={tree}")
    assert files(tree) == before


def test_in_tree_refuses_what_it_cannot_do(tree):
    (tree / "Makefile").write_text("VERSION = 6\nPATCHLEVEL = 12\n")
    before = files(tree)
    make_refuses("KSRC=DIR", "in-tree")
    make_refuses("not a kernel's source", "in-tree", f"KSRC={tree}/drivers")
    make_refuses("is Linux 6.12", "in-tree", f"KSRC={tree}")
    assert files(tree) == before


def package_of(folder):
    make("deb", f"RDMA_CORE={checkout.rdma_core()}", cwd=folder)
    [package] = folder.glob("dist/ib-mthca-dkms_*.deb")
    return package


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    """The working tree's package, and that of a clone. Equal ones share their DKMS build."""
    folder = tmp_path_factory.mktemp("deb")
    built = {"checkout": package_of(copy_of_checkout(folder / "checkout"))}
    if (CHECKOUT / ".git").exists():
        host.output(["git", "clone", "--depth=1", CHECKOUT.as_uri(), folder / "clone"])
        built["clone"] = package_of(folder / "clone")
    return built


@full
def test_the_package_has_the_udev_rule(packages):
    assert f"./usr/lib/udev/rules.d/{RULE}" in succeeds("dpkg", "--contents", packages["checkout"])


@full
def test_lintian_finds_nothing(packages):
    host.need_packages("lintian")
    succeeds("lintian", "--fail-on", "error,warning", *packages["checkout"].parent.glob("*.deb"))


@full
@pytest.mark.parametrize("name", DEBIAN_KERNELS)
@pytest.mark.parametrize("origin", ["checkout", "clone"])
def test_dkms_builds_a_module_that_does_the_main_job(boot, packages, origin, name):
    if origin not in packages:
        pytest.skip("this is not a git checkout")
    result = dkms.try_package(packages[origin], [kernels.build(each) for each in DEBIAN_KERNELS])
    kernel = kernels.build(name)
    folder = result / kernel.modules.name
    is_stock = {step: filecmp.cmp(folder / f"{step}.ko", checkout.stock_driver(kernel), False)
                for step in ("installed", "purged")}
    assert is_stock == {"installed": False, "purged": True}
    assert all(f"kernel/{intree.FOLDER}" in line for line in (result / "left").read_text().split())

    [guest] = boot(f"--kernel {name} --driver none --module {folder}/installed.ko")
    assert "Recovered as mthca0" in guest.run("lab-demo", 300).stdout


@full
@pytest.mark.parametrize("release", ["bookworm", "trixie"])
def test_the_providers_package_works_and_can_be_removed(boot, release):
    result = provider_package.try_on(release)
    before, removed = (cache.read_sources(result / step, ["*"]) for step in ("before", "removed"))
    assert before == removed

    [guest] = boot(f"--icount --provider stock --share {result}")

    def extended_verbs_work(step):
        return not guest.run(f"""cp --remove-destination /share/{step}/libibverbs.so.1 \\
                /usr/lib/x86_64-linux-gnu
            cp /share/{step}/libmthca*.so /usr/lib/x86_64-linux-gnu/libibverbs
            verbs_extended""", check=False).status

    assert extended_verbs_work("installed")
    guest.run("verbs_transfer; provider_reset sleeper_goes_on_receiving flush_wakes_a_sleeper")
    assert not extended_verbs_work("removed")
    guest.run("verbs_transfer")
