# SPDX-License-Identifier: GPL-2.0-or-later
"""Guests that are kept from one test or case to the next."""

import contextlib

from mthca_lab import LabError
from mthca_lab.session import Session, booted


class KeptGuests(contextlib.ExitStack):
    """They boot when first asked for, and again after close() or for other options."""

    def __init__(self) -> None:
        super().__init__()
        self._running: dict[tuple[str, ...], list[Session]] = {}
        self._unbootable: dict[tuple[str, ...], LabError] = {}

    def get(self, *options: str) -> list[Session]:
        """Take the options as booted() does."""
        if options in self._unbootable:
            raise LabError(f"this guest did not boot: {self._unbootable[options]}")
        if options in self._running:
            for session in self._running[options]:
                session.clear_console()
            return self._running[options]
        self.close()
        try:
            self._running[options] = self.enter_context(booted(*options))
        except LabError as error:
            self._unbootable[options] = error
            return self.get(*options)
        self.callback(self._running.clear)
        return self._running[options]
