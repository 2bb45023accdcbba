# SPDX-License-Identifier: GPL-2.0
"""Many disks, and disks that come and go."""

import pytest

from lab.helpers import (BLOCK, Load, export_many, quick_and_full, rdma_objects,
                         vmap_areas)


@quick_and_full("count", 8, 60)
@pytest.mark.verbs
def test_disks_share_their_queue_pairs(server, host, count):
    host.map(server.export(server.null_disk()))
    with_one = rdma_objects(host)["qp"], rdma_objects(server)["qp"]

    disks = export_many(server, host,
                        [server.null_disk() for _ in range(count - 1)])
    host.run("\n".join(f"dd if={disk} of=/dev/null iflag=direct bs={BLOCK} "
                       "count=1" for disk in disks))
    assert len(host.rbdma("discover", "--json").json()) == count
    assert len(host.status()["disks"]) == count
    assert (rdma_objects(host)["qp"], rdma_objects(server)["qp"]) == with_one


@pytest.mark.bare
@quick_and_full("rounds", 10, 200)
def test_mapping_under_load_leaves_nothing_behind(server, host, rounds):
    guests = (host, server)
    before = [rdma_objects(guest) for guest in guests]
    areas = {guest: vmap_areas(guest) for guest in guests}
    server.start_daemon()
    host.connect(server)
    busy = [host.map(server.export(server.data_disk())) for _ in range(2)]
    export = server.export(server.data_disk())

    with Load(*busy):
        host.run(f"for i in $(seq {rounds}); do disk=$(rbdma map {export}); "
                 "dd if=/dev/zero of=$disk oflag=direct bs=64k count=1; "
                 f"rbdma unmap {export}; [ ! -e /sys/block/${{disk#/dev/}} ]; "
                 "done", timeout=30 + 5 * rounds)
    assert all(vmap_areas(guest) > areas[guest] for guest in guests)
    assert host.run("rmmod rbdma", check=False).status != 0
    host.rbdma("unmap", "--all")

    # The slab allocator warns of a cache that is destroyed while in use.
    host.run("rmmod rbdma rbdma_core")
    server.run("rmmod rbdma_server rbdma rbdma_core")
    assert [rdma_objects(guest) for guest in guests] == before
    assert {guest: vmap_areas(guest) for guest in guests} == areas
