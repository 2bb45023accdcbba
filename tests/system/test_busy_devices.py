# SPDX-License-Identifier: GPL-2.0
"""When a backing device is in use on the server, the error says by what."""

import pytest

from lab.helpers import BUSY, refused

pytestmark = pytest.mark.one_transport


def test_mount_point_is_named_as_it_was_typed(server):
    disk = server.data_disk()
    server.run(f"mkfs.ext4 -q {disk}; mkdir '/tmp/a b'\n"
               f"mount {disk} '/tmp/a b'")
    refused(server, f"export add new {disk}", BUSY, "mounted on /tmp/a b\n")
    server.run("umount '/tmp/a b'; rmdir '/tmp/a b'")


def test_swap_is_named(server):
    disk = server.data_disk()
    server.run(f"mkswap {disk}; swapon {disk}")
    refused(server, f"export add new {disk}", BUSY, "in use as swap")
    server.run(f"swapoff {disk}")
