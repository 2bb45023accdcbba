# SPDX-License-Identifier: GPL-2.0
"""What a pair's commands do, with the test in the place of Pacemaker."""

import pytest

from hypervisors.ledger import Ledger
from lab.block import MIB
from lab.helpers import (BLOCK, BUSY, DENIED, FAILURE, NOT_FOUND, USAGE,
                         block, disk_status, fails, problems, refused,
                         shorten_lease, status, wait_for_state,
                         wait_until_healthy)
from lab.kills import changes_something, kill_before, trace
from lab.waiting import wait_until

from . import site

DIR = "/mnt/state"


class Pair:
    """The state and one LUN are on shared disks."""

    def __init__(self, lab, hosts=1):
        self.lab = lab
        self._state, self.lun = (lab.shared_disk(32 * MIB) for _ in range(2))
        site.start(lab, hosts)
        self.first, self.second = lab.servers
        self.host, self.host2 = lab.hosts
        self.first.run(f"mkfs.ext4 -q {self._state}")
        self.mount(self.first)
        self.first.rbdma("export", "add", "vm", self.lun, "--allow", "@cluster")
        self.disk = self.host.map("nas/vm")
        self._hosts = lab.hosts[:hosts]

    def join(self):
        self.first.rbdma("state", "move", DIR)
        for host in self._hosts:
            site.add_second_path(self.lab, host)
        for server in self.lab.servers:
            server.rbdma("pair", "join")

    def mount(self, server):
        server.run(f"udevadm settle; blockdev --flushbufs {self._state}\n"
                   f"mkdir -p {DIR}; mount {self._state} {DIR}")

    def start(self, server):
        self.mount(server)
        return int(server.rbdma("pair", "start", DIR).stdout)

    def stop(self, server):
        term = int(server.rbdma("pair", "stop", DIR).stdout)
        server.run(f"umount {DIR}")
        return term

    def switch(self, old, new):
        assert self.stop(old) < self.start(new)
        site.wait_until_served_by(self.host, new)


def test_server_moves_to_its_partner_and_back(machines):
    pair = Pair(machines)
    first, second, host = pair.first, pair.second, pair.host
    refused(first, "pair join", FAILURE, "state move")
    refused(second, f"pair start {DIR}", DENIED, "pair join")
    first.run(f"mkdir {DIR}/records")
    refused(first, f"state move {DIR}", FAILURE, "records exists already")
    first.run(f"rmdir {DIR}/records")
    with Ledger(pair.disk) as ledger:
        pair.join()
        assert first.run("find /etc/rbdma /var/lib/rbdma -type f").stdout == \
            "/etc/rbdma/pair\n"
        assert first.run(f"stat -c %a {DIR}/hosts/*").stdout == "600\n"
        site.wait_until_served_by(host, first)
        wait_until_healthy(host)
        wait_until_healthy(first)
        refused(second, "host add pve9", BUSY, "on standby")
        refused(second, f"pair check {DIR}", NOT_FOUND, "not the active")

        # What the standby once wrote there must not pass for a change.
        second.run(f"dd if=/dev/zero of={pair.lun} bs=4k count=1 seek=8000 "
                   "oflag=direct")
        pair.switch(first, second)
        ledger.wait_for_more()
        assert [status(each)["pair"] for each in (first, second)] == [
            "standby", "active"]
        wait_until_healthy(host)
        wait_until_healthy(second)
        refused(second, "listen add 192.0.2.33 --on nas1", USAGE, "not known")
        second.rbdma("listen", "add", "192.0.2.1", "--on", "nas1")
        second.rbdma("listen", "add", "192.0.2.33", "--on", "NAS1.example")

        second.power_cut()
        wait_until(lambda: "server nas is down" in problems(host))
        pair.start(first)
        ledger.wait_for_more()


@pytest.mark.slow
def test_new_host_finds_both_machines_in_its_token(machines):
    pair = Pair(machines)
    pair.join()
    token = pair.first.rbdma("host", "token", "pve1").stdout
    pair.disk.unmap()
    pair.host.rbdma("server", "rm", "nas")
    pair.host.rbdma("server", "add", "nas", "--token-file", "-", input=token)
    site.wait_until_served_by(pair.host, pair.first)
    pair.switch(pair.first, pair.second)

    # So does a host whose config names no path.
    pair.host.put("/etc/rbdma/host.conf", "[server nas]\n")
    pair.host.rbdma("apply")
    pair.switch(pair.second, pair.first)
    wait_until_healthy(pair.host)

    def findings():
        return [each["text"] for each in
                pair.host.rbdma("doctor", "--json", check=False).json()
                if each["check"] in ("pair", "paths")]

    assert findings() == []
    pair.host.cables[1].cut()
    assert "the standby of nas does not answer" in findings()[0]


@pytest.mark.slow
def test_stale_or_missing_state_is_never_served(machines):
    pair = Pair(machines)
    pair.join()
    first, second = pair.first, pair.second
    first.run(f"cp -a {DIR} /mnt/old")
    term = pair.stop(first)

    refused(second, f"pair start {DIR}", NOT_FOUND, "No such file")
    second.run(f"mkdir {DIR}")
    refused(second, f"pair start {DIR}", NOT_FOUND, "holds no server's state")
    refused(first, "pair start /mnt/old", FAILURE, "is a copy")
    pair.mount(first)
    first.run(f"cp {DIR}/term /mnt/term; cp /mnt/old/term {DIR}")
    refused(first, f"pair start {DIR} --term {term}", FAILURE, "out of date")
    for server in first, second:
        assert status(server)["listeners"] == []
    assert disk_status(pair.disk)["state"] == "attaching"

    first.run(f"cp /mnt/term {DIR}")
    first.rbdma("pair", "start", DIR, "--term", term)
    wait_for_state(pair.disk, "live")


