# SPDX-License-Identifier: GPL-2.0-or-later
"""The manual's own text, for tests that hold it to its word."""

import re
import shlex
import textwrap

from mthca_lab import CHECKOUT


def page(name):
    return (CHECKOUT / f"Documentation/{name}.rst").read_text()


def section(name, title):
    """Up to the next heading of any level."""
    return re.search(rf"^{title}\n[-=]+\n(.*?)(?=\n\n[^\n]+\n[-=]+\n|\Z)", page(name),
                     re.M | re.S)[1]


def recipes(name):
    """A page's code blocks as shell scripts, by label. One with a caption writes that file."""
    scripts = {}
    for option, label, body in re.findall(
            r"^\.\. code-block::.*\n(?: +:(name|caption): (.*)\n)?\n((?: .*\n|\n)+)", page(name),
            re.M):
        text = textwrap.dedent(body).strip() + "\n"
        scripts[label] = text if option == "name" else (
            f"printf %s {shlex.quote(text)} | install -D -m 644 /dev/stdin {shlex.quote(label)}")
    return scripts


def follow(guest, label, **variables):
    """Run a recipe of server.rst."""
    script = "".join(f"{name}={shlex.quote(value)}\n" for name, value in variables.items())
    return guest.run(f"bash -euc {shlex.quote(script + recipes('server')[label])}", 600).stdout
