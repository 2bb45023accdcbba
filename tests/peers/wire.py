# SPDX-License-Identifier: GPL-2.0
"""The wire format of Documentation/protocol.rst.

It shares no code with the modules, so that it cannot share their mistakes. It
packs any values, valid or not.
"""

import hmac
import os
import struct
from dataclasses import dataclass
from types import SimpleNamespace

MAGIC = b"RDMA"
FRAME_SIZE = 65536
PING_SIZE = 63 * 1024
HOST, SERVER = b"\0", b"\1"

READ, WRITE, FLUSH, DISCARD, WRITE_ZEROES = range(1, 6)
ATTACH, DETACH, LIST, PING, GOODBYE, STOP = range(32, 38)
REPLY, NOTICE = 128, 129
FUA, REMOTE = 1, 2
MAY_WRITE, CLAIM, HANDOVER, CLEAN = 1, 2, 4, 16
FEATURE_FAILOVER = OPT_FAILOVER = 1
READER, HOLDER = 0, 1
REPLAY, NO_CACHE = 0, 3

OK, IO, UNSUPPORTED, RANGE, READ_ONLY = 0, 1, 3, 8, 9
STALE, EPOCH, WAIT_REPLAY = 64, 66, 72
BUSY = 130
NO_EXPORT, MAY_ONLY_READ, NO_HOST, WRONG_KEY, COPY = 128, 129, 132, 133, 134

# Only TCP has these.
TRANSPORTS = {"tcp": 1, "tcp-plain": 2}
(MSG_OFFER, MSG_REJECT, MSG_GREETING, MSG_FRAME, MSG_FETCH, MSG_DATA,
 MSG_ACK) = range(1, 8)
ASKS_ACK = 1
CHUNK = 65536


class Layout:
    """A structure whose fields are zero unless given."""

    def __init__(self, **formats):
        self._zeroes = {name: b"" if "s" in format else 0
                        for name, format in formats.items()}
        self._struct = struct.Struct("<" + "".join(formats.values()))
        self.size = self._struct.size

    def pack(self, **fields):
        return self._struct.pack(*{**self._zeroes, **fields}.values())

    def unpack(self, data):
        return SimpleNamespace(**dict(zip(self._zeroes,
                                          self._struct.unpack_from(data))))


OFFER = Layout(magic="4s", version="H", transport="H", nonce="32s")
HEADER = Layout(type="B", flags="B", reserved="H", length="I", disk="I",
                tag="I")
HELLO = Layout(features="Q", instance="Q", host="128s", release="32s",
               flags="I", reserved="I")
WELCOME = Layout(features="Q", session="Q", server_id="16s", status="H",
                 credits="H", max_queues="H", reserved="H", release="32s",
                 term="Q")
FOOTER = Layout(capsules_offset="I", nr_capsules="H", capsule_size="H",
                credits="H", reserved="H", magic="4s")
CAPSULE = Layout(type="B", flags="B", status="H", disk="I", tag="I", handle="I",
                 generation="Q", offset="Q", length="I", rkey="I", addr="Q",
                 payload_offset="I", payload_length="I")
ATTACH_REQ = Layout(export="128s", export_id="16s", map_id="Q", epoch="Q",
                    cache_id="Q", flags="I", options="I")
ATTACH_RSP = Layout(export_id="16s", epoch="Q", cache_id="Q", size="Q",
                    handle="I", flags="I", logical_block_size="I",
                    physical_block_size="I", io_min="I", io_opt="I",
                    max_transfer="I", max_discard="I", discard_granularity="I",
                    max_write_zeroes="I", window_requests="I",
                    window_inline="I", role="B", cache="B", reserved="6s")
ENTRY = Layout(export="128s", holder="128s", export_id="16s", size="Q",
               flags="I", state="I", holder_silent_ms="I", reserved="I")


@dataclass
class Release:
    """What a peer of a given release adds to everything that it sends."""

    name: bytes
    version: int = 1
    features: int = 0
    flags: int = 0  # set where a receiver has to ignore unknown flags
    reserved: int = 0
    tail: bytes = b""  # appended to each structure


