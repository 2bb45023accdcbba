# SPDX-License-Identifier: GPL-2.0
"""The first release beside this one, and the upgrade from it.

Every guest starts on the first release. So that release has stored all the
config, keys, tokens and writer records that the present one then finds.
"""

import random

import pytest

from lab import releases
from lab.block import KIB
from lab.helpers import (BLOCK, BUSY, USAGE, block, counter, disk_status, fails,
                         keep_writes_unflushed, refused, show, wait_for_state,
                         wait_until_healthy, write_fua)
from lab.prometheus import metrics
from lab.releases import CURRENT, FIRST
from lab.waiting import in_parallel, wait_until

pytestmark = [pytest.mark.slow, pytest.mark.one_transport, pytest.mark.bare,
              pytest.mark.verbs]

either_way = pytest.mark.parametrize("way", ["reboot", "unload"])


@pytest.fixture(autouse=True)
def first_release(guests):
    def start(guest):
        releases.install(guest, FIRST)
        guest.start_daemon()

    server, *hosts = guests
    in_parallel(start, guests)
    for host in hosts:
        host.connect(server)
        keep_writes_unflushed(host)
    assert {releases.loaded(guest) for guest in guests} == {FIRST}
    yield
    for guest in guests:
        if guest.powered():
            releases.install(guest, CURRENT)


def install_packages(guest):
    """As the packages do it: rbdmad restarts, and the old modules stay."""
    releases.install(guest, CURRENT)
    guest.stop_daemon()
    guest.start_daemon()
    assert releases.loaded(guest) == FIRST


def reload_modules(guest):
    guest.run("rbdma unload && rbdma apply")
    assert releases.loaded(guest) == CURRENT


def reboot(guest, release):
    guest.power_cut()
    releases.boot(guest, release)
    assert releases.loaded(guest) == release


def upgrade(guest):
    install_packages(guest)
    reload_modules(guest)


def secrets(guest):
    return guest.run("grep -r --include='*.key' --include='*.token' '' "
                     "/etc/rbdma | sort").stdout


def essentials(export):
    """What an upgrade must leave as it is."""
    shown = show(export)
    return {key: shown[key] for key in (
        "id", "state", "size", "block_size", "read_only", "shared", "cache",
        "iops", "allow", "writers", "successor", "epoch")}


def exercise(disk, seed):
    """Each kind of request, both inline and by RDMA."""
    data = random.Random(seed).randbytes(512 * KIB)
    disk.write(0, data)
    disk.write_zeroes(BLOCK, BLOCK)
    write_fua(disk, 2 * BLOCK, "F")
    disk.discard(len(data), 64 * KIB)
    disk.flush()
    disk.write(3 * BLOCK, block("U"))
    expected = (data[:BLOCK] + bytes(BLOCK) + block("F") + block("U") +
                data[4 * BLOCK:])
    assert disk.read(0, len(data)) == expected
    assert disk.read(3 * BLOCK, BLOCK) == block("U")
    return expected


def hand_over_and_fence(disk, other):
    export, writer = disk.export, disk.guest
    refused(other, f"map {export}", BUSY, f"written by {writer.name}")
    disk.write(0, block("W"))
    successor = other.map(export, "--handover")
    assert successor.read(0, BLOCK) == block("W")
    successor.flush()
    disk.write(0, block("L"))
    successor.write(BLOCK, block("S"))
    fails(disk.start_write(0, block("X")))

    export.server.rbdma("fence", other.name, export.name)
    fails(successor.start_write(0, block("X")))
    assert export.backing.stored(0, 2 * BLOCK) == block("L") + block("S")
    disk.unmap()
    successor.unmap()


@pytest.mark.parametrize("release", [FIRST, CURRENT])
def test_hosts_of_both_releases_share_a_server(server, host, host2, release):
    exports = [server.export(server.volatile_disk()) for _ in range(2)]
    old, new = host, host2
    in_parallel(upgrade, [new, server] if release == CURRENT else [new])
    keep_writes_unflushed(new)

    disks = [old.map(exports[0]), new.map(exports[1])]
    readers = [new.map(exports[0], "--ro"), old.map(exports[1], "--ro")]
    written = in_parallel(lambda disk: exercise(disk, disk.guest.name), disks)
    reboot(server, release)
    for disk, reader, data in zip(disks, readers, written):
        assert disk.read(0, len(data)) == data
        assert counter(disk, "replayed_writes") == 1
        assert reader.read(0, len(data)) == data
        reader.unmap()

    # A server that does not know --failover must not take it for a handover.
    result = new.rbdma("map", exports[0], "--failover", check=False)
    assert result.status not in (0, USAGE), result
    assert show(exports[0])["successor"] is None
    hand_over_and_fence(disks[0], new)
    hand_over_and_fence(disks[1], old)
    in_parallel(wait_until_healthy, [server, old, new])


