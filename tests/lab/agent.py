# SPDX-License-Identifier: GPL-2.0
"""Runs commands in a guest, through inside/agent.c."""

import contextlib
import itertools
import json
import signal
import struct
import threading
from dataclasses import dataclass

from .errors import CommandFailed, GuestDown, Timeout
from .waiting import deadline

HEADER = struct.Struct("<4I")


@dataclass(repr=False)
class Result:
    command: str
    status: int
    data: bytes
    stderr: str

    @property
    def stdout(self):
        return self.data.decode(errors="replace")

    def json(self):
        return json.loads(self.data)

    def __repr__(self):
        return (f"{self.command}\nexit status {self.status}\n"
                f"{self.stdout[-4000:]}{self.stderr[-4000:]}")


class Job:
    def __init__(self, agent, number, command):
        self._agent = agent
        self._guest = agent.guest
        self._number = number
        self._label = f"{self._guest.name}# {command}"
        self._done = threading.Event()
        self._result = None

    def finish(self, status, stdout, stderr):
        self._result = Result(self._label, status, stdout,
                              stderr.decode(errors="replace"))
        self._done.set()

    def abandon(self):
        self._done.set()

    def running(self):
        return not self._done.is_set()

    def kill(self, number=signal.SIGTERM):
        """Signal the job's process group."""
        self._agent.send(self._number, number)

    def output(self):
        """Return the standard output so far."""
        if self.running():
            peek = self._guest.run(f"cat /run/lab/{self._number}.1", False)
            if peek.status == 0:
                return peek.stdout
        return self.wait(check=False).stdout

    def result(self, timeout):
        """Return the result, or None if the job does not end in time. Unlike
        wait(), this does not check the consoles."""
        self._done.wait(timeout)
        return self._result

    def wait(self, check=True, timeout=60):
        expired = deadline(timeout)
        while not self._done.wait(0.25):
            self._guest.lab.check_consoles()
            if expired():
                self._guest.lab.dump_blocked_tasks()
                raise Timeout(f"{self._label}\nstill runs after {timeout} s")
        self._guest.lab.check_consoles()
        if not self._result:
            raise GuestDown(f"{self._label}\nthe guest is down\n"
                            f"{self._guest.last_words()}")
        if check and self._result.status:
            raise CommandFailed(self._result)
        return self._result


class Agent:
    """The connection to a guest, for one boot. The job "hello" ends when the
    guest is ready."""

    def __init__(self, guest, connection):
        self.guest = guest
        self.hello = Job(self, 0, "(boot)")
        self._connection = connection
        self._numbers = itertools.count(1)
        self._send_lock = threading.Lock()
        self._jobs_lock = threading.Lock()
        self._jobs = {0: self.hello}
        self._open = True
        threading.Thread(target=self._receive, daemon=True).start()

    def start(self, command, data):
        number = next(self._numbers)
        job = Job(self, number, command)
        with self._jobs_lock:
            self._jobs[number] = job
            if not self._open:
                job.abandon()
        self.send(number, 0, command.encode(), data)
        return job

    def send(self, number, code, command=b"", data=b""):
        header = HEADER.pack(number, code, len(command), len(data))
        # If the guest is gone, the receiver tells every job so.
        with self._send_lock, contextlib.suppress(OSError):
            self._connection.sendall(header + command + data)

    def _receive(self):
        def read(length):
            data = stream.read(length)
            if len(data) < length:
                raise ConnectionResetError
            return data

        with self._connection, self._connection.makefile("rb") as stream:
            with contextlib.suppress(OSError):
                while True:
                    number, status, *sizes = HEADER.unpack(read(HEADER.size))
                    output = [read(size) for size in sizes]
                    self._jobs.pop(number).finish(status, *output)
        with self._jobs_lock:
            self._open = False
            for job in self._jobs.values():
                job.abandon()
