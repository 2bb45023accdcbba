# SPDX-License-Identifier: GPL-2.0
"""Machines with no card, lossless classes, and cabling with no switch."""

import pytest

from lab.block import MIB
from lab.helpers import (BLOCK, UNREACHABLE, Load, block, path_counter, status,
                         wait_for_paths, wait_until_healthy)
from lab.product import Export
from lab.topology import Triangle
from lab.waiting import in_parallel, wait_until

pytestmark = [pytest.mark.slow, pytest.mark.verbs]

IPV4, ROCE_PORT = b"\x08\x00", (4791).to_bytes(2, "big")


def rdma_devices(guest):
    return guest.run("ls /sys/class/infiniband").stdout.split()


@pytest.mark.bare
@pytest.mark.spoils_guests
def test_soft_rdma_is_one_option_and_outlives_a_reboot(transport, server, host):
    kind = {"rxe": "roce", "siw": "iwarp"}[transport]
    address = host.cables[0].server.address
    for guest in server, host:
        for port in guest.ports:
            port.delete_device()
        guest.start_daemon()

    assert "tcp://" in server.rbdma("listen", "add", f"rdma://{address}",
                                    check=False).stderr
    server.rbdma("listen", "add", address, "--soft", kind)
    add = "server", "add", "nas", "--token-file", "-"
    token = server.add_host(host.name)
    result = host.rbdma(*add, "--timeout", 2, input=token, check=False)
    assert result.status == UNREACHABLE and "--soft" in result.stderr
    host.rbdma(*add, "--soft", kind, input=token)
    disk = host.map(server.export(server.data_disk()), "--persist")
    disk.write(0, block("A", 64))
    disk.flush()

    def reboot(guest):
        guest.power_cut()
        guest.boot(network=False)
        guest.configure_network(cards=False)

    in_parallel(reboot, (server, host))
    host.rbdma("wait", timeout=120)
    assert disk.read(0, 64 * BLOCK) == block("A", 64)
    assert rdma_devices(server) == rdma_devices(host) == ["soft_eth0"]


def management_state(guest):
    return [qp["state"] for qp in guest.run("rdma -j resource show qp").json()
            if qp["type"] == "GSI"]


@pytest.mark.bare
@pytest.mark.spoils_guests
@pytest.mark.one_transport
def test_soft_roce_heals_after_cables_pulled_without_warning(server, host):
    """The lab's usual pull silences a cable first, which spares rxe this."""
    cable = host.cables[0]
    for guest in server, host:
        for port in guest.ports:
            port.delete_device()
        guest.start_daemon()
    server.rbdma("listen", "add", cable.server.address, "--soft", "roce")
    host.rbdma("server", "add", "nas", "--token-file", "-", "--soft", "roce",
               input=server.add_host(host.name))
    disk = host.map(server.export(server.data_disk()))

    def healed():
        return any("is stuck, and is made anew" in guest.console.text()
                   for guest in (server, host))

    with Load(disk) as load:
        for attempt in range(10):
            for end in cable.server, cable.host:
                end.pull_without_warning()
            wait_for_paths(host, "down")
            for end in cable.server, cable.host:
                end.guest.run(f"ip link set {end.interface} down\n"
                              f"ip link set {end.interface} up")
                end.restore_carrier()
            wait_for_paths(host, "active")
            load.wait_for_progress()
            if attempt >= 2 and healed():
                break
    assert healed(), "no device got stuck, so this has shown nothing"
    assert management_state(server) == management_state(host) == ["RTS"]


@pytest.mark.one_transport
def test_both_directions_carry_the_tos(server, host):
    disk = host.map(server.export(server.data_disk()))

    def classes():
        """Each sender's DSCPs, but for the connection manager's packets."""
        with host.cables[0].host.capture() as frames:
            disk.write(0, block("A", 64))
            assert disk.read(0, 64 * BLOCK) == block("A", 64)
        return {(frame[29], frame[15] >> 2) for frame in frames
                if frame[12:14] == IPV4 and frame[36:38] == ROCE_PORT and
                frame[42] < 0x20}

    assert classes() == {(1, 0), (2, 0)}
    with Load(disk) as load:
        host.rbdma("server", "set", "nas", "--tos", 106)
        wait_until(lambda: path_counter(host, "connects") > 1, "a reconnect")
        load.wait_for_progress()
    assert classes() == {(1, 26), (2, 26)}
    assert b"tos = 106" in host.get("/etc/rbdma/host.conf")


@pytest.fixture
def triangle():
    with Triangle() as lab:
        yield lab


def test_switchless_triangle(triangle, watch):
    """Each token has both of a server's addresses, and only one is in reach."""
    watch(triangle)
    nas, pve1, pve2 = triangle.guests
    triangle.prepare(triangle.guests, "rxe")
    in_parallel(lambda guest: guest.start_daemon(), triangle.guests)

    for server, host, cable in zip((nas, nas, pve1), (pve1, pve2, pve2),
                                   triangle.cables):
        server.rbdma("listen", "add", "0.0.0.0")
        token = server.rbdma("host", "add", host.name, "--group", "all").stdout
        assert all(port.address in token for port in server.ports)
        host.rbdma("server", "add", server.name, "--token-file", "-",
                   input=token)
        path, = host.rbdma("path", "ls", server.name, "--json").json()
        assert path["destination"] == f"{cable.server.address}:7471"

    vm = nas.export(nas.data_disk(), "--allow", "@all")
    local = Export(pve1, "local", pve1.loop_disk(16 * MIB))
    pve1.rbdma("export", "add", "local", local.backing, "--allow", "@all")
    source = pve1.map(vm)
    source.write(0, block("A"))
    with Load(pve2.map(local)) as load:
        target = pve2.map(vm, "--handover")
        target.write(BLOCK, block("B"))
        source.unmap()
        triangle.cables[0].pull()
        wait_for_paths(pve1, "down")
        load.wait_for_progress()
    assert target.read(0, 2 * BLOCK) == block("A") + block("B")
    assert status(pve2)["healthy"]
    triangle.cables[0].plug()
    for guest in triangle.guests:
        wait_until_healthy(guest)
