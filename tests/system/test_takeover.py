# SPDX-License-Identifier: GPL-2.0
"""Only a migration takes a disk from a live writer, and nobody reads stale."""

import time

import pytest

from lab.helpers import (BLOCK, BUSY, NOT_FOUND, block, disk_status, exists,
                         fails, keep_writes_unflushed, refused, shorten_lease,
                         show, tune, wait_for_state)
from lab.waiting import wait_until

pytestmark = pytest.mark.one_transport


def hold_open(disk):
    job = disk.guest.start(f"exec 3<{disk}; echo open; exec sleep 600")
    wait_until(lambda: "open" in job.output())
    return job


def test_failover_takes_only_from_a_silent_writer(server, host, host2):
    shorten_lease(server)
    export = server.export(server.data_disk())
    old = host.map(export)
    refused(host2, "map nas/vm10 --failover", NOT_FOUND, f"mean {export}?")
    epoch = show(export)["epoch"]
    refused(host2, f"map {export} --failover", BUSY, "being written by pve1")
    assert show(export)["epoch"] == epoch
    old.write(0, block("A"))

    host.cables[0].pull()
    wait_until(lambda: "--failover" in host2.rbdma("map", export,
                                                   check=False).stderr)
    new = host2.map(export, "--failover")
    assert (show(export)["writers"], show(export)["successor"]) == \
        (["pve2"], None)
    new.write(0, block("N"))
    host.cables[0].plug()
    fails(old.start_write(0, block("X")))
    assert new.read(0, BLOCK) == block("N")


def test_later_map_does_not_inherit_a_handover(server, host, host2):
    export = server.export(server.data_disk())
    source = host.map(export)
    for flags in "", "--failover":
        forgotten = host2.map(export, "--handover")
        refused(host2, f"map {export} {flags}", BUSY, "being written by pve1")
        assert not exists(host2, forgotten.path)
        assert show(export)["successor"] is None
    source.write(0, block("A"))

    # Nor does it disturb a migration that is under way.
    target = host2.map(export, "--handover")
    hold_open(target)
    refused(host2, f"map {export}", BUSY, "being written by pve1")
    assert host2.map(export, "--handover").path == target.path
    source.unmap()
    assert host2.map(export).path == target.path
    target.write(0, block("B"))


@pytest.mark.slow
def test_handover_lasts_only_while_its_disk_is_open(server, host, host2):
    migrating, abandoned, forgotten = exports = [
        server.export(server.data_disk()) for _ in range(3)]
    sources = [host.map(export) for export in exports]
    targets = [host2.map(export, "--handover") for export in exports]
    hold_open(targets[0])
    failed_migration = hold_open(targets[1])

    tune(host2, "rbdma", handover_seconds=2)
    wait_until(lambda: show(forgotten)["successor"] is None)
    time.sleep(3)
    assert show(abandoned)["successor"] == "pve2"
    failed_migration.kill()
    wait_until(lambda: show(abandoned)["successor"] is None)
    for source, target in zip(sources[1:], targets[1:]):
        wait_until(lambda: not exists(host2, target.path))
        source.write(0, block("A"))

    targets[0].write(0, block("B"))
    assert show(migrating)["writers"] == ["pve2"]


@pytest.mark.slow
def test_failed_write_takes_nothing_over_later(server, host, host2):
    export = server.export(server.data_disk())
    source = host.map(export)
    target = host2.map(export, "--handover", "--fail-after", "1")
    server.stop_daemon()
    fails(target.start_write(0, block("X")))
    server.start_daemon()
    wait_for_state(target, "live")
    source.write(0, block("A"))


@pytest.mark.parametrize("holder_unmaps", [True, False])
def test_successors_page_cache_undoes_no_write(server, host, host2,
                                               holder_unmaps):
    backing = server.data_disk()
    export = server.export(backing)
    source = host.map(export)
    source.write(0, block("A"))
    target = host2.map(export, "--handover")
    hold_open(target)
    assert host2.run(f"head -c {BLOCK} {target}").data == block("A")

    source.write(0, block("B"))
    source.flush()
    if holder_unmaps:
        source.unmap()
    host2.run(f"printf x | dd of={target} conv=notrunc,fsync status=none")
    assert backing.stored(0, BLOCK) == b"x" + block("B")[1:]


def test_successors_flush_covers_the_holders_writes(server, host, host2):
    keep_writes_unflushed(host)
    backing = server.volatile_disk()
    export = server.export(backing)
    source = host.map(export)
    target = host2.map(export, "--handover")
    source.write(0, block("A"))
    assert backing.stored(0, BLOCK) != block("A")

    target.flush()
    assert backing.stored(0, BLOCK) == block("A")
    assert show(export)["writers"] == ["pve1"]


@pytest.mark.slow
def test_reader_waits_for_the_writers_replay(server, host, host2):
    keep_writes_unflushed(host)
    exports = [server.export(server.volatile_disk()) for _ in range(2)]
    for export in exports:
        host.map(export).write(0, block("A"))
    reader = host2.map(exports[0], "--ro")
    assert reader.read(0, BLOCK) == block("A")

    server.power_cut()
    host.cables[0].pull()
    server.boot()
    shorten_lease(server)
    read = reader.start_read(0, BLOCK)
    wait_until(lambda: not read.running() or
               "replay" in (disk_status(reader)["reason"] or ""))
    assert read.running(), read.wait().data[:8]

    # The end of the lease changes nothing, since the writer may yet return.
    refused(host2, f"map {exports[1]} --ro --timeout 7", BUSY,
            f"rbdma fence pve1 {exports[1].name}")
    server.rbdma("fence", "pve1", exports[1].name)
    host2.map(exports[1], "--ro")
    assert read.running()
    host.cables[0].plug()
    assert read.wait().data == block("A")


@pytest.mark.slow
def test_host_is_told_that_it_waits_out_its_lease(server, host):
    tune(server, "rbdma_server", lease=3600)
    export = server.export(server.data_disk())
    host.stop_daemon()
    # With no goodbye, this looks like a crash to the server.
    host.cables[0].pull()
    host.run("rmmod rbdma")
    time.sleep(4)
    host.cables[0].plug()
    refused(host, f"map {export} --timeout 5", BUSY,
            "Nothing needs fixing")
    shorten_lease(server)
    host.map(export)
