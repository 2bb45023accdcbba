# SPDX-License-Identifier: GPL-2.0
"""The TCP transport: choosing it, mixing it with RDMA, and its use of pages."""

import os

import pytest

from lab.block import KIB, MIB
from lab.helpers import (BLOCK, Load, NOT_FOUND, USAGE, block, carrying,
                         path_counter, refused, status, tune, wait_for_paths)
from lab.waiting import in_parallel, wait_until

from doctor import finds, is_well


def listening_ports(guest):
    lines = guest.run("ss -Hltn").stdout.splitlines()
    return [int(line.split()[3].rpartition(":")[2]) for line in lines]


def transports(rows):
    return [row["transport"] for row in rows]


def paths(host):
    return host.rbdma("path", "ls", "--json").json()


@pytest.mark.bare
@pytest.mark.over("tcp")
def test_the_five_commands_need_no_card(server, host):
    address = host.cables[0].server.address
    backing = server.data_disk()
    in_parallel(lambda guest: guest.start_daemon(), (server, host))

    assert "over TCP" in server.rbdma("listen", "add", address).stderr
    token = server.rbdma("host", "add", "pve1").stdout
    server.rbdma("export", "add", "vm100", backing, "--allow", "pve1")
    host.rbdma("server", "add", "nas", "--token-file", "-", input=token)
    disk = host.map("nas/vm100", "--persist")

    data = os.urandom(MIB)
    disk.write(0, data)
    assert disk.read(0, MIB) == backing.read(0, MIB) == data
    assert transports(paths(host)) == ["tcp"]
    assert transports(status(server)["hosts"]) == ["tcp"]
    for guest, peer in (server, "pve1"), (host, "nas"):
        assert guest.status()["notices"] == []
        report = guest.rbdma("doctor").stdout
        assert f"ok       transport: {peer} over tcp\n" in report
        assert "warning" not in report

    # The address alone goes on naming that listener, and that path.
    server.rbdma("listen", "add", address)
    host.rbdma("path", "add", "nas", address, "--priority", 3)
    assert [(path["destination"], path["priority"]) for path in paths(host)
            ] == [(f"tcp://{address}:7472", 3)]
    server.rbdma("listen", "add", address, "--force")
    assert transports(status(server)["listeners"]) == ["tcp"]
    assert listening_ports(server) == [7472]

    server.rbdma("listen", "add", f"tcp-plain://{address}")
    host.rbdma("path", "add", "nas", f"tcp-plain://{address}")
    wait_until(lambda: transports(status(server)["hosts"]) == ["tcp-plain"])
    for guest, command in (host, "path rm nas"), (server, "listen rm"):
        refused(guest, f"{command} {address}", USAGE, "more than one transport")
        guest.run(f"rbdma {command} tcp://{address}\n"
                  f"rbdma {command} {address} {'--force' * (guest is host)}")
    assert paths(host) == []
    assert listening_ports(server) == []


@pytest.mark.over("rxe")
def test_a_server_opens_no_port_unasked(server, host):
    end = host.cables[0].server
    assert listening_ports(server) == []

    # Its card is late, and its config is applied by a script.
    end.delete_device()
    server.rbdma("listen", "add", end.address)
    server.rbdma("apply")
    server.stop_daemon()
    server.rbdma("unload")
    server.rbdma("listen", "add", end.address)
    server.start_daemon()
    assert transports(status(server)["listeners"]) == ["rdma"]
    assert listening_ports(server) == []

    refused(server, "listen add tcp://192.0.2.250", NOT_FOUND, "no interface")
    refused(server, f"listen add udp://{end.address}", USAGE, "not a transport")
    refused(server, f"listen add tcp://{end.address} --soft roce", USAGE,
            "needs no soft RDMA")


