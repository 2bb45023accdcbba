# SPDX-License-Identifier: GPL-2.0
"""Config files that people edit, and "rbdma apply"."""

import uuid

import pytest

from lab.cable import endpoint
from lab.helpers import (BLOCK, BUSY, DEGRADED, FAILURE, NOT_FOUND, Load, block,
                         counter, disk_status, exists, refused, show, status,
                         stored, wait_for_paths, wait_for_state,
                         wait_until_healthy)
from lab.product import Disk
from lab.waiting import wait_until

pytestmark = pytest.mark.one_transport

SERVER_CONF, HOST_CONF = "/etc/rbdma/server.conf", "/etc/rbdma/host.conf"


def edit(guest, path, *pairs):
    text = guest.get(path).decode()
    for old, new in pairs:
        assert old in text
        text = text.replace(old, new, 1) if old else text + new
    guest.put(path, text)


def section(name, device, more="allow = pve1"):
    return f"[export {name}]\nid = {uuid.uuid4()}\ndevice = {device}\n{more}\n"


def steps(guest, *flags):
    return {(step["action"], step["kind"], step["name"]): step["detail"]
            for step in guest.rbdma("apply", "--json", *flags).json()}


def in_kernel(guest):
    return guest.run("cd /sys/class; echo rbdma*/* block/rbdma*").stdout


def test_apply_changes_only_what_differs(server, host):
    busy, limited = (server.export(server.loop_disk()) for _ in range(2))
    disk, _ = (host.map(each, "--persist") for each in (busy, limited))
    before = server.get(SERVER_CONF)
    server.export(server.loop_disk(), name="old")
    server.put(SERVER_CONF, before)
    edit(server, SERVER_CONF, ("[export vm101]", "[export vm101]\niops = 500"),
         ("", "[host pve2]\n" + section("new", server.loop_disk())))
    edit(host, HOST_CONF, ("[map nas/vm101]", "[map nas/new]"),
         ("[map nas/vm100]", "[map nas/vm100]\nfail-after = 600"))
    attaches = counter(disk, "attaches")

    with Load(disk) as load:
        for guest, expected in (server, {
            ("remove", "export", "old"): None,
            ("add", "host", "pve2"): "with a new key",
            ("change", "export", "vm101"): "iops none -> 500",
            ("add", "export", "new"): str(server.backings[-1]),
        }), (host, {
            ("remove", "map", "nas/vm101"): None,
            ("change", "map", "nas/vm100"): "fail-after 0 -> 600",
            ("add", "map", "nas/new"): None,
        }):
            untouched = in_kernel(guest), stored(guest)
            assert steps(guest, "--dry-run") == expected
            assert (in_kernel(guest), stored(guest)) == untouched
            assert steps(guest) == expected
            assert guest.rbdma("apply").stdout == "Nothing differs.\n"
        load.wait_for_progress()

    assert (counter(disk, "attaches"), counter(disk, "retries")) == \
        (attaches, 0)
    assert {each["name"]: each["iops"] for each in server.status()["exports"]} \
        == {"vm100": None, "vm101": 500, "new": None}
    assert {each["name"]: each["fail_after"] for each in host.status()["disks"]
            } == {"nas/vm100": 600, "nas/new": 0}
    assert show(limited)["writers"] == []

    key = "/etc/rbdma/hosts/pve2.key"
    server.run(f"cp -p {key} /tmp/pve2.key")
    edit(server, SERVER_CONF, ("[host pve2]\n", ""))
    assert steps(server) == {("remove", "host", "pve2"): None}
    assert not exists(server, key)
    server.run(f"mv /tmp/pve2.key {key}; rbdma host rm pve2")
    assert not exists(server, key)


@pytest.mark.slow
def test_mistake_is_named_and_nothing_is_applied(server, host):
    export = server.export(server.loop_disk())
    disk = host.map(export, "--persist")
    spare = server.loop_disk()
    holder = host.start(f"exec sleep 1h <{disk}")
    wait_until(lambda: disk_status(disk)["openers"])
    fine = {SERVER_CONF: section("fine", server.loop_disk()),
            HOST_CONF: "[map nas/fine]\n"}

    # The edit, the line that is to be named, the exit status and the cause.
    for guest, path, change, line, exit_status, cause in (
        (server, SERVER_CONF, ("", section("a", spare, "cache = fast")),
         "cache = fast", FAILURE, "write-through"),
        (server, SERVER_CONF, ("", section("a", spare, "allow = pve9")),
         "allow = pve9", FAILURE, "no [host pve9]"),
        (server, SERVER_CONF, ("", section("a", "/dev/none")),
         "device = /dev/none", NOT_FOUND, "does not exist"),
        (server, SERVER_CONF, ("", section("a", spare) +
                               section("b", f"/dev/..{spare}")),
         f"device = /dev/..{spare}", BUSY, "another export"),
        (server, SERVER_CONF, ("allow = pve1", "allow = pve1:ro"),
         "[export vm100]", BUSY, "being written by pve1"),
        (server, SERVER_CONF, ("format = 1", "format = 2"),
         "format = 2", FAILURE, "format"),
        (host, HOST_CONF, ("", "[map san/a]\n"),
         "[map san/a]", FAILURE, "no [server san]"),
        (host, HOST_CONF, ("", "[server san]\n"),
         "[server san]", NOT_FOUND, "san.token"),
        (host, HOST_CONF, ("vm100]", "vm100]\nread-only = yes"),
         "[map nas/vm100]", BUSY, "is open"),
    ):
        good, before = guest.get(path), in_kernel(guest)
        edit(guest, path, ("", fine[path]), change)
        number = guest.get(path).decode().splitlines().index(line) + 1
        result = guest.rbdma("apply", check=False)
        assert result.status == exit_status, result
        assert f"{path}:{number}: " in result.stderr, result
        assert cause in result.stderr and in_kernel(guest) == before, result
        guest.put(path, good)

    server.run(f"mv {SERVER_CONF} /tmp")
    refused(server, "apply", FAILURE, "does not exist")
    server.run(f"mv /tmp/server.conf {SERVER_CONF}")
    disk.write(0, block("A"))

    edit(server, SERVER_CONF, ("allow = pve1", ""))
    server.rbdma("apply", "--force")
    wait_for_state(disk, "failed")
    holder.kill()


