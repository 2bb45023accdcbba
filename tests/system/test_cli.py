# SPDX-License-Identifier: GPL-2.0
"""The CLI, rbdmad and the udev rules, as an operator meets them."""

import pytest

from lab.cable import endpoint
from lab.helpers import (BUSY, DEGRADED, DENIED, FAILURE, NOBODY, NOT_FOUND,
                         USAGE, exists, quick_and_full, refused, show, status,
                         stored, wait_until_healthy)
from lab.waiting import wait_until

pytestmark = pytest.mark.one_transport


def test_file_that_gets_a_token_becomes_private(server):
    for command in "add pve9", "token pve9 --json", "rekey pve9":
        assert server.run("umask 022; rm -f /tmp/token\n"
                          f"rbdma host {command} >/tmp/token\n"
                          "stat -c %a /tmp/token").stdout == "600\n"
    assert server.run("rbdma host token pve9 >/dev/null; "
                      "stat -c %a /dev/null").stdout == "666\n"


def test_saying_it_twice_changes_nothing(server, host):
    export = server.export(server.loop_disk())
    disk = host.map(export, "--persist")
    address = host.cables[0].server.address
    token = server.tokens[host.name]
    before = stored(server), stored(host)

    server.rbdma("listen", "add", address)
    assert server.add_host(host.name) == token
    server.export(export.backing, name=export.name)
    host.rbdma("server", "add", server.name, "--token-file", "-", input=token)
    host.rbdma("path", "add", server.name, address)
    assert host.map(export, "--persist").path == disk.path
    assert (stored(server), stored(host)) == before

    for command in f"unmap {disk}", f"server rm {server.name}":
        host.run(f"rbdma {command}; rbdma {command}")
    for command in (f"export rm {export.name}", f"host rm {host.name}",
                    f"listen rm {address}"):
        server.run(f"rbdma {command}; rbdma {command}")
    for guest, file in (server, "server.conf"), (host, "host.conf"):
        now = status(guest)
        assert not any(now[kind] for kind in ("listeners", "hosts", "exports",
                                              "servers", "disks"))
        files = guest.run("find /etc/rbdma /var/lib/rbdma -type f").stdout
        assert files.split() == [f"/etc/rbdma/{file}"]


def test_failures_have_their_status_and_change_nothing(server, host):
    export = server.export(server.loop_disk())
    disk = host.map(export)
    name, spare = export.name, server.loop_disk()
    before = stored(server), stored(host)

    refused(server, f"export set {name} --cache x", USAGE, "write-through")
    refused(server, "export show none", NOT_FOUND, "no export none")
    refused(server, f"export add b {spare} --allow x", NOT_FOUND, "host add x")
    refused(server, f"export add b {export.backing}", BUSY, f"export {name}")
    refused(server, f"export add {name} {spare}", FAILURE, "export set")
    for command in (f"export rm {name}", f"export set {name} --device {spare}",
                    f"export set {name} --allow ''", f"host rm {host.name}"):
        refused(server, command, BUSY, "--force")
    refused(host, f"map {server.name}/none", NOT_FOUND,
            f"--allow-add {host.name}")
    refused(host, f"server rm {server.name}", BUSY, "Unmap")
    host.put("/tmp/token", server.tokens[host.name][:-20])
    refused(host, "server add b --token-file /tmp/token", FAILURE, "cut short")

    assert (stored(server), stored(host)) == before
    assert server.status()["healthy"] and host.status()["healthy"]
    disk.write(0, b"A" * 4096)


def test_status_is_open_to_all_and_holds_no_key(server, host):
    export = server.export(server.loop_disk(size=528 * 1024))
    disk = host.map(export)
    key = server.tokens[host.name].split("/")[3]

    [served] = server.run(f"{NOBODY} rbdma status --json").json()["exports"]
    assert (served["writers"], served["size"]) == ([host.name], 528 * 1024)
    [mapped] = host.run(f"{NOBODY} rbdma status --json").json()["disks"]
    assert (mapped["device"], mapped["state"], mapped["role"], mapped["id"]) \
        == (disk.path, "live", "writer", served["id"])
    [offered] = host.rbdma("discover", "--json").json()
    assert (offered["name"], offered["writer"]) == (str(export), host.name)
    assert host.run(f"{NOBODY} rbdma unmap {disk}", False).status == DENIED

    for guest in server, host:
        shown = guest.run("rbdma status; rbdma status --json; dmesg").stdout
        assert export.name in shown and key not in shown
        assert key not in guest.console.text()
        modes = guest.run(f"grep -rl {key} /etc/rbdma /var/lib/rbdma "
                          "/run/rbdma | xargs stat -c %a").stdout
        assert modes.split() == ["600"]

    server.stop_daemon()
    result = server.rbdma("status", check=False)
    assert result.status == DEGRADED and "rbdmad" in result.stdout


@pytest.mark.bare
def test_interrupted_command_undoes_its_work(server, host):
    address = host.cables[0].server.address
    job = host.start(f"exec rbdma server add nas --path {address} "
                     "--token-file - --timeout 600", server.add_host("a"))
    wait_until(lambda: status(host)["servers"], "the kernel to try the path")

    job.kill()
    assert "interrupted" in job.wait(check=False, timeout=20).stderr
    assert status(host)["servers"] == [] and not exists(host, "/etc/rbdma")


