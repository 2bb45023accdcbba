# SPDX-License-Identifier: GPL-2.0
"""A disk reaches only the contents that it was mapped to."""

import re
import uuid

import pytest

from lab.block import MIB, BlockDevice
from lab.helpers import (BLOCK, FAILURE, NOT_FOUND, USAGE, block, counter,
                         disk_status, fails, is_replaced, keep_writes_unflushed,
                         problems, refused, show, wait_for_state,
                         wait_until_healthy)
from lab.waiting import wait_until

pytestmark = pytest.mark.one_transport

SERVER_CONF = "/etc/rbdma/server.conf"


def stop(export):
    export.server.rbdma("export", "stop", export.name)


def start(export):
    export.server.rbdma("export", "start", export.name)


@pytest.mark.slow
def test_loop_devices_that_come_back_in_another_order(server, host):
    keep_writes_unflushed(host)
    loops = [server.loop_disk(), server.loop_disk()]
    disks = [host.map(server.export(loop)) for loop in loops]
    for disk, letter in zip(disks, "AB"):
        disk.write(0, block(letter))
        disk.flush()
        disk.write(BLOCK, block(letter))

    server.power_cut()
    loops[0].path, loops[1].path = loops[1].path, loops[0].path
    server.boot()
    for disk, loop, letter in zip(disks, loops, "AB"):
        assert disk.read(0, 2 * BLOCK) == block(letter, 2)
        assert loop.read(0, 2 * BLOCK) == block(letter, 2)
        assert show(disk.export)["device"] == loop.path


def test_device_without_identity_is_served_only_by_force(server):
    null = server.null_disk()
    refused(server, f"export add vm {null}", USAGE, "no serial number")
    server.rbdma("export", "add", "other", server.loop_disk())
    server.run(f"cat >>{SERVER_CONF}",
               input=f"[export vm]\nid = {uuid.uuid4()}\ndevice = {null}\n")
    refused(server, "apply", USAGE, "no serial number")
    server.rbdma("apply", "--force")

    server.run("rbdma unload; rbdma apply")
    wait_until_healthy(server)


def test_edit_of_the_config_does_not_give_a_disk_another_device(server, host):
    first, second = server.data_disk(), server.data_disk()
    second.write(0, block("B"))
    disk = host.map(server.export(first))
    disk.write(0, block("A"))
    stop(disk.export)

    config = server.get(SERVER_CONF).decode()
    config = re.sub(r"(?m)^device = .*", f"device = {second}", config)
    server.put(SERVER_CONF, re.sub(r"(?m)^identity = .*\n", "", config))
    server.rbdma("apply")
    refused(server, f"export start {disk.export.name}", NOT_FOUND,
            "another device")

    # Naming its identity too is an order to serve it, but not to old disks.
    server.put(SERVER_CONF, re.sub(r"serial:data\d", "serial:data1", config))
    start(disk.export)
    is_replaced(disk)
    assert host.map(disk.export).read(0, BLOCK) == block("B")


def test_clean_stop_replays_nothing_and_fails_no_disk(server, host):
    keep_writes_unflushed(host)
    loop = server.loop_disk()
    disks = [host.map(server.export(loop)),
             host.map(server.export(server.volatile_disk(), "--cache",
                                    "detect"))]
    for disk in disks:
        disk.write(0, block("A"))
    server.rbdma("export", "stop", "--all")
    loop.resize(96 * MIB)
    server.rbdma("export", "start", "--all")
    for disk in disks:
        assert disk.read(0, BLOCK) == block("A")
        assert counter(disk, "replayed_writes") == 0


@pytest.mark.parametrize("kind", ["data_disk", "loop_disk"])
def test_device_that_is_restored_while_stopped(server, host, kind):
    keep_writes_unflushed(host)
    backing = getattr(server, kind)()
    disk = host.map(server.export(backing))
    disk.write(MIB, block("A"))
    stop(disk.export)
    # Far from any block that the host has written.
    backing.write(3 * MIB, block("R"))
    backing.flush()
    start(disk.export)

    is_replaced(disk)
    assert counter(disk, "replayed_writes") == 0
    assert host.map(disk.export).read(3 * MIB, BLOCK) == block("R")