@pytest.mark.slow
def test_files_as_people_save_them_read_the_same(server, host):
    export = server.export(server.loop_disk(), "--cache", "detect")
    disk = host.map(export, "--persist", "--fail-after", 60)

    def by_hand(line):
        key, equals, value = line.partition(" = ")
        if equals:
            return f"\t{key.upper()}={value}   # why {key}"
        kind, _, name = line.strip("[]").partition(" ")
        return f" [ {kind.title()}  {name} ] ; ours" if line else "; a note"

    for guest, path in (server, SERVER_CONF), (host, HOST_CONF):
        lines = map(by_hand, guest.get(path).decode().splitlines())
        guest.put(path, "\ufeff" + "\r\n".join(lines))
    token = server.tokens[host.name].strip()
    host.put("/etc/rbdma/servers/nas.token",
             f"\ufeff {token[:60]}\r\n{token[60:]}\r\n\r\n")
    assert steps(server) == steps(host) == {}

    for guest, path, command, value in (
            (server, SERVER_CONF, "export set vm100 --cache write-through",
             "write-through"),
            (host, HOST_CONF, f"set {disk} --fail-after 90", "90")):
        before = guest.get(path).decode().lstrip("\ufeff").split("\r\n")
        guest.run(f"rbdma {command}")
        after = guest.get(path).decode().lstrip("\ufeff").strip().split("\r\n")
        (old, new), = [pair for pair in zip(before, after, strict=True)
                       if pair[0].strip() != pair[1].strip()]
        assert value in new and new.endswith(old[old.index("#"):])


@pytest.mark.slow
@pytest.mark.bare
def test_one_file_serves_a_whole_cluster(server, host, host2, transport):
    server.start_daemon()
    server.rbdma("listen", "add", endpoint(transport, "0.0.0.0"))
    tokens = [server.add_host(each.name, "--group", "cluster")
              for each in (host, host2)]
    export = server.export(server.loop_disk(), "--allow", "@cluster",
                           "--shared")
    text = f"[rbdma]\nformat = 1\n[server nas]\n[map {export}]\n"

    for each, token in zip((host, host2), tokens):
        each.start_daemon()
        each.run("mkdir -p /etc/rbdma/servers")
        each.put(HOST_CONF, text)
        each.rbdma("server", "add", "nas", "--token-file", "-", input=token)
        each.rbdma("apply")
        wait_until_healthy(each)
        assert each.get(HOST_CONF).decode() == text
    wait_for_paths(host, "active", "active", "unused", "unused")
    wait_for_paths(host2, "unused", "unused", "active", "active")
    Disk(host, f"/dev/rbdma/{export}", export).write(0, block("A"))
    assert Disk(host2, f"/dev/rbdma/{export}", export).read(0, BLOCK) == \
        block("A")

    # An edit that cannot be applied holds up only its own export.
    other = server.export(server.loop_disk())
    server.stop_daemon()
    edit(server, SERVER_CONF, ("shared = yes", "shared = no"))
    server.run("rmmod rbdma_server")
    server.start_daemon()
    write = Disk(host, f"/dev/rbdma/{export}", export).start_write(
        0, block("B"))
    host.map(other, "--timeout", 60).write(0, block("A"))
    held = show(export)
    assert held["state"] == "stopped" and "'shared'" in held["reason"]
    assert sorted(held["writers"]) == ["pve1", "pve2"] and write.running()
    refused(server, "apply", BUSY, "sharing")
    edit(server, SERVER_CONF, ("shared = no", "shared = yes"))
    server.rbdma("apply")
    write.wait()


@pytest.mark.slow
def test_map_that_has_to_wait_is_made_later(server, host):
    edit(host, HOST_CONF, ("", "[map nas/late]\n"))
    result = host.rbdma("apply", "--timeout", 2, check=False)
    assert result.status == DEGRADED and "keeps trying" in result.stderr
    server.export(server.loop_disk(), name="late")
    host.rbdma("wait")
    assert status(host)["disks"][0]["state"] == "live"


@pytest.mark.slow
def test_what_a_command_has_stored_outlives_a_power_cut(server, host):
    export = server.export(server.data_disk(), "--iops", 1000)
    host.map(export, "--persist")
    before = stored(server), stored(host)
    for guest in server, host:
        guest.power_cut()
    for guest in host, server:
        guest.boot()
    assert (stored(server), stored(host)) == before
    host.rbdma("wait", timeout=120)
