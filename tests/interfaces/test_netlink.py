# SPDX-License-Identifier: GPL-2.0
"""The modules serve a program that was written against release 1."""

import errno
import uuid

import pytest

from lab.block import MIB
from lab.helpers import block, disk_status, fails, wait_for_state
from lab.pinned import table

from .genl import KIND, NUMBER, Family, address, attribute, encode

pytestmark = [pytest.mark.one_transport, pytest.mark.verbs]

# As in enum netlink_attribute_type.
POLICY_TYPES = {"flag": 1, "u32": 4, "u64": 5, "bytes": 10, "string": 12,
                "nest": 13}


def assert_has(reply, *present, **values):
    assert {name: reply.get(name) for name in values} == values
    assert set(present) <= set(reply)


def check_requests(family):
    """One that is ignored today could never be given a meaning."""
    policies = family.policies()
    stray = []
    for line, names in table("requests").items():
        name, command = line.split()
        if name != family.name:
            continue
        taken = policies[family.number(command)]
        for name in names:
            assert taken.get(NUMBER[f"RBDMA_A_{name}"]) == \
                POLICY_TYPES[KIND[name]], (line, name)
        other = next(name for name in ("PRIORITY", "CURSOR")
                     if NUMBER[f"RBDMA_A_{name}"] not in taken)
        valid = {name: "none" for name in ("SERVER", "HOST", "EXPORT")
                 if name in names}
        stray += [family.request(command, extra, **valid) for extra in
                  (encode({other: 0}), attribute(4000, b""))]
    for answer in family.send(*stray):
        assert answer.error == errno.EINVAL
        assert answer.text.startswith(("Unknown attr", "Unsupported attr"))


def check_server_replies(family, export, host):
    """Returns the export's id."""
    [module], [listener], [peer], [served], [stats] = (
        answer.replies for answer in family.send(*map(family.request, (
            "GET", "LISTEN_GET", "HOST_GET", "EXPORT_GET", "STATS_GET"))))
    server_id = uuid.UUID(export.server.tokens[host.name].split("/")[2])
    assert_has(module, "VERSION", SERVER_ID=server_id.bytes, DAEMON=True,
               COMMITS=True, EXACT_SIZES=True, TERM=0)
    assert_has(listener, "RDMA_DEVICE", UP=True,
               ADDR=address(host.cables[0].server.address, 7471))
    assert_has(peer, "QUEUES", "SILENT_MS", HOST=host.name,
               PEER_VERSION=module["VERSION"], TRANSPORT=0)
    assert_has(served, "DEVICE", "DEVICE_PATH", EXPORT=export.name,
               EXPORT_STATE=0, CACHE=2, SIZE=8 * MIB, BLOCK_SIZE=4096,
               FIXED_BLOCK_SIZE=4096, IOPS=9000, BANDWIDTH=1 << 40,
               VOLATILE=True)
    assert_has(served["ALLOW"][0], HOST=host.name, ATTACHED=True)
    assert_has(served["RECORD"], "EPOCH")
    assert_has(served["RECORD"]["WRITER"][0], "INSTANCE", "MAP_ID",
               HOST=host.name, ROLE=1)
    assert_has(stats, EXPORT=export.name, HOST=host.name, IN_FLIGHT=0)
    assert_has(stats["TALLY"][1], "TOTAL_NS", "THROTTLED_NS", OP=1, SIZE=4096,
               ERRORS=0)
    assert len(stats["TALLY"][1]["BUCKETS"]) == 22 * 8
    return served["EXPORT_ID"]


def check_host_replies(family, disk, export_id):
    host, names = disk.guest, {"SERVER": "nas", "EXPORT": disk.export.name}
    [server], [mapped], [stats], [offered] = (
        answer.replies for answer in family.send(
            *map(family.request, ("SERVER_GET", "DISK_GET", "STATS_GET")),
            family.request("DISCOVER", SERVER="nas")))
    assert_has(server, "SERVER_ID", "VERSION", "PEER_VERSION", SERVER="nas",
               HOST=host.name, TOS=0)
    assert_has(server["PATH"][0], "QUEUES", "RDMA_DEVICE", INDEX=0, PRIORITY=0,
               UP=True, ACTIVE=True, WAS_UP=True,
               ADDR=address(host.cables[0].server.address, 7471))
    assert_has(mapped, "UNFLUSHED", "LOG_BYTES", "OPENERS", **names,
               EXPORT_ID=export_id, INDEX=0, SIZE=8 * MIB, BLOCK_SIZE=4096,
               DISK_STATE=2, ROLE=1, CACHE=2, FAIL_AFTER=0, PERSISTENT=0)
    assert_has(stats, **names, IN_FLIGHT=0)
    assert_has(stats["TALLY"][1], "BACKING_NS", "THROTTLED_NS", OP=1, SIZE=4096)
    assert_has(server["PATH"][0]["TALLY"][1], "BACKING_NS", OP=1, SIZE=4096)
    assert_has(offered, EXPORT=disk.export.name, EXPORT_ID=export_id,
               SIZE=8 * MIB, EXPORT_STATE=0)
    assert_has(offered["WRITER"][0], "SILENT_MS", HOST=host.name)


def test_requests_and_replies_are_those_of_release_1(server, host):
    export = server.export(server.loop_disk(8 * MIB), "--cache=detect",
                           "--block-size=4096", "--iops=9000",
                           "--bandwidth=1024G")
    disk = host.map(export)
    disk.write(0, block("A"))
    serving, using = Family(server, "rbdma_server"), Family(host, "rbdma")

    check_requests(serving)
    check_requests(using)
    check_host_replies(using, disk, check_server_replies(serving, export, host))
    assert b"events\0" in Family(host, "rbdma_core").groups


@pytest.mark.slow
def test_a_disk_keeps_the_settings_that_a_command_leaves_out(server, host):
    export = server.export(server.loop_disk())
    family, names = Family(host, "rbdma"), {"SERVER": "nas", "EXPORT": "vm100"}
    host.map(export)

    for command in "MAP", "DISK_SET":
        for change, outcome in (({"PERSISTENT": 1, "FAIL_AFTER": 60}, (1, 60)),
                                ({}, (1, 60)), ({"PERSISTENT": 0}, (0, 60)),
                                ({"FAIL_AFTER": 0}, (0, 0))):
            assert not family.ask(command, **names, **change).error
            disk, = family.ask("DISK_GET").replies
            assert (disk["PERSISTENT"], disk["FAIL_AFTER"]) == outcome
        assert family.ask(command, **names, PERSISTENT=2).error == errno.ERANGE

    for seconds in 60, 0:
        disk = host.map(export, "--fail-after", seconds)
        assert disk_status(disk)["fail_after"] == seconds


@pytest.mark.slow
def test_if_absent_never_revives_a_fenced_disk(server, host):
    export = server.export(server.loop_disk())
    family, names = Family(host, "rbdma"), {"SERVER": "nas", "EXPORT": "vm100"}
    assert_has(*family.ask("MAP", **names, IF_ABSENT=True).replies, ROLE=1)
    disk = host.map(export)

    server.rbdma("fence", host.name)
    fails(disk.start_write(0, block("A")))
    wait_for_state(disk, "failed")
    assert family.ask("MAP", **names, IF_ABSENT=True).error == errno.EEXIST
    assert disk.sysfs("rbdma/state") == "failed"

    assert_has(*family.ask("MAP", **names).replies, DISK_STATE=2)
    assert family.ask("MAP", **names, IF_ABSENT=True).error == errno.EEXIST
