# SPDX-License-Identifier: GPL-2.0
"""rbdma keeps to the limits of real cards, and to the rules of their DMA."""

import os
from dataclasses import replace

import pytest

from lab.block import KIB, MIB
from lab.cards import CARDS, crowded_bounce_buffers
from lab.helpers import checksum, counter, fio, path_counter, status
from lab.qemu import Model
from lab.topology import Lab
from lab.waiting import in_parallel, wait_until

import test_data

pytestmark = [pytest.mark.bare, pytest.mark.verbs]


@pytest.fixture(scope="module", params=[
    "bounced", pytest.param("direct", marks=pytest.mark.slow)])
def lab(request):
    with Lab(Model(card="mlx4", bounce=request.param == "bounced")) as lab:
        yield lab


def bounces(guest):
    used = "/sys/kernel/debug/swiotlb/io_tlb_used"
    return int(guest.run(f"[ -e {used} ] && cat {used} || echo 0").stdout) > 0


def connect(server, server_card, host, host_card):
    server_card.fit(host.cables[0].server)
    host_card.fit(host.cables[0].host)
    in_parallel(lambda guest: guest.start_daemon(), (server, host))
    host.connect(server)
    assert bounces(server) == bounces(host) == host.lab.model.bounce


def test_unequal_cards_move_odd_requests(server, host, transport):
    """The server registers what it reads, and its keys are a T4's."""
    ours, theirs = {"rxe": ("mlx5", "mlx4"),
                    "siw": ("cxgb4", "irdma")}[transport]
    connect(server, replace(CARDS[ours], key_pages=32),
            host, replace(CARDS[theirs], reads=4))
    backing = server.data_disk(4 * MIB)
    disk = host.map(server.export(backing))

    data = os.urandom(MIB)
    disk.write(0, data)
    assert backing.read(0, MIB) == data
    # Each of these sizes ends inside a page, and each buffer begins in one.
    fio(disk, "--rw=write --verify=crc32c --iomem_align=512 --iodepth=8 "
        "--bssplit=1536/20:18432/40:127488/40 --size=3M")
    if server.lab.model.bounce:
        with crowded_bounce_buffers(server):
            disk.write(MIB, data[:18 * KIB])
        assert backing.read(MIB, 18 * KIB) == data[:18 * KIB]

    assert checksum(disk) == checksum(backing)
    assert counter(disk, "retries") == 0
    assert path_counter(host, "connects") == 1


@pytest.mark.slow
@pytest.mark.parametrize("cards", [{"rxe": "mlx4", "siw": "cxgb4"},
                                   {"rxe": "mlx5", "siw": "irdma"}],
                         ids=lambda cards: "_or_".join(cards.values()))
def test_every_size_verifies_on(server, host, transport, cards):
    card = CARDS[cards[transport]]
    connect(server, card, host, card)
    test_data.test_every_size_and_depth_verifies(server, host, 8, 16384)
    largest = int(host.get("/sys/block/rbdma0/queue/max_hw_sectors_kb")) * KIB
    assert largest == min(card.key_pages * 4 * KIB, MIB)


@pytest.mark.slow
@pytest.mark.one_transport
def test_card_with_other_page_sizes_is_refused(server, host):
    connect(server, CARDS["mlx4"], host, CARDS["mlx4"])
    replace(CARDS["mlx4"], page_sizes=2 * MIB).fit(host.cables[0].host)
    wait_until(lambda: "page size" in str(status(host)), "the reason")
