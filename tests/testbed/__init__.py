# SPDX-License-Identifier: GPL-2.0-or-later
"""Two cabled cards, and the services on them that tests, comparisons and benchmarks share."""
