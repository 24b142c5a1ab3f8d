# SPDX-License-Identifier: GPL-2.0-or-later
"""Compares our driver with the stock one, in four ways."""
