# SPDX-License-Identifier: GPL-2.0
"""What people type is understood, and a mistake gets a hint that helps."""

import pytest

from lab.block import GIB, MIB
from lab.helpers import (NOT_FOUND, USAGE, disk_status, refused, show, status,
                         stored)

pytestmark = pytest.mark.one_transport


def test_values_may_be_spelled_as_other_programs_do(server, host):
    export = server.export(server.loop_disk(), "--block-size", "4k", "--cache",
                           "writethrough", "--iops", "10k", "--bandwidth",
                           "1.5GiB/s")
    keys = "block_size", "cache", "iops", "bandwidth"
    now = show(export)
    assert [now[key] for key in keys] == [4096, "write-through", 10000,
                                          1536 * MIB]

    server.run("sed -i 's/block-size = 4096/BlockSize = 4k/; "
               "s/write-through/writethrough/; "
               "s/= 1536M/= 1GB/' /etc/rbdma/server.conf; rbdma apply")
    now = show(export)
    assert [now[key] for key in keys] == [4096, "write-through", 10000, GIB]
    refused(server, "export set vm100 --bandwidth 10Gb", USAGE, "not bits")

    disk = host.map(export, "--read-only", "--fail-after", "5min")
    mapped = disk_status(disk)
    assert (mapped["read_only"], mapped["fail_after"]) == (True, 300)


def test_usual_words_name_the_commands(server):
    server.export(server.loop_disk())
    listing = server.rbdma("export", "ls").stdout
    assert "vm100" in listing
    assert server.rbdma("export", "list").stdout == listing
    assert server.rbdma("exports", "ls").stdout == listing
    assert "--allow" in server.rbdma("help", "export", "add").stdout
    server.rbdma("export", "delete", "vm100")
    assert server.status()["exports"] == []

    refused(server, "stauts", USAGE, "'rbdma status'?")
    refused(server, "export strat x", USAGE, "'rbdma export start'?")
    refused(server, "export set x --alow a", USAGE, "--allow?")


@pytest.mark.bare
@pytest.mark.verbs
def test_host_names_and_prefixes_become_addresses(server, host):
    first, second = (cable.server.address for cable in host.cables)
    names = (f"127.0.1.1 filer myself\n{first} filer\n"
             f"{second} filer-b.example\n")
    for guest in server, host:
        guest.start_daemon()
        guest.put("/tmp/hosts", names)
        guest.put("/tmp/nsswitch.conf", "hosts: files\n")
        guest.put("/tmp/host.conf", "multi on\n")

    def rbdma(guest, command, **options):
        """With only these names, and no DNS."""
        return guest.run(
            "unshare -m sh -ec 'for file in hosts nsswitch.conf host.conf; do "
            "touch /etc/$file; mount --bind /tmp/$file /etc/$file; done; "
            f"rbdma {command}'", **options)

    assert f"filer is {first}" in rbdma(server, "listen add filer").stderr
    rbdma(server, f"listen add {second}/28")
    assert [each["address"] for each in server.status()["listeners"]] == [
        f"{first}:7471", f"{second}:7471"]
    for text, cause in (("myself", "loopback"), ("nobody", "known host name"),
                        ("192.0.2", "not an IP address"),
                        ("192.0.2.0/28", "a network")):
        result = rbdma(server, f"listen add {text}", check=False)
        assert result.status == USAGE and cause in result.stderr, result

    rbdma(host, "server add nas --token-file - --path filer",
          input=server.add_host(host.name))
    source = host.ports[1].address
    rbdma(host, f"path add nas {source}/28,filer-b.example:7471")
    assert f"path = {first}:7471" in stored(host)
    assert f"path = {source},{second}:7471" in stored(host)
    assert "filer" not in stored(host) + stored(server)


def test_hints_point_at_what_was_meant(server, host):
    server.rbdma("host", "set", host.name, "--group", "cluster")
    export = server.export(server.loop_disk())
    host.map(export)

    def hint(guest, command):
        result = guest.run(f"rbdma {command}", check=False)
        assert result.status == NOT_FOUND, result
        return result.stderr

    said = hint(server, "export set vm100 --allow-add cluster")
    assert "write @cluster" in said and "host add" not in said
    said = hint(host, "map nsa/vm100")
    assert "mean nas?" in said and "server add" not in said
    assert "knows nas" in hint(host, "discover 192.0.2.1")
    assert "mean pve1?" in hint(server, "host token PVE1")
    assert "mean vm100?" in hint(server, "export show nas/vm100")
    assert "rbdma discover" in hint(host, "export show vm100")
    assert "nas/vm100 is" in host.rbdma("unmap", "nsa/vm100").stderr
    server.export(server.loop_disk())
    assert "mean nas/vm100 or nas/vm101?" in hint(host, "map nas/vm10")
    assert "has vm100 or vm101" in server.rbdma("export", "rm", "vm10").stderr


def test_a_host_with_one_server_need_not_name_it(server, host):
    export = server.export(server.loop_disk())
    device = host.rbdma("map", "vm100").stdout
    assert host.map(export).path == device.strip()
    host.run("rbdma set vm100 --fail-after 9")
    assert host.status()["disks"][0]["fail_after"] == 9
    refused(host, "unmap rbdma0", USAGE, "SERVER/EXPORT")
    refused(host, "volume rm nas", USAGE, "SERVER/EXPORT")
    refused(host, "wait vm100", NOT_FOUND, "no server vm100")
    refused(host, "path add nas", USAGE, "DST is missing")
    server.listen(host.cables[1].server.endpoint)
    host.rbdma("path", "add", host.cables[1].server.endpoint)
    assert len(host.rbdma("path", "ls", "nas", "--json").json()) == 2

    host.run("cp /etc/rbdma/host.conf /tmp; echo [server b] "
             ">>/etc/rbdma/host.conf")
    for command in "map vm100", "unmap vm100", "volume ls", "volume rm vm100":
        refused(host, command, USAGE, "several servers: nas, b")
    host.run("cp /tmp/host.conf /etc/rbdma; rbdma unmap vm100")
    host.rbdma("unmap", "vm100")
    assert status(host)["disks"] == []
