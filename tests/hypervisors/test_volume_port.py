# SPDX-License-Identifier: GPL-2.0
"""Where rbdmad takes volume commands, from whom, and within which limits."""

import json

import pytest

from lab.block import MIB
from lab.helpers import (DENIED, FAILURE, UNREACHABLE, USAGE, exists, refused,
                         status)
from lab.waiting import wait_until
from lab.zfs import Pool

from .pools import (CONF, PORT, client, hand_over, host_key, leftovers, request,
                    volume, workers)

pytestmark = [pytest.mark.slow, pytest.mark.one_transport,
              pytest.mark.spoils_guests]

# It says how many of its connections are still open, now and after the limit.
STRANGERS = f"""
import select, socket, sys, time
sockets = [socket.create_connection((sys.argv[1], {PORT})) for _ in range(40)]
sockets[0].send(b"\\x16\\x03\\x01\\x10\\x00")
for pause in 1, 6:
    time.sleep(pause)
    print(len(sockets) - len(select.select(sockets, [], [], 0)[0]))
"""


def address(host):
    return host.cables[0].server.address


def wait_for_ports(server, *addresses):
    def listening():
        return {line.split()[3] for line in
                server.run(f"ss -Hltn sport = {PORT}").stdout.splitlines()}

    wait_until(lambda: listening() == {f"{each}:{PORT}" for each in addresses},
               f"port {PORT} on {addresses}")


def messages(host, command, text):
    return [json.loads(line) for line in host.run(
        command, input=text, check=False, timeout=60).stdout.splitlines()]


def test_port_is_open_only_with_a_pool_and_at_listeners(server, host, host2):
    zpool = Pool(server)
    refused(host, "volume pools nas", UNREACHABLE, "needs a pool")
    server.run(f"cat >>{CONF}",
               input=f"[pool flash]\ndataset = {zpool}\nallow = pve1\n")
    refused(host, "volume pools nas", UNREACHABLE, "needs a pool")
    wait_for_ports(server)

    server.rbdma("apply")
    assert host.rbdma("volume", "pools", "nas", "--json").json()
    wait_for_ports(server, address(host), address(host2))
    server.rbdma("listen", "rm", address(host2))
    wait_for_ports(server, address(host))
    server.rbdma("listen", "add", "tcp://0.0.0.0:7500")
    wait_for_ports(server, "0.0.0.0")
    assert host.rbdma("volume", "pools", "nas", "--json").json()
    server.rbdma("pool", "rm", "flash")
    wait_for_ports(server)


def test_status_names_a_port_that_is_taken(server, host):
    def is_named():
        return any(f"{PORT}: Address already in use" in problem
                   for problem in status(server)["problems"])

    other = server.start(f"exec socat TCP-LISTEN:{PORT} /dev/null")
    wait_for_ports(server, "0.0.0.0")
    hand_over(server, [host], "flash")
    wait_until(is_named, "status to name the port")
    other.kill()
    wait_until(lambda: not is_named(), "the problem to end")
    volume(host, "create nas/a 8M")


def test_bad_requests_change_nothing(server, host, host2):
    zpool = hand_over(server, [host2], "flash")
    wait_for_ports(server, address(host), address(host2))

    def answer(text=None, op="create", **fields):
        fields = {"name": "a", "size": MIB, **fields}
        text = text or request(server, op, **fields)
        return messages(host2, client(server, host2), text)[-1]["status"]

    for name in "../private", "a;touch /tmp/ran", "-r", "a\0b", "a" * 128, 7:
        assert answer(name=name) == USAGE
    assert answer(size=-1) == answer(size=2**63 - 1) == USAGE
    assert answer("[]\n") == answer(padding="x" * 65536) == USAGE
    assert answer(op="destroy") == answer(protocol=2) == FAILURE
    assert answer(request(server, "ls").replace(
        server.tokens["pve1"].split("/")[2], "1" * 32)) == DENIED

    # pve1 has a key, but is not on the pool's list. It cannot speak for pve2.
    create = request(server, "create", name="a", size=MIB, host=host2.name)
    assert messages(host, client(server, host), create)[-1]["status"] == DENIED
    assert messages(host, client(server, host, host2.name,
                                 host_key(server, host.name)), create) == []
    assert leftovers(server, zpool) == [] and not exists(server, "/tmp/ran")
    assert answer() == 0


def test_commands_follow_a_change_of_key(server, host):
    hand_over(server, [host], "flash")
    token = server.rbdma("host", "rekey", host.name).stdout
    volume(host, "create nas/a 8M")
    host.rbdma("server", "set", "nas", "--token-file", "-", input=token)
    volume(host, "snapshot nas/a@s")
    server.rbdma("host", "rekey", host.name, "--force")
    refused(host, "volume rm nas/a@s", DENIED, "no host pve1 with this key")


def test_strangers_and_silent_hosts_hold_little(server, host):
    hand_over(server, [host], "flash")
    wait_for_ports(server, address(host))
    assert host.run(f"python3 - {address(host)}", input=STRANGERS,
                    timeout=60).stdout.split() == ["32", "0"]

    # This one authenticates, and then sends nothing.
    assert messages(host, client(server, host), "") == [{"ready": True}]


def test_one_host_has_16_turns(server, host, host2):
    hand_over(server, (host, host2), "flash")
    volume(host, "create nas/a 8M")
    # With the pool's lock taken, each change waits, for up to two minutes.
    holder = server.start("exec flock -F /run/rbdma/pool-*.lock sleep 600")
    wait_until(lambda: server.run("pgrep -f '^sleep 600'", False).stdout,
               "the pool's lock")
    text = request(server, "thin", name="a")
    host.put("/tmp/request", text)
    jobs = []
    for count in range(1, 17):
        jobs.append(host.start(f"{client(server, host)} </tmp/request"))
        wait_until(lambda: workers(server) == count, f"request {count}")

    assert messages(host, client(server, host), text) == []
    assert host2.rbdma("volume", "pools", "nas", "--json").json()
    holder.kill()
    for job in jobs:
        reply = job.wait(check=False, timeout=240).stdout.splitlines()[-1]
        assert json.loads(reply)["status"] == 0, reply


def test_upgrade_removes_the_login_of_release_1(server, host):
    keys, other = "/root/.ssh/authorized_keys", b"# somebody else's\r\n"
    key = "/etc/rbdma/volumes.ssh-key"
    ticket = [f"/etc/rbdma/servers/nas.ssh-{part}" for part in ("key", "hosts")]
    server.run(f"mkdir -p /state/root/.ssh; mount -B /state/root /root\n"
               f"ssh-keygen -q -t ed25519 -N '' -C rbdma-volumes -f {key}\n"
               "echo 'restrict,command=\"/usr/sbin/rbdma volume serve\"' "
               f"$(ssh-keygen -y -f {key}) >{keys}\n"
               f"rm {key}.pub; cat >>{keys}; chmod 600 {keys}", input=other)
    host.run(f"touch {' '.join(ticket)}; sed -i '/^.server nas/a "
             "ssh = nas.example\\nssh-port = 2222' /etc/rbdma/host.conf")
    for guest in server, host:
        guest.stop_daemon()
        guest.start_daemon()

    wait_until(lambda: not exists(server, key) and not any(
        exists(host, path) for path in ticket), "the keys to go")
    assert server.get(keys) == other
    assert server.run(f"stat -c %a {keys}").stdout == "600\n"
    hand_over(server, [host], "flash")
    volume(host, "create nas/a 8M")
