# SPDX-License-Identifier: GPL-2.0-or-later
"""The differential test: what one driver asks of the card and the other does not."""
