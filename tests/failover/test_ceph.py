# SPDX-License-Identifier: GPL-2.0
"""Images and volumes in a real Ceph cluster. Each test is a story, since the
cluster takes minutes to set up."""

import pytest

from hypervisors.ledger import Ledger
from lab.block import GIB, MIB
from lab.helpers import BLOCK, block, problems, wait_until_healthy
from lab.waiting import wait_until

from . import ceph

pytestmark = pytest.mark.slow

SLOW = 400
# Kills rbdma-ceph once, as it enters the function that /run/kill-at names.
KILLER = """import os, sys, threading
def watch(frame, event, _):
    if event == "call" and frame.f_code.co_name == place:
        os.unlink("/run/kill-at")
        os.kill(os.getpid(), 9)
if os.path.exists("/run/kill-at"):
    verb, place = open("/run/kill-at").read().split()
    if verb in sys.orig_argv:
        threading.setprofile(watch)
        sys.setprofile(watch)
"""


def rbd(lab, words):
    return lab.ceph.run(f"rbd {words}", timeout=SLOW)


def rbdma(guest, words):
    return guest.run(f"rbdma {words}", timeout=SLOW)


def refusal(guest, words):
    result = guest.run(f"rbdma {words}", check=False, timeout=SLOW)
    assert result.status
    return result.status, result.stderr


def volumes(host, server="a"):
    return {row["name"]: row
            for row in rbdma(host, f"volume ls {server} --json").json()}


def write(host, name, letter):
    disk = host.map(f"a/{name}", timeout=SLOW)
    disk.write(0, block(letter))
    disk.unmap()


def first_block(host, name, *flags):
    disk = host.map(f"a/{name}", *flags, "--timeout", SLOW, timeout=SLOW)
    data = disk.read(0, BLOCK)
    disk.unmap()
    return data


def clients(gateway):
    return gateway.run("cat /sys/bus/rbd/devices/*/client_addr",
                       False).stdout.split()


def set_up(lab):
    ceph.add_to_image(lab)
    ceph.start(lab, lab.servers[:2])
    ceph.make_server(lab.server, "a")
    ceph.follow(lab, "Serve images")


def a_blocklisted_gateway_goes_on(lab):
    host, gateway = lab.hosts[0], lab.server
    disks = host.map("a/data"), host.map("a/vm100")
    with Ledger(*disks, pause=1):
        before = clients(gateway)
        for client in before:
            lab.ceph.run(f"ceph osd blocklist add {client}", timeout=SLOW)
        wait_until(lambda: len(set(clients(gateway)) - set(before)) == 2,
                   "new maps", SLOW)
    stored = lab.ceph.run(f"rbd export vms/data - | head -c {2 * BLOCK}").data
    assert stored == disks[0].read(0, 2 * BLOCK)
    for disk in disks:
        disk.unmap()
    wait_until_healthy(gateway)


def an_image_is_known_by_its_id(lab):
    host, gateway = lab.hosts[0], lab.server
    disk = host.map("a/data")
    disk.write(0, block("A"))
    rbdma(gateway, "unload")
    assert not clients(gateway)
    rbd(lab, "trash mv vms/data")
    rbd(lab, "create vms/data --size 1G")
    gateway.run("rbdma apply", check=False, timeout=SLOW)
    read = host.start(f"dd if={disk} bs={BLOCK} count=1 iflag=direct")
    assert "Ceph no longer has the image rbd://vms/data" in problems(gateway)
    assert read.running()
    image, = rbd(lab, "trash ls vms --format json").json()
    rbd(lab, f"trash restore vms/{image['id']} --image renamed")
    assert read.wait(timeout=SLOW).data == block("A")
    disk.unmap()


