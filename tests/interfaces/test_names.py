# SPDX-License-Identifier: GPL-2.0
"""Odd names are refused, or stay text wherever they go."""

import errno
import os
import shlex
import struct

import pytest

from lab.helpers import FAILURE, USAGE, block, refused, status, stored

from .genl import Family

pytestmark = [pytest.mark.one_transport, pytest.mark.slow]

ODD = ["", ".", "..", "_a", "a/b", "a b", "a\nb", 'a"b', "a\\b", "a%k", "a$b",
       "a*", "a:0", "a@b", "a,b", "a]", "a#b", "ä", "a\udcff", "a" * 128]
# A master boot record with one partition, of 1 MiB from 1 MiB.
PARTITION_TABLE = (bytes(446) + struct.pack("<4xB3xII", 0x83, 2048, 2048) +
                   bytes(48) + b"\x55\xaa")


def script(template, names):
    """Runs the template for each name, and prints the exit statuses."""
    return os.fsencode("".join(
        f"{template.format(shlex.quote(name))} 2>/dev/null; echo $?\n"
        for name in names))


def test_odd_names_are_refused(server, host):
    backing = server.loop_disk()
    host.put("/tmp/token", server.tokens[host.name])
    before = stored(server), stored(host)

    for guest, template in (
            (server, "rbdma host add {}"),
            (server, f"rbdma export add {{}} {backing}"),
            (host, "rbdma server add {} --token-file /tmp/token"),
            (host, "rbdma map nas/{}")):
        statuses = guest.run("sh", input=script(template, ODD)).stdout
        assert statuses.split() == [str(USAGE)] * len(ODD), template
    assert (stored(server), stored(host)) == before

    secret = {"KEY": bytes(32)}
    for guest, name, command, kind, others in (
            (server, "rbdma_server", "HOST_SET", "HOST", secret),
            (server, "rbdma_server", "EXPORT_SET", "EXPORT",
             {"EXPORT_ID": b"1" * 16, "DEVICE_PATH": "/dev/none"}),
            (host, "rbdma", "SERVER_ADD", "SERVER",
             {"SERVER_ID": b"1" * 16, "HOST": "a", **secret})):
        family = Family(guest, name)
        *odd, plain = family.send(*(
            family.request(command, **{kind: each}, **others)
            for each in [*ODD, "plain"]))
        assert {answer.error for answer in odd} <= {errno.EINVAL, errno.ERANGE}
        assert not plain.error


@pytest.mark.bare
def test_longest_names_reach_udev_and_metrics_whole(server, host):
    nas, own, name = (f"{first}._-".ljust(127, "x") for first in "0aZ")
    server.start_daemon()
    server.listen(host.cables[0].server.address)
    host.rbdma("server", "add", nas, "--token-file", "-",
               input=server.add_host(own))
    server.export(server.loop_disk(), name=name)
    disk = host.map(f"{nas}/{name}", "--persist")
    disk.write(0, block("A"))

    assert host.run(f"readlink -e /dev/rbdma/{nas}/{name}").stdout == \
        f"{disk}\n"
    assert status(host)["disks"][0]["name"] == f"{nas}/{name}"
    for guest, labels in ((host, f'server="{nas}",export="{name}"'),
                          (server, f'export="{name}",host="{own}"')):
        assert f"{{{labels}}} 1\n" in guest.rbdma("metrics").stdout


def test_a_partition_never_takes_the_link_of_a_disk(server, host):
    disk = host.map(server.export(server.loop_disk(), name="a-part1"))
    backing = server.loop_disk()
    backing.write(0, PARTITION_TABLE)
    other = host.map(server.export(backing, name="a"), "--host-use")

    def link():
        return host.run("udevadm settle; readlink -e /dev/rbdma/nas/a-part1"
                        ).stdout.strip()

    assert link() == disk.path
    disk.unmap()
    assert link() == f"{other}p1"


def test_json_is_valid_whatever_a_path_or_a_file_holds(server):
    backing = server.loop_disk()
    path = shlex.quote("/tmp/a\\b $c %d #ä\udcff\udcc3")
    server.run("sh -e", input=os.fsencode(
        f"ln -s {backing} {path}; rbdma export add odd {path}"))

    assert status(server)["exports"][0]["device"] == \
        "/tmp/a\\b $c %d #ä\ufffd\ufffd"

    # A message quotes the first 40 bytes, which end inside a character.
    server.run("cat >>/etc/rbdma/server.conf", input=f"[host a{'ä' * 30}]\n")
    assert f"a{'ä' * 19}\ufffd" in status(server)["problems"][0]
    refused(server, "apply", FAILURE, "not a valid name")
