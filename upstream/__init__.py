# SPDX-License-Identifier: GPL-2.0-or-later
"""Take the driver to a kernel tree and the provider to rdma-core's, as files or as patches."""

from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]


class Refusal(Exception):
    """A failure whose message says all that the user needs."""


def read(path: Path) -> str:
    """Whatever the locale is, and with the line endings as they are."""
    return path.read_bytes().decode()
