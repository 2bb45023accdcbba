# SPDX-License-Identifier: GPL-2.0
"""Runs in a guest, and relays TCP sockets to a terminal. stream.py drives it,
with the header and the numbers of relay.py."""

import os
import select
import socket
import struct
import sys
import tty

HEADER = struct.Struct("<4I4s4s4IQ")
RESOLVE, CONNECT, LISTEN, _, CLOSE, SEND, _, _, _, PEEK, SET_KEY = range(11)
READY, RESOLVED, REQUESTED, OPENED, CLOSED, RECEIVED, DATA = range(7)
TCP_ULP, SOL_TLS = 31, 282

terminal = os.open(sys.argv[1], os.O_RDWR | os.O_NOCTTY)
tty.setraw(terminal)
sockets, routes, listeners = {}, {}, set()
next_number = 1 << 31


def report(kind, number, data=b""):
    rest = data.lstrip(b"\0")
    left = HEADER.pack(kind, number, len(data) - len(rest), len(rest), b"", b"",
                       0, 0, 0, 0, 0) + rest
    while left:
        left = left[os.write(terminal, left):]


def take(length):
    data = b""
    while len(data) < length:
        data += os.read(terminal, length - len(data))
    return data


def adopt(number, sock):
    sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    sock.setsockopt(socket.IPPROTO_TCP, TCP_ULP, b"tls")
    sockets[number] = sock


def obey(kind, number, data, source, target, direction, port):
    if kind == RESOLVE:
        routes[number] = (target, port), None, (source, 0)
        report(RESOLVED, number)
    elif kind == CONNECT:
        adopt(number, socket.create_connection(*routes.pop(number)))
    elif kind == LISTEN:
        sockets[number] = socket.create_server((target, port))
        listeners.add(number)
        report(OPENED, number)
    elif kind == PEEK:
        report(DATA, number)
    elif number not in sockets:
        pass
    elif kind == CLOSE:
        sockets.pop(number).close()
    elif kind == SEND:
        sockets[number].sendall(data)
    elif kind == SET_KEY:
        sockets[number].setsockopt(SOL_TLS, direction, data)


def receive(number):
    global next_number
    if number in listeners:
        next_number += 1
        adopt(next_number, sockets[number].accept()[0])
        report(REQUESTED, next_number)
    elif data := sockets[number].recv(1 << 17, socket.MSG_DONTWAIT):
        report(RECEIVED, number, data)
    else:
        raise ConnectionResetError


def attempt(number, action, *arguments):
    try:
        action(*arguments)
    except BlockingIOError:
        pass
    except OSError as error:
        if number in sockets:
            sockets.pop(number).close()
        report(CLOSED, number, repr(error).encode())


report(READY, 0)
while True:
    ready = select.select([terminal, *sockets.values()], [], [])[0]
    for number in [n for n, sock in sockets.items() if sock in ready]:
        attempt(number, receive, number)
    if terminal in ready:
        kind, number, zeroes, length, source, target, _, _, rkey, size, _ = (
            HEADER.unpack(take(HEADER.size)))
        attempt(number, obey, kind, number, bytes(zeroes) + take(length),
                socket.inet_ntoa(source), socket.inet_ntoa(target), rkey, size)
