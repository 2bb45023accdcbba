# SPDX-License-Identifier: GPL-2.0
"""Drives load.c, for one boot of a host.

The guest starts no I/O by itself. So when it loses power, everything that it
may have been doing is already known outside.
"""

import contextlib
import itertools
import socket
import threading
from pathlib import Path

from lab.errors import LabError
from lab.image import run
from lab.terminal import TERMINAL, connect_terminal


def build(directory):
    """Return the program's path in a guest."""
    run("gcc", "-O2", "-Wall", "-Wextra", "-Werror", "-static", "-pthread",
        "-s", "-o", directory / "load", Path(__file__).with_name("load.c"))
    return f"/outside{directory}/load"


class Load:
    def __init__(self, host, program, threads):
        self._host = host
        self._numbers = itertools.count(1)
        self._callbacks = {}
        self._lock = threading.Lock()
        self._ready = False
        self._socket = connect_terminal(host)
        self._receiver = threads.start(self._receive)
        self._job = host.start(f"until [ -e {TERMINAL} ]; do sleep 0.1; done\n"
                               f"exec {program} {TERMINAL} 2>/dev/console")
        try:
            threads.until(self._started, f"the load on {host.name} to start")
        except BaseException:
            self.close()
            raise

    def send(self, words, callback):
        """Send a command. The callback gets an errno, and the other words of
        the answer."""
        # A command to a guest that has lost power is just never answered.
        with self._lock, contextlib.suppress(OSError):
            number = next(self._numbers)
            self._callbacks[number] = callback
            self._socket.sendall(f"{number} {words}\n".encode())

    def close(self):
        """No callback runs after this."""
        self._job.kill()
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
        self._receiver.join()
        self._socket.close()

    def _started(self):
        if not self._job.running():
            raise LabError(f"the load has exited:\n{self._host.last_words()}")
        return self._ready

    def _receive(self):
        with self._socket.makefile() as lines:
            with contextlib.suppress(ConnectionError):
                for line in lines:
                    if line == "ready\n":
                        self._ready = True
                    elif line.endswith("\n"):
                        number, error, *words = (
                            int(word) if word.isdigit() else word
                            for word in line.split())
                        self._callbacks.pop(number)(error, words)
