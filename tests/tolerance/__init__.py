# SPDX-License-Identifier: GPL-2.0-or-later
"""Damage each field of what the card says, and refuse each command, under both drivers."""
