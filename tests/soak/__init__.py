# SPDX-License-Identifier: GPL-2.0-or-later
"""The soak: checked traffic through many recoveries."""
