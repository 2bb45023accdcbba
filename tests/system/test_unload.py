# SPDX-License-Identifier: GPL-2.0
"""What boot, shutdown and upgrade scripts use: "wait" and "unload"."""

import pytest

from lab.helpers import (BLOCK, BUSY, NOT_FOUND, UNREACHABLE, block,
                         disk_status, exists, fails, keep_writes_unflushed,
                         refused, show)
from lab.waiting import wait_until

pytestmark = [pytest.mark.one_transport, pytest.mark.slow]


def test_wait_ends_when_the_thing_is_there(server, host):
    export = server.export(server.loop_disk())
    host.run(f"rbdma wait; rbdma wait nas; rbdma wait {export}")
    refused(host, "wait san", NOT_FOUND, "no server san")
    refused(host, "wait nas/none --timeout 1", NOT_FOUND, "no export none")

    server.rbdma("export", "stop", export.name)
    job = host.start(f"rbdma wait {export}")
    refused(host, f"wait {export} --timeout 2", BUSY, "stopped")
    assert job.running()
    server.rbdma("export", "start", export.name)
    job.wait()

    server.rbdma("unload")
    wait_until(lambda: host.run("rbdma wait nas --timeout 1", False).status ==
               UNREACHABLE)
    server.rbdma("apply")
    host.rbdma("wait", "nas")


def test_unload_flushes_and_apply_brings_all_back(server, host):
    keep_writes_unflushed(host)
    backing = server.volatile_disk()
    export = server.export(backing)
    disk = host.map(export, "--persist")

    disk.write(0, block("A"))
    assert backing.stored(0, BLOCK) != block("A")
    server.rbdma("unload")
    assert backing.stored(0, BLOCK) == block("A")
    assert not exists(server, "/sys/module/rbdma_core")
    write = disk.start_write(0, block("B"))
    server.rbdma("apply")
    write.wait()

    holder = host.start(f"exec sleep 1h <{disk}")
    wait_until(lambda: disk_status(disk)["openers"])
    refused(host, "unload", BUSY, "is open")
    holder.kill()
    holder.wait(check=False)
    host.rbdma("unload")
    assert backing.stored(0, BLOCK) == block("B")
    assert not exists(host, "/sys/module/rbdma_core")
    assert show(export)["writers"] == []
    host.rbdma("apply")
    assert disk.read(0, BLOCK) == block("B")


def test_forced_unload_ends_with_the_server_gone(server, host):
    keep_writes_unflushed(host)
    disk = host.map(server.export(server.volatile_disk()), "--persist")
    disk.write(0, block("A"))
    server.power_cut()
    read = disk.start_read(0, BLOCK)
    wait_until(lambda: disk_status(disk)["openers"])

    result = host.rbdma("unload", "--force", "--timeout", 2)
    assert f"gave up {BLOCK} unflushed bytes" in result.stderr
    fails(read)
    assert b"[map nas/vm100]" in host.get("/etc/rbdma/host.conf")
