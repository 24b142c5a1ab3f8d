# SPDX-License-Identifier: GPL-2.0-or-later
"""Fill in the kernel's documents from the manual and the source, so that each fact stands once.

    .. manual:: PAGE/TITLE     The text under that heading, with its subsections.
       :without: WORDS         Leaves these words out of it; repeatable.
    .. causes::                The causes of faults, from base/names.c.
"""

from __future__ import annotations

import re
import textwrap

from . import CHECKOUT, Refusal, read

HEADING = re.compile(r"^(?:=+\n)?(\S.*)\n(=+|-+)\n\n", re.M)
DIRECTIVE = re.compile(r"^([ \t]*)\.\. (?:manual:: (\w+)/(.*)|causes::)\n((?:\1 +:without: .*\n)*)",
                       re.M)


def section(page: str, title: str) -> str:
    text = read(CHECKOUT / f"Documentation/{page}.rst")
    headings = [heading for heading in HEADING.finditer(text) if len(heading[1]) == len(heading[2])]
    start = next((heading for heading in headings if heading[1] == title), None)
    if not start:
        raise Refusal(f"Documentation/{page}.rst no longer has the heading '{title}'")
    end = next((heading.start() for heading in headings if heading.start() > start.start() and
                heading[2][0] in ("=", start[2][0])), len(text))
    return text[start.end():end]


def unlinked(text: str) -> str:
    """The manual's other pages and labels stay behind, so a link becomes its words."""
    text = re.sub(r"(?m)^\.\. _.*:\n\n", "", text)
    text = re.sub(r":(?:doc|ref):`([^`<]*?)\s+<[^`]*>`", r"\1", text)
    if link := re.search(r":(?:doc|ref):`.*?`", text):
        raise Refusal(f"the manual's link {link[0]} has no words that could stand without it")
    return text


def _excerpt(page: str, title: str, options: str) -> str:
    text = section(page, title)
    for words in re.findall(r":without: (.*)", options):
        text, found = re.subn(r"\s*" + r"\s+".join(map(re.escape, words.split())), "", text)
        if not found:
            raise Refusal(f"'{title}' in Documentation/{page}.rst no longer says '{words}'")
    return unlinked(text)


def _causes() -> str:
    causes = re.findall(r'MTHCA_CLASS_(\w+), "(\w+)",\s+"(.*?)"', read(CHECKOUT / "base/names.c"))
    return "".join(f"``{name}`` ({kind.lower()})\n  {text[0].upper()}{text[1:]}.\n"
                   for kind, name, text in causes if name != "none")


def filled_in(template: str) -> str:
    def replacement(directive: re.Match[str]) -> str:
        indent, page, title, options = directive.groups()
        text = _excerpt(page, title, options) if page else _causes()
        return textwrap.indent(text.strip("\n") + "\n", indent)

    return DIRECTIVE.sub(replacement, template)
