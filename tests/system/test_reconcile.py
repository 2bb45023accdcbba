# SPDX-License-Identifier: GPL-2.0
"""A server's kernel follows what commands store, and edits only on "apply"."""

import signal
import time
import uuid

import pytest

from lab import kills
from lab.helpers import (BUSY, FAILURE, NOT_FOUND, USAGE, block, exists,
                         problems, refused, show, status, stored,
                         wait_until_healthy)
from lab.waiting import wait_until

pytestmark = pytest.mark.one_transport

CONF = "/etc/rbdma/server.conf"
# rbdmad looks for work once a second.
TWO_TICKS = 2.5


def states(server):
    return {each["name"]: each["state"] for each in status(server)["exports"]}


def edit(server, old, new):
    text = server.get(CONF).decode()
    assert old in text
    server.put(CONF, text.replace(old, new, 1))


def planned(server):
    return {step["name"]: step["detail"]
            for step in server.rbdma("apply", "--dry-run", "--json").json()}


@pytest.mark.slow
def test_removal_that_ends_late_stays_a_removal(server, host):
    backing = server.dm_disk()
    export = server.export(backing)
    disk = host.map(export)
    record = f"/var/lib/rbdma/records/{show(export)['id']}"
    backing.suspend()
    disk.start_write(0, block("A"))
    wait_until(lambda: disk.sysfs("inflight").split()[1] != "0", "the write")
    time.sleep(1)

    refused(server, "export rm vm100 --force --timeout 2", BUSY, "is stored")
    assert b"vm100" not in server.get(CONF)
    assert "a change is unfinished" in problems(server)
    server.add_host("meanwhile")
    backing.resume()
    wait_until(lambda: not exists(server, record), "rbdmad to finish")
    server.add_host("other")
    assert states(server) == {} and problems(server) == ""


@pytest.mark.slow
@pytest.mark.bare
def test_killed_add_is_stored_and_served_or_neither(server):
    server.start_daemon()
    command = f"export add vm {server.data_disk()}"

    def prepare():
        server.rbdma("export", "rm", "vm")

    kills.kill_at(server, command, prepare, r"rename.*server\.conf")
    kills.assert_agreement(server)
    assert states(server) == {}

    # An edit of another export stays out of what rbdmad finishes.
    other = server.export(server.data_disk())
    server.daemon.kill(signal.SIGSTOP)
    kills.kill_at(server, command, prepare, r"rename.*contents")
    edit(server, f"[export {other.name}]", f"[export {other.name}]\niops = 9")
    assert "vm is stored but not loaded" in problems(server)
    server.daemon.kill(signal.SIGCONT)
    wait_until(lambda: states(server)["vm"] == "ready", "rbdmad to finish")
    server.run(f"rbdma {command}")
    assert planned(server) == {other.name: "iops none -> 9"}


@pytest.mark.bare
def test_start_of_all_leaves_what_was_stopped_by_name(server):
    for name in "before", "during", "plain":
        server.export(server.loop_disk(), name=name)
    server.run("rbdma export stop before; rbdma export stop --all; "
               "rbdma export stop during")
    assert "before was stopped by name" in server.rbdma(
        "export", "start", "--all").stderr
    assert states(server) == {"before": "stopped", "during": "stopped",
                              "plain": "ready"}


@pytest.mark.bare
def test_edit_waits_for_apply(server):
    server.start_daemon()
    spare = server.loop_disk()
    # rbdmad sees the file for the first time with the edit already in it.
    server.daemon.kill(signal.SIGSTOP)
    export = server.export(server.loop_disk())
    edit(server, "[export vm100]",
         f"[export new]\nid = {uuid.uuid4()}\ndevice = {spare}\n"
         "[export vm100]\niops = 500\nunsafe-sync = yes")
    server.daemon.kill(signal.SIGCONT)
    wait_until(lambda: server.rbdma("status", "--json", check=False)
               .json()["daemon"], "rbdmad to see the module")
    server.run("rbdma host add other; rbdma listen add 0.0.0.0")
    time.sleep(TWO_TICKS)

    assert planned(server) == {
        "new": str(spare), "vm100": "unsafe-sync no -> yes; iops none -> 500"}
    assert "vm100 is not loaded as it is stored" in problems(server)
    server.rbdma("apply")
    assert show(export)["iops"] == 500 and problems(server) == ""


@pytest.mark.slow
@pytest.mark.bare
def test_late_device_brings_no_edit_with_it(server):
    server.start_daemon()
    backing = server.dm_disk()
    export = server.export(backing)
    server.rbdma("export", "stop", export.name)
    backing.detach()
    server.rbdma("export", "start", export.name, "--force")
    edit(server, "[export vm100]", "[export vm100]\niops = 500")
    backing.attach()
    wait_until(lambda: show(export)["state"] == "ready", "its device")
    assert planned(server) == {"vm100": "iops none -> 500"}


@pytest.mark.bare
def test_change_that_the_kernel_refuses_is_taken_back(server):
    server.start_daemon()
    refused(server, "listen add 192.0.2.14", NOT_FOUND, "--force")
    assert not exists(server, CONF)
    server.add_host("pve1")
    before = stored(server)
    refused(server, "listen add 192.0.2.14", NOT_FOUND, "--force")
    assert stored(server) == before
    kills.assert_agreement(server)
    wait_until_healthy(server)


@pytest.mark.bare
def test_dry_run_checks_a_candidate(server):
    server.export(server.loop_disk())
    text, before = server.get(CONF).decode(), stored(server)
    check = "apply --dry-run --server-conf /tmp/source"

    server.put("/tmp/source", text + "iops = 500\n")
    assert "iops none -> 500" in server.run(f"rbdma {check}").stdout
    refused(server, "apply --server-conf /tmp/source", USAGE, "--dry-run")
    refused(server, "apply --dry-run --host-conf /tmp/source", FAILURE,
            "/tmp/source:")
    refused(server, "apply --dry-run --host-conf /tmp/none", NOT_FOUND,
            "/tmp/none")
    line = len(text.splitlines()) + 1
    server.put("/tmp/source", text + "iops = many\n")
    refused(server, check, FAILURE, f"/tmp/source:{line}: ")
    server.put("/tmp/source",
               text + f"[export b]\nid = {uuid.uuid4()}\ndevice = /dev/none\n")
    refused(server, check, NOT_FOUND, f"/tmp/source:{line + 2}: ")
    assert stored(server) == before and planned(server) == {}
