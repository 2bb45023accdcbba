# SPDX-License-Identifier: GPL-2.0
"""What one I/O costs, in units that the machine's noise does not move."""

import contextlib

from . import fio

PROBE = "/sys/module/bench_probe/parameters"
KIB_PER_RUN = 32 * 1024
MOST_PER_RUN = 3000


def per_io(contender, load, read):
    """Subtract a short run from a long one, to leave out fio's start."""
    job, = load.jobs
    many = min(KIB_PER_RUN // job.kib, MOST_PER_RUN, 500 * job.depth)
    runs = []
    for each in (job.depth, job.depth + many // len(job.disks)):
        before = read()
        count = fio.counted(contender, load, each)
        runs.append((count, {name: value - before[name]
                             for name, value in read().items()}))
    (few, short), (all_, long) = runs
    return {name: (long[name] - short[name]) / (all_ - few) for name in long}


def packet_counters(site):
    device, port = site.device(site.host)
    card = f"/sys/class/infiniband/{device}/ports/{port}/counters"
    if not site.host.run(f"[ -e {card}/port_rcv_packets ]", False).status:
        return f"{card}/port_rcv_packets {card}/port_xmit_packets"
    return f"/sys/class/net/{site.interface(site.host)}/statistics/?x_packets"


@contextlib.contextmanager
def traffic(site):
    """Yields a function for per_io(). The probe slows every doorbell."""
    packets = packet_counters(site)

    def read():
        counts = {}
        for side, machine in site.sides().items():
            requests, doorbells, *wire = map(int, machine.run(
                f"cat {PROBE}/counts {packets if side == 'host' else ''}"
            ).stdout.split())
            counts[f"{side}_work_requests"] = requests
            counts[f"{side}_doorbells"] = doorbells
            counts.setdefault("packets", sum(wire))
        return counts

    with contextlib.ExitStack() as stack:
        for machine in site.sides().values():
            site.load_probe(machine, site.device(machine)[0])
            stack.callback(machine.run, "rmmod bench_probe", False)
            machine.run(f"echo 1 >{PROBE}/armed")
        yield read
