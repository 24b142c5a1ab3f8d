# SPDX-License-Identifier: GPL-2.0-or-later
"""The comment above each memory barrier names its partner, or the card's access that it orders."""

import re

import pytest

from mthca_lab import CHECKOUT, DRIVER_C, cache

BARRIER = re.compile(r"\b(smp_\w*(mb|acquire|release)\w*|(dma_)?[rw]?mb|wq_has_sleeper"
                     r"|\w*bit_(acquire|lock|unlock)|atomic\w+_(acquire|release))\(")
COMMENT = re.compile(r"/\*.*?\*/", re.S)


def unexplained(sources):
    code = {name: COMMENT.sub(lambda comment: re.sub(".", " ", comment[0]), text)
            for name, text in sources.items()}
    found = []
    for name, text in sources.items():
        for barrier in BARRIER.finditer(code[name]):
            above = text[:text.rfind("\n", 0, barrier.start())]
            comment = above[above.rfind("/*"):] if above.endswith("*/") else ""
            partners = re.findall(r"\b(mthca_\w+\()\)", comment)
            if (not re.search(r"[Pp]airs with|\bcard\b", comment) or
                    not all(any(each in other for other in code.values()) for each in partners)):
                found.append(f"{name}:{text.count(chr(10), 0, barrier.start()) + 1}")
    return found


def test_each_barrier_of_the_driver_is_explained():
    sources = cache.read_sources(CHECKOUT, DRIVER_C)
    assert unexplained({name: text.decode() for name, text in sources.items()}) == []


@pytest.mark.parametrize("above, is_enough", [
    ("/* Pairs with mthca_read(). */", True),
    ("/* The card reads the link, and then the WQE. */", True),
    ("/* Pairs with mthca_renamed(). */", False),
    ("/* Order matters here. */", False),
    ("/* Pairs with mthca_read(). */\nflag = 1;", False)])
def test_what_counts_as_an_explanation(above, is_enough):
    sources = {"a.c": "void mthca_read(void); /* no wmb() */", "b.c": f"{above}\ndma_wmb();\n"}
    assert (not unexplained(sources)) == is_enough
