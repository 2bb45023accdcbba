# SPDX-License-Identifier: GPL-2.0
"""What an encrypted path keeps from those who read or change its packets."""

import os
import time
from pathlib import Path

import pytest

from lab.block import KIB, MIB
from lab.helpers import (BLOCK, DENIED, UNREACHABLE, block, counter, fio,
                         path_counter, refused, tune, wait_for_paths)
from lab.waiting import in_parallel, wait_until

MEDDLER_PORT = 7480
LARGE = 64 * KIB


@pytest.mark.over("tcp")
def test_capture_holds_none_of_the_disks_bytes(server, host):
    disk = host.map(server.export(server.data_disk()))
    cable = host.cables[0]
    words = {size: os.urandom(16) for size in (BLOCK, MIB)}

    def seen():
        with cable.host.capture(65535) as frames:
            for size, word in words.items():
                disk.write(0, word * (size // 16))
                assert disk.read(0, size) == word * (size // 16)
        assert sum(map(len, frames)) > 2 * MIB
        return [any(word in frame for frame in frames)
                for word in words.values()]

    assert seen() == [False, False]

    # The control: on a plain path, the same capture does find them.
    plain = f"tcp-plain://{cable.server.address}"
    server.listen(plain)
    host.rbdma("server", "set", "nas", "--path", plain)
    assert seen() == [True, True]


def meddle(server, address, to_port, sender, trick):
    return server.start(
        f"exec /usr/bin/python3 -S - {address} {MEDDLER_PORT} {to_port} "
        f"{sender} {trick}",
        input=Path(__file__).with_name("meddler.py").read_text())


def wait_for_meddler(server):
    wait_until(lambda: f":{MEDDLER_PORT} " in server.run("ss -ltn").stdout,
               "the meddler to listen")


@pytest.mark.bare
@pytest.mark.over("tcp")
def test_plain_tcp_is_a_choice_of_both_ends(server, host):
    address = host.cables[0].server.address
    in_parallel(lambda guest: guest.start_daemon(), (server, host))
    server.listen(f"tcp-plain://{address}")
    host.put("/tmp/token", server.add_host(host.name))
    add = "server add nas --token-file /tmp/token --timeout 3"

    assert "holds no address" in host.run(f"rbdma {add}", False).stderr
    refused(host, f"{add} --path tcp://{address}:7473", UNREACHABLE,
            "encrypted TCP and the other to plain")
    server.listen(f"tcp://{address}")
    refused(host, f"{add} --path tcp-plain://{address}:7472", UNREACHABLE,
            "encrypted TCP and the other to plain")

    # Each end is told that the other has chosen as it has.
    host.rbdma("server", "add", "nas", "--token-file", "/tmp/token", "--path",
               f"tcp://{address}")
    meddle(server, address, 7473, "host", "offer")
    wait_for_meddler(server)
    refused(host, f"server set nas --path tcp://{address}:{MEDDLER_PORT}",
            DENIED, "key")
    wait_until(lambda: "refused pve1" in server.console.text())


@pytest.mark.slow
@pytest.mark.bare
@pytest.mark.over("tcp")
def test_tampered_records_close_the_socket_and_reach_nothing(server, host):
    address = host.cables[0].server.address
    in_parallel(lambda guest: guest.start_daemon(), (server, host))
    tune(host, "rbdma", queues=1)
    host.connect(server)
    backing = server.data_disk()
    disk = host.map(server.export(backing))
    direct, meddled = f"tcp://{address}", f"tcp://{address}:{MEDDLER_PORT}"
    host.rbdma("path", "add", "nas", meddled)
    host.rbdma("path", "rm", "nas", direct)
    old = block("A", LARGE // BLOCK)

    for trick in "change", "replay", "reorder", "drop":
        for sender, receiver in ("host", server), ("server", host):
            backing.write(0, old)
            meddler = meddle(server, address, 7472, sender, trick)
            wait_for_paths(host, "active")
            assert disk.read(0, LARGE) == old
            # Each log takes only ten lines about a peer in five seconds.
            time.sleep(5)
            logged = receiver.console.text().count("changed on its way")

            server.put("/tmp/armed", "")
            new = os.urandom(LARGE)
            job = (disk.start_write(0, new) if sender == "host" else
                   disk.start_read(0, LARGE))
            meddler.wait()
            wait_until(lambda: receiver.console.text().count(
                "changed on its way") > logged, f"{receiver.name} to say why")
            assert job.running() and backing.read(0, LARGE) == old, trick

            host.rbdma("path", "add", "nas", direct)
            assert job.wait().data == (b"" if sender == "host" else old)
            assert backing.read(0, LARGE) == (new if sender == "host" else old)
            host.rbdma("path", "rm", "nas", direct)


@pytest.mark.slow
@pytest.mark.over("tcp")
def test_worn_keys_are_replaced(server, host):
    disk = host.map(server.export(server.data_disk()))
    tune(host, "rbdma_core", tcp_key_mib=16)
    fio(disk, "--rw=write --bs=1M --size=12M --loops=4 --verify=crc32c "
        "--cpus_allowed=0")
    assert path_counter(host, "connects") >= 3
    assert counter(disk, "retries") > 0
    assert "for fresh encryption keys" in host.console.text()
