# SPDX-License-Identifier: GPL-2.0
"""Real Ansible runs the playbook of config.rst, as it is printed."""

import os
import re
import subprocess
import textwrap
import uuid

import pytest

from lab import manual
from lab.helpers import BLOCK, block
from lab.ssh import relay

INVENTORY = "nas\n[kvm]\npve1\n[all:vars]\nansible_python_interpreter=python3\n"
SERVER_CONF = """[rbdma]
format = 1
[server]
id = {{ server_id }}
listen = {{ address }}
{% for name in groups.kvm %}
[host {{ name }}]
groups = cluster
{% endfor %}
[export vm100]
id = {{ export_id }}
device = {{ device }}
allow = {{ allow }}
"""
# The last two words that Ansible gives to ssh are the machine and the command.
SSH = """#!/bin/bash
[ ! -t 0 ] || exec </dev/null
case ${{@: -2:1}} in
nas) exec {nas} "${{@: -1}}" ;;
pve1) exec {pve1} "${{@: -1}}" ;;
esac
exit 255
"""


@pytest.mark.slow
@pytest.mark.bare
@pytest.mark.one_transport
def test_playbook(server, host, request, tmp_path_factory):
    directory, backing = tmp_path_factory.mktemp("play"), server.data_disk()
    playbook = re.search(r"(?ms)^  - hosts:.*?(?=^\S|\Z)",
                         manual.section("config", "Ansible"))[0]
    ssh = SSH.format(**{guest.name: relay(guest, directory, request)
                        for guest in (server, host)})
    for name, text in {"site.yml": textwrap.dedent(playbook), "ssh": ssh,
                       "hosts": INVENTORY, "server.conf.j2": SERVER_CONF,
                       "host.conf": "[rbdma]\nformat = 1\n[server nas]\n"
                       }.items():
        (directory / name).write_text(text)
    (directory / "ssh").chmod(0o700)
    for guest in server, host:
        guest.start_daemon()
    variables = (f"server_id={uuid.uuid4()} export_id={uuid.uuid4()} device="
                 f"{backing} address={host.cables[0].server.endpoint}")

    def play(allow="@cluster"):
        return subprocess.run(
            ["ansible-playbook", "-v", "-i", "hosts", "site.yml", "-e",
             f"{variables} allow={allow}"], cwd=directory, timeout=600,
            text=True, stdin=subprocess.DEVNULL, capture_output=True, env=dict(
                os.environ, LC_ALL="C.UTF-8", ANSIBLE_HOME=directory,
                ANSIBLE_SSH_EXECUTABLE=directory / "ssh",
                ANSIBLE_SSH_TRANSFER_METHOD="piped", ANSIBLE_PIPELINING="1",
                ANSIBLE_GATHERING="explicit"))

    result = play()
    assert result.returncode == 0, result.stdout + result.stderr
    assert "rbdma1/" not in result.stdout
    disk = host.map("nas/vm100")
    disk.write(0, block("A"))

    result = play()
    assert result.stdout.count("changed=0") == 2, result.stdout
    result = play(allow="pve9")
    assert result.returncode and "pve9" in result.stdout
    assert b"pve9" not in server.get("/etc/rbdma/server.conf")
    assert disk.read(0, BLOCK) == block("A")
