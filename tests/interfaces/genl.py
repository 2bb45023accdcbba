# SPDX-License-Identifier: GPL-2.0
"""A netlink client that knows only the numbers and types of release 1."""

import functools
import socket
import struct
import tempfile
from dataclasses import dataclass, field

from lab.image import run
from lab.paths import TOP
from lab.pinned import lines

HEADER = struct.Struct("=IHHII")
REQUEST, ACK, DUMP, NESTED = 0x1, 0x4, 0x300, 0x8000
ERROR, DONE, CONTROL = 2, 3, 16
GET_FAMILY, GET_POLICY = 3, 10

NUMBER = {name: int(value, 0) for name, value, *_ in lines("constants")}
KIND = {name.removeprefix("RBDMA_A_"): rest[1]
        for name, *rest in lines("constants") if name.startswith("RBDMA_A_")}
NAME = {NUMBER[f"RBDMA_A_{name}"]: name for name in KIND}
SCALARS = {"u32": struct.Struct("=I"), "u64": struct.Struct("=Q")}
REPEATED = {"ALLOW", "PATH", "TALLY", "WRITER"}


def attribute(number, data):
    return (struct.pack("=HH", 4 + len(data), number) + data +
            bytes(-len(data) % 4))


def attributes(data):
    while data:
        length, number = struct.unpack_from("=HH", data)
        yield number & ~NESTED, data[4:length]
        data = data[length + -length % 4:]


def address(ip, port):
    return (struct.pack("=H", socket.AF_INET) + struct.pack(">H", port) +
            socket.inet_aton(ip) + bytes(8))


def encode_one(name, value):
    number, kind = NUMBER[f"RBDMA_A_{name}"], KIND[name]
    if kind == "nest":
        return attribute(number | NESTED, encode(value))
    if kind in SCALARS:
        value = SCALARS[kind].pack(value)
    elif kind == "string":
        value = value.encode(errors="surrogateescape") + b"\0"
    return attribute(number, b"" if kind == "flag" else value)


def encode(values):
    return b"".join(encode_one(name, each) for name, value in values.items()
                    for each in (value if name in REPEATED else [value]))


def decode_one(kind, data):
    """Fails if the attribute is no longer of its kind."""
    if kind == "nest":
        return decode(data)
    if kind in SCALARS:
        return SCALARS[kind].unpack(data)[0]
    if kind == "string":
        assert data.endswith(b"\0")
        return data[:-1].decode(errors="surrogateescape")
    assert (kind == "flag") == (not data)
    return data or True


def decode(data):
    values = {}
    for number, payload in attributes(data):
        name = NAME.get(number, "PAD")
        if name in REPEATED:
            values.setdefault(name, []).append(decode(payload))
        elif name != "PAD":
            values[name] = decode_one(KIND[name], payload)
    return values


@dataclass
class Answer:
    error: int = 0
    text: str = ""
    payloads: list = field(default_factory=list)

    @property
    def replies(self):
        assert not self.error, self
        return [decode(payload) for payload in self.payloads]


def answers(data):
    answer = Answer()
    while data:
        length, kind, *_ = HEADER.unpack_from(data)
        body, data = data[HEADER.size:length], data[length + -length % 4:]
        if kind not in (ERROR, DONE):
            answer.payloads.append(body[4:])
            continue
        answer.error = -struct.unpack_from("=i", body)[0]
        extack = dict(attributes(body[4 + HEADER.size * (kind == ERROR):]))
        answer.text = extack.get(1, b"").rstrip(b"\0").decode()
        yield answer
        answer = Answer()


def message(family, flags, command, payload):
    return (HEADER.pack(HEADER.size + 4 + len(payload), family, REQUEST | flags,
                        1, 0) + struct.pack("=BBH", command, 1, 0) + payload)


@functools.cache
def relay():
    with tempfile.TemporaryDirectory() as directory:
        run("gcc", "-O1", "-Wall", "-Werror", "-s", "-o", f"{directory}/relay",
            TOP / "tests/interfaces/inside/relay.c")
        with open(f"{directory}/relay", "rb") as file:
            return file.read()


class Family:
    """With a runner, such as setpriv, it is another user who asks."""

    def __init__(self, guest, name, runner=""):
        self.guest, self.name, self._runner = guest, name, runner
        guest.run("cat >/tmp/relay; chmod 755 /tmp/relay", input=relay())
        reply, = self._control(ACK, GET_FAMILY)
        self._id, = struct.unpack("=H", reply[1])
        self.groups = reply.get(7, b"")

    def _control(self, flags, command):
        name = attribute(2, self.name.encode() + b"\0")
        answer, = self.send(message(CONTROL, flags, command, name))
        assert not answer.error, answer
        return [dict(attributes(payload)) for payload in answer.payloads]

    def number(self, command):
        if self.name == "rbdma" or command == "CANCEL":
            return NUMBER[f"RBDMA_CMD_{command}"]
        return NUMBER[f"RBDMA_SERVER_CMD_{command}"]

    def request(self, command, extra=b"", **values):
        return message(self._id, DUMP if command.endswith("_GET") else ACK,
                       self.number(command), encode(values) + extra)

    def send(self, *requests, timeout=60):
        result = self.guest.run(f"{self._runner} /tmp/relay", timeout=timeout,
                                input=b"".join(requests))
        found = list(answers(result.data))
        assert len(found) == len(requests)
        return found

    def ask(self, command, **values):
        return self.send(self.request(command, **values))[0]

    def policies(self):
        """For each command's number, the type of each attribute it takes."""
        commands, policies = {}, {}
        for reply in self._control(DUMP, GET_POLICY):
            for command, data in attributes(reply.get(9, b"")):
                commands[command] = min(
                    SCALARS["u32"].unpack(index)[0]
                    for _, index in attributes(data))
            for index, data in attributes(reply.get(8, b"")):
                for number, rules in attributes(data):
                    kind, = SCALARS["u32"].unpack(dict(attributes(rules))[1])
                    policies.setdefault(index, {})[number] = kind
        return {command: policies.get(index, {})
                for command, index in commands.items()}
