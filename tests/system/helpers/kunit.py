# SPDX-License-Identifier: GPL-2.0-or-later
"""The KUnit cases that the driver declares, and their results."""

import re

from mthca_lab import CHECKOUT


def declared_cases():
    """Read the suites from their source, so that a case that never runs is missed."""
    cases = []
    for path in sorted((CHECKOUT / "tests/kunit").glob("*.c")):
        source = path.read_text()
        for suite in re.findall(r"struct kunit_suite \w+ = \{(.*?)\};", source, re.DOTALL):
            name = re.search(r'\.name\s*= "(.*)"', suite)[1]
            table = re.search(r"\.test_cases\s*= (\w+)", suite)[1]
            entries = re.search(rf"{table}\[\] = \{{(.*?)\}};", source, re.DOTALL)[1]
            cases += [(name, case) for case in re.findall(r"KUNIT_CASE\w*\((\w+)", entries)]
    return cases


def results(guest, suite):
    """Return the suite's KTAP output, and its cases' verdicts by name."""
    ktap = guest.run(f"cat /sys/kernel/debug/kunit/{suite}/results").stdout
    lines = re.findall(r"^ {4}(ok|not ok) \d+ (\w+)(.*)", ktap, re.MULTILINE)
    return ktap, {name: (verdict, remark) for verdict, name, remark in lines}
