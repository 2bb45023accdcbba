# SPDX-License-Identifier: GPL-2.0
"""A pair under real Pacemaker. Each layout is one story, since a cluster takes
minutes to set up."""

import time

import pytest

from hypervisors.ledger import Ledger
from hypervisors.pools import volume
from lab.helpers import (BLOCK, Load, block, fails, problems, status,
                         wait_until_healthy)
from lab.waiting import wait_until

from . import site
from .pair import Pair

pytestmark = pytest.mark.slow


def findings(guest):
    return "\n".join(each["text"] for each in guest.rbdma(
        "doctor", "--json", check=False, timeout=300).json()
        if each["check"] == "pair")


def doctor_checks_the_pair(pair):
    first, second = pair.first, pair.second
    assert findings(first) == "nas2 has never been reached by pve1, pve2"
    assert findings(second) == ""
    assert "nas1 is active" in status(second)["notices"][0]
    for guest in pair.lab.guests:
        wait_until_healthy(guest)

    role = "attrd_updater --private --name rbdma-role --update"
    second.run(f"{role} no-modules")
    first.run("crm_attribute --name stonith-enabled --update false")
    found = findings(first)
    assert "fencing is turned off" in found and "nas2 lacks the mod" in found
    second.run(f"{role} standby")
    first.run("crm_attribute --name stonith-enabled --delete")


def planned_switch(pair, disk):
    with Load(disk, options=f"{Load.VERIFIED} --rate_iops=10") as load:
        pair.follow("Check it, and switch")
        pair.wait_until_active(pair.second)
        load.wait_for_progress()
    cluster = pair.cluster
    print(f"\nI/O paused for {load.worst_seconds():.1f} s:", ", ".join(
        f"{action} of {resource} {cluster.seconds(node, resource, action)} s"
        for node, resource, action in [
            (pair.first, "nas", "stop"), (pair.first, "tank", "stop"),
            (pair.second, "tank", "start"), (pair.second, "nas", "start")]))
    wait_until(lambda: findings(pair.second) == "", "hosts to be seen", 120)


def power_cut_under_a_fence_and_a_migration(pair, active):
    """The first host is fenced from one volume, and hands the other over."""
    host, host2, standby = pair.host, pair.host2, pair.other(active)
    volume(host, "create nas/fenced 8M", "create nas/moving 8M")
    fenced, source = (host.map(f"nas/{name}") for name in ("fenced", "moving"))
    fenced.write(0, block("A"))
    source.write(0, block("M"))
    target = host2.map("nas/moving", "--handover")
    migration = host2.start(f"exec sleep 3600 <{target}")
    for cable in host.cables:
        cable.cut()
    active.rbdma("fence", host.name, "fenced")
    taker = host2.map("nas/fenced")
    taker.write(0, block("B"))
    active.power_cut()
    for cable in host.cables:
        cable.mend()

    pair.wait_until_active(standby)
    fails(fenced.start_write(0, block("C")))
    assert taker.read(0, BLOCK) == block("B")
    source.write(BLOCK, block("N"))
    assert site.writers(standby, "moving") == ([host.name], host2.name)
    target.write(2 * BLOCK, block("O"))
    assert target.read(0, 3 * BLOCK) == block("M") + block("N") + block("O")
    migration.kill()
    for disk in fenced, source:
        disk.unmap("--force")
    volume(host2, "snapshot nas/moving@after")


def stays_on_standby(server, seconds=20):
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        server.run("[ ! -e /run/rbdma/active ]; [ ! -e /dev/zd0 ]\n"
                   "[ -z \"$(grep -s ro:Primary /proc/drbd)\" ]; sleep 2")


def takeover_waits_for_the_fence(pair, active, frozen):
    """The old server is alive all the while, and the switch is slow to act."""
    standby, switch = pair.other(active), pair.cluster.switch
    switch.works.clear()
    switch.requests.clear()
    switch.spared = standby
    if frozen:
        active.qemu.command("stop")
    else:
        pair.lab.interlink.cut()
    wait_until(lambda: active in switch.requests, "a request to fence", 300)
    stays_on_standby(standby)
    if frozen:
        active.console.allow("soft lockup|detected stall")
        active.qemu.command("cont")
        stays_on_standby(standby)
    switch.works.set()
    pair.wait_until_active(standby)
    assert not active.powered()
    switch.spared = None
    pair.lab.interlink.mend()


def no_active_server_is_a_problem(pair, active):
    role = "crm_resource --resource nas --meta --set-parameter target-role -v"
    active.run(f"{role} Stopped")
    pair.cluster.settle(active)
    for server in pair.lab.servers:
        assert "no server of this pair is active" in problems(server)
    assert "server nas is down" in problems(pair.host)
    active.run(f"{role} Started")
    pair.wait_until_active(active)


@pytest.mark.parametrize("layout", ["shared disks", "DRBD"],
                         ids=["shared", "drbd"])
def test_pair(machines, layout):
    pair = Pair(machines, layout)
    first, second = machines.servers
    volume(pair.host, "create nas/busy 8M")
    busy = pair.host2.map("nas/busy")
    with Ledger(pair.host.map("nas/vm100"), pair.host.map("nas/lun"),
                pause=2) as ledger:
        pair.join()
        doctor_checks_the_pair(pair)
        planned_switch(pair, busy)

        ledger.wait_for_more()
        power_cut_under_a_fence_and_a_migration(pair, second)
        pair.bring_back(second)
        pair.switch(first)

        ledger.wait_for_more()
        takeover_waits_for_the_fence(pair, second, frozen=False)
        pair.bring_back(second)

        ledger.wait_for_more()
        takeover_waits_for_the_fence(pair, first, frozen=True)
        pair.bring_back(first)
        no_active_server_is_a_problem(pair, second)
