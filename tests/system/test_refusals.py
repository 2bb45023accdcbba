# SPDX-License-Identifier: GPL-2.0
"""Each mistake gets an error that names its cause, and changes nothing."""

import pytest

from lab.helpers import (BLOCK, BUSY, DENIED, NOT_FOUND, UNREACHABLE, block,
                         export_counter, fails, refused, status, stored)
from lab.waiting import wait_until


def state(guest):
    """All that is stored or loaded, less what changes with time."""
    now = status(guest)
    return ([[entry["name"] for entry in now[kind]]
             for kind in ("hosts", "exports", "servers", "disks")],
            [export["writers"] for export in now["exports"]], stored(guest))


@pytest.mark.bare
def test_only_the_right_key_at_the_right_address_connects(server, host):
    server.start_daemon()
    address = host.cables[0].server.address
    server.listen(address)
    host.put("/tmp/old", server.add_host("pve1"))
    before = state(host)
    add = "server add nas --token-file /tmp/old"

    server.rbdma("host", "rm", "pve1")
    refused(host, add, DENIED, "does not know this host")
    host.put("/tmp/new", server.add_host("pve1"))
    refused(host, add, DENIED, "another key")
    assert "refused pve1 at 192.0.2.2: wrong key" in server.console.text()

    add = "server add nas --token-file /tmp/new --timeout 2"
    refused(host, f"{add} --path {address}:9", UNREACHABLE, "nothing accepts")
    host.cables[0].cut()
    refused(host, add, UNREACHABLE, "not answer")
    assert state(host) == before
    assert status(server)["hosts"][0]["queues"] == 0

    host.cables[0].mend()
    host.rbdma("server", "add", "nas", "--token-file", "/tmp/new")


def test_exports_and_maps_are_refused_by_cause(server, host):
    server.add_host("pve2")
    mounted, theirs, ours = (server.data_disk() for _ in range(3))
    server.run(f"mkfs.ext4 -q {mounted}; mount {mounted} /mnt")
    server.export(theirs, "--allow", "pve2", name="theirs")
    export = server.export(ours, "--allow", "pve1:ro", name="ours")
    before = state(server), state(host)

    refused(server, f"export add new {mounted}", BUSY, "mounted")
    refused(server, f"export add new {ours}", BUSY, "ours")
    refused(server, "export add new /dev/absent", NOT_FOUND, "/dev/absent")
    refused(host, "map nas/theirs", NOT_FOUND, "--allow")
    refused(host, "map nas/unknown", NOT_FOUND, "has no export unknown")
    refused(host, "map nas/ours", DENIED, "--ro")
    seen = host.rbdma("discover", "--json").json()
    assert [entry["export"] for entry in seen] == ["ours"]
    assert (state(server), state(host)) == before

    ours.write(0, block("A"))
    disk = host.map(export, "--ro")
    assert disk.sysfs("ro") == "1"
    result = disk.start_write(0, block("B")).wait(check=False)
    assert "not permitted" in result.stderr or "Read-only" in result.stderr
    host.run(f"blockdev --setrw {disk}")
    fails(disk.start_write(0, block("B")), "")
    assert disk.read(0, BLOCK) == ours.stored(0, BLOCK) == block("A")
    assert export_counter(export, "writes") == 0

    holder = host.start(f"exec 3<{disk}; echo open; exec sleep 600")
    wait_until(lambda: "open" in holder.output())
    refused(host, "unmap nas/ours", BUSY, "open")
    assert disk.read(0, BLOCK) == block("A")
    holder.kill()
    holder.wait(check=False)
    disk.unmap()
    assert status(host)["disks"] == []