@pytest.mark.slow
def test_copy_is_not_served_at_boot(machines):
    pair = Pair(machines)
    server = pair.first
    server.rbdma("state", "move", DIR)
    server.run(f"cp -a {DIR} /state/copy; sync")
    server.power_cut()
    server.boot()
    assert "has no server.conf" in problems(server)
    refused(server, "host add pve9", BUSY, "Import its pool")

    server.run(f"mkdir {DIR}; mount --bind /state/copy {DIR}")
    wait_until(lambda: "is a copy" in server.console.text(), "the refusal")
    assert "is a copy" in problems(server)
    refused(server, "apply", FAILURE, "is a copy")
    assert disk_status(pair.disk)["state"] == "attaching"

    server.run(f"umount {DIR}")
    pair.mount(server)
    wait_for_state(pair.disk, "live")


@pytest.mark.slow
def test_host_leaves_a_machine_that_was_replaced(machines):
    """As when fencing has taken away the disks, and not the power."""
    pair = Pair(machines)
    pair.join()
    pair.disk.write(0, block("A"))
    site.wait_until_served_by(pair.host, pair.first)
    pair.first.run(f"fsfreeze -f {DIR}; kill -STOP $(pidof rbdmad)")
    pair.start(pair.second)

    site.wait_until_served_by(pair.host, pair.second)
    wait_until(lambda: "has taken over" in site.paths(pair.host)[0]["reason"],
               "the host to refuse the old machine")
    pair.second.rbdma("pair", "stop", DIR)
    wait_for_state(pair.disk, "attaching")
    assert site.path_states(pair.host) == ["down", "down"]
    pair.second.rbdma("pair", "start", DIR)
    assert pair.disk.read(0, BLOCK) == block("A")


def reboot_and_write(host, server):
    shorten_lease(server)
    host.power_cut()
    host.boot()
    disk = host.map("nas/vm", "--timeout", 60, timeout=90)
    disk.write(0, block("B"))
    return disk


@pytest.mark.slow
def test_host_that_rebooted_meanwhile_keeps_its_disk(machines):
    pair = Pair(machines)
    pair.join()
    pair.switch(pair.first, pair.second)
    disk = reboot_and_write(pair.host, pair.second)
    pair.switch(pair.second, pair.first)
    disk.write(BLOCK, block("C"))
    assert disk.read(0, 2 * BLOCK) == block("B") + block("C")


@pytest.mark.slow
def test_pool_that_comes_back_outranks_the_servers_memory(machines):
    """With "--dir" and "export stop", the first machine's module stays."""
    pair = Pair(machines)
    first, second, host = pair.first, pair.second, pair.host
    site.add_second_path(machines, host)
    first.run(f"cp -a /etc/rbdma/* /var/lib/rbdma/* {DIR}")
    for server in first, second:
        server.stop_daemon()
        server.start_daemon("--dir", DIR)
    first.run(f"rbdma export stop --all; umount {DIR}")
    host.cables[0].cut()
    pair.mount(second)
    second.rbdma("export", "start", "--all")
    disk = reboot_and_write(host, second)

    second.run(f"rbdma export stop --all; rbdma unload; umount {DIR}")
    pair.mount(first)
    first.rbdma("export", "start", "--all")
    host.cables[0].mend()
    disk.write(BLOCK, block("C"))
    assert disk.read(0, 2 * BLOCK) == block("B") + block("C")


@pytest.mark.slow
def test_fence_goes_along(machines):
    pair = Pair(machines, hosts=2)
    pair.join()
    pair.disk.write(0, block("A"))
    for cable in pair.host.cables:
        cable.cut()
    pair.first.rbdma("fence", "pve1")
    disk = pair.host2.map("nas/vm")
    disk.write(0, block("B"))
    pair.first.power_cut()
    pair.start(pair.second)

    for cable in pair.host.cables:
        cable.mend()
    fails(pair.disk.start_write(0, block("C")))
    assert disk.read(0, BLOCK) == block("B")


@pytest.mark.slow
def test_move_that_is_killed_leaves_a_server(machines):
    pair = Pair(machines)
    server = pair.first

    def put_back():
        server.run(f"""cd {DIR}; rm -f unfinished
            [ -L /etc/rbdma/state ] || {{ rm -rf ./*; exit; }}
            kill -STOP $(pidof rbdmad); rmmod rbdma_server
            cp -a server.conf hosts last-writers /etc/rbdma
            cp -a records contents /var/lib/rbdma; rm -r ./* /etc/rbdma/state
            kill -KILL $(pidof rbdmad)""")
        server.stop_daemon()
        server.start_daemon()

    command = f"state move {DIR}"
    steps = [step for step in trace(server, command)
             if changes_something(step[0], step[2]) and step[0] != "sendmsg"
             and "WNOHANG" not in step[2]]
    # What follows is the loading of the config, which rbdmad may do first.
    last = max(at for at, step in enumerate(steps) if "unfinished" in step[2])
    for number, (call, which, line) in enumerate(steps[:last + 1]):
        put_back()
        try:
            kill_before(server, command, call, which)
        except AssertionError:
            assert call == "wait4", line
        pair.disk.write(0, block(chr(ord("A") + number % 26)))
        server.rbdma("state", "move", DIR)
        assert server.run("find /etc/rbdma /var/lib/rbdma -type f").stdout == ""
        assert site.writers(server, "vm") == (["pve1"], None), line
