# SPDX-License-Identifier: GPL-2.0-or-later
"""Runs other people's programs on the stock driver and on ours, and compares the results."""
