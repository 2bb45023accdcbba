# SPDX-License-Identifier: GPL-2.0
"""What only a peer over TCP can get wrong: headers, FETCHes and DATA."""

import os

import pytest

from lab.block import KIB, MIB
from lab.waiting import wait_until

from . import wire
from .checks import case
from .test_bad_server import check_retry
from .wire import (CHUNK, MSG_ACK, MSG_DATA, MSG_FETCH, MSG_FRAME, OK, PING,
                   REMOTE, WRITE, message, transfer)

pytestmark = [pytest.mark.slow, pytest.mark.over("tcp", "tcp-plain")]

LARGE = CHUNK + 4 * KIB
JUNK = b"X" * LARGE
BAD_HEADERS = {
    "type 0": message(0),
    "a new type": message(8),
    "a second offer": message(wire.MSG_OFFER, wire.offer(wire.CURRENT)),
    "a second greeting": message(wire.MSG_GREETING, bytes(216)),
    "a late reject": message(wire.MSG_REJECT, b"RDMAno".ljust(148, b"\0")),
    "a frame of 4 GiB": message(MSG_FRAME, length=2**32 - 1),
    "no data": message(MSG_DATA),
    "data for no request": transfer(JUNK, 0, 0),
    "a fetch for no request": message(MSG_FETCH, length=LARGE),
}


def first_chunk(disk, tag):
    return transfer(JUNK, disk, tag)[:wire.HEADER.size + CHUNK]


def bad_transfers(disk, tag):
    """Ways to send the LARGE bytes of that request."""
    first = first_chunk(disk, tag)
    return {
        "another tag": transfer(JUNK, disk, tag ^ 0x1000),
        "another disk": transfer(JUNK, disk + 1, tag),
        "too little": transfer(JUNK[:-512], disk, tag),
        "too much": transfer(JUNK + bytes(512), disk, tag),
        "a first chunk twice": first + first,
        "a long last chunk": first + transfer(bytes(8 * KIB), disk, tag),
        "a last chunk of another request":
            first + transfer(bytes(4 * KIB), disk, tag + 1),
    }


def test_a_host_with_a_broken_stream(server, neighbour, fake_host):
    fake, relay = fake_host, fake_host.relay
    backing = server.data_disk()
    server.export(backing, "--allow", "fake", name="own")

    def asked_for_data():
        queue = fake.join(reads=0).claim("own")
        request = queue.request(WRITE, flags=REMOTE, length=LARGE)
        queue.post(request)
        assert queue.execute(PING).status == OK
        return queue, request

    with neighbour():
        for name, data in {**BAD_HEADERS, "an ACK": message(MSG_ACK)}.items():
            with case(name):
                queue = fake.join()
                assert queue.execute(PING).status == OK
                relay.send_bytes(queue, data)
                queue.wait_until_closed(timeout=3)

        for name in bad_transfers(0, 0):
            with case(name):
                queue, request = asked_for_data()
                relay.send_bytes(queue, bad_transfers(request["disk"],
                                                      request["tag"])[name])
                queue.wait_until_closed(timeout=3)
                assert not queue.replies(request)

        with case("a frame that comes byte by byte"):
            queue = fake.join()
            assert queue.execute(PING).status == OK
            queue.silent = True
            relay.send_bytes(queue, message(MSG_FRAME, length=CHUNK))
            wait_until(lambda: relay.send_bytes(queue, b"x") or queue.closed,
                       "the queue to be closed", 10)

        with case("keepalives, and only a part of the data"):
            queue, request = asked_for_data()
            relay.send_bytes(queue,
                             first_chunk(request["disk"], request["tag"]))
            queue.wait_until_closed(timeout=15)
            wait_until(lambda: "data did not come" in server.console.text(),
                       "the cause to be logged")
        assert backing.read(0, MIB) == bytes(MIB)

        with case("the control: all of the data"):
            queue, request = asked_for_data()
            relay.send_bytes(queue,
                             transfer(JUNK, request["disk"], request["tag"]))
            relay.wait(lambda: queue.replies(request), "the reply")
            assert backing.read(0, LARGE) == JUNK


def test_a_server_with_a_broken_stream(host, neighbour, fake_server):
    fake, relay = fake_server, fake_server.relay
    disk = host.map("fake/a")

    with neighbour():
        for name, data in BAD_HEADERS.items():
            with case(name):
                queue = fake.working_queue()
                relay.send_bytes(queue, data)
                queue.wait_until_closed(timeout=3)

        for name in bad_transfers(0, 0):
            with case(name):
                check_retry(fake, disk, LARGE, lambda q, r: relay.send_bytes(
                    q, bad_transfers(r.disk, r.tag)[name]))

        with case("a reply ahead of the last chunk"):
            def early(queue, read):
                relay.send_bytes(queue, first_chunk(read.disk, read.tag))
                queue.post(queue.reply(read))

            check_retry(fake, disk, LARGE, early)

        with case("a success with no data"):
            check_retry(fake, disk, LARGE, lambda q, r: q.post(q.reply(r)))

        with case("data for a read that has its data in the frame"):
            check_retry(fake, disk, 4 * KIB, lambda q, r: relay.send_bytes(
                q, transfer(bytes(4 * KIB), r.disk, r.tag)))

        for name, after in {
            "two fetches": lambda q, w: message(MSG_FETCH, length=LARGE,
                                                disk=w.disk, tag=w.tag),
            "a reply ahead of the data": lambda q, w: message(
                MSG_FRAME, wire.frame([q.reply(w)])),
        }.items():
            with case(name):
                data = os.urandom(LARGE)
                job, queue, write = fake.catch(
                    WRITE, lambda: disk.start_write(0, data))
                relay.send_bytes(queue, message(
                    MSG_FETCH, length=LARGE, disk=write.disk, tag=write.tag) +
                    after(queue, write))
                queue.wait_until_closed(timeout=3)
                job.wait()
                assert fake.medium[:LARGE] == data
