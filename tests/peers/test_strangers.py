# SPDX-License-Identifier: GPL-2.0
"""What peers cost the server before they prove a key: see security.rst."""

import ipaddress

import pytest

from footprint.fleet import memory
from lab.block import KIB
from lab.waiting import wait_until
from system.helpers import rdma_objects

from . import wire
from .checks import assert_rate_limited, case

STRANGERS, OF_ONE_ADDRESS = 128, 32
BYTES_EACH = 512 * KIB
SECONDS = 5


@pytest.fixture
def addresses(host):
    """Enough of them to pass the server's total."""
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
    """One connect from each, all at once. Return those that are accepted."""
    queues = [fake.prepare(source, buffers=0) for source in sources]
    for queue in queues:
        queue.wait_until_resolved()
    for queue in queues:
        queue.connect(queue.offer)
    return [queue for queue in queues if queue.accepted()]


@pytest.mark.slow
def test_strangers_hold_little_and_not_for_long(server, neighbour, addresses,
                                                fake_host):
    fake = fake_host
    before = rdma_objects(server)

    def wait_until_gone():
        wait_until(lambda: rdma_objects(server) == before, "all to be freed")

    with neighbour():
        with case("no hello, and a refused one"):
            silent, refused = fake.connect(), fake.connect()
            assert refused.greet(bytes(32) + refused.hello()).status != wire.OK
            silent.wait_until_closed(timeout=SECONDS + 1)
            refused.wait_until_closed(timeout=1)
            wait_until_gone()

        with case("a flood from one address"):
            zero = memory(server)
            held = flood(fake, addresses[:1] * (OF_ONE_ADDRESS + 8))
            each = (memory(server) - zero) // len(held)
            print(f"a stranger holds {each // KIB} KiB")
            fake.join().close()
            assert len(held) == OF_ONE_ADDRESS
            assert 16 * KIB < each <= BYTES_EACH
            wait_until_gone()

        with case("a flood from many"):
            accepted = flood(fake, addresses * 26)
            # In a slow lab the first have expired, and made room.
            held = [queue for queue in accepted if not queue.closed]
            assert len(held) <= STRANGERS <= len(accepted)
            wait_until_gone()
            fake.join().close()
    assert_rate_limited(server, "have yet to prove a key")
