# SPDX-License-Identifier: GPL-2.0
"""Runs in a guest, as a router that tampers with the one queue that it relays.

Usage: meddler.py ADDRESS PORT TO-PORT SENDER TRICK

A trick is played on the first large TLS record that SENDER sends once the file
/tmp/armed exists. The trick "offer" rewrites the transport in both offers.
"""

import os
import socket
import sys
import threading

address, port, to_port, victim, trick = sys.argv[1:]


def relay_handshake(source, sink):
    header = source.read(16)
    body = source.read(int.from_bytes(header[4:8], "little"))
    if trick == "offer" and header[:1] == b"\1":
        # This swaps the numbers of tcp and tcp-plain.
        body = body[:6] + bytes([3 - body[6]]) + body[7:]
    sink.sendall(header + body)


def read_record(source):
    header = source.read(5)
    return header + source.read(int.from_bytes(header[3:], "big"))


def play(record, source):
    if trick == "change":
        return record[:99] + bytes([record[99] ^ 1]) + record[100:]
    if trick == "replay":
        return record + record
    if trick == "reorder":
        return read_record(source) + record
    return b""


def relay(source, sink, sender):
    for _ in range(2):
        relay_handshake(source, sink)
    while record := read_record(source):
        if (sender == victim and len(record) > 16000 and
                os.path.exists("/tmp/armed")):
            os.unlink("/tmp/armed")
            record = play(record, source)
        sink.sendall(record)


def run(source, sink, sender):
    try:
        relay(source.makefile("rb"), sink, sender)
    finally:
        os._exit(0)


with socket.create_server((address, int(port))) as listener:
    host, _ = listener.accept()
server = socket.create_connection((address, int(to_port)))
threading.Thread(target=run, args=(server, host, "server")).start()
run(host, server, "host")