@pytest.mark.slow
@pytest.mark.over("rxe+tcp")
@pytest.mark.connect(paths=2)
def test_tcp_carries_io_only_while_no_rdma_path_works(server, host):
    disk = host.map(server.export(server.data_disk()))
    rdma, tcp = host.cables
    wait_for_paths(host, "active", "standby")
    assert transports(paths(host)) == ["rdma", "tcp"]
    assert host.status()["notices"] == server.status()["notices"] == []

    with Load(disk) as load:
        assert carrying(host, load, 100) == [True, False]
        rdma.cut()
        wait_for_paths(host, "down", "active")
        assert carrying(host, load, 100) == [False, True]
        wait_until(lambda: transports(status(server)["hosts"]) == ["tcp"])
        for guest in server, host:
            assert "runs over TCP, although" in status(guest)["notices"][0]

        rdma.mend()
        wait_for_paths(host, "active", "standby")
        assert carrying(host, load, 100) == [True, False]

        host.rbdma("path", "add", "nas", rdma.server.address, "--priority", 1)
        assert carrying(host, load, 100) == [False, True]
    assert "rdma://" in finds(host, "transport", "runs over TCP", "warning")


@pytest.mark.slow
@pytest.mark.over("tcp")
def test_a_card_is_added_under_load(server, host):
    disk = host.map(server.export(server.data_disk()))
    address = host.cables[0].server.address
    with Load(disk) as load:
        server.lab.transport = "rxe"
        for guest in server, host:
            guest.configure_network()
        server.rbdma("listen", "add", address)
        host.rbdma("path", "add", "nas", f"rdma://{address}")
        wait_for_paths(host, "standby", "active")
        assert carrying(host, load, 100) == [False, True]
    assert path_counter(host, "connects") == 1
    assert is_well(server) and is_well(host)


@pytest.mark.bare
@pytest.mark.over("tcp", "tcp-plain")
def test_small_reply_overtakes_large_data(server, host):
    in_parallel(lambda guest: guest.start_daemon(), (server, host))
    tune(host, "rbdma", queues=1)
    host.connect(server)
    large, small = (host.map(server.export(server.null_disk()))
                    for _ in range(2))
    host.run("udevadm settle")
    end = host.cables[0].server
    end.guest.run(f"tc qdisc replace dev {end.interface} root tbf "
                  "rate 1mbit burst 16k limit 64k")
    try:
        job = large.start_read(0, 2 * MIB)
        wait_until(lambda: int(large.sysfs("inflight").split()[0]) > 1)
        small.read(0, BLOCK)
        assert int(large.sysfs("inflight").split()[0]) > 1
    finally:
        end.guest.run(end.netem_script())
    job.wait()
    assert path_counter(host, "connects") == 1


@pytest.mark.slow
@pytest.mark.over("tcp-plain")
def test_write_completes_only_when_no_packet_has_its_pages(server, host):
    """A copy of each packet waits in the queue of another NIC, and shares the
    packet's pages, as a retransmission would."""
    backing = server.data_disk()
    disk = host.map(server.export(backing, "--cache", "write-through"))
    used, other = (cable.host for cable in host.cables)
    data = os.urandom(256 * KIB)

    other.netem("delay 200s")
    host.run(f"tc qdisc add dev {used.interface} clsact\n"
             f"tc filter add dev {used.interface} egress matchall "
             f"action mirred egress mirror dev {other.interface}")
    try:
        job = disk.start_write(0, data)
        wait_until(lambda: backing.stored(0, len(data)) == data, "the write")
        assert disk.read(MIB, BLOCK) == bytes(BLOCK)
        assert job.result(timeout=2) is None
    finally:
        host.run(f"tc qdisc delete dev {used.interface} clsact\n"
                 f"tc qdisc delete dev {other.interface} root")
    job.wait()
    assert path_counter(host, "connects") == 1


@pytest.mark.slow
@pytest.mark.over("tcp", "tcp-plain")
def test_memory_from_kmalloc_can_be_written(server, host):
    """XFS writes small buffers from there, and they have no reference count."""
    disk = host.map(server.export(server.data_disk(320 * MIB)))
    disk.sysfs("rbdma/inline_size", 0)
    host.run(f"mkfs.xfs -qf -b size=1024 {disk}; mount {disk} /mnt\n"
             "cd /mnt; seq 200 | xargs mkdir; cd; umount /mnt\n"
             f"xfs_repair -n {disk}", timeout=240)
    disk.write(0, block("A"))
    assert path_counter(host, "connects") == 1
