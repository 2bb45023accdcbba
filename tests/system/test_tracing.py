# SPDX-License-Identifier: GPL-2.0
"""The tracepoints of the host and of the server."""

import re

import pytest

from lab.helpers import BLOCK, block, connected_pair, keep_writes_unflushed

TRACING = "/sys/kernel/tracing"


def start_trace(guest, module):
    guest.run(f"mount -t tracefs none {TRACING}\n"
              f"echo 1 >{TRACING}/events/{module}/enable")


def assert_traced(guest, *story):
    """Other events may come between those of the story."""
    trace = guest.get(f"{TRACING}/trace").decode()
    found = re.search(".*?".join(story), trace, re.DOTALL)
    assert found, trace
    return found


@pytest.mark.slow
def test_trace_tells_of_a_replay(one_cpu, watch):
    watch(one_cpu)
    server, host = connected_pair(one_cpu)
    keep_writes_unflushed(host)
    disk = host.map(server.export(server.volatile_disk()))
    start_trace(host, "rbdma")

    disk.write(BLOCK, block("A"))
    server.power_cut()
    server.boot()
    assert disk.read(BLOCK, BLOCK) == block("A")

    story = (r"issue: rbdma0 tag=(\w+) write 4096\+4096 from=block path=0",
             r"settle: rbdma0 tag=\1 status=0",
             "path_state: nas:0 down", "path_state: nas:0 up",
             "disk_state: nas/vm100 replaying unflushed=4096",
             r"write 4096\+4096 from=replay", "disk_state: nas/vm100 live")
    assert_traced(host, *story)
    one_cpu.clean()


@pytest.mark.slow
def test_server_trace_follows_a_write_and_its_export(one_cpu, watch):
    watch(one_cpu)
    server, host = connected_pair(one_cpu)
    keep_writes_unflushed(host)
    start_trace(server, "rbdma_server")
    start_trace(host, "rbdma")

    disk = host.map(server.export(server.volatile_disk()))
    disk.write(BLOCK, block("A"))
    server.rbdma("fence", host.name)
    server.rbdma("export", "rm", "vm100")

    tag = assert_traced(host, r"issue: rbdma0 tag=(\w+) write 4096\+4096")[1]
    request = rf"{host.name} disk=\d+ tag={tag}"
    assert_traced(
        server, r"new_cache_id: vm100 cache_id=(\w+)",
        "export_state: vm100 ready",
        rf"record_change: vm100 draining epoch=(\d+) holder={host.name} ",
        r"record_change: vm100 storing epoch=\2 ",
        rf"record_change: vm100 in-force epoch=\2 holder={host.name} ",
        rf"request_receive: {request} write 4096\+4096 flags=0 ",
        f"request_submit: {request} export=vm100",
        f"request_answer: {request} status=0",
        r"record_change: vm100 draining epoch=(\d+) holder=- writers=0",
        r"flush_start: vm100 cache_id=\1", "flush_end: vm100 error=0",
        r"record_change: vm100 storing epoch=\3 ",
        r"record_change: vm100 in-force epoch=\3 ",
        "export_state: vm100 closing", "flush_end: vm100 error=0",
        "export_state: vm100 stopped", "export_state: vm100 removed")
    one_cpu.clean()
