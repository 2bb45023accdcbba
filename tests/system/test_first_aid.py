# SPDX-License-Identifier: GPL-2.0
"""The self-test and the report, which people run in order to post them."""

import pytest

from lab.helpers import (BLOCK, DENIED, FAILURE, NOT_FOUND, block, refused,
                         stored)
from lab.shapes import Shapes
from lab.waiting import wait_until

pytestmark = pytest.mark.one_transport

SCRATCH = "/dev/shm/rbdma-selftest"


def start_scratch(server):
    job = server.start("exec rbdma selftest 2>/tmp/selftest")
    wait_until(lambda: not server.run("grep -s now /tmp/selftest && rm "
                                      "/tmp/selftest", False).status,
               "the scratch device", 60)
    return job


@pytest.mark.slow
def test_selftest(server, host):
    before = stored(server)
    refused(host, "selftest", NOT_FOUND, "there first")
    start_scratch(server).kill(9)
    job = start_scratch(server)
    server.run("rbdma export stop --all; rbdma export start --all")
    result = host.rbdma("selftest", timeout=600)
    assert "Passed" in result.stdout and "192.0.2" not in result.stdout
    assert len([line for line in result.stdout.splitlines()
                if line.startswith(("read ", "write "))]) == 6

    spoiler = server.start(f"while :; do dd if=/dev/urandom of={SCRATCH} bs=1M "
                           "seek=1 count=1 conv=notrunc status=none; done")
    result = host.rbdma("selftest", "--json", check=False, timeout=600)
    spoiler.kill()
    assert (result.status, result.json()["verified"]) == (FAILURE, False)
    assert "WRONG DATA" in result.stderr
    Shapes().check("selftest", result.json())
    assert host.status()["disks"] == []

    job.kill()
    job.wait()
    assert stored(server).strip() == before.strip()
    server.run(f"[ ! -e {SCRATCH} ]; [ -z \"$(losetup -a | grep selftest)\" ]")


@pytest.mark.slow
def test_selftest_leaves_nothing_after_a_power_cut(server, host):
    start_scratch(server)
    server.power_cut()
    server.boot()
    wait_until(lambda: "selftest" not in stored(server), "the export to go", 60)


def test_selftest_leaves_a_real_export_of_its_name_alone(server, host):
    backing = server.loop_disk()
    backing.write(1 << 20, block("A"))
    server.export(backing, name="rbdma-selftest")
    refused(server, "selftest", FAILURE, "already")
    refused(host, "selftest", DENIED, "nothing was written")
    assert backing.read(1 << 20, BLOCK) == block("A")


def test_report_has_the_facts_and_no_secret(server, host):
    host.map(server.export(server.loop_disk()))
    token = server.tokens[host.name].strip()
    key = token.split("/")[3]
    for guest, file in (server, "server.conf"), (host, "host.conf"):
        guest.run(f"cat >>/etc/rbdma/{file}; echo {key} >/dev/kmsg",
                  input=f"# root's password is hunter2\ntoken = {token}\n")
        path = guest.run("cd /tmp; rbdma report", timeout=300).stdout.strip()
        text = guest.get(f"/tmp/{path}").decode()
        for fact in "vm100", "===== rbdma doctor", "Linux version", "token = ":
            assert fact in text
        assert key[:24] not in text and "hunter2" not in text
        assert "console=[removed]" in text and "console=tty" not in text
        refused(guest, f"report /tmp/{path}", FAILURE, "File exists")
