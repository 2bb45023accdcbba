# SPDX-License-Identifier: GPL-2.0
"""A host's kernel and its config stay in step, whatever a command meets."""

import shlex
import signal

import pytest

from lab.helpers import (BLOCK, BUSY, DEGRADED, DENIED, UNREACHABLE, block,
                         exists, keep_writes_unflushed, path_counter, problems,
                         refused, show, status, stored)
from lab.waiting import wait_until

pytestmark = pytest.mark.one_transport

HOST_CONF = "/etc/rbdma/host.conf"
# Longer than rbdmad's tick, and than the pause between its rounds of maps.
A_ROUND = "sleep 6"


def disks(host, key="state"):
    return {disk["name"]: disk[key] for disk in status(host)["disks"]}


def loaded(host):
    now = status(host)
    return now["servers"], [(disk["device"], disk["fail_after"])
                            for disk in now["disks"]]


def with_read_only_config(host, command):
    script = f"mount --bind -o ro /etc/rbdma /etc/rbdma; rbdma {command}"
    return host.run(f"unshare -m sh -ec {shlex.quote(script)}", check=False)


def add_waiting_map(host, name):
    host.run(f"echo '[map nas/{name}]' >>{HOST_CONF}")
    assert host.rbdma("apply", "--timeout", 2, check=False).status == DEGRADED


def test_change_that_cannot_be_stored_is_not_made(server, host):
    export, other = (server.export(server.loop_disk()) for _ in range(2))
    disk = host.map(export, "--persist")
    before, epoch = (loaded(host), stored(host)), show(other)["epoch"]

    for command in (f"unmap {export}", f"set {export} --fail-after 5",
                    f"map {export} --fail-after 5", f"map {other} --persist",
                    "server set nas --tos 4",
                    f"path add nas {host.cables[1].server.address}"):
        result = with_read_only_config(host, command)
        assert result.status == DENIED and "Read-only" in result.stderr, result
    assert (loaded(host), stored(host)) == before
    assert show(other)["epoch"] == epoch
    disk.write(0, block("A"))

    result = with_read_only_config(host, f"unmap {export} --force")
    assert result.status == DEGRADED and "stays in the config" in result.stderr
    assert disks(host) == {str(export): "unloaded"}


@pytest.mark.slow
def test_unmap_all_keeps_the_persistent_maps(server, host):
    kept, plain = (server.export(server.loop_disk()) for _ in range(2))
    host.map(kept, "--persist", "--fail-after", 600)
    host.map(plain)
    add_waiting_map(host, "late")
    before = stored(host)

    assert len(host.rbdma("unmap", "--all", "--json").json()) == 2
    host.rbdma("set", kept, "--fail-after", 600)
    server.export(server.loop_disk(), name="late")
    host.run(A_ROUND)
    assert disks(host) == {str(kept): "unloaded", "nas/late": "unloaded"}
    assert stored(host) == before

    host.rbdma("apply")
    assert disks(host) == {str(kept): "live", "nas/late": "live"}
    assert disks(host, "fail_after")[str(kept)] == 600


def test_map_of_a_persistent_disk_keeps_to_its_section(server, host):
    export = server.export(server.loop_disk())
    host.map(export, "--persist", "--fail-after", 600)
    host.rbdma("unmap", "--all")

    assert host.rbdma("map", export, "--json").json()["fail_after"] == 600
    assert host.rbdma("map", export, "--json", "--fail-after",
                      60).json()["fail_after"] == 60
    assert b"fail-after = 60\n" in host.get(HOST_CONF)
    assert host.rbdma("apply", "--dry-run", "--json").json() == []


