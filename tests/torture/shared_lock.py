# SPDX-License-Identifier: GPL-2.0
"""Keeps a power cut or an unload from interrupting other faults' commands."""

import contextlib
import threading


class SharedLock:
    """A readers-writer lock that prefers readers: shared() waits only while
    exclusive() is held, and never behind a thread that is waiting for it."""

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
