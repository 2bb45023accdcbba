# SPDX-License-Identifier: GPL-2.0
"""Two servers and their hosts, of which the first server begins alone."""

from lab.helpers import keep_writes_unflushed, status
from lab.waiting import in_parallel, wait_until

ZPOOL = "zpool create -o ashift=12 -o cachefile=none -O compression=off"


def start(lab, hosts=1, transport="rxe"):
    """Boots the guests, and makes the hosts know the first server as "nas"."""
    guests = [*lab.servers, *lab.hosts[:hosts]]
    lab.prepare(guests, transport)
    in_parallel(lambda guest: guest.start_daemon(), guests)
    for host in lab.hosts[:hosts]:
        address = host.cables[0].server.endpoint
        lab.server.listen(address)
        host.rbdma("server", "add", "nas", "--token-file", "-", "--path",
                   address,
                   input=lab.server.add_host(host.name, "--group", "cluster"))
        keep_writes_unflushed(host)


def add_second_path(lab, host):
    address, name = host.cables[1].server.endpoint, lab.partner.name
    lab.server.rbdma("listen", "add", address, "--on", name)
    host.rbdma("path", "add", "nas", address, "--on", name)


def paths(host):
    return host.rbdma("path", "ls", "--json").json()


def path_states(host):
    return [path["state"] for path in paths(host)]


def wait_until_served_by(host, server, timeout=60):
    expected = ["unused", "unused"]
    expected[host.lab.servers.index(server)] = "active"
    wait_until(lambda: path_states(host) == expected,
               f"{host.name} to use {server.name}", timeout)


def writers(server, name):
    export, = (each for each in status(server)["exports"]
               if each["name"] == name)
    return export["writers"], export["successor"]