@pytest.mark.slow
def test_config_outlives_the_daemon_and_the_modules(server, host):
    export = server.export(server.loop_disk(), "--cache", "write-through")
    disk = host.map(export, "--persist")
    host.rbdma("set", disk, "--fail-after", 600)
    disk.write(0, b"A" * 4096)
    before = show(export)

    for guest in server, host:
        guest.stop_daemon()
        assert not exists(guest, "/run/rbdma/ready")
        guest.start_daemon()
    assert show(export) == before

    server.run("rmmod rbdma_server; sleep 1.5")
    assert show(export)["state"] == "unloaded"
    assert not exists(server, "/sys/module/rbdma_server")
    server.run("modprobe rbdma_server")
    disk.write(4096, b"B" * 4096)
    assert show(export) == before

    host.run("cp /etc/rbdma/host.conf /tmp")
    disk.unmap()
    assert status(host)["disks"] == []
    server.rbdma("export", "stop", "--all")
    host.run("rmmod rbdma; cp /tmp/host.conf /etc/rbdma; modprobe rbdma")
    assert [each["state"] for each in status(host)["disks"]] == ["unloaded"]
    server.rbdma("export", "start", "--all")
    wait_until_healthy(host)
    assert host.status()["disks"][0]["fail_after"] == 600
    assert disk.read(0, 8192) == b"A" * 4096 + b"B" * 4096


def test_export_waits_for_its_own_device(server):
    backing = server.dm_disk()
    export = server.export(backing)
    server.rbdma("export", "stop", export.name)
    backing.detach()
    server.run(backing.attach_script().replace("--uuid ", "--uuid other-"))

    wait_until(lambda: exists(server, show(export)["device"]))
    refused(server, f"export start {export.name}", NOT_FOUND, "identity")
    server.rbdma("export", "start", export.name, "--force")
    assert show(export)["state"] == "waiting"
    backing.detach()
    backing.attach()
    wait_until_healthy(server)


@pytest.mark.bare
def test_dir_with_a_mistake_serves_nothing_until_it_is_mended(server,
                                                              transport):
    server.start_daemon("--dir", "/tmp/pool")
    server.rbdma("listen", "add", endpoint(transport, "0.0.0.0"))
    server.export(server.loop_disk())
    assert not exists(server, "/etc/rbdma")
    server.stop_daemon()

    server.run("rmmod rbdma_server; cd /tmp/pool; echo '# ours' >>server.conf;"
               "cp server.conf good; echo 'colour = red' >>server.conf")
    line = len(server.get("/tmp/pool/server.conf").splitlines())
    server.daemon = server.start("exec rbdmad --dir /tmp/pool 2>/tmp/log")
    wait_until(lambda: exists(server, "/tmp/log") and
               f"server.conf:{line}: ".encode() in server.get("/tmp/log"))
    refused(server, "host add a", FAILURE, "unknown key 'colour'")
    assert status(server)["listeners"] == []

    server.run("mv /tmp/pool/good /tmp/pool/server.conf")
    wait_until(lambda: exists(server, "/run/rbdma/ready"))
    assert server.status()["listeners"][0]["state"] == "up"
    assert server.ports[0].address in server.add_host("a")
    assert b"# ours" in server.get("/tmp/pool/server.conf")
    assert server.run("rbdmad", check=False).status == BUSY


def test_only_a_host_use_disk_is_probed(server, host):
    backing = server.loop_disk()
    uuid = "0f0f0f0f-1111-4222-8333-444444444444"
    server.run(f"mkswap -U {uuid} {backing}")
    export = server.export(backing)
    links = [f"/dev/rbdma/{export}",
             f"/dev/disk/by-id/rbdma-{show(export)['id']}"]

    for flags, probed in ([], False), (["--host-use"], True):
        found = host.run(f"rbdma map {export} {' '.join(flags)}; "
                         f"readlink -e {' '.join(links)}").stdout.split()
        assert found == [found[0]] * 3
        properties = host.run(f"udevadm settle; udevadm info {links[0]}")
        assert "ID_SERIAL=rbdma-" in properties.stdout
        assert ("ID_FS_TYPE=swap" in properties.stdout) == probed
        assert exists(host, f"/dev/disk/by-uuid/{uuid}") == probed
        host.rbdma("unmap", links[1])
        assert not exists(host, links[0])


@quick_and_full("count", 12, 60)
def test_commands_at_once_lose_nothing(server, host, count):
    names = [f"n{number}" for number in range(count)]
    export = server.export(server.loop_disk(), "--allow", "@all")

    def at_once(guest, command):
        guest.run(f"xargs -P 0 -I % rbdma {command}", input="\n".join(names),
                  timeout=240)

    at_once(server, "host add % --group all")
    assert sorted(show(export)["hosts"]) == sorted(names)
    server.run(f"cd /tmp; for name in {' '.join(names)}; do truncate -s 1M "
               "$name.img; ln -s $(losetup -f --show $name.img) $name; done")
    at_once(server, f"export add % /tmp/% --allow {host.name}")
    at_once(host, "map nas/% --persist")
    assert host.get("/etc/rbdma/host.conf").count(b"[map ") == count
    assert [disk["state"] for disk in host.status()["disks"]] == \
        ["live"] * count
    assert server.get("/etc/rbdma/server.conf").count(b"\n[") == 2 * count + 3

    at_once(host, "unmap nas/%")
    at_once(server, "export rm %")
    server.run("losetup -d /tmp/n*[0-9]")
    assert b"[map " not in host.get("/etc/rbdma/host.conf")
    assert [each["name"] for each in server.status()["exports"]] == ["vm100"]
