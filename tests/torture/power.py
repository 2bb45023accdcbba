# SPDX-License-Identifier: GPL-2.0
"""Lets a power cut fall between the commands of other faults."""

import contextlib
import threading


class Power:
    """One guest's. A command never waits for another, only for a boot."""

    def __init__(self):
        self._changed = threading.Condition()
        self._commands = 0

    @contextlib.contextmanager
    def steady(self):
        with self._changed:
            self._commands += 1
        try:
            yield
        finally:
            with self._changed:
                self._commands -= 1
                self._changed.notify_all()

    @contextlib.contextmanager
    def cycling(self):
        with self._changed:
            self._changed.wait_for(lambda: not self._commands)
            yield
