# SPDX-License-Identifier: GPL-2.0
"""Puts all events in one order, and passes them to the checkers and the log."""

import threading
import time


class History:
    def __init__(self, file):
        self.lock = threading.RLock()
        self._file = file
        self._start = time.monotonic()

    def seconds(self):
        return time.monotonic() - self._start

    def note(self, text):
        with self.lock:
            print(f"{self.seconds():8.3f} {text}", file=self._file)

    def tell(self, checker, event, *arguments):
        with self.lock:
            self.note(" ".join(map(str, (checker.name, event, *arguments))))
            getattr(checker, event)(*arguments)
