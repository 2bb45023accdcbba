# SPDX-License-Identifier: GPL-2.0
"""A server takes over the pools of 0.2.0, and serves the hosts of 0.2.0."""

import io
import json
import re
import zlib

import pytest

from hypervisors.pools import (ThinPool, client, exports, hand_over_tiers,
                               volume, volumes)
from lab.helpers import DENIED, NOT_FOUND, refused
from lab.pinned import lines
from lab.shapes import Shapes
from lab.zfs import Pool

pytestmark = [pytest.mark.slow, pytest.mark.one_transport,
              pytest.mark.spoils_guests]

CHUNK = 262144


def with_guid(text, guid):
    return re.sub(r"guid=\d+", f"guid={guid}", text)


def make_zvols(server):
    Pool(server)
    server.run("""
        zfs create tank/flash; zfs create -sV 8208K tank/flash/db
        zfs snapshot tank/flash/db@mine
        zfs clone -o readonly=on tank/flash/db@mine tank/flash/view
        zfs create -V 8M tank/flash/fresh; zfs create -sV 8M tank/flash/private
        udevadm settle""", timeout=120)
    for name, key, *words in lines("zfs-properties"):
        guid = server.run(f"zfs get -Hpo value guid tank/flash/{name}").stdout
        server.run(f"zfs set '{key}={with_guid(' '.join(words), int(guid))}' "
                   f"tank/flash/{name}")


def make_thin_volumes(server):
    ThinPool(server)
    snapshot, = {name for name, _ in lines("lvm-tags") if "+" in name}
    server.run("lvcreate -V 8M -T raid-0/thin -n lun\n"
               f"lvcreate -s -pr -n {snapshot} raid-0/lun\n"
               f"lvcreate -s -pr -kn -n lvview raid-0/{snapshot}", timeout=120)
    for name, tag in lines("lvm-tags"):
        uuid = server.run(f"lvs --noheadings -o lv_uuid raid-0/{name}").data
        uuid = uuid.strip().replace(b"-", b"")
        guid = zlib.crc32(uuid[:16]) << 32 | zlib.crc32(uuid[16:])
        server.run(f"lvchange --addtag '{with_guid(tag, guid)}' raid-0/{name}")


def test_properties_and_tags_keep_their_meanings(server, host, host2):
    make_zvols(server)
    make_thin_volumes(server)
    server.run("rbdma host set pve1 --group cluster\n"
               "rbdma pool add flash tank/flash --allow pve1,pve2:ro\n"
               "rbdma pool add raid /dev/raid-0/thin --allow pve1,pve2:ro",
               timeout=120)

    served = exports(server)
    assert {name: (each["id"], each["state"], each["allow"], each["read_only"])
            for name, each in served.items()} == {
        name: (id, "ready", ["@cluster", "pve2:ro"], "view" in name)
        for name, id in (("db", "b8ec8e54-a655-4aed-8f78-cb8cf9dad8f6"),
                         ("view", "bca5f67c-b87f-417d-abb9-c2c9111db4b9"),
                         ("fresh", "51c51744-c396-4dd6-acf0-8bf98d25e184"),
                         ("lun", "cfc3d9b2-6181-4af4-97f9-dd1d4f28a004"),
                         ("lvview", "610c43bd-feea-4151-aff4-bb44f2f9b89a"))}
    assert served["db"].items() >= {
        "size": 8392704, "shared": True, "block_size": 4096, "iops": 5000,
        "bandwidth": 200 << 20}.items()

    shapes = Shapes()
    assert [each["thin_pool"] for each in shapes.ask(
        server, "pool ls", "[stored_pool]")] == [None, "thin"]
    found = {each["name"]: each for each in shapes.ask(
        host, "volume ls nas --pool flash", "[volume]")}
    assert [name for name in found if found[name]["reserved"]] == ["fresh"]
    found = volumes(host)
    for name, old, view in ("db", "old", "view"), ("lun", "lv", "lvview"):
        assert [(each["name"], each["owner"], each["cloned"]) for each in
                found[name]["snapshots"]] == [("mine", "pve2", True)]
        assert found[view]["origin"] == f"{name}@mine"
        refused(host, f"volume rm nas/{name} --force", DENIED, "is protected")
        # A rename that has already happened succeeds.
        volume(host, f"rename nas/{old} {name}")
        volume(host2, f"rm nas/{view}", f"rm nas/{name}@mine")
        refused(host, f"volume rm nas/{view}", NOT_FOUND, "no volume")


def converse(server, host, request, stream):
    """Returns the server's messages, and the stream that came with them."""
    sent = request.encode() + b"\n"
    if json.loads(request)["op"] == "receive":
        pieces = [stream[at:at + CHUNK] for at in range(0, len(stream), CHUNK)]
        sent += b"".join(b'{"data":%d}\n%b' % (len(piece), piece)
                         for piece in [*pieces, b""])
    answer = io.BytesIO(host.run(client(server, host), check=False, input=sent,
                                 timeout=120).data)
    messages, stream = [], b""
    for message in map(json.loads, iter(answer.readline, b"")):
        stream += answer.read(message.get("data", 0))
        messages.append(message)
    return messages, stream


def test_requests_of_a_host_are_carried_out(server, host):
    hand_over_tiers(server, [host])
    server_id = server.tokens[host.name].split("/")[2]
    stream, rows = b"", {}
    for request, in lines("volume-requests"):
        op = json.loads(request)["op"]
        request = request.replace(json.loads(request)["server"], server_id)
        messages, stream = converse(server, host, request, stream)
        first, *between, last = messages
        assert first["ready"] is True
        assert (last["status"], last["error"], last["hint"]) == \
            (0, None, None), request
        assert ({"send": True} in between) == (op == "receive")
        if op == "send":
            assert stream.endswith(
                b"rbdma-volume block-size=4096 exact-size=8392704\n")
        rows[op] = last["rows"]

    assert rows["rm"][0]["missing"]
    Shapes().check("[pool]", rows["pools"])
    Shapes().check("[volume]", rows["ls"])
    found = {each["name"]: each for each in rows["ls"]}
    assert {name: (each["pool"], each["size"], each["origin"],
                   each["protected"],
                   [snapshot["name"] for snapshot in each["snapshots"]])
            for name, each in found.items()} == {
        "db": ("flash", 8392704, None, True, ["mon"]),
        "vm": ("flash", 16 << 20, None, False, ["mon"]),
        "view": ("flash", 8392704, "db@mon", False, []),
        "copy": ("disk", 8392704, None, False, []),
        "moved": ("disk", 8 << 20, None, False, []),
        "restored": ("disk", 8392704, None, False, ["mon", "tue"])}
    assert found["db"].items() >= {
        "provisioning": "thick", "volblocksize": 65536, "compression": "zstd",
        "block_size": 4096, "shared": True, "iops": 5000,
        "bandwidth": 200 << 20}.items()
    assert (found["vm"]["iops"], found["vm"]["reserved"],
            found["view"]["read_only"]) == (900, False, True)
