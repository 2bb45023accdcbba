# SPDX-License-Identifier: GPL-2.0
"""Lets a power cut, or an unload, fall between other faults' commands."""

import contextlib
import threading


class Gate:
    """Commands share it. One never waits for another, only for its owner."""

    def __init__(self):
        self._changed = threading.Condition()
        self._commands = 0

    @contextlib.contextmanager
    def shared(self):
        with self._changed:
            self._commands += 1
        try:
            yield
        finally:
            with self._changed:
                self._commands -= 1
                self._changed.notify_all()

    @contextlib.contextmanager
    def exclusive(self):
        with self._changed:
            self._changed.wait_for(lambda: not self._commands)
            yield
