# SPDX-License-Identifier: GPL-2.0-or-later
"""The lines of the driver that the tests reach."""
