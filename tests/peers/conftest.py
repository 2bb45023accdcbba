# SPDX-License-Identifier: GPL-2.0
"""Fixtures for a fake host and a fake server.

A fake peer uses the second cable, while the real host goes on working over the
first.
"""

import contextlib

import pytest

from lab.cable import DRIVERS
from lab.helpers import path_counter
from lab.waiting import wait_until

from .host import Host
from .relay import Relay
from .server import Server
from .stream import StreamRelay

# A verified load that is lighter than fio, which takes seconds just to start.
ROUNDS = """
until [ -e /tmp/enough ]; do
    head -c 64K /dev/urandom >/tmp/data
    dd if=/tmp/data of=$disk bs=64K oflag=direct status=none
    dd if=$disk bs=16K count=4 iflag=direct status=none | cmp - /tmp/data
    echo round
    sleep 1
done
"""


def rounds(job):
    assert job.running(), job.wait(check=False)
    return job.output().count("round")


@pytest.fixture
def neighbour(server, host):
    """A context manager that runs verified I/O between the real host and the
    real server. The fake peer must not even make its path reconnect."""
    disk = host.map(server.export(server.data_disk(), "--allow", host.name,
                                  name="neighbour"))

    @contextlib.contextmanager
    def working():
        job = host.start(f"disk={disk}\n{ROUNDS}")
        wait_until(lambda: rounds(job), "the neighbour's first round")
        yield
        before = rounds(job)
        wait_until(lambda: rounds(job) > before, "the neighbour to go on")
        host.put("/tmp/enough", "")
        job.wait()
        assert path_counter(host, "connects") == 1

    return working


def relay_in(guest):
    transport = guest.lab.transport
    return (Relay(guest) if transport in DRIVERS else
            StreamRelay(guest, transport))


@pytest.fixture
def fake_host(server, host):
    cable = host.cables[1]
    server.listen(cable.server.endpoint)
    with relay_in(host) as relay:
        yield Host(relay, cable, server.add_host("fake"))


@pytest.fixture
def fake_server(server, host):
    with relay_in(server) as relay:
        fake = Server(relay, host.cables[1].server.address)
        host.rbdma("server", "add", "fake", "--token-file", "-", "--no-wait",
                   "--path", host.cables[1].server.endpoint, input=fake.token)
        yield fake
        host.run("rbdma unmap --force --all; rbdma server rm fake")
