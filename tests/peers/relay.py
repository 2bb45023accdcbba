# SPDX-License-Identifier: GPL-2.0
"""RDMA connections that carry any bytes. This drives relay.c in a guest."""

import contextlib
import itertools
import socket
import struct
import threading
import time
from collections import deque
from pathlib import Path
from queue import Empty, SimpleQueue

from lab.errors import LabError, Timeout
from lab.image import run
from lab.terminal import TERMINAL, connect_terminal
from lab.waiting import deadline

from . import wire

HEADER = struct.Struct("<4I4s4s4IQ")
(RESOLVE, CONNECT, LISTEN, ACCEPT, CLOSE, SEND, WRITE, READ, EXPOSE,
 PEEK) = range(10)
READY, RESOLVED, REQUESTED, OPENED, CLOSED, RECEIVED, DATA, EXPOSED = range(8)
BUFFERS = 8
TICK = 0.5


class Connection:
    """Its on_...() methods run in the relay's thread, under the lock."""

    def __init__(self, relay, number=None):
        self.relay = relay
        self.number = number or next(relay.numbers)
        self.private_data = None  # from the other end's connect or accept
        self.resolved = self.opened = False
        self.closed = None  # the reason, once it is closed
        self.messages = []
        self.rkeys = {}  # those that it has sent, by the request's tag
        self._answers = deque()
        relay.connections[self.number] = self

    def _command(self, kind, data=b"", **fields):
        with self.relay.lock:
            if not self.closed:
                self.relay.command(kind, self.number, data, **fields)

    def _ask(self, kind, data=b"", **fields):
        answers = []
        with self.relay.lock:
            self._answers.append(answers.append)
            self._command(kind, data, **fields)
        return self.relay.wait(lambda: answers, "the relay's answer")[0]

    def resolve(self, source, target, buffers=BUFFERS):
        """Resolve the address and the route. This is the slow part of
        connecting, and the other end sees nothing of it."""
        self._command(RESOLVE, source=source, target=target, buffers=buffers)

    def wait_until_resolved(self):
        self.relay.wait(lambda: self.resolved, "a route", 30)

    def connect(self, data, reads=4):
        self.wait_until_resolved()
        self._command(CONNECT, data, reads=reads)

    def listen(self, address):
        self._command(LISTEN, target=address)
        self.relay.wait(lambda: self.opened, "the relay to listen")

    def accept(self, data):
        self._command(ACCEPT, data, buffers=BUFFERS, reads=4)

    def close(self, why="by the test"):
        with self.relay.lock:
            self._command(CLOSE)
            self.closed = self.closed or why

    def send(self, data, invalidate=0):
        self._command(SEND, data, rkey=invalidate)

    def rdma_write(self, rkey, addr, data):
        self._command(WRITE, data, rkey=rkey, addr=addr)

    def rdma_read(self, rkey, addr, length, then):
        with self.relay.lock:
            self._answers.append(then)
            self._command(READ, bytes(length), rkey=rkey, addr=addr)

    def expose(self, data):
        """Register the data for remote access. Return its rkey and address."""
        return self._ask(EXPOSE, data)

    def peek(self, addr, length):
        return self._ask(PEEK, addr=addr, size=length)

    def wait_until_closed(self, timeout=10):
        self.relay.wait(lambda: self.closed, "the queue to be closed", timeout)

    def on_event(self, kind, data, rkey, addr):
        if kind == RESOLVED:
            self.resolved = True
        elif kind == OPENED:
            self.opened = True
            self.private_data = self.private_data or data
        elif kind == CLOSED:
            self.close(data.decode())
        elif kind == RECEIVED:
            self.on_message(data)
        else:
            self._answers.popleft()(data if kind == DATA else (rkey, addr))

    def on_message(self, data):
        self.messages.append(data)

    def on_tick(self):
        pass


