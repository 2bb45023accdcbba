# SPDX-License-Identifier: GPL-2.0
"""A pool describes itself, and server.conf holds only what the admin wrote."""

import uuid

import pytest

from lab.helpers import (BLOCK, BUSY, DEGRADED, USAGE, block,
                         keep_writes_unflushed, problems, refused, status,
                         wait_for_state, wait_until_healthy)
from lab.waiting import wait_until

from .pools import (CONF, INDEX, SECTION, described, exports, hand_over,
                    volume)

pytestmark = [pytest.mark.slow, pytest.mark.one_transport,
              pytest.mark.spoils_guests]


def arrived(server, name):
    """Waits until the export is served, and returns it."""
    return wait_until(lambda: (export := exports(server).get(name, {})).get(
        "state") == "ready" and export, f"{name} to be served", 60)


def ids(server):
    return {name: each["id"] for name, each in exports(server).items()}


def deploy(server, template, flags=""):
    """An export that waits for its zvol makes the server degraded."""
    result = server.run(f"cat >{CONF}; sync; rbdma apply {flags}", check=False,
                        input=template)
    assert result.status in (0, DEGRADED), result


def restart_without_pool(server):
    server.power_cut()
    server.boot(storage=False, daemon=False)


def test_volumes_move_out_of_server_conf(server, host):
    zpool = hand_over(server, [host], "flash")
    template = server.get(CONF).decode()
    server.stop_daemon()
    names = {name: str(uuid.uuid4()) for name in ("vm", "off", "held", "lost")}
    extra = {"vm": "block-size = 4096\niops = 5000\n", "off": "stopped = yes\n",
             "held": "stopped = yes\n", "lost": ""}
    old = template
    for name, id in names.items():
        guid = 1 if name == "lost" else server.run(
            "zfs get -Hpo value guid "
            + zpool.zvol(f"flash/{name}").dataset).stdout.strip()
        old += SECTION.format(name=name, id=id, guid=guid) + extra[name]
    # The server has had writers, and no index. A volume command was
    # interrupted, and had stopped "held".
    server.run(f"rm {INDEX}; mkdir -p /var/lib/rbdma/records\n"
               "mkdir -p /var/lib/rbdma/stopped\n"
               "touch /var/lib/rbdma/stopped/held")
    deploy(server, old, "--force")
    assert described(server, "vm") == {}

    # The first start of rbdmad finds no pool, and then a template is deployed.
    restart_without_pool(server)
    server.start_daemon()
    wait_until(lambda: not server.run(f"[ -e {INDEX} ]", False).status, INDEX)
    assert server.get(CONF).decode() == old
    deploy(server, template)
    assert ids(server) == names
    restart_without_pool(server)
    server.start_daemon()
    assert ids(server) == names

    deploy(server, old)
    server.attach_storage()
    arrived(server, "vm")
    disk = host.map("nas/vm", "--timeout", 60)
    disk.write(0, block("A"))
    arrived(server, "held")
    assert server.get(CONF).decode() == template
    assert {name: each["state"] for name, each in exports(server).items()} == {
        "vm": "ready", "held": "ready", "off": "stopped", "lost": "waiting"}
    assert ids(server) == names
    for name in "vm", "off", "held":
        assert described(server, name)["id"] == names[name]
    assert described(server, "vm").items() >= {
        "allow": "@cluster", "block-size": "4096", "iops": "5000"}.items()

    # The old file is deployed again, after a volume was renamed and made anew.
    volume(host, "rename nas/held moved", "rm nas/lost", "create nas/lost 8M")
    now = ids(server)
    assert now["moved"] == names["held"] and now["lost"] != names["lost"]
    deploy(server, old)
    wait_until(lambda: server.get(CONF).decode() == template, "the move", 60)
    assert ids(server) == now
    assert disk.read(0, BLOCK) == block("A")


