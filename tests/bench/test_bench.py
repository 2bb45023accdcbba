# SPDX-License-Identifier: GPL-2.0
"""The benchmark's verdicts, and its way with real machines. Not its figures."""

import json
import os
import subprocess
import sys

import pytest

from lab.paths import TOP
from lab.shells import serve_commands

from .loads import Job, Load, Target
from .results import Results

# Stands in for ssh: the guest's name, and then one word to run there.
RELAY = """#!/bin/sh
cd "{directory}/$1"
input=$(base64 -w0)
printf '%s\\n' "echo $input | base64 -d | $2 2>/dev/console" |
    socat -t 3600 - UNIX-CONNECT:command.sock |
    {{ read -r status; cat; exit "$status"; }}
"""


def verdict(target, instructions=(), **rounds):
    load = Load("load", (Job("read", 4, 1),), (target,))
    results = Results([load])
    for name, values in rounds.items():
        for value in values:
            results.add(load, name, {target.figure: value})
    for name, count in zip(rounds, instructions):
        results.add(load, name, {"host_instructions": count,
                                 "server_instructions": count})
    return results.verdict(load, target)


def outcome(found):
    return found["against"], found["ratio"], found["met"]


def test_target_is_held_against_the_better_peer():
    found = verdict(Target(2, rivals=("a", "b")), rbdma=[390], a=[100], b=[200])
    assert outcome(found) == ("b", 1.95, False)
    found = verdict(Target(1, "p99_us", ("a", "b")), rbdma=[8], a=[4], b=[16])
    assert outcome(found) == ("a", 0.5, False)
    assert verdict(Target(2, rivals=("a", "b")), rbdma=[390], a=[100]) is None


@pytest.mark.parametrize("ours, instructions, met, by", [
    ([96, 96, 96], (20, 10), True, "medians"),
    ([94, 94, 94], (10, 20), False, "medians"),
    ([80, 90, 120], (10, 10), True, "instructions"),
    ([80, 110, 120], (12, 10), False, "instructions"),
    ([60, 70, 80], (10, 20), False, "medians"),
])
def test_instructions_decide_only_what_noise_leaves_open(ours, instructions,
                                                         met, by):
    found = verdict(Target(1, rivals=("a",)), instructions, rbdma=ours,
                    a=[100] * 3)
    assert (found["met"], found["decided_by"]) == (met, by)


@pytest.mark.slow
@pytest.mark.bare
@pytest.mark.rxe_only
def test_two_machines_are_measured_and_left_clean(lab, server, host, tmp_path):
    relay = tmp_path / "relay"
    relay.write_text(RELAY.format(directory=lab.directory))
    relay.chmod(0o755)
    for guest in (server, host):
        serve_commands(guest)
    cable = host.cables[0]

    def bench():
        return subprocess.run([
            sys.executable, "-m", "bench", f"--out={tmp_path}",
            f"--server={relay} nas", f"--host={relay} pve1",
            f"--link={cable.host.address},{cable.server.address}",
            "--loads=4k-mix", "--rounds=1", "--without=rnbd",
        ], env=dict(os.environ, PYTHONPATH=TOP / "tests"), text=True,
            capture_output=True)

    server.run("modprobe null_blk")
    assert "null_blk loaded" in bench().stderr
    server.run("rmmod null_blk")

    result = bench()
    assert result.returncode == 0, result.stderr
    samples = json.loads((tmp_path / "bench.json").read_text())["samples"]
    # What its driver posts for a read or a write, by its source.
    assert 1 <= samples["4k-mix"]["nvme-rdma"]["host_work_requests"][0] <= 2.1
    assert samples["4k-mix"]["rbdma"]["iops"][0] > 0
    for guest in (server, host):
        loaded = set(guest.run("ls /sys/module").stdout.split())
        assert not loaded & {"rbdma_core", "null_blk", "nvmet", "bench_probe"}
