# SPDX-License-Identifier: GPL-2.0
"""The threads of a run. When one fails, all others stop waiting."""

import threading

from lab.waiting import deadline

# Long enough for every fault that may overlap a wait to be mended.
DEFAULT_TIMEOUT = 150


class Hang(Exception):
    pass


class Stopped(Exception):
    pass


class ThreadGroup:
    def __init__(self):
        self.failure = None
        self._stopped = threading.Event()

    def start(self, function, *arguments):
        def guarded():
            try:
                function(*arguments)
            except Exception as failure:
                self.stop(failure)

        thread = threading.Thread(target=guarded, daemon=True)
        thread.start()
        return thread

    def stop(self, failure=None):
        if not self._stopped.is_set():
            self.failure = failure
            self._stopped.set()

    def sleep(self, seconds):
        if self._stopped.wait(seconds):
            raise Stopped

    def within(self, seconds, condition, interval=0.05):
        expired = deadline(seconds)
        while not condition():
            if expired():
                return False
            self.sleep(interval)
        return True

    def until(self, condition, what, seconds=DEFAULT_TIMEOUT, interval=0.05):
        if not self.within(seconds, condition, interval):
            raise Hang(f"waited {seconds} s for {what}")
