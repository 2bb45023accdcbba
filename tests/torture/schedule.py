# SPDX-License-Identifier: GPL-2.0
"""Which faults a seed gives, and how they overlap."""

import random

from . import faults, operator_faults, storage_faults
from .rig import VOLUMES, first_writer

AT_ONCE = 4
GAP = (0.3, 1.8)

# How many faults of each kind a round has. The first round has one of each, in
# this order, so that each host is still writing to an export with a volatile
# cache when the server first loses power.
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
    operator_faults.ForcedUnmap: 1,
    operator_faults.RefusedFailover: 1,
    storage_faults.Restore: 1,
    storage_faults.Vanish: 1,
    operator_faults.StopAndStart: 2,
    operator_faults.Fence: 2,
    operator_faults.RemoveAndAdd: 1,
    operator_faults.Apply: 2,
    operator_faults.Reload: 1,
    storage_faults.Swap: 2,
    storage_faults.LostRecord: 1,
    storage_faults.FullState: 1,
    faults.CutOffHandover: 1,
}


def plan(seed, count, weights):
    """Yield rounds: lists of a fault and the seconds to wait after it."""
    dice = random.Random(seed)
    writers = [first_writer(volume) for volume in VOLUMES]
    kinds = list(weights)
    while kinds := kinds[:count]:
        yield [(kind(dice, writers), dice.uniform(*GAP)) for kind in kinds]
        count -= len(kinds)
        kinds = dice.sample(list(weights), sum(weights.values()),
                            counts=weights.values())


def conflict(one, other):
    return (one.exclusive & (other.exclusive | other.shared) or
            other.exclusive & one.shared)


def next_free(waiting, running):
    """Return the next fault that may start. Faults that conflict keep their
    order, and others may overtake."""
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
                running[fault] = rig.threads.start(inject, fault)
                counts[fault.kind] += 1
            rig.threads.sleep(gap)
            rig.lab.check_consoles()
            running = {fault: thread for fault, thread in running.items()
                       if thread.is_alive()}
    except BaseException as failure:
        rig.threads.stop(failure)
        for thread in running.values():
            thread.join()
        raise
