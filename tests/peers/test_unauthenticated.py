# SPDX-License-Identifier: GPL-2.0
"""What a queue costs the server until it proves a key; see security.rst."""

import ipaddress

import pytest

from lab.block import KIB
from lab.helpers import rdma_objects
from lab.memory import memory
from lab.waiting import wait_until

from . import wire
from .checks import assert_rate_limited, case

MAX_UNAUTHENTICATED, MAX_PER_ADDRESS = 128, 32
BYTES_EACH = 512 * KIB
# On siw a queue pair has 16 page lists of 8 KiB. The lab's red zones make each
# of those take a slab of 32 KiB.
SIW_RED_ZONES = 16 * 24 * KIB
SECONDS = 5


@pytest.fixture
def addresses(host):
    """Enough source addresses to pass the server's limit for all of them."""
    port = host.cables[1].host
    more = [str(ipaddress.ip_address(port.address) + n) for n in range(1, 7)]

    def change(verb):
        host.run("ip -batch -", input="".join(
            f"address {verb} {address}/28 dev {port.interface}\n"
            for address in more))

    change("add")
    yield more
    change("delete")


def flood(fake, sources):
    """Connect from every source at once. Return the accepted queues."""
    queues = [fake.prepare(source, buffers=0) for source in sources]
    for queue in queues:
        queue.wait_until_resolved()
    for queue in queues:
        queue.connect(queue.offer)
    return [queue for queue in queues if queue.accepted()]


@pytest.mark.slow
def test_unauthenticated_queues_hold_little_and_not_for_long(
        server, neighbour, addresses, fake_host):
    fake = fake_host

    def held_now():
        return rdma_objects(server), server.run(
            "ss -Htn state established | wc -l").stdout

    before = held_now()

    def wait_until_gone():
        wait_until(lambda: held_now() == before, "all to be freed")

    with neighbour():
        with case("no hello, and a refused one"):
            silent, refused = fake.connect(), fake.connect()
            assert refused.greet(bytes(32) + refused.hello()).status != wire.OK
            silent.wait_until_closed(timeout=SECONDS + 1)
            refused.wait_until_closed(timeout=1)
            wait_until_gone()

        with case("a flood from one address"):
            zero = memory(server)
            held = flood(fake, addresses[:1] * (MAX_PER_ADDRESS + 8))
            each = (memory(server) - zero) // len(held)
            print(f"an unauthenticated queue holds {each // KIB} KiB")
            fake.join().close()
            assert len(held) == MAX_PER_ADDRESS
            padded = server.lab.transport == "siw"
            assert 8 * KIB < each <= BYTES_EACH + padded * SIW_RED_ZONES
            wait_until_gone()

        with case("a flood from many"):
            accepted = flood(fake, addresses * 26)
            # In a slow lab the first queues have timed out by now, and made
            # room for later ones.
            held = [queue for queue in accepted if not queue.closed]
            assert len(held) <= MAX_UNAUTHENTICATED <= len(accepted)
            wait_until_gone()
            fake.join().close()
    assert_rate_limited(server, "have yet to prove a key")
