# SPDX-License-Identifier: GPL-2.0
"""A fake host. It follows the protocol, except where a test overrides it."""

import itertools
import time
import uuid

from . import wire
from .frames import CREDITS, Queue


class Host:
    def __init__(self, relay, cable, token, release=wire.CURRENT):
        _, name, server_id, key, *_ = token.split("/")
        self.relay = relay
        self._is_siw = cable.host.transport == "siw"
        self.cable = cable
        self.name = name.encode()
        self.server_id = uuid.UUID(server_id).bytes
        self.key = bytes.fromhex(key)
        self.release = release
        self.numbers = itertools.count(1)  # for tags and generations

    def prepare(self, source=None, **options):
        queue = HostQueue(self)
        queue.resolve(source or self.cable.host.address,
                      self.cable.server.address, **options)
        return queue

    def dial(self, offer=None, reads=4, **options):
        """Send the connect with an offer, and do not wait for the answer."""
        queue = self.prepare(**options)
        if offer is not None:
            queue.offer = offer
        queue.connect(queue.offer, reads)
        return queue

    def connect(self, **options):
        """Connect, and wait until the server has accepted."""
        queue = self.dial(**options)
        assert queue.accepted(), queue.closed
        # siw accepts before it watches its socket, and overlooks what arrives
        # in between. A real host then connects again, but this one has one try.
        if self._is_siw:
            time.sleep(0.05)
        return queue

    def join(self, **options):
        """Connect, and exchange hello and welcome. The server gets its first
        credits with the first request."""
        queue = self.connect(**options)
        assert queue.greet(queue.sign(queue.hello())).status == wire.OK
        return queue


class HostQueue(Queue):
    def __init__(self, host):
        super().__init__(host.relay, host.release)
        self.host = host
        self.offer = self.relay.offer(self.release)
        self.attach_rsp = None
        self._disk = {}

    def accepted(self):
        self.relay.wait(lambda: self.opened or self.closed, "an accept", 30)
        return self.opened

    def hello(self, **changes):
        release = self.release
        return wire.HELLO.pack(**{
            "features": release.features, "instance": 1, "host": self.host.name,
            "release": release.name, "flags": release.flags,
            "reserved": release.reserved, **changes}) + release.tail

    def sign(self, body, side=wire.HOST, key=None):
        return wire.proof(key or self.host.key, side, self.offer,
                          self.private_data, body) + body

    def greet(self, greeting):
        """Return the welcome, or None if the server just hangs up."""
        self.send(greeting)
        self.relay.wait(lambda: self.messages or self.closed, "a welcome")
        if not self.messages:
            return None
        body = self.messages[0][32:]
        welcome = wire.WELCOME.unpack(body)
        if welcome.status == wire.OK:
            assert self.messages[0] == self.sign(body, wire.SERVER)
            assert welcome.server_id == self.host.server_id
            with self.relay.lock:
                for side in wire.HOST, wire.SERVER:
                    self.relay.set_key(self, wire.secret(
                        self.host.key, side, self.offer, self.private_data),
                        sending=side == wire.HOST)
                self.start(welcome.credits, CREDITS)
        else:
            assert self.messages[0] == bytes(32) + wire.WELCOME.pack(
                status=welcome.status), "a refusal tells nothing else"
        return welcome

    def request(self, type, **fields):
        """Return a request's fields. By default it is for the disk that was
        attached last."""
        return {"type": type, "tag": next(self.host.numbers), **self._disk,
                **fields}

    def replies(self, request):
        return [capsule for capsule in self.capsules if
                (capsule.type, capsule.tag) == (wire.REPLY, request["tag"])]

    def execute(self, type, **fields):
        request = self.request(type, **fields)
        self.post(request)
        self.relay.wait(lambda: self.replies(request) or self.closed, "a reply")
        assert self.replies(request), self.closed
        reply, = self.replies(request)
        for name in ("disk", "generation"):
            assert getattr(reply, name) == request.get(name, 0)
        return reply

    def attach_req(self, export, **changes):
        return wire.ATTACH_REQ.pack(**{
            "export": export.encode(), "map_id": 1,
            "options": self.release.reserved, **changes}) + self.release.tail

    def attach(self, export, **changes):
        """Attach a disk to the export, and return the status."""
        self._disk = {"disk": 7, "generation": next(self.host.numbers)}
        reply = self.execute(wire.ATTACH,
                             payload=self.attach_req(export, **changes))
        if reply.status in (wire.OK, wire.EPOCH):
            self.attach_rsp = wire.ATTACH_RSP.unpack(reply.payload)
            self._disk["handle"] = self.attach_rsp.handle
        return reply.status

    def claim(self, export):
        flags = wire.MAY_WRITE | wire.CLAIM | wire.CLEAN
        status = self.attach(export, flags=flags, epoch=2**64 - 1)
        if status == wire.EPOCH:
            status = self.attach(export, flags=flags,
                                 epoch=self.attach_rsp.epoch)
        assert (status, self.attach_rsp.role) == (wire.OK, wire.HOLDER)
        return self
