# SPDX-License-Identifier: GPL-2.0-or-later
"""What Documentation/lab.rst shows: packages, explanations, gdbserver and core files."""

import re
import shlex

import pytest

from helpers.commands import attempt, succeeds
from mthca_lab import LAB, LabError, host, options, rootfs

RUN = LAB / "run"
PACKAGES = ("--package", "libstdc++6,libasan8", "--package", "gdbserver")


@pytest.fixture(scope="module")
def share(tmp_path_factory):
    host.need_packages("g++", "libibverbs-dev", "gdb")
    folder = tmp_path_factory.mktemp("share")
    for name, flags in (("hello", ()), ("checked", ("-fsanitize=address",))):
        succeeds("g++", "-g", "-Wall", "-Wextra", "-Werror", *flags, "-o", folder / name,
                 LAB / "examples/hello.cpp", "-libverbs")
    return folder


@pytest.mark.full
def test_from_build_to_core_file_and_capture(share, tmp_path):
    script = """/share/hello; /share/hello bad-key; /share/hello full-cq; /share/checked leak
                exec /share/hello crash"""
    done = attempt(RUN, "--share", share, *PACKAGES, "--explain", "--cores", tmp_path / "cores",
                   "--pcap", tmp_path / "pcap", "--timeout", "600", "--", "sh", "-c", script)
    print(done.stdout)
    assert done.returncode == 134 and done.stdout.count("hello, fabric\n") == 3
    for said in ("hello: local protection error", "hello: CQ error", "16 byte.s. leaked",
                 "lab: explain card=. name=bad-key .*local read .*: no region has that key",
                 "lab: explain card=. name=full-cq .* holds 3 completions"):
        assert re.search(said, done.stdout)
    assert "fabric" in succeeds("tshark", "-r", tmp_path / "pcap", "-x",
                                "-Y", "infiniband.bth.destqp > 1").replace("\n", "")

    [core] = (tmp_path / "cores").iterdir()
    succeeds("fsck.erofs", f"--extract={tmp_path / 'root'}", rootfs.build())
    stack = succeeds("gdb", "-batch", "-nx", "-iex", f"set sysroot {tmp_path / 'root'}",
                     "-ex", "backtrace", share / "hello", core)
    assert re.search(r"in abort .*\n.* in main .*hello\.cpp:\d+", stack), stack


@pytest.mark.full
def test_gdb_drives_a_program_in_the_guest(share):
    lab = shlex.join(map(str, (RUN, "--share", share, *PACKAGES, "--timeout", "600", "--",
                               "gdbserver", "-", "/share/hello")))
    steps = ("set remotetimeout 600", f"target remote | {lab}", "break greet", "continue",
             "print receiver.whole.length", "continue")
    said = succeeds("gdb", "-batch", "-nx", *(f"-ex={step}" for step in steps), share / "hello")
    assert "$1 = 56" in said and "exited normally" in said, said


@pytest.mark.full
def test_unknown_package_is_named():
    done = attempt(RUN, "--package", "libibverbs.", "--", "true")
    assert done.returncode == 125 and "not the name of a Debian package" in done.stdout
    done = attempt(RUN, "--package", "libibverbs.+", "--", "true")
    assert done.returncode == 125 and "Unable to locate package libibverbs" in done.stdout


def test_packages_may_be_listed_either_way():
    assert options.parse(["--package", "g++, gdb", "--package", "bc"]).packages == [
        "g++", "gdb", "bc"]


@pytest.mark.parametrize("arguments, message", [
    (["--package=-oDir=/"], "'-oDir=/' is not the name of a Debian package"),
    (["--package", "bash-"], "is not the name"),
    (["--package", ""], "is not the name"),
    (["--cores", str(RUN)], "is not a folder"),
])
def test_bad_options_are_refused(arguments, message):
    with pytest.raises(LabError, match=message):
        options.parse(arguments)