CURRENT = Release(b"1.0-peer")
FUTURE = Release(b"9.0-peer", version=9, features=2**64 - 1, flags=0x80,
                 reserved=0xa5a5, tail=b"\xa5" * 13)


def offer(release, **changes):
    return OFFER.pack(**{
        "magic": MAGIC, "version": release.version, "nonce": os.urandom(32),
        "transport": release.reserved, **changes}) + release.tail


def proof(key, side, host_offer, server_offer, body):
    offers = host_offer[:OFFER.size] + server_offer[:OFFER.size]
    return hmac.digest(key, side + offers + body, "sha256")


def secret(key, side, host_offer, server_offer):
    return proof(key, bytes([2 + side[0]]), host_offer, server_offer, b"")


def message(type, body=b"", **fields):
    return HEADER.pack(**{"type": type, "length": len(body), **fields}) + body


def transfer(data, disk, tag):
    return b"".join(message(MSG_DATA, data[at:at + CHUNK], disk=disk, tag=tag,
                            length=len(data) - at)
                    for at in range(0, len(data), CHUNK))


def split_message(data):
    """Return the header, the body and the rest, or None if it is not whole."""
    if len(data) < HEADER.size:
        return None
    header = HEADER.unpack(data)
    end = HEADER.size + {MSG_FETCH: 0, MSG_DATA: min(header.length, CHUNK)}.get(
        header.type, header.length)
    if len(data) < end:
        return None
    return header, data[HEADER.size:end], data[end:]


def frame(capsules, release=CURRENT, **footer):
    """Pack a frame. Each capsule is a dict of its fields, with an optional
    "payload". The keyword arguments override fields of the footer."""
    payloads = packed = b""
    for capsule in capsules:
        fields = dict(capsule)
        payload = fields.pop("payload", b"")
        packed += CAPSULE.pack(**{
            "payload_offset": len(payloads), "payload_length": len(payload),
            **fields}) + release.tail
        payloads += payload + bytes(-len(payload) % 64)
    return payloads + packed + release.tail + FOOTER.pack(**{
        "capsules_offset": len(payloads), "nr_capsules": len(capsules),
        "capsule_size": CAPSULE.size + len(release.tail), "magic": MAGIC,
        "reserved": release.reserved, **footer})


def parse_frame(data):
    """Return the frame's capsules, and the credits that it grants."""
    footer = FOOTER.unpack(data[-FOOTER.size:])
    assert (footer.magic, footer.reserved) == (MAGIC, 0), footer
    capsules = []
    for index in range(footer.nr_capsules):
        capsule = CAPSULE.unpack(
            data[footer.capsules_offset + index * footer.capsule_size:])
        end = capsule.payload_offset + capsule.payload_length
        assert capsule.payload_offset % 64 == 0, capsule
        assert end <= footer.capsules_offset, capsule
        capsule.payload = data[capsule.payload_offset:end]
        capsules.append(capsule)
    return capsules, footer.credits


# Neither side acts on a capsule of this type. So if a queue closes, the frame
# around the capsule is the cause.
_IDLE = {"type": 99, "payload": bytes(64)}

BAD_FRAMES = {
    "no bytes": b"",
    "half a footer": frame([])[8:],
    "another magic": frame([], magic=b"AMDR"),
    "capsules that start past the end": frame([], capsules_offset=1),
    "capsules that start at 4 GiB": frame([_IDLE], capsules_offset=2**32 - 56),
    "a capsule too many": frame([_IDLE], nr_capsules=2),
    "the most and the largest capsules": frame([_IDLE], nr_capsules=0xffff,
                                               capsule_size=0xffff),
    "a short capsule": frame([_IDLE], capsule_size=55),
    "a payload that ends among the capsules": frame([
        {**_IDLE, "payload_length": 65}]),
    "a payload that starts past the end": frame([
        {**_IDLE, "payload_offset": 2**31}]),
    "a payload whose end wraps": frame([
        {**_IDLE, "payload_offset": 32, "payload_length": 2**32 - 16}]),
    "too many credits": frame([], credits=0xffff),
    "too many credits in all": frame([], credits=1024),
    "a byte more than a frame": bytes(FRAME_SIZE - 15) + frame([]),
}
