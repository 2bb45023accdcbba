# SPDX-License-Identifier: GPL-2.0
"""Fails the allocations that rbdma makes, or has the kernel make for it."""

from lab.cable import DRIVERS

SLAB, PAGES = "failslab", "fail_page_alloc"
MODULE_AREA = (0xffffffffa0000000, 0xffffffffff000000)
# The allocator's own stack frames, and that of its caller.
FRAMES = 4
PLENTY = 1 << 30
# Pages are taken in long loops, so only some of them get a turn.
SKIPPED = {SLAB: 0, PAGES: 22}


def driver_code(guest):
    """What soft RDMA allocates for itself, as for each packet, is not ours."""
    sections = f"/sys/module/{DRIVERS[guest.lab.transport]}/sections"
    words = guest.run(f"cd {sections}; cat .text .exit.text").stdout.split()
    return [int(word, 16) for word in words]


def gcov_code(guest):
    """Nor is what gcov allocates when a module is loaded."""
    lines = guest.run("grep -m1 -A1 ' __gcov_init$' /proc/kallsyms").stdout
    return [int(line.split()[0], 16) for line in lines.splitlines()]


class Injector:
    """It reaches `depth` calls deep into the kernel, but not into `spared`."""

    def __init__(self, guest, kind, depth, spared=driver_code):
        self.guest = guest
        self._skipped = SKIPPED[kind]
        self._directory = f"/sys/kernel/debug/{kind}"
        start, end = spared(guest)
        assert start < end
        self._set(probability=0, verbose=0, ignore_gfp_wait=0,
                  stacktrace_depth=FRAMES + depth,
                  require_start=MODULE_AREA[0], require_end=MODULE_AREA[1],
                  reject_start=start, reject_end=end)
        if kind == PAGES:
            self._set(min_order=0, ignore_gfp_highmem=0)

    def _script(self, **values):
        return f"cd {self._directory}\n" + "".join(
            f"echo {value} >{name.replace('_', '-')}\n"
            for name, value in values.items())

    def _set(self, **values):
        self.guest.run(self._script(**values))

    def _get(self, *names, **first):
        script = self._script(**first) + "".join(
            f"read -r n <{name}; echo $n\n" for name in names)
        return list(map(int, self.guest.run(script).stdout.split()))

    def start(self, times, percent=100, space=0):
        """Allocations pass as long as they total less than `space`."""
        self._set(times=times, space=space, probability=percent)

    def left(self):
        return self._get("times")[0]

    def stop(self):
        """Return what is left of the space, and of the times."""
        return self._get("space", "times", probability=0)

    def each_in_turn(self):
        """
        Yield a function that makes a call with one allocation failing: none
        at first, and then each from the last to the first. The space that one
        call has used up before its fault is just too little for the next.
        """
        def call(function):
            nonlocal space
            self.start(times=1, space=space)
            try:
                return function()
            finally:
                unused, times = self.stop()
                space -= unused + self._skipped * (not times)
                self.faults += not times

        space = PLENTY
        self.faults = 0
        while space > 0:
            yield call
