# SPDX-License-Identifier: GPL-2.0
"""Each command that changes a host, killed or without power at each step."""

import pytest

from lab import kills
from lab.helpers import shorten_lease, status

pytestmark = [pytest.mark.one_transport, pytest.mark.slow]

CONF = "/etc/rbdma/host.conf"
# Unlike /tmp, this outlives a power cut.
TOKEN = "/var/lib/rbdma/given.token"
ADD = f"server add nas --token-file {TOKEN} --path {{main}}"
MAP = "map nas/vm --persist --fail-after 600"

# What brings back the state from before a command, and the command.
CASES = {
    "server_add": ("server rm nas", ADD),
    "server_rm": (ADD, "server rm nas"),
    "server_set": ("server set nas --tos 8 --path {main}",
                   "server set nas --tos 4 --path {spare}"),
    "path_add": ("path rm nas {spare}", "path add nas {spare} --priority 1"),
    "path_set": ("path add nas {main} --priority 0",
                 "path add nas {main} --priority 1"),
    "path_rm": ("path add nas {spare}", "path rm nas {spare}"),
    "map": ("unmap nas/vm", MAP),
    "map_again": (MAP, "map nas/vm --fail-after 60"),
    "set": (MAP, "set nas/vm --fail-after 60"),
    "unmap": (MAP, "unmap nas/vm"),
    "unmap_force": (MAP, "unmap nas/vm --force"),
}
endings = pytest.mark.parametrize("ending", ["kill", "power"])


def observe(host):
    """The files and the kernel, each as it describes itself."""
    now = status(host)
    return {
        "file": sorted(host.get(CONF).decode().split()),
        "tokens": host.run("cd /etc/rbdma/servers; echo *.token").stdout,
        "servers": [(each["name"], each["tos"],
                     sorted((path["destination"], path["priority"])
                            for path in each["paths"]))
                    for each in now["servers"]],
        "disks": [(each["name"], each["state"], each["fail_after"])
                  for each in now["disks"]],
    }


@pytest.fixture
def addresses(server, host):
    main, spare = (cable.server.address for cable in host.cables)
    shorten_lease(server)
    server.listen(spare)
    server.export(server.data_disk(), name="vm")
    host.run(f"cat >{TOKEN}; sync", input=server.tokens[host.name])
    return {"main": main, "spare": spare}


@endings
@pytest.mark.parametrize("case", CASES)
def test_command_takes_effect_whole_or_not_at_all(host, addresses, case,
                                                  ending):
    prepare, command = (each.format(**addresses) for each in CASES[case])

    def settled():
        """After a power cut, a host connects once its old lease has run out."""
        if status(host)["servers"]:
            host.rbdma("wait", "nas", timeout=120)
        return observe(host)

    kills.at_each_step(host, command, lambda: host.run(f"rbdma {prepare}"),
                       settled, ending == "power")


@endings
def test_new_key_is_in_force_once_it_is_stored(server, host, addresses, ending):
    """The agreement covers the key: "apply" asks the kernel about it."""
    def prepare():
        token = server.rbdma("host", "rekey", host.name, "--force").stdout
        host.run(f"cat >{TOKEN}; sync", input=token)

    def is_stored():
        return host.get("/etc/rbdma/servers/nas.token") == host.get(TOKEN)

    # During the lease that follows a power cut, a trial would be refused.
    flags = "--no-wait" if ending == "power" else ""
    kills.at_each_step(host, f"server set nas --token-file {TOKEN} {flags}",
                       prepare, is_stored, ending == "power")


def test_apply_that_has_begun_is_finished(server, host, addresses):
    server.export(server.data_disk(), name="other")
    host.run(f"rbdma {MAP}")
    old = host.get(CONF).decode()
    new = old.replace("nas/vm", "nas/other").replace(
        "[server nas]", f"[server nas]\npath = {addresses['spare']}")

    def prepare():
        host.put(CONF, old)
        host.rbdma("apply")
        host.put(CONF, new)

    prepare()
    calls = [step for step in kills.trace(host, "apply")
             if kills.changes_something(step[0], step[2])]
    after = observe(host)
    begun = next(at for at, step in enumerate(calls)
                 if "pending/host" in step[2])
    for call, number, line in calls[begun + 1:]:
        prepare()
        kills.kill_before(host, "apply", call, number)
        kills.assert_agreement(host, line)
        assert observe(host) == after, line
