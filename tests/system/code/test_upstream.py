# SPDX-License-Identifier: GPL-2.0-or-later
"""make patches, and the kernel's documents. Nothing here prints a patch: one holds stock."""

import json
import os
import re
import shlex
import shutil
import sys

import pytest

from helpers import trees
from helpers.commands import attempt, make, make_refuses, succeeds
from mthca_lab import CHECKOUT, cache, host, intree, kernels

DRIVER = intree.FOLDER
ADMIN_PAGE = "Documentation/infiniband/mthca.rst"
DEVLINK_PAGE = "Documentation/networking/devlink/mthca.rst"
COUNTERS_ABI = "Documentation/ABI/testing/sysfs-driver-ib_mthca"
UEVENT_ABI = "Documentation/ABI/testing/uevent-ib_mthca"
LAB_WORDS = (r"\blab\b|hcactl|hw-selftest|\bmake (test|demo|lint|bench|compare|parity|install|deb)"
             r"|\btests/(?!kunit)|:doc:|:ref:|:without:|\.\. manual::|\{limits\}")
CONFIG = [*(f"CONFIG_{name}=y" for name in (
    "MODULES PCI PCI_MSI NET INET INFINIBAND INFINIBAND_USER_ACCESS KUNIT").split()),
    "CONFIG_INFINIBAND_MTHCA=m"]


@pytest.fixture(autouse=True)
def somebody(monkeypatch):
    for role in ("AUTHOR", "COMMITTER"):
        monkeypatch.setenv(f"GIT_{role}_NAME", "A Tester")
        monkeypatch.setenv(f"GIT_{role}_EMAIL", "tester@example.invalid")


@pytest.fixture
def checkout(tmp_path):
    """A copy of what the two targets read."""
    cache.sync_sources(cache.read_sources(CHECKOUT, (
        *intree.SOURCES, *intree.INSTALLER, *intree.DOCUMENTS, "upstream/*.toml", "Makefile",
        "README.md", "provider/mthca/*")), tmp_path / "checkout")
    return tmp_path / "checkout"


@pytest.fixture
def small(tmp_path):
    return trees.small_linux(tmp_path / "a kernel's source")


def contents(tree):
    return {name: text for name, text in cache.read_sources(tree, ["**/*"]).items()
            if not name.startswith(".git/")}


def series(checkout, tree, project):
    """Return the cover letter and the patches."""
    make("patches", f"KSRC={tree}", cwd=checkout)
    cover, *patches = sorted((checkout / "dist/patches" / project).iterdir())
    return cover, patches


def message(patch):
    return re.split(r"\n---\n|\n\n.* \(\d+\):\n", patch.read_text())[0].partition("\n\n")[2]


def applied(tree, patches):
    """Apply the patches one by one, and yield each with the files that it adds."""
    for command in ("init", "add --all --force", "commit --message=Base"):
        succeeds("git", *command.split(), cwd=tree)
    for patch in patches:
        succeeds("git", "am", "--whitespace=error", patch, cwd=tree)
        yield patch, succeeds("git", "show", "--format=", "--name-only", "--no-renames",
                              "--diff-filter=A", cwd=tree).split()


def test_the_series_ends_where_make_in_tree_does(checkout, small, tmp_path):
    before = contents(small)
    stale = checkout / "dist/patches/linux/0099-stale.patch"
    stale.parent.mkdir(parents=True)
    stale.touch()
    cover, patches = series(checkout, small, "linux")
    assert contents(small) == before and not stale.exists()
    assert "not run on a physical card" in message(cover)
    assert "From: A Tester <tester@example.invalid>" in cover.read_text()

    direct = shutil.copytree(small, tmp_path / "direct")
    make("in-tree", f"KSRC={direct}", cwd=checkout)
    added = [names for _, names in applied(small, patches)]
    assert contents(small) == contents(direct)
    assert any(all(name.startswith("include/uapi/") for name in names) for names in added if names)
    entry = (small / "MAINTAINERS").read_text()
    assert re.findall(r"^[LMR]:.*", entry, re.M) == ["L:\tlinux-rdma@vger.kernel.org"]


def test_the_build_files_name_every_source(small):
    make("in-tree", f"KSRC={small}")
    objects = re.findall(r"^ib_mthca\S+ \+= (\S+)\.o$", (small / DRIVER / "Makefile").read_text(),
                         re.M)
    assert {small / DRIVER / f"{name}.c" for name in objects} == set((small / DRIVER).rglob("*.c"))
    ours = re.sub(r"(?m)^(obj-|CFLAGS_).*", "", (CHECKOUT / "Kbuild").read_text())
    assert len(objects) == len(re.findall(r"\.o\b", ours))

    provider = CHECKOUT / "provider/mthca"
    assert {provider / name for name in re.findall(
        r"\w+\.c\b", (provider / "CMakeLists.txt").read_text())} == set(provider.rglob("*.c"))


