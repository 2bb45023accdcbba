# SPDX-License-Identifier: GPL-2.0
"""One writer at a time, and a writer that was replaced stays replaced."""

import time

import pytest

from lab.helpers import (BLOCK, BUSY, NOT_FOUND, UNREACHABLE, Load, block,
                         checksum, disk_status, fails, fio,
                         keep_writes_unflushed, refused, shorten_lease)
from lab.waiting import wait_until

pytestmark = pytest.mark.one_transport


def writers(export):
    shown = export.server.rbdma("export", "show", export.name, "--json").json()
    return shown["writers"], shown["successor"]


@pytest.mark.slow
def test_handover_under_load_loses_nothing(server, host, host2):
    keep_writes_unflushed(host)
    backing = server.volatile_disk()
    export = server.export(backing)
    source = host.map(export)
    refused(host2, f"map {export}", BUSY, "being written by pve1")

    with Load(source):
        host2.map(export, "--handover").unmap()
        assert writers(export) == (["pve1"], None)
        target = host2.map(export, "--handover")
        target.read(0, BLOCK)
        target.flush()
        assert writers(export) == (["pve1"], "pve2")
    fio(source, "--rw=randwrite --bs=4k --size=1M --iodepth=8")
    assert disk_status(source)["unflushed_bytes"] > 0
    before = checksum(source)

    target.write(0, target.read(0, BLOCK))
    assert writers(export) == (["pve2"], None)
    fails(source.start_write(0, block("X")))
    assert "fenced" in disk_status(source)["reason"]
    # The source's log is gone, so the takeover must have flushed for it.
    server.power_cut()
    server.boot()
    assert checksum(target) == before

    # And back again, by the holder's unmap.
    back = host.map(export, "--handover")
    target.unmap()
    assert writers(export) == (["pve1"], None)
    back.write(0, block("B"))


@pytest.mark.slow
def test_successor_waits_for_the_holders_replay(server, host, host2):
    keep_writes_unflushed(host)
    export = server.export(server.volatile_disk())
    source = host.map(export)
    target = host2.map(export, "--handover")
    source.write(0, block("A"))

    server.power_cut()
    host.cables[0].pull()
    server.boot()
    read = target.start_read(0, BLOCK)
    wait_until(lambda: not read.running() or
               "replay" in (disk_status(target)["reason"] or ""))
    host.cables[0].plug()
    assert read.wait().data == block("A")


def test_replaced_writer_never_writes_again(server, host, host2):
    keep_writes_unflushed(host)
    shorten_lease(server)
    backings = [server.volatile_disk() for _ in range(2)]
    exports = [server.export(backing) for backing in backings]
    old = [host.map(export) for export in exports]
    for disk in old:
        disk.write(0, block("O"))
    host.cables[0].pull()
    late = [disk.start_write(0, block("L")) for disk in old]

    time.sleep(4)
    new = [host2.map(export, "--handover") for export in exports]
    for disk in new:
        disk.write(0, block("N"))
    new[0].unmap()
    new[1].flush()

    # The old writer is the first one back, with a log that it could replay.
    server.power_cut()
    host2.cables[0].pull()
    host.cables[0].plug()
    server.boot()
    for job, disk, backing in zip(late, old, backings):
        fails(job)
        assert "fenced" in disk_status(disk)["reason"]
        assert backing.read(0, BLOCK) == block("N")
    assert host.map(exports[0]).read(0, BLOCK) == block("N")


def test_operator_fences_and_removes(server, host):
    backing = server.data_disk()
    export = server.export(backing)

    def fenced_by(command):
        disk = host.map(export)
        disk.write(0, block("A"))
        server.run(f"rbdma {command}")
        fails(disk.start_write(0, block("X")))
        assert backing.read(0, BLOCK) == block("A")
        return disk

    disk = fenced_by("fence pve1")
    assert writers(export) == ([], None)
    holder = host.start(f"exec 3<{disk}; echo open; exec sleep 600")
    wait_until(lambda: "open" in holder.output())
    refused(host, f"map {export}", BUSY, "still open")
    holder.kill()

    host.map(export)
    for command in ("export rm vm100", "host rm pve1",
                    "export set vm100 --allow-rm pve1"):
        refused(server, command, BUSY, "--force")
    refused(server, "export set vm100 --shared", BUSY, "under a writer")

    fenced_by("export set vm100 --ro --force")
    server.rbdma("export", "set", "vm100", "--rw")
    fenced_by(f"export rm vm100 --force; rbdma export add vm100 {backing} "
              "--allow pve1")
    fenced_by("host rm pve1 --force")


@pytest.mark.slow
def test_only_a_change_of_writer_needs_the_daemon(server, host):
    disk = host.map(server.export(server.data_disk()))
    other = server.export(server.data_disk())
    server.stop_daemon()

    host.rbdma("rescan", disk.export)
    disk.write(0, block("A"))
    refused(host, f"map {other} --timeout 2", UNREACHABLE, "rbdmad")
    refused(server, "fence pve1", UNREACHABLE, "rbdmad")
    disk.write(0, block("B"))
    disk.unmap()
    assert writers(disk.export) == (["pve1"], None)

    server.start_daemon()
    wait_until(lambda: writers(disk.export) == ([], None))
    host.map(other)


@pytest.mark.slow
def test_shared_export_has_many_writers(server, host, host2):
    backing = server.volatile_disk()
    export = server.export(backing, "--shared")
    one, two = host.map(export), host2.map(export)
    one.write(0, block("1"))
    two.write(BLOCK, block("2"))
    assert backing.stored(0, 2 * BLOCK) == block("1") + block("2")

    server.rbdma("fence", "pve1", export.name)
    fails(one.start_write(0, block("X")))
    two.write(0, block("3"))
    assert writers(export) == (["pve2"], None)

    # A token that is copied to a second machine does not work there.
    two.unmap()
    host2.rbdma("server", "rm", "nas")
    host2.put("/tmp/token", server.tokens["pve1"])
    refused(host2, "server add nas --token-file /tmp/token --path "
            f"{host2.cables[0].server.address}", BUSY, "another machine")
    refused(host2, f"map {export}", NOT_FOUND, "nas")
