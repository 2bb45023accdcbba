# SPDX-License-Identifier: GPL-2.0
"""Each command that changes a server, killed or without power at each step."""

import re

import pytest

from lab import kills
from lab.helpers import status

pytestmark = [pytest.mark.one_transport, pytest.mark.slow, pytest.mark.bare]

CONF = "/etc/rbdma/server.conf"
ADD = "rbdma export add vm {first} --allow pve1"
OTHER = "rbdma host add pve2 --group kvm"
RANDOM = r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"

# What brings back the state from before a command, and the command.
CASES = {
    "listen_add": ("rbdma listen rm 0.0.0.0:7000", "listen add 0.0.0.0:7000"),
    "listen_rm": ("rbdma listen add 0.0.0.0:7000", "listen rm 0.0.0.0:7000"),
    "host_add": ("rbdma host rm pve2", "host add pve2 --group kvm"),
    "host_set": ("rbdma host set pve1 --group ''", "host set pve1 --group kvm"),
    "host_rm": (f"{OTHER}; rbdma export set kept --allow-add pve2",
                "host rm pve2"),
    "export_add": ("rbdma export rm vm", ADD.removeprefix("rbdma ")),
    "export_set": (f"rbdma export rm vm; {ADD}",
                   "export set vm --iops 500 --allow pve1:ro"),
    "export_set_device": (f"rbdma export rm vm; {ADD}",
                          "export set vm --device {second}"),
    "export_rm": (ADD, "export rm vm"),
    "export_stop": (f"{ADD}; rbdma export start --all", "export stop --all"),
    "export_start": (f"{ADD}; rbdma export stop --all", "export start --all"),
}


def observe(server):
    """The file and the kernel, each as it describes itself."""
    now = status(server)
    text = re.sub(RANDOM, "ID", server.get(CONF).decode())
    return {
        "file": sorted(map(str.strip, text.split("\n\n"))),
        "keys": server.run("cd /etc/rbdma/hosts; echo *key").stdout,
        "problems": now["problems"],
        "listeners": [each["address"] for each in now["listeners"]],
        "hosts": sorted(each["name"] for each in now["hosts"]),
        "exports": {each["name"]: (each["state"], each["device"], each["iops"],
                                   sorted(each["hosts"]))
                    for each in now["exports"]},
        "contents": server.run(
            "ls /var/lib/rbdma/contents | grep -cv '[.]'").stdout,
    }


@pytest.fixture
def devices(server):
    server.start_daemon()
    server.listen(server.ports[0].address)
    server.add_host("pve1")
    server.export(server.data_disk(), "--allow", "@kvm", name="kept")
    return {"first": server.data_disk(), "second": server.data_disk()}


@pytest.mark.parametrize("ending", ["kill", "power"])
@pytest.mark.parametrize("case", CASES)
def test_command_takes_effect_whole_or_never(server, devices, case, ending):
    prepare, command = (each.format(**devices) for each in CASES[case])
    kills.at_each_step(server, command, lambda: server.run(prepare),
                       lambda: observe(server), ending == "power")


@pytest.mark.parametrize("ending", ["kill", "power"])
@pytest.mark.parametrize("flags", ["", "--force"])
def test_rekey_never_loses_the_key_of_its_host(server, devices, flags, ending):
    """The agreement covers the key: "apply" asks the kernel about it."""
    key = "/etc/rbdma/hosts/pve1.key"
    first = server.get(key)
    server.run(f"cp -p {key} /etc/first.key; sync")

    def prepare():
        server.run(f"rm -f /etc/rbdma/hosts/pve1.old-key; "
                   f"cp -p /etc/first.key {key}; sync; rbdma apply")

    def keys():
        if server.get(key) == first:
            return "as before"
        return server.run("cat /etc/rbdma/hosts/pve1.old-key",
                          check=False).data == first

    kills.at_each_step(server, f"host rekey pve1 {flags}", prepare, keys,
                       ending == "power")
    assert keys() == (not flags)
    server.run("rm /etc/first.key")


def test_apply_that_has_begun_is_finished(server, devices):
    server.run(ADD.format(**devices))
    old = server.get(CONF).decode()
    new = (old.replace("[export vm]", "[export renamed]")
           .replace("[export kept]", "[export kept]\niops = 500") +
           "\n[host pve2]\n")

    def prepare():
        server.put(CONF, old)
        server.rbdma("apply")
        server.put(CONF, new)

    prepare()
    calls = [step for step in kills.trace(server, "apply")
             if kills.changes_something(step[0], step[2])]
    after = observe(server)
    begun = next(at for at, step in enumerate(calls) if "pending" in step[2])
    for call, number, line in calls[begun + 1:]:
        prepare()
        kills.kill_before(server, "apply", call, number)
        kills.assert_agreement(server, line)
        assert observe(server) == after, line
