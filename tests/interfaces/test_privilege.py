# SPDX-License-Identifier: GPL-2.0
"""A user who is not root changes nothing, and reads no key."""

import errno

import pytest

from lab.helpers import DENIED, NOBODY, block, show, stored
from lab.pinned import commands, table
from lab.waiting import wait_until

from .genl import Family, address

pytestmark = [pytest.mark.one_transport, pytest.mark.slow, pytest.mark.verbs]

USERS = [NOBODY,
         f"{NOBODY} --inh-caps +net_admin --ambient-caps +net_admin",
         f"{NOBODY} unshare --user --map-root-user"]
FILES = ("/etc/rbdma /var/lib/rbdma /run/rbdma /sys/module/rbdma* "
         "/sys/class/rbdma_*/*/ /sys/block/rbdma*/rbdma /dev/rbdma*")


def is_query(command):
    return command.endswith("GET") or command == "CANCEL"


def netlink_shows(guest, name, runner, values):
    """Tries every command. Returns all the bytes of the answers."""
    family = Family(guest, name, runner)
    requests = {line.split()[1]: names for line, names in
                table("requests").items() if line.split()[0] == name}
    assert set(map(family.number, requests)) == set(family.policies())
    answers = family.send(*(
        family.request(command, **{name: values[name] for name in names
                                   if name in values})
        for command, names in requests.items()))
    for command, answer in zip(requests, answers):
        error = 0 if is_query(command) else errno.EPERM
        assert answer.error == error, command
    return b"".join(b"".join(answer.payloads) for answer in answers)


def files_show(guest):
    """Returns all that the user can read, but for the modules' own code."""
    find = f"{NOBODY} find {FILES} 2>/dev/null"
    assert guest.run(f"{find} ! -type l -writable", False).stdout == ""
    assert guest.run(f"{find} -type b -readable", False).stdout == ""
    return guest.run(f"{find} -type f -readable ! -path '*/notes/*' "
                     "-exec cat {} +", False).data


def commands_show(guest):
    shown = b""
    for command in commands():
        briefly = [f"{option}1" for option in command.options
                   if option in ("--count=", "--timeout=", "--interval=")]
        result = guest.run(" ".join([NOBODY, "rbdma", *command.words, *briefly,
                                     *["vm100"] * len(command.needed)]), False)
        assert (result.status == DENIED) != command.is_open, result
        shown += result.data + result.stderr.encode()
    return shown


def test_other_users_change_nothing_and_read_no_key(server, host):
    export = server.export(server.loop_disk())
    disk = host.map(export, "--persist")
    listeners = {guest: guest.start(f"exec {NOBODY} rbdma events --json")
                 for guest in (server, host)}
    keys = [token.split("/")[3] for token in (
        server.tokens[host.name], server.rbdma("host", "rekey", "pve1").stdout)]
    values = {"SERVER": "nas", "HOST": host.name, "EXPORT": export.name,
              "FORCE": True, "KEY": bytes.fromhex(keys[0]), "FAIL_AFTER": 1,
              "ADDR": address(host.cables[0].server.address, 7471)}
    before = stored(server), stored(host), show(export)

    shown = {guest: files_show(guest) + commands_show(guest) + b"".join(
        netlink_shows(guest, name, runner, values) for runner in USERS)
        for guest, name in ((server, "rbdma_server"), (host, "rbdma"))}
    assert (stored(server), stored(host), show(export)) == before
    assert server.status()["hosts"][0]["rekeying"]
    assert host.status()["disks"][0]["fail_after"] == 0
    disk.write(0, block("A"))

    host.rbdma("server", "set", "nas", "--token-file", "-",
               input=server.rbdma("host", "token", "pve1").stdout)
    disk.unmap()
    for guest, last in (server, "host-rekeyed"), (host, "disk-unmapped"):
        wait_until(lambda: last in listeners[guest].output(), last)
        seen = shown[guest] + listeners[guest].output().encode()
        assert b"format = 1" in seen and export.name.encode() in seen
        for key in keys:
            assert key.encode() not in seen and bytes.fromhex(key) not in seen