@pytest.mark.slow
def test_device_that_is_restored_from_beneath_while_the_server_is_off(
        server, host, host2):
    keep_writes_unflushed(host)
    backing = server.data_disk()
    export = server.export(backing)
    disk, reader = host.map(export), host2.map(export, "--ro")
    disk.write(MIB, block("A"))
    server.run("rbdma unload")
    server.power_cut()
    with open(backing.image, "r+b") as image:
        image.seek(MIB)
        image.write(block("R"))
    server.boot()

    is_replaced(disk)
    is_replaced(reader)
    assert backing.stored(MIB, BLOCK) == block("R")
    wait_until(lambda: not show(export)["writers"], "the writer to be fenced")
    assert host.map(export).read(MIB, BLOCK) == block("R")


def test_devices_that_are_restored_after_a_power_cut(server, host):
    keep_writes_unflushed(host)
    backings = [server.data_disk(), server.loop_disk()]
    disks = [host.map(server.export(backing)) for backing in backings]
    for disk in disks:
        disk.write(0, block("A"))
    server.power_cut()
    server.boot(daemon=False)
    # An earlier time could be that of the host's write, by a clock that is off.
    wait_until(lambda: float(server.get("/proc/uptime").split()[0]) > 11)
    for backing in backings:
        backing.write(0, block("R"))
    server.start_daemon()

    for disk, backing in zip(disks, backings):
        is_replaced(disk)
        assert backing.read(0, BLOCK) == block("R")


@pytest.mark.slow
@pytest.mark.spoils_guests
def test_open_disk_waits_for_a_device_that_is_deleted(server, host):
    server.run("modprobe sd_mod; modprobe scsi_debug dev_size_mb=16; "
               "udevadm wait --timeout=60 /dev/sda; udevadm settle",
               timeout=120)
    disk = host.map(server.export(BlockDevice(server, "/dev/sda")))
    disk.write(0, block("A"))
    disk.flush()
    # QEMU takes a read past the end of a device for zeros.
    vm = host.start(
        "{ until [ -e /tmp/go ]; do sleep 0.1; done; "
        f"echo 'read -P {ord('A')} 0 {BLOCK}'; }} | qemu-io -f raw -n {disk}")
    wait_until(lambda: disk_status(disk)["openers"], "qemu-io to open it")

    server.put("/sys/block/sda/device/delete", "1")
    write = disk.start_write(BLOCK, block("B"))
    wait_until(lambda: "waiting for the backing device" in problems(host),
               "the host to say so")
    host.run("touch /tmp/go")
    wait_until(lambda: "does not exist" in problems(server),
               "the server to say so")
    assert disk.size() == 16 * MIB and write.running() and vm.running()

    server.run("echo '- - -' >/sys/class/scsi_host/host0/scan")
    output = vm.wait().stdout
    assert "read 4096/4096" in output and "failed" not in output
    write.wait()
    assert disk.read(0, 2 * BLOCK) == block("A") + block("B")


@pytest.mark.slow
def test_disk_does_not_shrink_by_itself(server, host):
    backing = server.loop_disk()
    disk = host.map(server.export(backing))
    disk.write(48 * MIB, block("A"))
    disk.flush()
    backing.resize(32 * MIB)
    wait_until(lambda: "has shrunk" in problems(host), "the host to say so")
    assert disk.size() == 64 * MIB
    disk.write(0, block("B"))

    # What was cut off would now read as zeros.
    backing.resize(56 * MIB)
    wait_until(lambda: show(disk.export)["size"] == 56 * MIB)
    attaches = counter(disk, "attaches")
    stop(disk.export)
    start(disk.export)
    wait_until(lambda: counter(disk, "attaches") > attaches)
    fails(disk.start_read(48 * MIB, BLOCK))

    refused(host, "rescan", FAILURE, "has shrunk")
    host.rbdma("rescan", disk.export, "--force")
    assert disk.size() == 56 * MIB and disk.read(0, BLOCK) == block("B")
    wait_until_healthy(host)