def an_image_has_one_owner(lab):
    host, (first, second, _) = lab.hosts[0], lab.servers
    ceph.make_server(second, "b")
    add = "export add taken rbd://vms/{} --allow @cluster"
    assert refusal(second, add.format("../x"))[0] == 2
    assert refusal(second, add.format("absent"))[0] == 3
    status, text = refusal(second, add.format("renamed"))
    assert status == 5 and "belongs to the server" in text
    assert second.run("rbdma-ceph disown rbd://vms/renamed", False).status == 4
    rbd(lab, "map vms/data")
    status, text = refusal(second, add.format("data"))
    assert status == 4 and "is in use at" in text
    assert not clients(second)

    rbdma(first, "export rm data")
    device = rbd(lab, "map vms/renamed").stdout
    assert "is in use at" in refusal(first, add.format("renamed"))[1]
    rbd(lab, f"unmap {device}")
    second.run("rbdma-ceph disown rbd://vms/renamed")
    rbdma(second, add.format("renamed"))
    assert host.map("b/taken").read(0, BLOCK) == block("A")
    rbdma(second, "pool add ceph rbd://vms --allow @cluster")
    assert not volumes(host, "b")
    assert "is taken" in refusal(host, "volume create b/vm100 1G")[1]
    assert list(volumes(host)) == ["vm100"]


def an_old_gateway_writes_nothing_late(lab):
    """Without the feature exclusive-lock, Ceph itself shuts nobody out."""
    host, (old, new, _) = lab.hosts[0], lab.servers
    old.run("rbd --id rbdma create vms/plain --size 1G "
            "--image-feature layering")
    rbdma(old, "export add plain rbd://vms/plain --allow @cluster")
    ceph.follow(lab, "Make a share movable")
    rbdma(new, "pair join")
    take = "rbdma-ceph take rbd://vms/state-a"
    assert new.run(take, check=False).status == 4
    disk = host.map("a/plain")
    disk.write(0, block("0"))
    ceph.cable_of(old).cut()
    stuck = disk.start_write(0, block("A"))
    wait_until(lambda: "write" in old.run(
        "cat /sys/kernel/debug/ceph/*/osdc").stdout, "the write to be sent", 60)
    old.console.allow("soft lockup|detected stall|EXT4-fs|JBD2")
    old.qemu.command("stop")

    new.run(f"mount --mkdir $({take} --force) /srv/a\n"
            "rbdma pair start /srv/a/state", timeout=SLOW)
    stuck.wait(timeout=SLOW)
    disk.write(0, block("B"))
    old.qemu.command("cont")
    ceph.cable_of(old).mend()
    wait_until(lambda: "write" not in old.run(
        "cat /sys/kernel/debug/ceph/*/osdc", False).stdout,
        "the old write to end", SLOW)
    assert disk.read(0, BLOCK) == block("B")
    wait_until(lambda: "has passed to another gateway" in problems(old),
               "the old gateway to give up", SLOW)
    disk.write(0, block("C"))
    assert disk.read(0, BLOCK) == block("C")
    assert list(volumes(host)) == ["vm100"]


