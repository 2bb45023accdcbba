# SPDX-License-Identifier: GPL-2.0
"""The benchmark's verdicts and methods. Not its figures."""

import contextlib
import json
import os
import subprocess
import sys
from collections import Counter

import pytest

from lab.errors import LabError
from lab.paths import TOP
from lab.shells import serve_commands

from . import accounts, cpu, fio, report
from .accounts import CARD, CPU, DRIVER, IDLE, LAB
from .loads import LOADS, MAIN, PEERS, VM, Job, Load, Target
from .results import Results
from .tally import ACCOUNTS, Usage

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


@pytest.mark.parametrize("figure", ["server_cpu", "pool_bytes", "p99.9_us"])
def test_instructions_do_not_excuse_a_cost(figure):
    found = verdict(Target(1, figure, ("a",)), (10, 20), rbdma=[90, 125, 130],
                    a=[100] * 3)
    assert (found["ratio"], found["met"]) == (pytest.approx(0.8), False)


def test_report_has_every_target_and_shows_a_loss(tmp_path):
    results = Results(LOADS)
    for load in LOADS:
        for name in load.contenders:
            results.add(load, name, {
                target.figure: 200 if name == "rbdma" else 100
                for target in load.targets})
    text = report.write(results, {}, tmp_path)

    verdicts = json.loads((tmp_path / "bench.json").read_text())["targets"]
    assert len(verdicts) == sum(len(load.targets) for load in LOADS)
    rows = [line.split() for line in text.splitlines()]
    assert ["zvol-vms", "p99_us", *MAIN[:2], "1", "0.50", "0.50-0.50",
            "no"] in rows
    plot = (tmp_path / "bench.svg").read_text()
    assert "zvol-vms, p99" in plot and "rgb(197,  27,  27)" in plot


def test_report_takes_a_side_that_did_nothing(tmp_path):
    results = Results(LOADS)
    for count in 0, 0, 30:
        results.add(LOADS[0], "local", {
            f"{side}_{figure}": count if side == "host" else 9000
            for side in ("host", "server")
            for figure in ("cpu", "driver", "instructions")})
    assert "4k-read local     0 " in report.write(results, {}, tmp_path)


def test_vm_load_is_as_the_manual_says():
    job = Job(VM, 64, 4)
    steps = [line.split()[1:] for line in
             fio.vm_trace(job, 3).splitlines()[3:-1]]
    verbs = Counter(verb for verb, _, _ in steps)
    assert verbs["sync"] == verbs["write"] // 16
    assert verbs["read"] / (verbs["read"] + verbs["write"]) == pytest.approx(
        0.7, abs=0.03)
    assert {int(size) >> 10 for verb, _, size in steps if verb != "sync"} == {
        *range(4, 65, 4)}
    assert {fio.vm_depth(job, thread) for thread in range(20)} == {1, 2, 3, 4}


def account_of(stack):
    account = CPU
    for frame in stack.split():
        function, _, module = frame.partition("@")
        rule = accounts.rule(function, module)
        account = rule.apply(account) if rule else account
    return account


POST = "rbdma_post@rbdma_core rxe_post_send@rdma_rxe"
RXE = "process_one_work do_work@rdma_rxe"


@pytest.mark.parametrize("stack, account", [
    (f"{RXE} rdma_find_gid_by_port@ib_core memcpy", CARD),
    (f"{RXE} crc32_update@crc32_generic", CARD),
    (f"{RXE} handle_softirqs irq_poll_softirq memcpy", CPU),
    (f"{RXE} ib_cq_completion_workqueue@ib_core try_to_wake_up", CPU),
    (f"{RXE} worker_thread schedule", CARD),
    (f"{RXE} process_one_work new_work@any_driver memcpy", CPU),
    (f"{POST} post_one_send@rdma_rxe memcpy", DRIVER),
    (f"{POST} rxe_sched_task@rdma_rxe try_to_wake_up", CARD),
    ("do_syscall_64 read_events schedule __schedule", CPU),
    ("do_syscall_64 __cond_resched __schedule", LAB),
    ("do_syscall_64 common_interrupt handle_softirqs net_rx_action", CARD),
    ("do_idle schedule_idle __schedule", IDLE),
])
def test_call_stack_decides_whose_work_it_is(stack, account):
    assert account_of(stack) == account


def profile(counted, calls=1):
    counts = [counted * (account == CPU) for account in range(ACCOUNTS)]
    return cpu.Profile([Usage("f", "", calls, counts, counts)], 1)


@pytest.mark.parametrize("found, calls, counts, passes", [
    (1, 1, True, True), (0.9, 1, True, False), (1.1, 1, True, False),
    (0, 1, False, True), (0.1, 1, False, False), (0, 0, False, False),
])
def test_check_fails_if_the_known_cost_is_misplaced(found, calls, counts,
                                                    passes):
    with contextlib.nullcontext() if passes else pytest.raises(LabError):
        cpu.check_burden("", profile(9000),
                         profile(9000 + found * cpu.BURDEN, calls), ["f"],
                         counts)


def run_bench(directory, *flags):
    return subprocess.run(
        [sys.executable, "-m", "bench", f"--out={directory}", *flags],
        env=dict(os.environ, PYTHONPATH=TOP / "tests"), text=True,
        capture_output=True)


@pytest.mark.slow
def test_known_cost_is_found_outside_the_card_only(tmp_path):
    result = run_bench(tmp_path, "--loads=4k-mix", "--passes=check",
                       "--without", *PEERS)
    assert result.returncode == 0, result.stderr
    assert len(json.loads((tmp_path / "bench.json").read_text())["checks"]) == 4


@pytest.mark.slow
@pytest.mark.bare
@pytest.mark.one_transport
def test_two_machines_are_measured_and_left_clean(lab, server, host, tmp_path):
    relay = tmp_path / "relay"
    relay.write_text(RELAY.format(directory=lab.directory))
    relay.chmod(0o755)
    for guest in (server, host):
        serve_commands(guest)
    cable = host.cables[0]

    def bench():
        return run_bench(
            tmp_path, f"--server={relay} nas", f"--host={relay} pve1",
            f"--link={cable.host.address},{cable.server.address}",
            "--loads=4k-mix", "--rounds=1", "--without=rnbd")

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