def test_messages_are_fit_to_send(checkout, small, tmp_path):
    cache.sync_sources({"libibverbs/verbs.h": b"", "providers/mthca/CMakeLists.txt": b"",
                        "providers/mthca/gone.c": b"int gone;\n",
                        "kernel-headers/CMakeLists.txt": b"(\n  rdma/ocrdma-abi.h\n"},
                       tmp_path / "rdma-core")
    texts = []
    for project, tree in (("linux", small), ("rdma-core", tmp_path / "rdma-core")):
        cover, patches = series(checkout, tree, project)
        texts += map(message, (cover, *patches))
    for text in texts:
        assert max(map(len, text.splitlines())) <= 72, text
        assert not re.search(rf"{LAB_WORDS}|`|Signed-off-by", text), text
    assert any(re.search(r"Changes for a kernel consumer: - A send before RTS.* The verbs allow",
                         " ".join(text.split())) for text in texts)


@pytest.mark.parametrize("name, old, new, complaint", [
    ("verbs/new.c", "", "int new;", "no patch claims 'verbs/new.c'"),
    ("upstream/linux.toml", '"port/peers.c"', '"port/peers.c port/gone.c"',
     "claims 'port/gone.c', which is not there"),
    ("upstream/linux.toml", '"port/peers.c"', '"port/peers.c port/mad.c"',
     "several patches claim 'port/mad.c'"),
    ("Documentation/differences.rst", "- AER,", "- It sings.\n- AER,",
     "no patch claims 'It sings.'"),
    ("Documentation/faults.rst", "Causes\n======", "Reasons\n=======",
     "no longer has the heading 'Causes'"),
    ("Documentation/parameters.rst", "tries them", "tests them", "no longer says"),
    ("Documentation/faults.rst", "When a card dies,", "See :doc:`lab`.", "link :doc:`lab`"),
    ("README.md", "## Limits", "## Bounds", "list of limits"),
], ids=["new", "gone", "twice", "difference", "heading", "words", "link", "limits"])
def test_a_stale_series_is_refused(checkout, small, name, old, new, complaint):
    path = checkout / name
    path.write_text(path.read_text().replace(old, new) if old else new)
    make_refuses(complaint, "patches", f"KSRC={small}", cwd=checkout)
    assert not (checkout / "dist").exists()


def test_the_wrong_tree_is_refused(checkout, small):
    make_refuses("KSRC=DIR", "patches", cwd=checkout)
    make_refuses("not the source of a kernel or of rdma-core", "patches", f"KSRC={small}/drivers",
                 cwd=checkout)
    (small / DRIVER / "mthca_gone.c").unlink()
    make_refuses("no longer has stock", "patches", f"KSRC={small}", cwd=checkout)
    make("in-tree", f"KSRC={small}", cwd=checkout)
    make_refuses("already has our code", "patches", f"KSRC={small}", cwd=checkout)


def test_the_documents_cover_the_source_and_leave_the_lab_out(small):
    def named_in(pattern, source):
        names = re.findall(pattern, (CHECKOUT / source).read_text())
        assert names, pattern
        return set(names)

    def literals(page):
        text = re.sub(r"``(\w*)\{([\w,]+)\}(\w*)``", lambda braces: " ".join(
            f"``{braces[1]}{word}{braces[3]}``" for word in braces[2].split(",")),
            (small / page).read_text())
        return set(re.findall(r"``([\w.]+)``", text) + re.findall(r"hw_counters/(\w+)\n", text) +
                   re.findall(r"MTHCA_\w+", text))

    make("in-tree", f"KSRC={small}")
    counters = (named_in(r'(?:\{|name =) "(\w+)"', "stats/hw_counters.c") |
                named_in(r'MTHCA_CLASS_\w+, "(\w+)"', "base/names.c") - {"none"})
    assert counters == literals(COUNTERS_ABI) - {"DIAG_RPRT", "req_", "resp_"}
    assert named_in(r'(?:\] =|return|,) "([a-z]+|MTHCA_\w+)[="]',
                    "device/health.c") == literals(UEVENT_ABI) - {"none"}
    assert named_in(r"module_param\w*\((\w+)", "base/params.c") <= literals(ADMIN_PAGE)
    assert {name.lower().replace("_", ".") for name in named_in(
        r"INFO_VERSION_GENERIC_(\w+)", "device/devlink.c")} <= literals(DEVLINK_PAGE)
    for name, text in contents(small).items():
        assert not re.search(LAB_WORDS, text.decode()), name


def test_the_pages_are_valid_rst(small, tmp_path):
    host.need_packages("python3-sphinx")
    make("in-tree", f"KSRC={small}")
    cache.sync_sources({"index.rst": b".. toctree::\n\n   admin\n   devlink\n",
                        "admin.rst": (small / ADMIN_PAGE).read_bytes(),
                        "devlink.rst": (small / DEVLINK_PAGE).read_bytes()}, tmp_path / "pages")
    succeeds(sys.executable, "-m", "sphinx", "-qWC", "-b", "dummy", tmp_path / "pages",
             tmp_path / "out")


