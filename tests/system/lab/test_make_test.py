# SPDX-License-Identifier: GPL-2.0-or-later
"""What CI reads of make test."""

from helpers.commands import make


def test_it_ends_on_its_counts():
    output = make("test", "ARGS=--uncounted -k test_a_saved_record_reads_back")
    assert output.endswith("\n1 passed, 0 failed\n")
