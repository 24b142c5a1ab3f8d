# SPDX-License-Identifier: GPL-2.0-or-later
"""Both drivers under the same faults."""
