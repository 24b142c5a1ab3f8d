# SPDX-License-Identifier: GPL-2.0-or-later
"""The benchmark. Documentation/performance.rst gives its method and results."""

# Each figure's name, and its value in every round.
Samples = dict[str, list[float]]