@pytest.mark.slow
@pytest.mark.bare
def test_edit_of_a_new_file_waits_for_apply(server, host):
    for guest in server, host:
        guest.start_daemon()
    # rbdmad first sees the file when it has been edited already.
    host.daemon.kill(signal.SIGSTOP)
    try:
        host.connect(server)
        export = server.export(server.loop_disk())
        host.run(f"printf 'tos = 4\\n[map {export}]\\n' >>{HOST_CONF}")
    finally:
        host.daemon.kill(signal.SIGCONT)
    host.run(A_ROUND)
    assert disks(host) == {str(export): "unloaded"}
    assert status(host)["servers"][0]["tos"] == 0
    assert "tos 0 -> 4" in problems(host)

    host.rbdma("apply")
    # The new type of service takes effect by a reconnect.
    wait_until(lambda: disks(host) == {str(export): "live"}, "a live disk")
    assert status(host)["servers"][0]["tos"] == 4


@pytest.mark.slow
def test_edit_of_a_map_that_waits_is_left_for_apply(server, host):
    add_waiting_map(host, "late")
    add_waiting_map(host, "dropped")
    host.run(f"sed -i /dropped/d {HOST_CONF}")
    assert "nas/dropped" in problems(host)
    host.rbdma("unmap", "nas/dropped")
    host.run(f"echo 'read-only = yes' >>{HOST_CONF}")
    for name in "dropped", "late":
        server.export(server.loop_disk(), name=name)

    host.rbdma("wait")
    assert disks(host, "read_only") == {"nas/late": False}
    assert "read-only" in problems(host)
    host.rbdma("set", "nas/late", "--fail-after", 60)
    assert disks(host, "read_only") == {"nas/late": False}
    host.rbdma("apply")
    assert disks(host, "read_only") == {"nas/late": True}


@pytest.mark.slow
def test_unmap_that_cannot_flush_stays_stored(server, host):
    keep_writes_unflushed(host)
    export, other = (server.export(server.volatile_disk()) for _ in range(2))
    disk = host.map(export, "--persist", "--fail-after", 600)
    host.map(other, "--persist")
    host.run(f"sed -i 's/= 600/& # ours/' {HOST_CONF}")
    text = host.get(HOST_CONF)
    disk.write(0, block("A"))
    server.rbdma("export", "stop", export.name)

    # A refused unmap leaves nothing behind that would apply this edit later.
    host.put(HOST_CONF, text.replace(b"ours\n", b"ours\nhost-use = yes\n"))
    refused(host, f"unmap {export} --timeout 1", BUSY, "cannot be flushed")
    assert not host.run("ls /run/rbdma/pending").stdout
    host.put(HOST_CONF, text)

    refused(host, f"unmap {export} --timeout 1", BUSY, "cannot be flushed")
    assert host.get(HOST_CONF) == text

    # It holds up no other command, and then undoes only its own edit.
    job = host.start(f"exec rbdma unmap {export} --timeout 600")
    wait_until(lambda: str(export).encode() not in host.get(HOST_CONF))
    host.rbdma("set", other, "--fail-after", 30)
    job.kill()
    assert "interrupted" in job.wait(check=False).stderr
    server.rbdma("export", "start", export.name)
    host.rbdma("wait")
    assert host.rbdma("apply", "--dry-run", "--json").json() == []
    assert disks(host, "fail_after") == {str(export): 600, str(other): 30}
    assert disk.read(0, BLOCK) == block("A")


def test_trial_of_other_paths_leaves_the_working_ones(server, host):
    disk = host.map(server.export(server.loop_disk()))
    spare = host.cables[1].server.endpoint
    before = stored(host)

    refused(host, f"server set nas --path {spare} --timeout 2", UNREACHABLE,
            "cannot connect")
    assert stored(host) == before and path_counter(host, "connects") == 1

    server.listen(spare)
    host.rbdma("server", "set", "nas", "--path", spare)
    assert [(path["destination"], path["state"]) for path in host.rbdma(
        "path", "ls", "--json").json()] == [(spare, "active")]
    disk.write(0, block("A"))


def test_removals_leave_an_unloaded_module_alone(server, host):
    export = server.export(server.loop_disk())
    host.map(export, "--persist")
    host.rbdma("unload")

    host.run(f"rbdma set {export} --fail-after 5; rbdma unmap {export}; "
             "rbdma server rm nas")
    assert not exists(host, "/sys/module/rbdma") and "nas" not in stored(host)
