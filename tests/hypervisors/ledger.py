# SPDX-License-Identifier: GPL-2.0
"""A writer after which every single acknowledged write can be checked."""

from lab.helpers import BLOCK
from lab.waiting import wait_until

SCRIPT = """n=0; rm -f /tmp/ledger.stop; echo 0 >/tmp/ledger
while [ ! -e /tmp/ledger.stop ]; do
    for disk in {disks}; do
        printf '%-{block}d' $n | dd of=$disk bs={block} seek=$n \
            iflag=fullblock oflag=direct conv=notrunc status=none
    done
    n=$((n + 1)); echo $n >>/tmp/ledger; sleep {pause}
done"""


def entries(count):
    return b"".join(b"%-*d" % (BLOCK, n) for n in range(count))


def length(disk, most):
    """How many entries the disk has. Nothing may follow them."""
    data = disk.read(0, most * BLOCK).rstrip(b"\0")
    assert data == entries(len(data) // BLOCK)
    return len(data) // BLOCK


class Ledger:
    """Writes block N with the number N, to each disk in turn. It never
    flushes, and ends at the first error."""

    def __init__(self, *disks, pause=0.3):
        self._disks, self._host, self._pause = disks, disks[0].guest, pause

    def __enter__(self):
        self._job = self._host.start(SCRIPT.format(
            disks=" ".join(map(str, self._disks)), block=BLOCK,
            pause=self._pause))
        self.wait_for_more()
        return self

    def __exit__(self, kind, *_):
        if kind is None:
            self.wait_for_more()
            self._host.run("touch /tmp/ledger.stop")
            self._job.wait()
            self.count = self._written()
            for disk in self._disks:
                assert length(disk, self.count + 1) == self.count

    def _written(self):
        assert self._job.running() or self._job.wait()
        return int(self._host.run("tail -1 /tmp/ledger", False).stdout or 0)

    def wait_for_more(self):
        goal = self._written() + 2
        wait_until(lambda: self._written() >= goal, "the ledger to grow", 90)