@pytest.mark.full
def test_the_kernels_own_checks_pass(checkout, tmp_path, monkeypatch):
    # checkpatch needs these to check licences.
    host.need_packages("perl", "python3-ply", "python3-git")
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable), prepend=os.pathsep)
    tree = trees.linux(tmp_path / "linux")
    _, patches = series(checkout, tree, "linux")
    added, found = [], []
    for patch, names in applied(tree, patches):
        added += names
        found += attempt("scripts/checkpatch.pl", "--strict", "--terse", "--show-types",
                         "--no-summary", patch, cwd=tree).stdout.splitlines()
    # The second asks whether MAINTAINERS covers the files, which is checked below.
    assert not [line for line in found
                if not re.search("ERROR:MISSING_SIGN_OFF|WARNING:FILE_PATH_CHANGES", line)]
    assert sum("MISSING_SIGN_OFF" in line for line in found) == len(patches)
    for name in added:
        assert "INFINIHOST" in succeeds("scripts/get_maintainer.pl", "--nogit", "--nogit-fallback",
                                        "--subsystem", "--file", name, cwd=tree), name
    abi = succeeds(sys.executable, "-B", "tools/docs/get_abi.py", "--dir", "Documentation/ABI",
                   "rest", cwd=tree)
    assert "MTHCA_HEALTH" in abi and not re.search(r"(WARNING|ERROR).*mthca", abi)


@pytest.mark.full
def test_the_kernel_builds_after_each_patch(checkout, tmp_path):
    """Nothing else of the kernel is compiled, so only the driver's own symbols are resolved."""
    host.need_packages(*kernels.BUILD_PACKAGES)
    tree = trees.linux(tmp_path / "linux")
    _, patches = series(checkout, tree, "linux")
    build = kernels.Build("patched", tree, tmp_path, ("ARCH=i386",))
    build.configure([*CONFIG, "CONFIG_KUNIT_ALL_TESTS=m"])
    built = tmp_path / "build" / DRIVER

    def compile_strictly(*targets):
        make(host.JOBS, f"O={tmp_path}/build", *build.variables, "W=1", "KCFLAGS=-Werror",
             "KBUILD_MODPOST_WARN=1", *targets, cwd=tree)

    def symbols(which, paths):
        return {name for name in succeeds("nm", "--just-symbols", which, *paths).split()
                if "mthca" in name and ":" not in name}

    for patch, names in applied(tree, patches):
        if f"{DRIVER}/Kconfig" in patch.read_text():
            compile_strictly("olddefconfig")
        names = [name for name in names if name.endswith((".c", ".h"))]
        modules = re.findall(r"^obj-.* (\w+)\.o", (tree / DRIVER / "Makefile").read_text(), re.M)
        compile_strictly(*[f"{DRIVER}/{name}.ko" for name in modules] or [f"{DRIVER}/"])
        if not modules:
            (tree / DRIVER / "headers.c").write_text(
                "".join(f'#include "{tree / name}"\n' for name in names))
            compile_strictly(f"{DRIVER}/headers.o")
            (tree / DRIVER / "headers.c").unlink()
            continue
        for source in (tree / DRIVER).rglob("*.c"):
            assert (built / source.relative_to(tree / DRIVER)).with_suffix(".o").exists(), patch
        linked = [built / f"{name}.ko" for name in modules]
        assert symbols("--undefined-only", linked) <= symbols("--defined-only", linked), patch
    assert modules == ["ib_mthca", "ib_mthca_test"]


@pytest.mark.full
def test_rdma_core_builds_after_each_patch(checkout, tmp_path):
    host.need_packages("build-essential", "cmake", "ninja-build", "pkg-config", "libnl-route-3-dev")
    tree, build = trees.rdma_core(tmp_path / "rdma-core"), tmp_path / "build"
    _, patches = series(checkout, tree, "rdma-core")
    succeeds("cmake", "-GNinja", "-S", tree, "-B", build, "-DENABLE_WERROR=1", "-DNO_MAN_PAGES=1",
             "-DNO_PYVERBS=1", "-DCMAKE_EXPORT_COMPILE_COMMANDS=1")
    # Until its CMakeLists.txt names them, the files are compiled as another provider's are.
    [other] = [shlex.split(entry["command"])
               for entry in json.loads((build / "compile_commands.json").read_text())
               if entry["file"].endswith("providers/rxe/rxe.c")]
    compiler = [*other[:other.index("-o")], f"-I{tree}/providers/mthca", "-c", "-o", "alone.o"]
    for _, names in applied(tree, patches):
        succeeds("ninja", "-C", build, "ibverbs", "providers/mthca/all")
        for name in names:
            if name.endswith(".c"):
                succeeds(*compiler, tree / name, cwd=build)
    [library] = build.glob("lib/libmthca-rdmav*.so")
    assert "mthca_alloc_context" in succeeds("nm", library)
