# SPDX-License-Identifier: GPL-2.0
"""Wherever a change to a volume dies, ZFS, the index and the kernel agree."""

import json
import uuid

import pytest

from lab import kills
from lab.block import MIB
from lab.helpers import exists
from lab.waiting import wait_until

from .pools import (CONF, INDEX, SECTION, described, exports, hand_over,
                    host_key, make_zfs_fatal, request)

pytestmark = [pytest.mark.slow, pytest.mark.one_transport,
              pytest.mark.spoils_guests]

POOL = "tank/flash"


def serve(server, op, **fields):
    """The worker that rbdmad would run for that request of a host's."""
    path = f"/tmp/{uuid.uuid4()}"
    server.put(path, f"pve1 {host_key(server, 'pve1')}\n"
               + request(server, op, **fields))
    return f"rbdmad --volume-request <{path}"


def agreed(server):
    """The zvols' names, if each is served with the id that it has stored."""
    lines = server.run(f"zfs list -Hr -t volume -o name,rbdma:export {POOL}")
    zvols = dict(line.removeprefix(f"{POOL}/").split("\t")
                 for line in lines.stdout.splitlines())
    live = exports(server)
    return set(zvols) == set(live) and all(
        export["state"] == "ready" and f"id={export['id']}" in zvols[name]
        for name, export in live.items()) and [set(zvols)]


def settle(server, where):
    names, = wait_until(lambda: agreed(server), f"agreement after {where}", 60)
    kills.assert_agreement(server, where)
    return names


def endings(server, command, verbs):
    """Runs it, and returns ways to kill it around each of its changes."""
    def at_call(call, number):
        return lambda: kills.kill_before(server, command, call, number)

    def at_zfs(moment):
        def end():
            server.run(f"touch /tmp/{moment}; {command}", check=False)
            assert not exists(server, f"/tmp/{moment}")
        return end

    found = {f"zfs {verb}": at_zfs(f"after-{verb}") for verb in verbs}
    calls = kills.trace(server, command)
    stored = False
    for call, number, line in calls:
        # The first step after a file is in place finds the kernel behind it.
        if call == "rename" and "volumes.conf" in line:
            found[f"rename {number}"] = at_call(call, number)
            stored = True
        elif stored and call == "sendmsg":
            found[f"sendmsg {number}"] = at_call(call, number)
            stored = False
    return found


def test_volume_commands_are_killed_at_each_step(server, host):
    hand_over(server, [host], "flash")
    make_zfs_fatal(server)

    def run(command):
        reply = server.run(command, timeout=120).stdout.splitlines()[-1]
        assert json.loads(reply)["status"] == 0, reply

    create = serve(server, "create", name="b", size=8 * MIB)
    remove = serve(server, "rm", name="b")
    run(serve(server, "create", name="a", size=8 * MIB))
    run(serve(server, "snapshot", name="a", snapshot="s"))
    identity = exports(server)["a"]["id"]
    for command, verbs, undo, after in (
            (create, ("create", "set"), remove, {"a", "b"}),
            (serve(server, "clone", name="a", snapshot="s", target="b"),
             ("clone", "set"), remove, {"a", "b"}),
            (serve(server, "rollback", name="a", snapshot="s"), ("rollback",),
             None, {"a"}),
            (serve(server, "rename", name="a", target="c"), ("set", "rename"),
             serve(server, "rename", name="c", target="a"), {"c"}),
            (remove, ("destroy",), create, {"a"})):
        if command == remove:
            run(create)
        before = settle(server, "the last command")
        ways = endings(server, command, verbs)
        assert len(ways) > len(verbs) and settle(server, command) == after
        names = after
        for where, end in ways.items():
            if names != before:
                run(undo)
            end()
            names = settle(server, f"{where}, in the change by zfs {verbs}")
            assert names in (before, after)
        if names != before:
            run(undo)
    assert exports(server)["a"]["id"] == identity


@pytest.mark.parametrize("power_cut", [False, True])
def test_migration_is_ended_at_each_step(server, host, power_cut):
    """The command takes the same steps as rbdmad, and strace can follow it."""
    zpool = hand_over(server, [host], "flash")
    template, identity = server.get(CONF).decode(), str(uuid.uuid4())
    server.stop_daemon()
    guid = server.run("zfs get -Hpo value guid "
                      + zpool.zvol("flash/vm").dataset).stdout.strip()
    old = template + SECTION.format(name="vm", id=identity, guid=guid)
    command = f"pool add flash {POOL}"

    def prepare():
        server.stop_daemon()
        server.run(f"cat >{CONF}; rm {INDEX}\n"
                   "mkdir -p /var/lib/rbdma/records\n"
                   f"zfs inherit rbdma:export {POOL}/vm\n"
                   "rbdma apply; sync", input=old + "iops = 500\n")

    prepare()
    steps = [step for step in kills.trace(server, command)
             if step[0] == "rename" and ".conf" in step[2]]
    assert len(steps) >= 3
    for call, number, line in steps:
        prepare()
        if power_cut:
            kills.cut_power_after(server, command, call, number, line)
        else:
            kills.kill_before(server, command, call, number)
            server.start_daemon()
        assert exports(server)["vm"]["id"] == identity
        wait_until(lambda: server.get(CONF).decode() == template, line, 60)
        assert settle(server, line) == {"vm"}
        assert described(server, "vm") == {
            "guid": guid, "id": identity, "allow": "@cluster", "iops": "500"}
