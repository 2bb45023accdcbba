# SPDX-License-Identifier: GPL-2.0
"""The host's tracepoints."""

import re

import pytest

from lab.qemu import Model
from lab.topology import Lab

from helpers import BLOCK, block, keep_writes_unflushed
from labs import connected_pair

TRACING = "/sys/kernel/tracing"


@pytest.fixture
def one_cpu():
    """QEMU may crash a guest that patches code which another CPU runs."""
    with Lab(Model(cpus=1)) as lab:
        yield lab


@pytest.mark.slow
def test_trace_tells_of_a_replay(one_cpu, watch):
    watch(one_cpu)
    server, host = connected_pair(one_cpu)
    keep_writes_unflushed(host)
    disk = host.map(server.export(server.volatile_disk()))
    host.run(f"mount -t tracefs none {TRACING}\n"
             f"echo 1 >{TRACING}/events/rbdma/enable")

    disk.write(BLOCK, block("A"))
    server.power_cut()
    server.boot()
    assert disk.read(BLOCK, BLOCK) == block("A")

    story = (r"issue: rbdma0 tag=(\w+) write 4096\+4096 from=block path=0",
             r"settle: rbdma0 tag=\1 status=0",
             "path_state: nas:0 down", "path_state: nas:0 up",
             "disk_state: nas/vm100 replaying unflushed=4096",
             r"write 4096\+4096 from=replay", "disk_state: nas/vm100 live")
    trace = host.get(f"{TRACING}/trace").decode()
    assert re.search(".*".join(story), trace, re.DOTALL), trace
    one_cpu.clean()
