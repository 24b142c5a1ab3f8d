# SPDX-License-Identifier: GPL-2.0-or-later
"""An edited input of the lab's builds takes effect. The sources here are a few lines long."""

import contextlib
import tarfile
import types

import pytest

from mthca_lab import LabError, archive, bare_kernel, cache, host, kernels, kunit_tool, qemu, rootfs


def patch_text(name, old, new):
    return f"--- a/{name}\n+++ b/{name}\n@@ -1 +1 @@\n-{old}\n+{new}\n"


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "ROOT", tmp_path / "cache")
    monkeypatch.setattr(host, "need_packages", lambda *_: None)


@pytest.fixture
def config(tmp_path, monkeypatch):
    """Stands for lab/config, beside a Debian whose Linux is only a Makefile and one file."""
    linux = tmp_path / "linux"
    linux.mkdir()
    (linux / "Makefile").write_text("VERSION = 6\n")
    (linux / "file").write_text("plain\n")

    def unpack(package, _, folder):
        (folder / "usr/src").mkdir(parents=True)
        with tarfile.open(folder / f"usr/src/{package}.tar.xz", "w:xz") as packed:
            packed.add(linux, "linux")

    monkeypatch.setattr(archive, "opened",
                        lambda _: contextlib.nullcontext(types.SimpleNamespace(unpack=unpack)))
    monkeypatch.setattr(kernels, "LAB", tmp_path)
    (tmp_path / "config").mkdir()
    for fragment in ("base", "x86-64", "server", "debug"):
        (tmp_path / f"config/kernel-{fragment}.config").touch()
    return tmp_path / "config"


@pytest.mark.parametrize("series, build", [
    ("6.12", lambda: kernels.build("debug")),
    ("6.12", bare_kernel.headers),
    ("7.3", kunit_tool.kernel)], ids=["kernel", "headers", "kunit.py"])
def test_kernel_is_built_again_when_its_patch_changes(config, monkeypatch, series, build):
    built = []

    def note(*_):
        built.append((cache.ROOT / "linux" / series / "tree/file").read_text().strip())

    monkeypatch.setattr(kunit_tool, "_build", note)
    monkeypatch.setattr(kernels.Build, "configure", note)
    monkeypatch.setattr(kernels.Build, "make", lambda *_: None)
    monkeypatch.setattr(kernels, "_kernel", lambda *_: kernels.Headers("", "", None))

    patch = config / f"linux-{series}-test.patch"
    for version in ("first", "first", "second"):
        patch.write_text(patch_text("file", "plain", version))
        build()
    patch.unlink()
    build()
    assert built == ["first", "second", "plain"]


@pytest.fixture
def qemu_file(tmp_path, monkeypatch):
    """The one file of a QEMU whose binary is a copy of it."""
    def fetch(folder):
        for name, text in ((qemu.RACY_FILE, qemu.RACY_LINE), ("debian/changelog", "qemu (1)")):
            (folder / "tree" / name).parent.mkdir(parents=True)
            (folder / "tree" / name).write_text(f"{text}\n")
        (folder / "tree/configs/devices/x86_64-softmmu").mkdir(parents=True)

    source = cache.ensure(cache.ROOT / "qemu/source", "trixie", fetch) / "tree" / qemu.RACY_FILE
    monkeypatch.setattr(qemu, "PATCH", tmp_path / "qemu.patch")
    monkeypatch.setattr(host, "run_logged", lambda _, command, log, build, env:
                        (build / "qemu-system-x86_64").write_text(source.read_text()))
    return source


def qemu_patched(new, old=qemu.RACY_LINE):
    qemu.PATCH.write_text(patch_text(qemu.RACY_FILE, old, new))
    return qemu.build().binary.read_text().strip()


def test_edited_qemu_patch_replaces_the_old_one(qemu_file):
    assert [qemu_patched("first"), qemu_patched("second")] == ["first", "second"]


def test_qemu_patch_that_does_not_fit_is_refused(qemu_file):
    qemu_patched("first")
    with pytest.raises(LabError, match="qemu.patch does not apply"):
        qemu_patched("second", old="mistyped")
    assert qemu_patched("third") == "third"


def test_qemu_that_was_patched_without_a_record_is_adopted(qemu_file):
    qemu_file.write_text("first\n")
    assert [qemu_patched("first"), qemu_patched("second")] == ["first", "second"]


def test_newer_qemu_with_its_own_fix_is_built_as_it_is(qemu_file, capsys):
    qemu_patched("ours")
    tree = qemu_file.parents[2]
    (tree / "lab-applied.patch").unlink()
    (tree / "debian/changelog").write_text("qemu (2)\n")
    qemu_file.write_text("theirs\n")
    assert qemu_patched("ours") == "theirs"
    assert "qemu.patch is left out" in capsys.readouterr().err


@pytest.mark.parametrize("setting", [name for name in vars(rootfs)
                                     if name.isupper() and name != "X86_64"])
def test_each_setting_of_the_guests_root_is_in_its_key(monkeypatch, setting):
    monkeypatch.setattr(rootfs, "_assemble", lambda *_: None)
    before = rootfs.build()
    monkeypatch.setattr(rootfs, setting, "edited")
    assert rootfs.build() != before
