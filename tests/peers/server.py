# SPDX-License-Identifier: GPL-2.0
"""A server that keeps to the protocol, except where a test has it stray."""

import os
import uuid
import zlib

from lab.block import MIB

from . import wire
from .frames import CREDITS, Queue
from .relay import Connection

SIZE = 4 * MIB


def export_of(request):
    return wire.BID.unpack(request.payload).export.rstrip(b"\0").decode()


class Server:
    """It has any export that a host names, and all of them share one medium."""

    def __init__(self, relay, address):
        self.relay = relay
        self.release = wire.TODAY
        self.id = uuid.uuid4()
        self.key = os.urandom(32)
        self.medium = bytearray(os.urandom(SIZE))
        self.queues = []
        self.disks = {}  # the host's number for each export
        self.terms = {}  # changes to those of an export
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
        """Once the host has attached all its disks over it."""
        def works(queue):
            attaches = sum(r.type == wire.ATTACH for r in queue.records)
            return (queue.pinged and not queue.closed and
                    attaches >= len(self.disks))

        return self.relay.wait(lambda: list(filter(works, self.queues)),
                               "the host to connect", 30)[-1]

    def next_queue(self, **handshake):
        """Hang up, and return the host's next queue, which is greeted so."""
        with self.relay.lock:
            self.working_queue().close()
            self._handshake = handshake
            count = len(self.queues)
        return self.relay.wait(lambda: self.queues[count:], "a connect")[0]

    def catch(self, type, cause):
        """Call cause(). Return its result, and leave the next request of this
        type to the test: the queue and the record."""
        self.working_queue()
        caught = self._traps[type] = []
        result = cause()
        return result, *self.relay.wait(lambda: caught, "a request", 30)

    def caught(self, queue, record):
        trap = self._traps.pop(record.type, None)
        if trap is not None:
            trap += queue, record
        return trap


class ServerQueue(Queue):
    def __init__(self, server, number, host_offer, offer=None, greeting=None):
        """greeting(queue) makes the bytes to send for the welcome."""
        super().__init__(server.relay, server.release, number)
        self.server = server
        self.private_data = host_offer
        self.offer = wire.offer(self.release) if offer is None else offer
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

    def on_greeting(self, data):
        assert data == self.sign(data[32:], wire.HOST)
        self.messages.append(data)
        self.greeting = self._greet(self)
        if self.greeting is not None:
            self.send(self.greeting)
            self.start(0, 0)

    def on_record(self, record):
        super().on_record(record)
        if not (self.server.caught(self, record) or
                record.type in self.server.ignored):
            self.serve(record)

    def received(self, type):
        return [record for record in self.records if record.type == type]

    def wait_for(self, type, count):
        """Return the request of this type that makes up the count."""
        return self.relay.wait(lambda: self.received(type)[count - 1:],
                               f"request {count} of type {type}", 30)[0]

    def notify(self):
        """Have the disk that attached last attach again."""
        attach = self.received(wire.ATTACH)[-1]
        self.post({"type": wire.NOTICE, "disk": attach.disk,
                   "generation": attach.generation})

    def reply(self, request, **fields):
        return {"type": wire.REPLY, "flags": self.release.flags,
                "disk": request.disk, "tag": request.tag,
                "generation": request.generation, **fields}

    def terms(self, request):
        bid = wire.BID.unpack(request.payload)
        self.server.disks[export_of(request)] = request.disk
        return wire.TERMS.pack(**{
            "export_id": bid.export[:16], "epoch": 1, "cache_id": 1,
            "size": SIZE, "flags": self.release.flags,
            "logical_block_size": 512, "physical_block_size": 4096,
            "max_transfer": MIB, "window_requests": 1024,
            "window_inline": 4 * MIB, "cache": wire.NO_CACHE,
            "role": wire.HOLDER if bid.flags & wire.MAY_WRITE else wire.READER,
            **self.server.terms.get(export_of(request), {})
        }) + self.release.tail

    def entries(self, *names, **changes):
        """The fields of the reply to a list."""
        entries = [wire.ENTRY.pack(**{
            "export": name, "size": SIZE, "flags": self.release.flags,
            **changes}) + self.release.tail for name in names]
        return {"payload": b"".join(entries), "length": len(entries[0])}

    def data(self, request):
        return bytes(self.server.medium[request.offset:][:request.length])

    def serve(self, request):
        def answer(**fields):
            self.post(self.reply(request, **fields), invalidate=key)

        def store(data):
            self.server.medium[request.offset:request.offset + len(data)] = data
            answer()

        key = request.rkey if request.flags & wire.REMOTE else 0
        if request.type == wire.READ and key:
            self.rdma_write(key, request.addr, self.data(request))
            answer()
        elif request.type == wire.READ:
            answer(payload=self.data(request))
        elif request.type == wire.WRITE and key:
            self.rdma_read(key, request.addr, request.length, store)
        elif request.type == wire.WRITE:
            store(request.payload)
        elif request.type == wire.PING:
            answer(payload=request.payload)
            self.pinged = True
        elif request.type == wire.ATTACH:
            answer(payload=self.terms(request))
        elif request.type == wire.DETACH:
            self.server.disks.pop(export_of(request), None)
            answer()
        elif request.type == wire.LIST:
            answer(**self.entries(b"a", b"b"))
        else:
            answer()
