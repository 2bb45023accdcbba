# SPDX-License-Identifier: GPL-2.0
"""Bash completion, against the real programs."""

import re

import pytest

from building import Machine, make
from lab.image import run
from lab.paths import BUILD, TOP

DRIVER = f"""
    . /usr/share/bash-completion/bash_completion
    . {TOP}/tools/packaging/completion/rbdma.bash
    PATH={BUILD}/tools:$PATH
    COMP_LINE=$1 COMP_POINT=${{#1}} COMP_CWORD=$(($# - 2))
    COMP_WORDS=("${{@:2}}")
    _rbdma "$2"
    printf '%s\\n' "${{COMPREPLY[@]}}"
"""

SERVER_CONF = """
[rbdma]
format = 1
[server]
id = 7d1f0c52-93b1-4c0e-8a55-0f6f2b7c9e14
listen = 192.0.2.1:7471
[host pve1]
[host backup]
[export vm100]
id = c2a4e6b8-1357-4f9a-b2d4-6e8f0a1c3e57
device = /dev/null
"""
HOST_CONF = """
[rbdma]
format = 1
[server nas]
path = 192.0.2.1:7471
[map nas/data]
"""


@pytest.fixture(scope="module", autouse=True)
def programs():
    make("tools", build=BUILD)


def command(line):
    """Bash makes a word of each = and : too."""
    words = re.findall(r"[=:]|[^ =:]+", line) + [""] * line.endswith(" ")
    return ["bash", "-c", DRIVER, "bash", line, *words]


def complete(line):
    return set(run(*command(line)).split())


@pytest.mark.parametrize("line, offered", [
    ("rbdma ex", "export"),
    ("rbdma un", "unload unmap"),
    ("rbdma --v", "--version"),
    ("rbdma listen ", "add ls rm"),
    ("rbdma export st", "start stop"),
    ("rbdma export set a --allow", "--allow --allow-add --allow-rm"),
    ("rbdma map --ro --h", "--handover --help --host-use"),
    ("rbdma host ls ", "--help --json"),
    ("rbdma export add a b --cache ", "detect replay write-through"),
    ("rbdma export add a b --cache=w", "write-through"),
    ("rbdma listen add --soft ", "iwarp none roce"),
    ("rbdma export add --iops 5 a /dev/nul", "/dev/null"),
    ("rbdma server add a --token-file /dev/nul", "/dev/null"),
    ("rbdma map --timeout ", ""),
    ("rbdma nonsense ", ""),
    ("rbdmad --d", "--dir"),
    ("rbdmad --dir /pro", "/proc"),
])
def test_completes(line, offered):
    assert complete(line) == set(offered.split())


@pytest.mark.slow
def test_every_command_and_option_of_the_help_is_offered():
    rbdma = BUILD / "tools/rbdma"
    listing = re.findall(r"(?m)^  (\S.*)", run(rbdma, "--help"))
    assert len(listing) > 30
    for line in listing:
        words = re.match(r"[a-z]+( [a-z]+)?", line)[0].split()
        assert words[-1] in complete(" ".join(["rbdma", *words[:-1], ""]))
        options = re.findall(r"(?m)^  (--\S+)", run(rbdma, *words, "--help"))
        assert complete(" ".join(["rbdma", *words, "-"])) == set(options)


@pytest.mark.slow
@pytest.mark.parametrize("line, offered", [
    ("rbdma export rm ", "vm100"),
    ("rbdma export add ", ""),
    ("rbdma host token ", "backup pve1"),
    ("rbdma fence --timeout 5 pve1 ", "vm100"),
    ("rbdma export grant vm100 p", "pve1"),
    ("rbdma export set vm100 --allow pve1,b", "pve1,backup"),
    ("rbdma listen rm 192.0.2.1:7", "7471"),
    ("rbdma path ls ", "nas"),
    ("rbdma map ", "nas/"),
    ("rbdma wait nas/", "nas/data"),
    ("rbdma unmap ", "nas/data"),
])
def test_completes_names(line, offered, tmp_path):
    machine = Machine(tmp_path)
    config = machine.run_dir / "rbdma/config"
    config.mkdir(parents=True)
    (config / "server.conf").write_text(SERVER_CONF)
    (config / "host.conf").write_text(HOST_CONF)
    (config.parent / "dir").symlink_to("/run/rbdma/config")
    assert set(machine.run(*command(line)).stdout.split()) == set(
        offered.split())