def test_what_arrives_in_a_pool_is_served(server, host, host2):
    zpool = hand_over(server, (host, host2), "flash")
    pool, template = f"{zpool}/flash", server.get(CONF).decode()
    volume(host, "create nas/vm 8M")
    server.rbdma("export", "set", "vm", "--block-size", 4096, "--allow", "pve1")
    assert described(server, "vm")["allow"] == "pve1"
    assert server.get(CONF).decode() == template
    disk = host.map("nas/vm")
    disk.write(0, block("A"))
    deploy(server, template)
    server.run(f"printf '[export vm]\\nid = {uuid.uuid4()}\\n"
               f"device = /dev/vdz\\n' >>{CONF}")
    assert "a volume has" in server.rbdma("apply", check=False).stderr
    deploy(server, template)
    assert disk.read(0, BLOCK) == block("A")

    server.run(f"""
        zfs snapshot {pool}/vm@s
        zfs send -p {pool}/vm@s | zfs receive {pool}/copy
        zfs clone {pool}/vm@s {pool}/clone
        zfs create -s -V 8M -o rbdma:export=off {pool}/hidden
        zfs snapshot {pool}/hidden@s
        zfs send -p {pool}/hidden@s | zfs receive {pool}/hidden-copy
        zfs clone {pool}/hidden@s {pool}/hidden-clone
        zfs create -s -V 8M -o 'rbdma:export=what is this' {pool}/odd
        inherited=$(zfs get -Ho value rbdma:export {pool}/vm)
        zfs set "rbdma:export=$inherited" {pool}
        zfs create -s -V 8M {pool}/plain
        zfs create -s -V 8M {pool}/wanted""", timeout=120)
    for name in "copy", "clone":
        export = arrived(server, name)
        assert export["allow"] == ["pve1"]
        assert described(server, name)["id"] == export["id"]
        other = host.map(f"nas/{name}")
        assert other.sysfs("queue/logical_block_size") == "4096"
        assert other.read(0, BLOCK) == block("A")
        other.unmap()
    assert arrived(server, "plain")["allow"] == ["@cluster"]
    arrived(server, "wanted")
    assert len(set(ids(server).values())) == 5 == len(exports(server))

    # The admin may still export a zvol that nobody has used, but no other.
    server.rbdma("export", "add", "mine", f"/dev/zvol/{pool}/wanted")
    refused(server, f"export add x /dev/zvol/{pool}/copy", BUSY, "busy")
    refused(server, f"export set plain --device /dev/zvol/{pool}/hidden", USAGE,
            "volume")
    before = ids(server)
    server.rbdma("export", "rm", "mine")
    server.rbdma("export", "rm", "clone")

    # A zvol that is renamed keeps its export's name while it is mapped.
    server.run(f"""
        zfs rename {pool}/vm {pool}/vm2
        zfs rename {pool}/plain {zpool}/elsewhere""", timeout=120)
    wait_until(lambda: "plain" not in ids(server), "plain to go", 60)
    assert set(ids(server)) == {"vm", "copy"}
    assert disk.read(0, BLOCK) == block("A")
    disk.unmap()
    assert arrived(server, "vm2")["id"] == before["vm"]
    server.run(f"zfs inherit rbdma:export {pool}/clone")
    assert arrived(server, "clone")["id"] != before["clone"]
    wait_until_healthy(server)


def test_restored_volume_keeps_its_export(server, host, host2):
    pool = f"{hand_over(server, (host, host2), 'flash')}/flash"
    volume(host, "create nas/vm 8M", "create nas/a 8M", "create nas/b 8M")
    server.rbdma("export", "set", "vm", "--block-size", 4096, "--allow", "pve1")
    before = ids(server)
    disk = host.map("nas/vm")
    disk.write(0, block("A"))
    disk.unmap()
    server.run(f"""
        zfs snapshot {pool}/vm@s; zfs send {pool}/vm@s >/tmp/backup
        rbdma export stop vm; udevadm settle; zfs destroy -r {pool}/vm
        zfs create -s -V 8M {pool}/first""", timeout=120)
    # Once a new zvol is served, rbdmad has seen all that happened before it.
    arrived(server, "first")
    server.run(f"zfs receive {pool}/vm </tmp/backup\n"
               f"zfs create -s -V 8M {pool}/second", timeout=120)
    arrived(server, "second")
    assert ids(server)["vm"] == before["vm"]
    for command in "rm nas/vm --force", "rename nas/vm new", "create nas/vm 8M":
        refused(host, f"volume {command}", BUSY, "is not the zvol")

    server.rbdma("export", "set", "vm", "--device", f"/dev/zvol/{pool}/vm",
                 "--force")
    server.rbdma("export", "start", "vm")
    assert arrived(server, "vm")["allow"] == ["pve1"]
    assert described(server, "vm")["allow"] == "pve1"
    disk = host.map("nas/vm")
    assert disk.sysfs("queue/logical_block_size") == "4096"
    assert disk.read(0, BLOCK) == block("A")

    # Two zvols that exchange their names do not wait for each other.
    server.stop_daemon()
    server.run(f"zfs rename {pool}/a {pool}/c; zfs rename {pool}/b {pool}/a; "
               f"zfs rename {pool}/c {pool}/b; udevadm settle", timeout=120)
    server.start_daemon()
    wait_until(lambda: ids(server)["a"] == before["b"], "the exchange", 60)
    assert ids(server)["b"] == before["a"]

    # Removing the old export does not hand the restored zvol to the whole pool.
    server.run(f"""
        rbdma export stop a; udevadm settle; zfs destroy {pool}/a
        zfs receive {pool}/a </tmp/backup; rbdma export rm a
        zfs create -s -V 8M {pool}/third""", timeout=120)
    arrived(server, "third")
    assert "a" not in ids(server)


