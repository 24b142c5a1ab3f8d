# SPDX-License-Identifier: GPL-2.0-or-later
"""The cases of make compare-tolerance: what is damaged, and how a case runs."""