class Relay:
    """Runs relay.c in one guest, for the length of a "with" block."""

    has_verbs = True

    def __init__(self, guest):
        self.guest = guest
        self.lock = threading.Condition()
        self.numbers = itertools.count(1)
        self.connections = {}
        self.on_request = None  # called with a number and the private data
        self._events = SimpleQueue()
        self._ready = False
        self._failure = None

    def install(self):
        """Put the program into the guest, and return its command line."""
        program = self.guest.lab.directory / "relay"
        if not program.exists():
            run("gcc", "-O2", "-Wall", "-Wextra", "-Werror", "-s", "-o",
                program, Path(__file__).with_name("relay.c"), "-lrdmacm",
                "-libverbs")
        self.guest.put("/tmp/relay", program.read_bytes())
        self.guest.run("modprobe rdma_ucm; chmod +x /tmp/relay")
        return f"/tmp/relay {TERMINAL}"

    def offer(self, release, **changes):
        return wire.offer(release, **changes)

    def name_region(self, request):
        """Give a request that has come its rkey and addr. Here it has them."""

    def set_key(self, connection, secret, sending):
        """Encrypt one direction from here on, which RDMA does not do."""

    def __enter__(self):
        command = self.install()
        self._socket = connect_terminal(self.guest)
        # One thread only reads the socket, and never takes the lock. So the
        # guest can always write an event, even while we write a command.
        self._threads = [threading.Thread(target=target, daemon=True)
                         for target in (self._receive, self._dispatch)]
        for thread in self._threads:
            thread.start()
        self._job = self.guest.start(
            f"until [ -e {TERMINAL} ]; do sleep 0.1; done\nexec {command}")
        self.wait(lambda: self._ready, "the relay to start", 60)
        return self

    def __exit__(self, *_):
        with self.lock:
            for connection in self.connections.values():
                connection.closed = connection.closed or "by the test"
            self.on_request = None
        try:
            # Commands run in order, so once this one is answered none is left
            # in the terminal for the next test's relay to read.
            Connection(self).peek(0, 0)
            self._job.kill()
            self._job.wait(check=False)
        finally:
            self._socket.shutdown(socket.SHUT_RDWR)
            for thread in self._threads:
                thread.join()
            self._socket.close()

    def command(self, kind, number, data, source="0.0.0.0", target="0.0.0.0",
                buffers=0, reads=0, rkey=0, size=0, addr=0):
        rest = data.lstrip(b"\0")
        self._socket.sendall(HEADER.pack(
            kind, number, len(data) - len(rest), len(rest),
            socket.inet_aton(source), socket.inet_aton(target), buffers, reads,
            rkey, size, addr) + rest)

    def wait(self, condition, what, timeout=10):
        """Return the condition's value, once that is true."""
        expired = deadline(timeout)
        with self.lock:
            while not (value := condition()):
                self._check()
                if expired():
                    raise Timeout(f"waited {timeout} s for {what}")
                self.lock.wait(0.1)
        return value

    def _check(self):
        if self._failure:
            raise self._failure
        if not self._job.running():
            raise LabError(f"the relay has exited:\n{self._job.wait(False)}")

    def _receive(self):
        with self._socket.makefile("rb") as stream:
            with contextlib.suppress(ConnectionError, struct.error):
                while True:
                    kind, number, zeroes, length, *_, rkey, _, addr = (
                        HEADER.unpack(stream.read(HEADER.size)))
                    data = bytes(zeroes) + stream.read(length)
                    self._events.put((number, kind, data, rkey, addr))
        self._events.put(None)

    def _deliver(self, number, kind, data, rkey, addr):
        if kind == READY:
            self._ready = True
        elif kind == REQUESTED and self.on_request:
            self.on_request(number, data)
        elif number in self.connections and not self.connections[number].closed:
            self.connections[number].on_event(kind, data, rkey, addr)

    def _dispatch(self):
        next_tick = 0
        try:
            while True:
                try:
                    event = self._events.get(timeout=TICK / 4)
                except Empty:
                    event = ()
                if event is None:
                    return
                with self.lock:
                    if event:
                        self._deliver(*event)
                    if time.monotonic() > next_tick:
                        next_tick = time.monotonic() + TICK
                        for connection in list(self.connections.values()):
                            connection.on_tick()
                    self.lock.notify_all()
        except Exception as failure:
            self._failure = failure
