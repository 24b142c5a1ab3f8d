# SPDX-License-Identifier: GPL-2.0-or-later
"""A Debian 12 with nothing but apt, as a container has it."""

import os
import shlex

from helpers.commands import succeeds
from mthca_lab import archive, host


def run(folder, script):
    """Run the script as root, in a copy of the folder at /job. Return all that was printed."""
    host.need_packages("mmdebstrap", "uidmap")
    enter = 'chroot "$1" env -i -C /job HOME=/root PATH=/usr/sbin:/usr/bin sh -ec '
    return succeeds("mmdebstrap", "--variant=apt", '--customize-hook=mkdir "$1/job"',
                    f"--customize-hook=sync-in {shlex.quote(str(folder))} /job",
                    '--customize-hook=chmod 755 "$1/job"; chown -R 0:0 "$1/job"',
                    f"--customize-hook={enter}{shlex.quote(script)}", "bookworm", os.devnull,
                    f"deb {archive.mirror(security=False)} bookworm main")
