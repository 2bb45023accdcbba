# SPDX-License-Identifier: GPL-2.0
"""A growing cluster: groups, a backup host, and new keys."""

import pytest

from lab.helpers import (BLOCK, BUSY, DENIED, NOT_FOUND, UNREACHABLE, Load,
                         block, exists, fails, path_counter, refused, show,
                         status, wait_for_paths, wait_for_state)
from lab.waiting import wait_until

pytestmark = pytest.mark.one_transport

OLD_KEY = "/etc/rbdma/hosts/pve1.old-key"


def set_token(host, token, *flags, **options):
    return host.rbdma("server", "set", "nas", "--token-file", "-", *flags,
                      input=token, **options)


def rekeying(server):
    return status(server)["hosts"][0]["rekeying"]


def reconnect(host):
    before = path_counter(host, "connects")
    host.cables[0].host.delete_device()
    host.cables[0].host.add_device()
    wait_until(lambda: path_counter(host, "connects") > before, "a reconnect")


@pytest.mark.slow
def test_groups_give_access_and_a_backup_host_only_reads(server, host, host2):
    export = server.export(server.loop_disk(), "--allow", "@cluster,@backup:ro")
    refused(host, f"map {export}", NOT_FOUND, "not on its list")
    server.rbdma("host", "set", host.name, "--group", "cluster")
    server.rbdma("host", "set", host2.name, "--group", "backup")
    disk = host.map(export)
    disk.write(0, block("A"))

    refused(host2, f"map {export} --handover", DENIED, "--ro")
    copy = host2.map(export, "--ro")
    assert copy.read(0, BLOCK) == block("A")
    assert copy.start_write(0, block("B")).wait(check=False).status != 0
    assert show(export)["writers"] == [host.name]

    refused(server, f"host set {host.name} --group backup", BUSY, "--force")
    server.rbdma("host", "set", host2.name, "--group", "")
    wait_for_state(copy, "failed")
    fails(copy.start_read(0, BLOCK))
    assert disk.read(0, BLOCK) == block("A")


@pytest.mark.slow
def test_key_changes_with_no_outage(server, host):
    disk = host.map(server.export(server.data_disk()))
    old = server.tokens[host.name]

    with Load(disk) as load:
        new = server.rbdma("host", "rekey", host.name).stdout
        assert new != old and rekeying(server)
        assert server.rbdma("host", "rekey", host.name).stdout == new
        set_token(host, new)
        load.wait_for_progress()
    assert not rekeying(server) and path_counter(host, "connects") == 1
    wait_until(lambda: not exists(server, OLD_KEY), "the old key to go")

    assert set_token(host, old, check=False).status == DENIED
    assert host.get("/etc/rbdma/servers/nas.token").decode() == new
    reconnect(host)
    disk.write(0, block("A"))


@pytest.mark.slow
def test_old_key_lasts_until_the_host_has_stored_the_new_one(server, host):
    disk = host.map(server.export(server.data_disk()))
    new = server.rbdma("host", "rekey", host.name).stdout
    server.power_cut()
    server.boot()
    disk.write(0, block("A"))
    assert rekeying(server)

    # The key is proved, and then the trial fails on its large frame.
    with host.cables[0].server.dropping_large_packets():
        result = set_token(host, new, "--timeout", 30, check=False)
    assert result.status == UNREACHABLE and "MTU" in result.stderr, result
    assert rekeying(server)
    reconnect(host)
    assert disk.read(0, BLOCK) == block("A")


@pytest.mark.slow
def test_leaked_key_ends_at_once(server, host):
    disk = host.map(server.export(server.data_disk()))
    new = server.rbdma("host", "rekey", host.name, "--force").stdout
    wait_for_paths(host, "down")
    write = disk.start_write(0, block("A"))
    wait_until(lambda: "key" in host.rbdma("path", "ls").stdout)
    assert write.running() and not exists(server, OLD_KEY)
    set_token(host, new)
    write.wait()
