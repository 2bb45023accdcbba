# SPDX-License-Identifier: GPL-2.0
"""In a guest: direct I/O from many buffers that are only 512-byte aligned."""

import mmap
import os
import random
import sys

SECTOR = 512
SLOT = 64 * SECTOR


def buffers(rng, count):
    memory = memoryview(mmap.mmap(-1, count * SLOT))
    starts = [slot * SLOT + rng.randrange(8) * SECTOR
              for slot in rng.sample(range(count), count)]
    return memory, starts


def main():
    rng = random.Random(1)
    disk = os.open(sys.argv[1], os.O_RDWR | os.O_DIRECT)
    for count in (1, 2, 7, 64, 300):
        sizes = [rng.randint(1, 56) * SECTOR for _ in range(count)]
        offset = rng.randrange(4096) * SECTOR
        sent, read = ([memory[start:start + size]
                       for start, size in zip(starts, sizes)]
                      for memory, starts in (buffers(rng, count),
                                             buffers(rng, count)))
        for piece in sent:
            piece[:] = rng.randbytes(len(piece))
        assert os.pwritev(disk, sent, offset) == sum(sizes)
        assert os.preadv(disk, read, offset) == sum(sizes)
        assert b"".join(sent) == b"".join(read), f"{count} buffers"


if __name__ == "__main__":
    main()
