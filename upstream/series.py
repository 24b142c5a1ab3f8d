# SPDX-License-Identifier: GPL-2.0-or-later
"""Write the patches that linux.toml or rdma-core.toml describes, by committing them to a copy."""

import fnmatch
import os
import re
import shutil
import subprocess
import tempfile
import textwrap
import tomllib
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from . import CHECKOUT, Refusal, documents, read
from .layout import LINUX, Project

DIFFERENCES = "Documentation/differences.rst"


@dataclass(frozen=True)
class Patch:
    message: str
    sources: list[str]


def _items(text: str) -> list[str]:
    """Return the items of a list in the manual or the README, each as one line of plain text."""
    unlinked = [re.sub(r"\[(.*?)\]\(.*?\)", r"\1", documents.unlinked(item), flags=re.S)
                for item in re.findall(r"^- (.*(?:\n  .*)*)", text, re.M)]
    return [" ".join(re.sub(r"[`*]", "", item).split()) for item in unlinked]


def _as_item(text: str) -> str:
    return textwrap.fill(" ".join(text.split()), 72, initial_indent="- ", subsequent_indent="  ",
                         break_on_hyphens=False) + "\n"


def _differences() -> dict[str, str]:
    """Return the items of the manual's page, each with the line that says whom it concerns."""
    lists = re.findall(r"^For (.*):\n\n((?:[- ] .*\n)+)", read(CHECKOUT / DIFFERENCES), re.M)
    return {item: f"Changes for {documents.unlinked(whom)}:"
            for whom, items in lists for item in _items(items)}


def _share_out(names: Collection[str], claims: list[list[str]], where: str) -> list[list[str]]:
    """Return the names that each patch's patterns claim. Each must be claimed exactly once."""
    def matches(pattern: str) -> list[str]:
        found = [name for name in names if fnmatch.fnmatchcase(name, pattern)]
        if not found:
            raise Refusal(f"{where} claims '{pattern}', which is not there")
        return found

    shares = [[name for pattern in patterns for name in matches(pattern)] for patterns in claims]
    for name in names:
        count = sum(share.count(name) for share in shares)
        if count != 1:
            raise Refusal(f"{'several patches claim' if count else 'no patch claims'} "
                          f"'{name}'; one of {where} must")
    return shares


def plan(project: Project) -> tuple[str, str, list[Patch]]:
    """Return the subjects' prefix, the cover letter and the patches."""
    where = f"upstream/{project.name}.toml"
    series = tomllib.loads(read(CHECKOUT / where))
    tables = series["patch"]
    differences = _differences() if project is LINUX else {}
    sources = _share_out(project.sources(), [table["files"].split() for table in tables], where)
    reasons = [table.get("changes", {}) for table in tables]
    changes = _share_out(differences, [[f"{start}*" for start in own] for own in reasons], where)
    patches = []
    for table, names, items, own in zip(tables, sources, changes, reasons):
        message = table["message"]
        for heading in dict.fromkeys(differences[item] for item in items):
            message += f"\n{heading}\n" + "".join(
                _as_item(f"{item} {reason}") for item in items for start, reason in own.items()
                if differences[item] == heading and item.startswith(start))
        patches.append(Patch(message, names))
    limits = read(CHECKOUT / "README.md").partition("\n## Limits\n")[2].partition("\n## ")[0]
    if not _items(limits):
        raise Refusal("README.md no longer has the list of limits for the cover letter")
    cover = series["cover"].replace("{limits}\n", "".join(map(_as_item, _items(limits))))
    return series["prefix"], cover, patches


def _git(folder: Path, env: Mapping[str, str], *arguments: str | Path) -> str:
    done = subprocess.run(["git", "-C", folder, *arguments], env=env, text=True,
                          capture_output=True)
    if done.returncode:
        raise Refusal(f"git failed: {(done.stderr or done.stdout).strip()}")
    return done.stdout


def _environment(tree: Path) -> dict[str, str]:
    """The author is whoever would commit in the tree. No other setting of theirs applies."""
    name, email = re.split(" <|>", _git(tree, os.environ, "var", "GIT_AUTHOR_IDENT"))[:2]
    return {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_AUTHOR_NAME": name, "GIT_AUTHOR_EMAIL": email,
            "GIT_COMMITTER_NAME": name, "GIT_COMMITTER_EMAIL": email}


def write(project: Project, tree: Path, folder: Path) -> int:
    """Replace folder with the series, and return its length. The tree is only read."""
    if (tree / project.place("formats/common.h")).exists():
        raise Refusal(f"{tree} already has our code; the series needs a tree without it")
    stock = {str(path.relative_to(tree)) for path in (tree / project.folder).rglob("*.[ch]")
             if not path.name.endswith(".mod.c")}
    if not stock:
        raise Refusal(f"{tree} no longer has stock in {project.folder}, which the series replaces")
    prefix, cover, patches = plan(project)
    env = _environment(tree)
    with tempfile.TemporaryDirectory() as scratch:
        copy = Path(scratch)

        def commit(message: str) -> None:
            _git(copy, env, "add", "--all")
            _git(copy, env, "commit", "--message", message)

        _git(copy, env, "init", "--initial-branch=series")
        for name in {*stock, *project.entries, *map(project.place, project.sources())}:
            if (tree / name).exists():
                (copy / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(tree / name, copy / name)
        commit("The tree as it is")

        present: list[str] = []
        for patch in patches:
            present += patch.sources
            project.install(copy, present)
            commit(patch.message)

        if folder.exists():
            shutil.rmtree(folder)
        _git(copy, env, "-c", f"branch.series.description={cover}", "format-patch", "--no-renames",
             "--cover-letter", "--cover-from-description=subject", f"--subject-prefix={prefix}",
             "--output-directory", folder, f"series~{len(patches)}..series")
    return len(patches)
