# SPDX-License-Identifier: GPL-2.0
"""Which faults a seed gives, and how they overlap."""

import random

from . import faults, mishaps, orders
from .rig import VOLUMES, first_writer

AT_ONCE = 4
GAP = (0.3, 1.8)

# How many of each kind a round has. The first has one of each, in this order:
# so each host still writes a volatile export when the server first loses power.
ROUND = {
    faults.OrphanedWrite: 1,
    faults.ServerPowerCut: 1,
    faults.HostPowerCut: 1,
    faults.Handover: 3,
    faults.Failover: 1,
    faults.CablePull: 7,
    faults.Loss: 5,
    faults.Delay: 4,
    faults.HostDeviceRemoval: 2,
    faults.ServerDeviceRemoval: 2,
    faults.Stall: 3,
    faults.HeldWrite: 3,
    orders.ForcedUnmap: 1,
    orders.RefusedFailover: 1,
    mishaps.Restore: 1,
    mishaps.Vanish: 1,
    orders.StopAndStart: 2,
    orders.Fence: 2,
    orders.RemoveAndAdd: 1,
    orders.Apply: 2,
    orders.Reload: 1,
    mishaps.Swap: 2,
    mishaps.LostRecord: 1,
    mishaps.FullState: 1,
    faults.CutOffHandover: 1,
}


def plan(seed, count):
    """Yield rounds: lists of a fault and the seconds to wait after it."""
    dice = random.Random(seed)
    writers = [first_writer(volume) for volume in VOLUMES]
    kinds = list(ROUND)
    while kinds := kinds[:count]:
        yield [(kind(dice, writers), dice.uniform(*GAP)) for kind in kinds]
        count -= len(kinds)
        kinds = dice.sample(list(ROUND), sum(ROUND.values()),
                            counts=ROUND.values())


def conflict(one, other):
    return one.claims & (other.claims | other.needs) or other.claims & one.needs


def next_free(waiting, running):
    """Faults that conflict keep their order. Others may overtake."""
    ahead = list(running)
    for fault, gap in waiting if len(running) < AT_ONCE else ():
        if not any(conflict(fault, other) for other in ahead):
            return fault, gap
        ahead.append(fault)
    return None


def play(rig, waiting, counts):
    """Run one round, until all of it is mended."""
    def inject(fault):
        rig.history.note(f"fault: {fault}")
        fault.run(rig)
        rig.history.note(f"mended: {fault}")

    running = {}
    try:
        while waiting or running:
            gap = 0.05
            if entry := next_free(waiting, running):
                waiting.remove(entry)
                fault, gap = entry
                running[fault] = rig.crew.start(inject, fault)
                counts[fault.kind] += 1
            rig.crew.sleep(gap)
            rig.lab.check_consoles()
            running = {fault: thread for fault, thread in running.items()
                       if thread.is_alive()}
    except BaseException as failure:
        rig.crew.stop(failure)
        for thread in running.values():
            thread.join()
        raise
