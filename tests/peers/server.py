# SPDX-License-Identifier: GPL-2.0
"""A fake server. It follows the protocol, except where a test overrides it."""

import os
import uuid
import zlib

from lab.block import MIB

from . import wire
from .frames import CREDITS, Queue
from .relay import Connection

SIZE = 4 * MIB


def export_of(request):
    return wire.ATTACH_REQ.unpack(request.payload).export.rstrip(b"\0").decode()


class Server:
    """It has every export that a host names, and they all share one medium."""

    def __init__(self, relay, address):
        self.relay = relay
        self.release = wire.CURRENT
        self.id = uuid.uuid4()
        self.key = os.urandom(32)
        self.medium = bytearray(os.urandom(SIZE))
        self.queues = []
        self.disks = {}  # the host's number for each export
        self.rsp_changes = {}  # fields of the attach response, by export
        self.ignored = set()  # types of request that get no answer
        self._handshake = {}
        self._traps = {}
        text = f"rbdma1/pve1/{self.id}/{self.key.hex()}/{address}"
        self.token = f"{text}/{zlib.crc32(text.encode()):08x}"
        relay.on_request = self._accept
        Connection(relay).listen(address)

    def _accept(self, number, offer):
        self.queues.append(ServerQueue(self, number, offer, **self._handshake))
        self._handshake = {}

    def working_queue(self):
        """Wait for a queue over which the host has attached all its disks."""
        def is_working(queue):
            attaches = sum(r.type == wire.ATTACH for r in queue.capsules)
            return (queue.pinged and not queue.closed and
                    attaches >= len(self.disks))

        return self.relay.wait(lambda: list(filter(is_working, self.queues)),
                               "the host to connect", 30)[-1]

    def next_queue(self, **handshake):
        """Close the working queue, and return the host's next one. The
        arguments override that queue's handshake, as in ServerQueue."""
        with self.relay.lock:
            self.working_queue().close()
            self._handshake = handshake
            count = len(self.queues)
        return self.relay.wait(lambda: self.queues[count:], "a connect")[0]

    def catch(self, type, cause):
        """Call cause(), and leave the next request of this type unanswered.
        Return the result of cause(), the queue and the request."""
        self.working_queue()
        caught = self._traps[type] = []
        result = cause()
        return result, *self.relay.wait(lambda: caught, "a request", 30)

    def caught(self, queue, capsule):
        trap = self._traps.pop(capsule.type, None)
        if trap is not None:
            trap += queue, capsule
        return trap


class ServerQueue(Queue):
    def __init__(self, server, number, host_offer, offer=None, greeting=None):
        """greeting(queue) makes the bytes to send for the welcome."""
        super().__init__(server.relay, server.release, number)
        self.server = server
        self.private_data = host_offer
        self.offer = self.relay.offer(self.release) if offer is None else offer
        self.greeting = None
        self.pinged = False
        self._greet = greeting or (lambda queue: queue.sign(queue.welcome()))
        self.accept(self.offer)

    def welcome(self, **changes):
        release = self.release
        return wire.WELCOME.pack(**{
            "features": release.features, "session": 1, "credits": CREDITS,
            "server_id": self.server.id.bytes, "max_queues": 1,
            "release": release.name, "reserved": release.reserved,
            **changes}) + release.tail

    def sign(self, body, side=wire.SERVER, key=None):
        return wire.proof(key or self.server.key, side, self.private_data,
                          self.offer, body) + body

    def secret(self, side):
        return wire.secret(self.server.key, side, self.private_data, self.offer)

    def on_greeting(self, data):
        assert data == self.sign(data[32:], wire.HOST)
        self.messages.append(data)
        self.greeting = self._greet(self)
        if self.greeting is not None:
            self.relay.set_key(self, self.secret(wire.HOST), sending=False)
            self.send(self.greeting)
            self.relay.set_key(self, self.secret(wire.SERVER), sending=True)
            self.start(0, 0)

    def on_capsule(self, capsule):
        super().on_capsule(capsule)
        if not (self.server.caught(self, capsule) or
                capsule.type in self.server.ignored):
            self.serve(capsule)

    def received(self, type):
        return [capsule for capsule in self.capsules if capsule.type == type]

    def wait_for(self, type, count):
        """Wait for the count'th request of this type, and return it."""
        return self.relay.wait(lambda: self.received(type)[count - 1:],
                               f"request {count} of type {type}", 30)[0]

    def notify(self):
        """Send a notice, which makes the last attached disk attach again."""
        attach = self.received(wire.ATTACH)[-1]
        self.post({"type": wire.NOTICE, "disk": attach.disk,
                   "generation": attach.generation})

    def reply(self, request, **fields):
        return {"type": wire.REPLY, "flags": self.release.flags,
                "disk": request.disk, "tag": request.tag,
                "generation": request.generation, **fields}

    def attach_rsp(self, request):
        attach_req = wire.ATTACH_REQ.unpack(request.payload)
        writable = attach_req.flags & wire.MAY_WRITE
        self.server.disks[export_of(request)] = request.disk
        return wire.ATTACH_RSP.pack(**{
            "export_id": attach_req.export[:16], "epoch": 1, "cache_id": 1,
            "size": SIZE, "flags": self.release.flags,
            "logical_block_size": 512, "physical_block_size": 4096,
            "max_transfer": MIB, "window_requests": 1024,
            "window_inline": 4 * MIB, "cache": wire.NO_CACHE,
            "role": wire.HOLDER if writable else wire.READER,
            **self.server.rsp_changes.get(export_of(request), {})
        }) + self.release.tail

    def entries(self, *names, **changes):
        """Return the fields of a reply to LIST that names these exports."""
        entries = [wire.ENTRY.pack(**{
            "export": name, "size": SIZE, "flags": self.release.flags,
            **changes}) + self.release.tail for name in names]
        return {"payload": b"".join(entries), "length": len(entries[0])}

    def data(self, request):
        return bytes(self.server.medium[request.offset:][:request.length])

    def serve(self, request):
        def answer(**fields):
            self.post(self.reply(request, **fields), invalidate=rkey)

        def store(data):
            self.server.medium[request.offset:request.offset + len(data)] = data
            answer()

        rkey = request.rkey if request.flags & wire.REMOTE else 0
        if request.type == wire.READ and rkey:
            self.rdma_write(rkey, request.addr, self.data(request))
            answer()
        elif request.type == wire.READ:
            answer(payload=self.data(request))
        elif request.type == wire.WRITE and rkey:
            self.rdma_read(rkey, request.addr, request.length, store)
        elif request.type == wire.WRITE:
            store(request.payload)
        elif request.type == wire.PING:
            answer(payload=request.payload)
            self.pinged = True
        elif request.type == wire.ATTACH:
            answer(payload=self.attach_rsp(request))
        elif request.type == wire.DETACH:
            self.server.disks.pop(export_of(request), None)
            answer()
        elif request.type == wire.LIST:
            answer(**self.entries(b"a", b"b"))
        else:
            answer()
