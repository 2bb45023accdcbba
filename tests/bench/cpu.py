# SPDX-License-Identifier: GPL-2.0
"""The instructions that an I/O takes on each side, with and without the card's.

The guests have to run with the plugin: see sites.guests().
"""

import contextlib
import time
from collections import Counter

from lab.errors import LabError
from lab.waiting import deadline, in_parallel

from . import fio
from .accounts import COUNTED, DRIVER, Account
from .loads import CHECK
from .report import table
from .tally import Tally

COMPLETION = "aio_complete_rw"  # runs once for each read or write of fio's
KIB_PER_WINDOW = 48 * 1024
MOST_PER_WINDOW = 3000
WINDOWS = 3


class Profile:
    """What one guest ran during some I/Os. Its figures are for one of them."""

    def __init__(self, usages, ios):
        self._usages, self._ios = usages, ios

    def instructions(self, accounts=COUNTED):
        return sum(usage.itself[account] for usage in self._usages
                   for account in accounts) / self._ios

    def calls(self, function):
        return sum(usage.calls for usage in self._usages
                   if usage.function == function) / self._ios

    def _ranking(self, field):
        rows = [(sum(getattr(usage, field)[account] for account in COUNTED),
                 usage) for usage in self._usages]
        return table(["instr.", "calls", "function", "module"], [
            [f"{count / self._ios:.0f}", f"{usage.calls / self._ios:.2f}",
             usage.function, usage.module]
            for count, usage in sorted(rows, reverse=True)
            if count >= self._ios])

    def text(self):
        modules = Counter()
        for usage in self._usages:
            modules[usage.module or usage.function] += sum(
                usage.owned[account] for account in COUNTED) / self._ios
        return "".join([
            f"Instructions for each of {self._ios} I/Os, by account. "
            f"{self.instructions():.0f} count:\n\n",
            table(["instr.", "account", "counts"], [
                [f"{self.instructions([account]):.0f}", account.name.lower(),
                 "yes" if account in COUNTED else "no"]
                for account in Account]),
            "By module or entry point, with the kernel code that it calls:\n\n",
            table(["instr.", "owner"], [
                [f"{count:.0f}", name]
                for name, count in modules.most_common() if count >= 1]),
            "By function, with the kernel code that it calls:\n\n",
            self._ranking("owned"),
            "By function alone. The calls include those of the card:\n\n",
            self._ranking("itself")])


def figures(profiles):
    return {f"{side}_{name}": profile.instructions(accounts)
            for side, profile in profiles.items()
            for name, accounts in (("cpu", COUNTED), ("driver", [DRIVER]),
                                   ("instructions", Account))}


class Meter:
    def __init__(self, site):
        self._site = site
        self._tallies = {side: Tally(guest)
                         for side, guest in site.sides().items()}
        self.learn_functions()

    def learn_functions(self):
        in_parallel(Tally.learn_functions, list(self._tallies.values()))

    def _snapshots(self):
        return {side: tally.snapshot() for side, tally in self._tallies.items()}

    def _profiles(self, earlier, later, ios):
        return {side: Profile(tally.between(earlier[side], later[side]), ios)
                for side, tally in self._tallies.items()}

    def steady(self, contender, load, windows=WINDOWS):
        """Watch windows of a running load, which leaves out its start and end.

        Return a Profile by side for each window, and one for them all.
        """
        job = load.jobs[0]
        tally = self._tallies[
            "host" if contender.host is self._site.host else "server"]
        ios = min(KIB_PER_WINDOW // job.kib, MOST_PER_WINDOW,
                  500 * job.depth * len(job.disks))

        def mark_after(count):
            goal, expired = tally.calls(COMPLETION) + count, deadline(600)
            while tally.calls(COMPLETION) < goal:
                if expired() or not running.running():
                    raise LabError(f"{load.name} has stalled or failed:\n"
                                   f"{running.result(0)}")
                time.sleep(0.01)
            # The guests would run on while their counts are being copied.
            with self._site.paused():
                return tally.calls(COMPLETION), self._snapshots()

        def span(first, last):
            return self._profiles(first[1], last[1], last[0] - first[0])

        with fio.running(contender, load) as running:
            marks = [mark_after(ios // 2)]
            marks += [mark_after(ios) for _ in range(windows)]
        return list(map(span, marks, marks[1:])), span(marks[0], marks[-1])

    def with_sync(self, contender, load):
        """Return a Profile by side, for a load on zvols.

        ZFS does much of a write's work later, in bursts that a window would
        catch or miss. So the server is watched from one sync to the next.
        """
        host, zvols = self._tallies["host"], self._site.zvols
        zvols.sync()
        done, earlier = host.calls(COMPLETION), self._snapshots()
        # Small writes need more windows to outweigh the zpool command.
        _, profiles = self.steady(contender, load,
                                  WINDOWS if load.jobs[0].kib == 4 else 1)
        zvols.sync()
        whole = self._profiles(earlier, self._snapshots(),
                               host.calls(COMPLETION) - done)
        zvols.settle(contender, load)
        return dict(profiles, server=whole["server"])


# The burden goes on code that rxe and its users share, or that the card's work
# interrupts, so only the call stack can tell whose it is.
OUTSIDE = ("submit_bio", "bio_endio")
INSIDE = ("ip_local_out", "udp_rcv", "rxe_sched_task")
BURDEN = 25000
TOLERANCE = 0.03


def check_burden(name, plain, burdened, functions, counts):
    """Fail unless the CPU cost rose by the burden if it "counts", and else by
    nothing."""
    added = BURDEN * sum(map(burdened.calls, functions))
    found = burdened.instructions() - plain.instructions()
    if added < BURDEN:
        raise LabError(f"{name}: the burden was not on the path of each I/O")
    error = (found - (added if counts else 0)) / added
    if abs(error) > TOLERANCE:
        raise LabError(f"{name}: {added:.0f} instructions were added to each "
                       f"I/O, and its CPU cost changed by {found:.0f}")
    return {"added": added, "found": found, "error": error}


def check(site, meter, contender):
    """Add a known cost outside the card and then inside, and fail unless the
    meter finds the first and leaves out the second."""
    guests = site.sides().values()
    functions = OUTSIDE + INSIDE

    def measure(burdened):
        values = ",".join(str(BURDEN * (f in burdened)) for f in functions)
        for guest in guests:
            guest.put("/sys/module/bench_burden/parameters/instructions",
                      values)
        return meter.steady(contender, CHECK, 1)[1]

    results = {}
    with contextlib.ExitStack() as stack:
        for guest in guests:
            guest.run(f"modprobe bench_burden functions={','.join(functions)}")
            stack.callback(guest.run, "rmmod bench_burden", False)
        meter.learn_functions()
        plain = measure(())
        for place, burdened in (("outside", OUTSIDE), ("inside", INSIDE)):
            for side, profile in measure(burdened).items():
                name = f"{side}, {place} the card"
                results[name] = check_burden(name, plain[side], profile,
                                             burdened, burdened is OUTSIDE)
    return results
