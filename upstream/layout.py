# SPDX-License-Identifier: GPL-2.0-or-later
"""What goes where in the kernel's tree and in rdma-core's, and how it is changed on the way.

A source is a file of the checkout. A tree may get only some of them, as in the middle of a
series. Its build files then name only those.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path

from . import CHECKOUT, Refusal, documents, read

DRIVER = "drivers/infiniband/hw/mthca"
PROVIDER = "providers/mthca"
# Kbuild supplies this to external builds only.
LEFT_BEHIND = ("base/compat.h",)


def _makefile(text: str, present: Collection[str]) -> str:
    """Drop what serves external builds, and give each object a line."""
    def objects(line: re.Match[str]) -> str:
        variable, words = line.groups()
        folder = ""
        if optional := re.fullmatch(r"\$\(if (\S+),(.*)\)", words):
            variable, words = variable.removesuffix("y") + optional[1], optional[2]
        if listed := re.fullmatch(r"\$\(addprefix (\S+),(.*)\)", words):
            folder, words = listed.groups()
        return "".join(f"{variable} += {folder}{name}\n" for name in words.split()
                       if f"{folder}{name.removesuffix('.o')}.c" in present)

    text = re.sub(r"(?s)# An external build.*# KBUILD_EXTMOD\n+", "", text).replace("\\\n", "")
    text = re.sub(r"(?m)^(ib_mthca\S+) [:+]= (.*)\n", objects, text)
    text = re.sub(r"(?m)^obj-\S+ \+= (\w+)\.o\n+",
                  lambda line: line[0] * (f"\n{line[1]}-" in text), text)
    return text.rstrip() + "\n"


def _kconfig(text: str, present: Collection[str]) -> str:
    if any(name.startswith("tests/kunit/") for name in present):
        return text
    return re.sub(r"\nconfig \w+_KUNIT_TEST\n(\n*\t.*\n)+", "", text)


def _cmake_lists(text: str, present: Collection[str]) -> str:
    """The provider's files call each other, so it links only once all are there."""
    if all(f"provider/mthca/{name}" in present for name in re.findall(r"\w+\.c\b", text)):
        return re.sub(r"# For rdma-core's tree.*\n", "", text)
    return text.splitlines(keepends=True)[0]


BUILD_FILES: dict[str, Callable[[str, Collection[str]], str]] = {
    "Kbuild": _makefile, "Kconfig": _kconfig, "provider/mthca/CMakeLists.txt": _cmake_lists}


@dataclass(frozen=True)
class Entry:
    """Lines that a source brings to a list in the tree. With no text, they are the source."""

    source: str
    before: str
    text: str = ""


@dataclass(frozen=True)
class Project:
    name: str
    folder: str                 # Ours replaces the code in it.
    landmarks: tuple[str, ...]  # Every such tree has these, and the files of the entries.
    patterns: tuple[str, ...]   # Of its sources.
    places: dict[str, str]      # The first of these that a source's name begins with is replaced.
    entries: dict[str, Entry]   # By the file that has the list.

    def sources(self) -> list[str]:
        found = {str(path.relative_to(CHECKOUT)) for pattern in self.patterns
                 for path in CHECKOUT.glob(pattern) if path.is_file()}
        return sorted(name for name in found
                      if name not in LEFT_BEHIND and not name.endswith(".mod.c"))

    def place(self, source: str) -> str:
        start = next(start for start in self.places if source.startswith(start))
        return self.places[start] + source.removeprefix(start)

    def _files(self, tree: Path, present: Collection[str]) -> dict[str, str]:
        files = {self.place(source): _text(source, present) for source in present}
        for name, entry in self.entries.items():
            if entry.source in present:
                lines = entry.text or files[name] + "\n"
                files[name] = _with_entry(tree / name, lines, entry.before)
        return files

    def install(self, tree: Path, present: Collection[str]) -> None:
        """Give a tree these sources, and no other code in our folder.

        Objects and the files that are already right stay, so the next build is incremental.
        """
        files = {tree / name: text.encode() for name, text in self._files(tree, present).items()}
        for path in [*(tree / self.folder).rglob("*.[ch]"), *(tree / self.folder).rglob("Kbuild")]:
            if path not in files and not path.name.endswith(".mod.c"):
                path.unlink()
        for path, content in files.items():
            if not path.exists() or path.read_bytes() != content:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content)


def _text(source: str, present: Collection[str]) -> str:
    text = read(CHECKOUT / source)
    if source in BUILD_FILES:
        return BUILD_FILES[source](text, present)
    if source.startswith("upstream/"):
        return documents.filled_in(text)
    return re.sub(r'#include "uapi/(.*)"', r"#include <rdma/\1>", text)


def _with_entry(path: Path, lines: str, before: str) -> str:
    """An entry that is there stays as it is, since a person may have added their name to it."""
    text = read(path)
    if "\n" + lines.splitlines(keepends=True)[0] in text:
        return text
    if "\n" + before not in text:
        raise Refusal(f"{path} has no line '{before}', before which ours belongs")
    return text.replace("\n" + before, "\n" + lines + before, 1)


LINUX = Project(
    "linux", DRIVER,
    landmarks=("Makefile", f"{DRIVER}/Kconfig"),
    patterns=("Kbuild", "Kconfig", ".kunitconfig", "mthca_*.[ch]", "*/*.[ch]", "tests/kunit/*.[ch]",
              "upstream/linux/**/*"),
    places={"Kbuild": f"{DRIVER}/Makefile", "uapi/": "include/uapi/rdma/", "upstream/linux/": "",
            "": f"{DRIVER}/"},
    entries={
        "MAINTAINERS": Entry("upstream/linux/MAINTAINERS", "MELLANOX MLX4"),
        "Documentation/infiniband/index.rst": Entry(
            "upstream/linux/Documentation/infiniband/mthca.rst", "   sysfs", "   mthca\n"),
        "Documentation/networking/devlink/index.rst": Entry(
            "upstream/linux/Documentation/networking/devlink/mthca.rst", "   mv88e6xxx",
            "   mthca\n")})

RDMA_CORE = Project(
    "rdma-core", PROVIDER,
    landmarks=(f"{PROVIDER}/CMakeLists.txt",),
    patterns=("provider/mthca/*.[ch]", "provider/mthca/CMakeLists.txt", "uapi/*.h",
              *(f"formats/{name}.h" for name in ("common", "contexts", "cqe", "registers", "wqe"))),
    places={"provider/mthca/": f"{PROVIDER}/", "uapi/": "kernel-headers/rdma/", "": f"{PROVIDER}/"},
    entries={"kernel-headers/CMakeLists.txt": Entry(
        "uapi/mthca_restore.h", "  rdma/ocrdma-abi.h", "  rdma/mthca_restore.h\n")})
