# SPDX-License-Identifier: GPL-2.0
"""The guide's commands work as they are printed."""

import pytest

from lab import manual
from lab.block import GIB
from lab.helpers import BLOCK, block, wait_until_healthy
from lab.waiting import in_parallel
from lab.zfs import Pool, tools_script

pytestmark = [pytest.mark.slow, pytest.mark.one_transport, pytest.mark.bare,
              pytest.mark.spoils_guests, pytest.mark.verbs]


def install(guest):
    guest.start_daemon()
    guest.run(tools_script())


def start_sshd(guest):
    key = "/etc/ssh/ssh_host_ed25519_key"
    guest.run("mkdir -p /run/sshd /state/root; mount -B /state/root /root\n"
              "id sshd || useradd -r sshd\n"
              f"[ -e {key} ] || ssh-keygen -q -t ed25519 -N '' -f {key}")
    # The default key exchange takes an emulator seconds.
    guest.run("/usr/sbin/sshd -f /dev/null -o KexAlgorithms=curve25519-sha256 "
              f"-o HostKey={key}")


def let_in_by_ssh(server, hosts):
    in_parallel(start_sshd, [server, *hosts])
    key = server.run("ssh-keygen -q -t ed25519 -N '' -f /root/.ssh/id_ed25519\n"
                     "cat /root/.ssh/id_ed25519.pub").stdout
    config = "StrictHostKeyChecking no\nLogLevel error\n"
    for host in hosts:
        host.run("mkdir -p /root/.ssh; cat >/root/.ssh/authorized_keys",
                 input=key)
        config += f"Host {host.name}\nHostName {host.cables[0].host.address}\n"
    server.put("/root/.ssh/config", config)


def test_a_first_cluster(server, host, host2):
    guests = {guest.name: guest for guest in (server, host, host2)}
    Pool(server, 64 * GIB, name="flash")
    in_parallel(install, guests.values())
    let_in_by_ssh(server, (host, host2))
    # The guide has a switch and three hosts. Here are two, on a cable each.
    server.listen(host2.cables[0].server.address)

    for name, command in manual.commands("guide"):
        guests[name].run(command.replace(" pve3", ""), timeout=180)

    for name in "vm100", "vm101":
        disk = host.map(f"nas/{name}")
        assert disk.size() == 32 * GIB
        disk.write(0, block("A"))
        disk.unmap()
        assert host2.map(f"nas/{name}").read(0, BLOCK) == block("A")
    for guest in guests.values():
        wait_until_healthy(guest)
        guest.rbdma("doctor")
