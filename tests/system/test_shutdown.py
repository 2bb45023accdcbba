# SPDX-License-Identifier: GPL-2.0
"""A host that shuts down waits for its server, if it has writes to deliver."""

import time

import pytest

from lab.helpers import (BLOCK, BUSY, block, counter, keep_writes_unflushed,
                         refused, wait_for_paths, wait_for_state)
from lab.qemu import Model
from lab.topology import Lab
from lab.waiting import in_parallel, wait_until

pytestmark = pytest.mark.one_transport


def test_flush_waits_only_for_disks_with_writes(server, host):
    backing = server.volatile_disk()
    disk = host.map(server.export(backing))
    keep_writes_unflushed(host)
    disk.write(0, block("A"))
    host.rbdma("flush")
    assert backing.stored(0, BLOCK) == block("A")

    server.rbdma("export", "stop", "--all")
    wait_for_state(disk, "attaching")
    host.rbdma("flush", "--timeout", 1)
    write = disk.start_write(0, block("B"))
    wait_until(lambda: disk.sysfs("inflight").split()[1] != "0", "the write")
    refused(host, "flush --timeout 1", BUSY, "still unflushed on nas/vm100")
    flush = host.start("rbdma flush")
    server.rbdma("export", "start", "--all")
    write.wait()
    flush.wait()


@pytest.fixture(scope="module")
def machines():
    """With systemd and the product's units, but without building packages."""
    with Lab(Model(cpus=1, slub_debug=False, systemd=True)) as lab:
        lab.image._install_product()
        lab.image.add_modules(lab.directory)
        yield lab


@pytest.fixture
def pair(machines, watch):
    watch(machines)
    server, host = guests = machines.guests[:2]
    machines.prepare(guests, "rxe")
    in_parallel(lambda guest: guest.run("systemctl enable --now rbdmad; sync",
                                        timeout=180), guests)
    host.connect(server)
    backing = server.volatile_disk()
    disk = host.map(server.export(backing))
    keep_writes_unflushed(host)
    disk.write(0, block("A"))
    server.run("sync -f /etc")
    return server, host, backing, disk


@pytest.mark.slow
def test_unflushed_writes_outlast_a_slow_reboot_of_the_server(pair):
    server, host, backing, _ = pair
    server.power_cut()
    assert backing.stored(0, BLOCK) != block("A")
    host.start("systemctl poweroff")
    # Longer than RBDMA_SHUTDOWN_SECONDS and the unmap's own wait together.
    time.sleep(60)
    assert host.powered()
    server.boot()
    wait_until(lambda: not host.powered(), "the host to power off", 180)
    assert backing.stored(0, BLOCK) == block("A")


@pytest.mark.slow
def test_host_with_nothing_unflushed_does_not_wait(pair):
    server, host, _, disk = pair
    disk.flush()
    server.power_cut()
    host.run(f"systemd-run dd if={disk} iflag=direct of=/dev/null")
    host.shut_down(timeout=120)


@pytest.mark.slow
def test_wait_for_a_server_that_never_returns_ends(pair):
    server, host, _, disk = pair
    host.put("/etc/default/rbdma", "RBDMA_FLUSH_SECONDS=10s\n")
    server.power_cut()
    wait_for_paths(host, "down")
    assert counter(disk, "unflushed_bytes") == BLOCK
    host.shut_down(timeout=120)
    assert f"{BLOCK} unflushed bytes are given up" in host.console.text()