@pytest.mark.parametrize("newer", ["server", "host"])
def test_throttled_time_needs_no_new_peer(server, host, newer):
    """An old host ignores that time in a reply, and an old server sends 0."""
    guest = server if newer == "server" else host
    upgrade(guest)
    exercise(host.map(server.export(server.loop_disk(), "--bandwidth=256K")), 0)
    longest = max(value for series, value in metrics(guest).items()
                  if "_throttled_" in series)
    assert (longest > 0) == (guest is server)


@either_way
def test_server_is_upgraded_under_unflushed_writes(server, host, host2, way):
    backing = server.volatile_disk()
    busy = server.export(backing, "--iops", "5000")
    fenced = server.export(server.loop_disk(), "--block-size", "4096")
    stopped = server.export(server.data_disk(), "--cache", "write-through")
    # The first release took a device that has no identity without --force.
    nameless = server.export(server.null_disk(memory_backed=1).path)
    exports = (busy, fenced, stopped, nameless)
    disk, waiting, empty = map(host.map, (busy, stopped, nameless))
    waiting.write(0, block("S"))
    server.rbdma("export", "stop", stopped.name)

    # Only the record keeps this writer out, since it has yet to hear.
    ghost = host2.map(fenced)
    ghost.write(0, block("G"))
    host2.cables[0].pull()
    late = ghost.start_write(0, block("X"))
    server.rbdma("fence", host2.name)

    before = [*map(essentials, exports), secrets(server)]
    assert not show(busy)["identity"] and not show(fenced)["identity"]
    data = exercise(disk, way)
    if way == "unload":
        install_packages(server)
        assert disk.read(0, len(data)) == data
    assert disk_status(disk)["unflushed_bytes"] == BLOCK
    assert backing.stored(0, len(data)) != data
    if way == "unload":
        reload_modules(server)
    else:
        reboot(server, CURRENT)

    assert disk.read(0, len(data)) == data
    disk.flush()
    assert backing.stored(0, len(data)) == data
    empty.write(0, block("E"))
    host2.cables[0].plug()
    fails(late)
    assert fenced.backing.read(0, BLOCK) == block("G")
    refused(host2, f"map {busy}", BUSY, "written by pve1")
    assert [*map(essentials, exports), secrets(server)] == before
    server.rbdma("export", "start", stopped.name)
    assert waiting.read(0, BLOCK) == block("S")

    # The identities are stored: other files in these places are not served.
    wait_until(lambda: show(busy)["identity"] and show(fenced)["identity"],
               "the exports to gain identities")
    assert server.rbdma("apply", "--dry-run", "--json").json() == []
    server.power_cut()
    server.boot(storage=False, daemon=False)
    server.run(f"truncate -s 64M /tmp/other; losetup {backing} /tmp/other")
    server.start_daemon()
    assert show(busy)["state"] == "waiting"
    server.run(backing.detach_script())
    server.attach_storage()
    assert disk.read(0, len(data)) == data


@either_way
def test_host_is_upgraded_with_its_persistent_maps(server, host, way):
    server.rbdma("host", "set", host.name, "--group", "kvm")
    written, read = (server.export(server.volatile_disk(), "--allow", "@kvm")
                     for _ in range(2))
    disk = host.map(written, "--persist", "--fail-after", 600)
    host.map(read, "--persist", "--ro")

    def maps():
        return {entry["name"]: [entry[key] for key in (
            "id", "state", "role", "persistent", "fail_after")]
            for entry in host.status()["disks"]}

    before = maps(), secrets(host)
    data = exercise(disk, way)
    if way == "unload":
        install_packages(host)
        assert maps() == before[0]
        reload_modules(host)
    else:
        reboot(host, CURRENT)

    host.rbdma("wait", timeout=120)
    assert (maps(), secrets(host)) == before
    disk = host.map(written)
    assert disk.read(0, len(data)) == data
    assert show(written)["writers"] == [host.name]
    exercise(disk, "afterwards")


def test_old_host_replays_nothing_into_a_restored_device(server, host):
    backing = server.volatile_disk()
    export = server.export(backing)
    disk = host.map(export)
    upgrade(server)
    disk.write(0, block("A"))

    server.rbdma("export", "stop", export.name)
    backing.write(0, block("R"))
    backing.flush()
    server.rbdma("export", "start", export.name)
    wait_for_state(disk, "failed")
    fails(disk.start_read(0, BLOCK))
    disk.unmap()
    assert host.map(export).read(0, BLOCK) == block("R")
