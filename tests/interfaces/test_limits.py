# SPDX-License-Identifier: GPL-2.0
"""All of each limit can be used, and one more is refused."""

import errno
import uuid

import pytest

from lab.helpers import FAILURE, USAGE, exists, refused, status, stored

from .genl import Family, address

pytestmark = [pytest.mark.one_transport, pytest.mark.slow]

KEY = bytes(32)


def long_name(number):
    return f"{number:0127}"


def new_id(number):
    return uuid.UUID(int=number + 1).bytes


def fill(family, command, most, what, values):
    *taken, last = family.send(*(family.request(command, **values(number))
                                 for number in range(most + 1)), timeout=400)
    assert [answer for answer in taken if answer.error] == []
    assert (last.error, last.text) == (errno.ERANGE, f"at most {most} {what}")


@pytest.mark.bare
@pytest.mark.verbs
def test_kernel_refuses_one_more_of_each_object(server):
    server.run("modprobe -a rbdma rbdma_server")
    serving, using = Family(server, "rbdma_server"), Family(server, "rbdma")
    own = server.ports[0].address
    hosts = [{"HOST": long_name(number)} for number in range(128)]
    writers = [dict(host, INSTANCE=1, MAP_ID=1, ROLE=1) for host in hosts]

    def export(number, **more):
        return dict(EXPORT=long_name(number), EXPORT_ID=new_id(number),
                    **{"DEVICE_PATH": "/dev/none", **more})

    fill(serving, "HOST_SET", 128, "hosts",
         lambda number: dict(HOST=long_name(number), KEY=KEY))
    largest = dict(DEVICE_PATH="/" * 511, SHARED=True, ALLOW=hosts,
                   RECORD=dict(EPOCH=1, WRITER=writers[:16]))
    for change, text in (
            ({"RECORD": dict(EPOCH=1, WRITER=writers[:17])}, "many writers"),
            ({"DEVICE_PATH": "/" * 512}, "policy"),
            ({"ALLOW": [{"HOST": "a" * 128}]}, "policy")):
        assert text in serving.ask("EXPORT_SET",
                                   **export(0, **largest | change)).text
    fill(serving, "EXPORT_SET", 4096, "exports",
         lambda number: export(number, **({} if number else largest)))
    exports = serving.ask("EXPORT_GET").replies
    assert (len(exports), len(exports[0]["ALLOW"]),
            len(exports[0]["RECORD"]["WRITER"])) == (4096, 128, 16)

    assert not serving.ask("SET", SERVER_ID=new_id(0)).error
    fill(serving, "LISTEN_ADD", 64, "addresses",
         lambda number: dict(ADDR=address(own, 8000 + number)))
    fill(using, "SERVER_ADD", 64, "servers",
         lambda number: dict(SERVER=long_name(number), SERVER_ID=new_id(number),
                             HOST="a", KEY=KEY))
    fill(using, "PATH_ADD", 16, "paths",
         lambda number: dict(SERVER=long_name(0),
                             ADDR=address(own, 9000 + number)))
    servers = using.ask("SERVER_GET").replies
    assert (len(servers), len(servers[0]["PATH"])) == (64, 16)
    server.run("rmmod rbdma rbdma_server", timeout=240)


def test_commands_refuse_one_more_and_change_nothing(server, host):
    own = server.ports[0].address
    listeners = "".join(f"listen = {own}:{8000 + n}\\n" for n in range(63))
    server.run(f"cd /etc/rbdma; sed -i 's/^.server.$/&\\n{listeners}/' "
               "server.conf; seq -f '[host h%g]' 127 >>server.conf; "
               "rbdma apply", timeout=240)
    host.run(f"seq -f 'path = {own}:%g' 9000 9014 >>/etc/rbdma/host.conf")
    before = stored(server), stored(host)

    refused(server, "host add more", USAGE, "at most 128 hosts")
    refused(server, f"listen add {own}:8100", USAGE, "at most 64 addresses")
    refused(host, f"path add nas {own}:8100", USAGE, "at most 16 paths")
    refused(server, f"host add {'a' * 128}", USAGE, "up to 127")
    refused(host, "server add b --token-file /dev/zero", FAILURE, "16 MiB")
    assert (stored(server), stored(host)) == before

    server.run("echo '[host more]' >>/etc/rbdma/server.conf")
    line = len(server.get("/etc/rbdma/server.conf").splitlines())
    refused(server, "apply", FAILURE, f"server.conf:{line}: at most 128 hosts")
    assert len(status(server)["hosts"]) == 128


def test_commands_never_store_a_file_that_is_past_a_limit(server, host):
    export = server.export(server.loop_disk())
    for guest in server, host:
        guest.stop_daemon()
    spare = server.loop_disk()
    host.put("/tmp/token", server.add_host("other"))
    host.run("cat >>/etc/rbdma/host.conf", input="".join(
        [f"[server s{n}]\n" for n in range(63)] +
        [f"[map s0/e{n}]\n" for n in range(4096)]))
    server.run("cat >>/etc/rbdma/server.conf", input="".join(
        f"[export e{n}]\nid = {new_id(n).hex()}\ndevice = /dev/none\n"
        "stopped = yes\n" for n in range(4095)))
    before = stored(server), stored(host)

    refused(host, "server add more --token-file /tmp/token", USAGE,
            "at most 64 servers")
    refused(host, f"map {export} --ro --persist", USAGE,
            "at most 4096 persistent maps")
    assert not exists(host, "/sys/block/rbdma0")
    result = server.rbdma("export", "add", "more", spare, check=False,
                          timeout=400)
    assert (result.status, result.stderr) == \
        (USAGE, "rbdma: at most 4096 exports\n")
    assert (stored(server), stored(host)) == before
    server.run("rmmod rbdma_server", timeout=240)
    host.rbdma("unmap", "s0/e0")
    assert stored(host).count("[map") == 4095