def test_edits_of_a_pool_wait_for_apply(server, host):
    zpool = hand_over(server, [host], "flash")
    volume(host, "create nas/vm 8M")
    template, export = server.get(CONF).decode(), exports(server)["vm"]
    section = SECTION.format(name="vm", id=export["id"],
                             guid=described(server, "vm")["guid"])
    edited = (f"{template}\n[pool private]\ndataset = {zpool}/private\n"
              f"allow = @cluster\n{section}iops = 800\n")
    server.run(f"""
        cat >{CONF}
        zfs create {zpool}/private; zfs create -s -V 8M {zpool}/private/own
        zfs create -s -V 8M {zpool}/flash/first""", input=edited, timeout=120)
    # Once a new zvol is served, rbdmad has seen all that happened before it.
    arrived(server, "first")
    assert server.get(CONF).decode() == edited
    assert "own" not in ids(server) and "iops" not in described(server, "vm")
    assert "pool private is not loaded" in problems(server)
    refused(host, "volume rm nas/own --force", BUSY, "rbdma apply")

    server.run(f"zfs set rbdma:export=off {zpool}/flash\n"
               f"zfs snapshot {zpool}/flash/vm@s\n"
               f"zfs send -p {zpool}/flash/vm@s | "
               f"zfs receive {zpool}/flash/hidden", timeout=120)
    assert "private" in server.rbdma("apply").stdout
    arrived(server, "own")
    wait_until(lambda: described(server, "vm").get("iops") == "800", "iops", 60)
    server.run(f"zfs create -s -V 8M {zpool}/private/second")
    arrived(server, "second")
    assert "hidden" not in ids(server)
    volume(host, "create nas/wanted 8M --pool flash")
    assert exports(server)["wanted"]["state"] == "ready"


def test_server_does_not_claim_a_volume_before_the_index_is_there(server):
    hand_over(server, [], "flash")
    server.stop_daemon()
    server.run(f"rm {INDEX}")
    ask = "DEVLINKS=/dev/zvol/tank/{} rbdmad --is-exported".format
    assert server.run(ask("flash/vm"), check=False).status == 0
    assert server.run(ask("root"), check=False).status == 1


def test_hosts_wait_for_a_pool_that_is_away(server, host):
    zpool = hand_over(server, [host], "flash")
    volume(host, "create nas/vm 8M", "create nas/idle 8M")
    before = ids(server)
    keep_writes_unflushed(host)
    disk = host.map("nas/vm")
    server.run("echo 3600 >/sys/module/zfs/parameters/zfs_txg_timeout; "
               "sync; zpool sync")
    disk.write(0, block("A"))

    restart_without_pool(server)
    server.start_daemon()
    wait_for_state(disk, "attaching", 60)
    result = server.rbdma("export", "set", "idle", "--iops", 700)
    assert "not yet in tank/flash" in result.stderr
    server.attach_storage()
    assert disk.read(0, BLOCK) == block("A")
    wait_until(lambda: described(server, "idle").get("iops") == "700", "iops")

    # To a server with no state, the pool is one that comes from elsewhere.
    disk.unmap()
    reader = host.map("nas/vm", "--ro")
    server.stop_daemon()
    server.run(f"rm {INDEX}")
    assert "until pool flash has been read" in problems(server)
    server.run("rm -rf /var/lib/rbdma/* /etc/rbdma/records; sync")
    restart_without_pool(server)
    server.daemon = server.start("exec rbdmad >/dev/console 2>&1")
    wait_until(lambda: "until pool flash has been read" in problems(server))
    server.rbdma("host", "add", "other")
    server.rbdma("apply", check=False)
    assert "up" not in [each["state"] for each in status(server)["listeners"]]
    server.attach_storage()
    assert arrived(server, "idle")["iops"] == 700
    assert reader.read(0, BLOCK) == block("A")
    assert ids(server) == before

    # Another dataset of that name does not show that the volumes have gone.
    reader.unmap()
    server.run(f"""
        zfs rename {zpool}/flash {zpool}/aside; zfs create {zpool}/flash
        zfs create -s -V 8M {zpool}/flash/new""", timeout=120)
    arrived(server, "new")
    assert ids(server).items() > before.items()


def test_hung_pool_holds_up_no_other(server, host):
    hand_over(server, [host], "flash")
    medium = server.dm_disk(server.data_disk(256 << 20))
    server.run(f"""
        zpool create -m none -o cachefile=none slow {medium}
        rbdma pool add slow slow --allow @cluster""", timeout=120)
    volume(host, "create nas/stuck 8M --pool slow")
    before = ids(server)
    medium.suspend()
    hung = server.start("rbdma export set stuck --iops 900")
    wait_until(lambda: not server.run("pgrep -f '^zfs set'", False).status,
               "ZFS to hang")

    volume(host, "create nas/vm 8M --pool flash", "snapshot nas/vm@s",
           "clone nas/vm@s clone", "rm nas/clone")
    server.rbdma("host", "add", "other")
    assert "not yet in slow" in hung.wait().stderr
    assert ids(server).items() > before.items()
    medium.resume()
    wait_until(lambda: described(server, "stuck", "slow").get("iops") == "900",
               "the change to reach the pool", 60)
    server.run("rbdma export stop stuck; udevadm settle; zpool export slow")