def the_life_of_a_volume(lab):
    host = lab.hosts[0]
    disk = host.map("a/vm100")
    disk.write(0, block("A"))
    rbdma(host, "volume snapshot a/vm100@one")
    disk.write(0, block("B"))
    rbdma(host, "volume copy a/vm100 copy")
    rbdma(host, "volume resize a/vm100 2G")
    wait_until(lambda: disk.size() == 2 * GIB, "the disk to grow", 60)
    assert "mapped" in refusal(host, "volume rollback a/vm100@one")[1]
    disk.unmap()
    assert first_block(host, "copy") == block("B")

    rbdma(host, "volume clone a/vm100@one view --ro")
    assert first_block(host, "view", "--ro") == block("A")
    assert "has clones" in refusal(host, "volume rm a/vm100@one")[1]
    rbdma(host, "volume snapshot a/vm100@two copy")
    listed = volumes(host)
    assert (listed["view"]["origin"], listed["view"]["read_only"],
            listed["copy"]["origin"], listed["copy"]["used"]) == (
        "vm100@one", True, None, 4 * MIB)
    assert [each["name"] for each in listed["vm100"]["snapshots"]] == [
        "one", "two"]

    rbdma(host, "volume clone a/copy@two linked")
    linked = host.map("a/linked")
    linked.write(0, bytes(BLOCK))
    with Ledger(linked, pause=1):
        rbdma(host, "volume flatten a/linked")
    linked.unmap()
    rbdma(host, "volume rm a/copy@two")
    rbdma(host, "volume rm a/view")
    rbdma(host, "volume rollback a/vm100@one --force")
    rbdma(host, "volume rename a/vm100 vm101")
    assert first_block(host, "vm101") == block("A")
    assert "Ceph, which cannot" in refusal(
        host, "volume send a/vm101@one >/tmp/stream")[1]
    rbdma(host, "volume rm a/linked")
    assert rbd(lab, "ls vms").stdout.split() == ["copy", "data", "vm101"]


def kill_at(lab, verb, function, words):
    lab.server.put("/run/kill-at", f"{verb} {function}")
    refusal(lab.hosts[0], words)
    lab.server.run("[ ! -e /run/kill-at ]")


def kills_leave_nothing_half_done(lab):
    host = lab.hosts[0]
    lab.server.run("cat >$(echo /etc/python3.*/sitecustomize.py)", input=KILLER)
    write(host, "vm101", "C")
    kill_at(lab, "rollback", "finish", "volume rollback a/vm101@one")
    assert first_block(host, "vm101") == block("A")
    kill_at(lab, "copy", "end_copying", "volume copy a/vm101 part")
    kill_at(lab, "create", "store", "volume create a/half 8M")
    kill_at(lab, "remove", "destroy", "volume rm a/copy --force")
    wait_until(lambda: rbd(lab, "ls vms").stdout.split() == ["data", "vm101"],
               "the leftovers to go", SLOW)
    assert [each["name"] for each in rbd(
        lab, "snap ls vms/vm101 --all --format json").json()] == ["one"]
    kill_at(lab, "map", "store", "volume create a/whole 8M")
    rbdma(host, "volume create a/whole 8M")
    assert first_block(host, "whole") == bytes(BLOCK)
    assert sorted(volumes(host)) == ["vm101", "whole"]
    assert len(clients(lab.server)) == 3
    wait_until_healthy(lab.server)


def a_name_is_used_again(lab):
    """The admin has taken the image away behind the server's back."""
    host = lab.hosts[0]
    write(host, "whole", "W")
    rbd(lab, "trash mv vms/whole")
    rbdma(host, "volume create a/whole 8M")
    assert first_block(host, "whole") == bytes(BLOCK)


def lasting_errors_are_reported(lab):
    host, gateway = lab.hosts[0], lab.server
    disk = host.map("a/vm100")
    # This map takes the image's lock while it is free, and never gives it back.
    device = rbd(lab, "map --exclusive vms/vm100").stdout
    stuck = disk.start_write(0, block("E"))
    wait_until(lambda: "keeps returning I/O errors" in problems(gateway),
               "a report", SLOW)
    rbd(lab, f"unmap {device}")
    stuck.wait(timeout=SLOW)
    assert disk.read(0, BLOCK) == block("E")


def test_images(gateways):
    set_up(gateways)
    a_blocklisted_gateway_goes_on(gateways)
    an_image_is_known_by_its_id(gateways)
    an_image_has_one_owner(gateways)
    lasting_errors_are_reported(gateways)


def test_volumes(gateways):
    set_up(gateways)
    the_life_of_a_volume(gateways)
    kills_leave_nothing_half_done(gateways)
    a_name_is_used_again(gateways)


def test_frozen_gateway(gateways):
    set_up(gateways)
    an_old_gateway_writes_nothing_late(gateways)
