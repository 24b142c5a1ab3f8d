# SPDX-License-Identifier: GPL-2.0-or-later
"""Small bugs, planted in a copy of the driver to show that the tests catch them."""
