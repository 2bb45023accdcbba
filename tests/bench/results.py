# SPDX-License-Identifier: GPL-2.0
"""The samples of a run, and what they say about each target."""

import statistics
from collections import defaultdict

EQUAL = 0.95  # medians within 5% count as equal
RATES = ("iops",)  # of the figures with a target, those where more is better
# Where the CPU is the limit, these follow from the count of instructions.
CPU_BOUND = ("iops", "mean_us")


class Results:
    def __init__(self, loads):
        self.loads = loads
        # By load, contender and figure: a value for each round.
        self.samples = {load.name: defaultdict(dict) for load in loads}
        self.checks = {}  # of the method, as cpu.check() returns them

    def add(self, load, contender, figures):
        for figure, value in figures.items():
            self.samples[load.name][contender].setdefault(figure, []).append(
                value)

    def values(self, load, contender, figure):
        return self.samples[load.name].get(contender, {}).get(figure, [])

    def median(self, load, contender, figure):
        values = self.values(load, contender, figure)
        return statistics.median(values) if values else None

    def spread(self, load, contender, figure):
        """Half of the range, as a part of the median. That may be 0: the host
        does nothing while the server uses its own device."""
        values = self.values(load, contender, figure)
        median = statistics.median(values)
        return (max(values) - min(values)) / 2 / median if median else 0

    def _instructions(self, load, contender):
        sides = [self.median(load, contender, f"{side}_instructions")
                 for side in ("host", "server")]
        return None if None in sides else sum(sides)

    def verdict(self, load, target):
        """None if a side of the comparison has not run."""
        def score(value):
            return value if target.figure in RATES else 1 / value

        def scores(name):
            return list(map(score, self.values(load, name, target.figure)))

        ours = scores(target.who)
        if not ours or not all(map(scores, target.rivals)):
            return None
        rival = max(target.rivals, key=lambda r: statistics.median(scores(r)))
        ratio = statistics.median(ours) / statistics.median(scores(rival))
        rounds = [a / b for a, b in zip(ours, scores(rival))]
        costs = [self._instructions(load, name)
                 for name in (target.who, *target.rivals)]
        follows = target.figure in CPU_BOUND and not load.zvol
        cheaper = (min(costs[1:]) / costs[0] if follows and None not in costs
                   else None)

        bar = EQUAL if target.ratio == 1 else target.ratio
        noisy = max(self.spread(load, name, target.figure)
                    for name in (target.who, rival)) > 1 - EQUAL
        # Rounds that all fall on one side need no tie-breaker.
        open_ = noisy and min(rounds) < bar <= max(rounds) and cheaper
        return {"load": load.name, "who": target.who, "against": rival,
                "figure": target.figure, "target": target.ratio,
                "ratio": ratio, "rounds": rounds, "instruction_ratio": cheaper,
                "decided_by": "instructions" if open_ else "medians",
                "met": (cheaper if open_ else ratio) >= bar}

    def verdicts(self):
        found = (self.verdict(load, target)
                 for load in self.loads for target in load.targets)
        return [verdict for verdict in found if verdict]
