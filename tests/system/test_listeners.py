# SPDX-License-Identifier: GPL-2.0
"""A listener follows its address from one RDMA device to another."""

import pytest

from lab.helpers import BLOCK, block, status
from lab.waiting import wait_until

pytestmark = pytest.mark.verbs


def listener(server):
    return status(server)["listeners"][0]


def test_listener_follows_its_address_to_another_device(server, host):
    """As when a bond fails over: the connection manager is told nothing."""
    old, new = host.cables
    ends = (old.server, new.server), (old.host, new.host)
    disk = host.map(server.export(server.data_disk()))
    disk.write(0, block("A"))

    for source, _ in ends:
        source.guest.run(
            f"ip address delete {source.address}/28 dev {source.interface}")
    wait_until(lambda: listener(server)["state"] == "down",
               "the listener to notice", 10)
    assert "on no RDMA device" in listener(server)["reason"]
    for source, target in ends:
        source.guest.run(
            f"ip address add {source.address}/28 dev {target.interface}")
    wait_until(lambda: listener(server)["rdma_device"] == new.server.device,
               "the listener to follow", 10)
    assert disk.read(0, BLOCK) == block("A")

    # Now with no moment in which the address is on no device.
    for source, target in ends:
        address = f"{source.address}/28"
        source.guest.run(f"ip address add {address} dev {source.interface}\n"
                         f"ip address delete {address} dev {target.interface}")
    wait_until(lambda: listener(server)["rdma_device"] == old.server.device,
               "the listener to follow back", 10)
    assert disk.read(0, BLOCK) == block("A")
