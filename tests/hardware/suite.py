# SPDX-License-Identifier: GPL-2.0
"""The tests that need no fault. Under this name, pytest does not find them."""

import ipaddress
import os

import pytest

from lab.errors import LabError
from lab.helpers import Load, checksum, path_counter

from test_data import test_every_size_and_depth_verifies  # noqa: F401
from test_queues import (  # noqa: F401
    daemons, test_polled_io_verifies_and_takes_no_interrupts)
from test_scale import (  # noqa: F401
    test_disks_share_their_queue_pairs,
    test_mapping_under_load_leaves_nothing_behind)
from test_unload import test_wait_ends_when_the_thing_is_there  # noqa: F401

from .machine import Host, Server

USAGE = """name both machines, and their addresses on the fabric:
  RBDMA_SERVER='ssh root@SERVER' RBDMA_HOST='ssh root@HOST' \
RBDMA_LINK=HOST_ADDRESS,SERVER_ADDRESS"""


def machines():
    server, host, link = (os.environ.get(f"RBDMA_{name}", "").strip()
                          for name in ("SERVER", "HOST", "LINK"))
    try:
        source, target = map(ipaddress.ip_address, link.split(","))
    except ValueError:
        raise LabError(USAGE) from None
    if not server or not host:
        raise LabError(USAGE)
    return Server(server, str(target)), Host(host, str(source))


@pytest.fixture
def guests(request):
    """In place of the lab's."""
    try:
        server, host = machines()
        server.check_unused()
        host.check_unused()
    except LabError as error:
        pytest.exit(str(error), pytest.ExitCode.USAGE_ERROR)
    with server, host:
        if not request.node.get_closest_marker("bare"):
            server.start_daemon()
            host.start_daemon()
            host.connect(server)
        yield server, host


@pytest.fixture
def server(guests):
    return guests[0]


@pytest.fixture
def host(guests):
    return guests[1]


def test_load_outlives_queues_that_close_under_it(server, host):
    backing = server.loop_disk()
    disk = host.map(server.export(backing))
    with Load(disk, options="--rw=randwrite --bssplit=4k/50:64k/40:1M/10 "
              "--iodepth=16 --size=32M --verify=crc32c "
              "--verify_backlog=32") as load:
        for _ in range(3):
            server.rbdma("unload")
            server.rbdma("apply")
            load.wait_for_progress(timeout=60)
    assert path_counter(host, "connects") >= 4
    disk.flush()
    assert checksum(disk) == checksum(backing)
