# SPDX-License-Identifier: GPL-2.0-or-later
"""The cases of tests/guest/kmod/kverbs, and those that the stock driver cannot run."""

import re

from mthca_lab import CHECKOUT

SOURCES = sorted((CHECKOUT / "tests/guest/kmod").glob("kverbs_*.c"))
# All but those that wait for the card to die, or need fast registration or a second host.
CASES = [name for path in SOURCES for name in re.findall(r"KV_CASE\((\w+)\)", path.read_text())
         if not name.startswith(("death", "away", "reset_in_place", "fastreg", "remote"))]
FASTREG_CASES = re.findall(r"KV_CASE\((\w+)\)",
                           (CHECKOUT / "tests/guest/kmod/kverbs_fastreg.c").read_text())
NOT_ON_STOCK = {
    "inline_data": "it refuses inline data for kernel QPs",
    "empty_entries": "it passes empty entries on, and the card takes them for 2 GB",
    "empty_srq_entries": "it passes empty entries on, and the card takes them for 2 GB",
    "long_srq_chains": "it reads out of bounds when it creates a large QP with no receive slots",
    "atomic_with_too_many_entries": "it lets the request overrun its slot",
    "destroy_a_qp_while_its_cq_is_polled": "its poll fails on an entry of the dying QP",
    "send_with_invalidate": "it has no such opcode",
    "drain_ud": "it cannot post the RDMA write that drains a UD QP",
}


def why_not_on_stock(case: str, card: str) -> str | None:
    if case == "query_ah" and card in ("tavor", "arbel-compat"):
        return "it oopses on an address vector in the card's DDR"
    return NOT_ON_STOCK.get(case)
