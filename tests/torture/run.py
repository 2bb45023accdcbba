# SPDX-License-Identifier: GPL-2.0
"""One run, from the first map to the report."""

from collections import Counter

from lab.paths import BUILD

from . import pair, zfs
from .history import History
from .rig import Rig
from .schedule import ROUND, plan, play
from .threads import Hang

BACKINGS = {"loop": (Rig, ROUND), "zfs": (zfs.ZfsRig, zfs.ROUND),
            "pair": (pair.PairRig, pair.ROUND)}


def torture(lab, seed, count, backing="loop"):
    """Raise an error unless the promises hold. Return what was counted."""
    path = BUILD / "torture" / f"{seed}-{lab.transport}-{backing}.log"
    path.parent.mkdir(exist_ok=True)
    print(f"\nseed {seed}, {count} faults over {lab.transport}; history in "
          f"{path}", flush=True)
    faults = Counter()
    make_rig, weights = BACKINGS[backing]
    with open(path, "w", buffering=1) as file:
        rig = make_rig(lab, seed, History(file))
        try:
            run_rounds(rig, plan(seed, count, weights), faults)
        except Exception as failure:
            rig.threads.stop(failure)
            rig.history.note(f"failed: {rig.threads.failure}")
            if isinstance(rig.threads.failure, Hang):
                lab.dump_blocked_tasks()
        finally:
            rig.stop()
    checked = sum((volume.checker.counts for volume in rig.volumes), Counter())
    report("faults", faults)
    report("checked", checked)
    if rig.threads.failure:
        raise rig.threads.failure
    rig.clean()
    return faults + checked


def run_rounds(rig, rounds, faults):
    rig.start()
    for faults_of_round in rounds:
        play(rig, faults_of_round, faults)
        rig.await_recovery()
        print(f"{faults.total()} faults in {rig.history.seconds():.0f} s",
              flush=True)
    rig.finish()


def report(title, counts):
    print(f"{title}:")
    for name, count in sorted(counts.items()):
        print(f"{count:9} {name}")