def test_export_that_shrinks_below_an_unflushed_write(server, host):
    keep_writes_unflushed(host)
    backing = server.loop_disk()
    disk = host.map(server.export(backing))
    disk.write(48 * MIB, block("A"))
    stop(disk.export)
    backing.resize(32 * MIB)
    start(disk.export)

    wait_for_state(disk, "failed")
    assert "shrunk" in disk_status(disk)["reason"]
    disk.unmap()
    assert host.map(disk.export).size() == 32 * MIB


def test_device_that_is_emptied_is_named(server, host):
    backing = server.loop_disk()
    disk = host.map(server.export(backing))
    backing.resize(0)
    wait_until(lambda: "is empty" in problems(server), "the server to say so")
    wait_until(lambda: "backing device" in problems(host), "the host to wait")
    assert disk.size() == 64 * MIB


def test_dirty_pages_of_a_device_are_written_before_it_is_served(server, host):
    backing = server.data_disk()
    # The last close would write them.
    server.start(f"exec sleep 600 <{backing}")
    wait_until(lambda: not server.run(
        f"ls -l /proc/[0-9]*/fd/0 | grep -q {backing}", False).status)
    server.run(f"dd of={backing} bs={BLOCK} status=none", input=block("A"))
    disk = host.map(server.export(backing))
    assert disk.read(0, BLOCK) == block("A")

    disk.write(0, block("B"))
    stop(disk.export)
    assert server.run(f"head -c {BLOCK} {backing}").data == block("B")


def test_stop_says_that_its_flush_failed(server, host):
    keep_writes_unflushed(host)
    medium = server.volatile_disk()
    backing = server.dm_disk(medium)
    disk = host.map(server.export(backing))
    disk.write(0, block("A"))
    backing.load(f"flakey {medium} 0 0 1000 1 error_writes")
    refused(server, f"export stop {disk.export.name}", FAILURE, "flush")
    assert "last flush failed" in problems(server)

    backing.mend()
    start(disk.export)
    disk.flush()
    assert counter(disk, "replayed_writes") == 1
    assert medium.stored(0, BLOCK) == block("A")

    # That is just when an admin restores a device.
    disk.write(0, block("B"))
    backing.load(f"flakey {medium} 0 0 1000 1 error_writes")
    refused(server, f"export stop {disk.export.name}", FAILURE, "flush")
    backing.mend()
    backing.write(0, block("R"))
    start(disk.export)
    is_replaced(disk)
    assert backing.read(0, BLOCK) == block("R")


@pytest.mark.slow
def test_device_whose_flushes_the_kernel_drops(server, host):
    backing = server.volatile_disk()
    backing.sysfs("queue/write_cache", "write through")
    refused(server, f"export add vm {backing}", FAILURE, "no flushes")
    backing.sysfs("queue/write_cache", "write back")
    disk = host.map(server.export(backing))

    backing.sysfs("queue/write_cache", "write through")
    disk.start_write(0, block("A"))
    wait_until(lambda: "no flushes" in problems(server), "the export to wait")
    wait_until(lambda: "waiting for the backing device" in problems(host))
    backing.sysfs("queue/write_cache", "write back")
    wait_until_healthy(server)
    disk.write(BLOCK, block("B"))

    # The setting does not outlive the server, but the doubt has to.
    backing.sysfs("queue/write_cache", "write through")
    wait_until(lambda: not server.run(
        "grep -q 'at-risk yes' /var/lib/rbdma/contents/*", False).status)
    server.run("sync -f /var/lib/rbdma")
    server.power_cut()
    server.boot()
    is_replaced(disk)
