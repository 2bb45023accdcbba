# SPDX-License-Identifier: GPL-2.0
"""The connections of relay.py, over TCP. This drives sockets.py in a guest.

The fake peers speak of rkeys, RDMA READs and RDMA WRITEs. Here those become the
FETCH and DATA messages that stand for them.
"""

import struct
from collections import defaultdict
from pathlib import Path

from lab.cable import PORTS
from lab.terminal import TERMINAL

from . import wire
from .relay import (ACCEPT, CONNECT, DATA, EXPOSE, EXPOSED, LISTEN, OPENED,
                    PEEK, READ, RECEIVED, RESOLVE, SEND, WRITE, Relay)

SET_KEY = 10
TLS_TX, TLS_RX = 1, 2
TLS_1_3, AES_128_GCM = 0x304, 51


class Stream:
    def __init__(self):
        self.unread = b""
        self.data = b""  # of the transfer that is coming in
        self.greeted = False
        self.answers_fetches = True


class StreamRelay(Relay):
    has_verbs = False

    def __init__(self, guest, transport):
        super().__init__(guest)
        self._transport = transport
        self._streams = defaultdict(Stream)
        self._regions = {}  # by rkey, which is also the address

    def install(self):
        self.guest.put("/tmp/sockets.py",
                       Path(__file__).with_name("sockets.py").read_bytes())
        return f"/usr/bin/python3 -S /tmp/sockets.py {TERMINAL}"

    def offer(self, release, **changes):
        return wire.offer(release, **{
            "transport": wire.TRANSPORTS[self._transport], **changes
        })[:wire.OFFER.size]

    def name_region(self, request):
        request.rkey, request.addr = 1 << 32 | request.tag, request.disk << 32

    def set_key(self, connection, secret, sending):
        if self._transport == "tcp":
            key, salt, iv = secret[:16], secret[16:20], secret[20:28]
            super().command(
                SET_KEY, connection.number,
                struct.pack("HH", TLS_1_3, AES_128_GCM) + iv + key + salt +
                bytes(8), rkey=TLS_TX if sending else TLS_RX)

    def send_bytes(self, connection, data):
        with self.lock:
            super().command(SEND, connection.number, data)

    def command(self, kind, number, data, rkey=0, addr=0, size=0, **fields):
        def send(message):
            Relay.command(self, SEND, number, message)

        stream = self._streams[number]
        request = {"disk": addr >> 32, "tag": rkey & 0xffffffff}
        if kind in (RESOLVE, LISTEN):
            super().command(kind, number, b"", size=PORTS[self._transport],
                            **fields)
        elif kind in (CONNECT, ACCEPT):
            stream.answers_fetches = bool(fields["reads"])
            super().command(kind, number, b"")
            send(wire.message(wire.MSG_OFFER, data))
        elif kind == SEND:
            send(wire.message(wire.MSG_FRAME if stream.greeted else
                              wire.MSG_GREETING, data))
            stream.greeted = True
        elif kind == WRITE:
            send(wire.transfer(data, **request))
        elif kind == READ:
            send(wire.message(wire.MSG_FETCH, length=len(data), **request))
        elif kind == EXPOSE:
            rkey = len(self._regions) + 1
            self._regions[rkey] = data
            self._events.put((number, EXPOSED, b"", rkey, rkey))
        elif kind == PEEK and addr:
            self._events.put((number, DATA, self._regions[addr][:size], 0, 0))
        else:
            super().command(kind, number, data)

    def _deliver(self, number, kind, data, rkey, addr):
        if kind != RECEIVED:
            return super()._deliver(number, kind, data, rkey, addr)
        stream = self._streams[number]
        stream.unread += data
        while parts := wire.split_message(stream.unread):
            header, body, stream.unread = parts
            if not self.connections[number].closed:
                self._take(self.connections[number], stream, header, body)

    def _take(self, connection, stream, header, body):
        if header.type == wire.MSG_OFFER:
            connection.on_event(OPENED, body, 0, 0)
        elif header.type in (wire.MSG_GREETING, wire.MSG_FRAME):
            connection.on_event(RECEIVED, body, 0, 0)
        elif header.type == wire.MSG_FETCH and stream.answers_fetches:
            data = self._regions[connection.rkeys[header.tag]]
            assert header.length == len(data)
            self.send_bytes(connection,
                            wire.transfer(data, header.disk, header.tag))
        elif header.type == wire.MSG_DATA:
            stream.data += body
            if header.length == len(body):
                self._end_transfer(connection, header.tag, stream.data)
                stream.data = b""
        if header.flags & wire.ASKS_ACK:
            self.send_bytes(connection, wire.message(wire.MSG_ACK))

    def _end_transfer(self, connection, tag, data):
        if tag in connection.rkeys:
            self._regions[connection.rkeys[tag]] = data
        else:
            connection.on_event(DATA, data, 0, 0)
