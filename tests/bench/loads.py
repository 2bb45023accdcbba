# SPDX-License-Identifier: GPL-2.0
"""What is measured, on whom, and the ratio that rbdma aims for."""

from dataclasses import dataclass, replace

DISKS = 20
MANY = tuple(range(DISKS))
CACHED = DISKS  # the one null_blk with a volatile cache
LARGE_ZVOL = DISKS  # the one zvol that the host's replay log cannot hold

PEERS = ("nvme-rdma", "rnbd")
MAIN = ("rbdma", *PEERS)
CONTEXT = ("iser", "local")
PLAIN_TCP = "rbdma-tcp-plain"
TCP = (PLAIN_TCP, "rbdma-tcp", "nvme-tcp")
MODES = ("rbdma-detect", "rbdma-write-through")
TWO_LINKS = "rbdma-two-links"
RAW = "ib_write_bw"

# Each is a qdisc for both ends of a link.
CLEAR = "pfifo limit 10000"
SHAPED = "tbf rate 40mbit burst 16k limit 8m"
LOSSY = "netem limit 10000 loss 0.1%"

VM = "vm"  # a pattern that fio.py makes up


@dataclass(frozen=True)
class Job:
    """One fio thread for each entry of "disks", each with that depth.

    In the pattern VM, "kib" and "depth" are the largest that occur.
    """

    pattern: str
    kib: int
    depth: int
    disks: tuple = (0,)
    options: str = ""


@dataclass(frozen=True)
class Target:
    """How many times better "who" is to be than the best of "rivals"."""

    ratio: float
    figure: str = "iops"
    rivals: tuple = PEERS
    who: str = "rbdma"


@dataclass(frozen=True)
class Load:
    """The figures are those of the first job. The others run beside it."""

    name: str
    jobs: tuple
    targets: tuple = ()
    contenders: tuple = MAIN
    link: str = CLEAR
    periods: int = 1  # slow I/O needs longer for as many samples
    zvol: bool = False  # the disks are zvols, and not null_blk

    def has_cache(self):
        return self.zvol or CACHED in self.jobs[0].disks

    def countable(self):
        """Whether costs can be put down to the first job's I/O."""
        return len(self.jobs) == 1 and self.link == CLEAR


def cheaper(server=1):
    return Target(server, "server_cpu"), Target(1, "host_cpu")


def plain(name, job, others=(), speed=Target(1), server=1):
    return Load(name, (job,), (speed, *cheaper(server)), MAIN + others)


def deep(name, pattern, others=()):
    return plain(name, Job(pattern, 4, 32), others, Target(2), server=2)


def shallow(name, pattern, depth, others=()):
    return plain(f"{name}-depth-{depth}", Job(pattern, 4, depth), others,
                 Target(1, "mean_us"))


def shaped(name, job):
    return Load(f"{name}-shaped", (job,), (
        Target(1), Target(0.95, rivals=(RAW,)),
        Target(1.8, rivals=("rbdma",), who=TWO_LINKS),
    ), (*MAIN, RAW, TWO_LINKS), SHAPED)


def beside(pattern):
    return Load(f"4k-beside-1m-{pattern}",
                (Job("randread", 4, 1), Job(pattern, 1024, 4, (1,))),
                (Target(1, "p99_us"),), periods=2)


def zvol(name, job, periods, targets=(Target(1),)):
    return Load(f"zvol-{name}", (job,), (*targets, *cheaper()),
                (*MAIN, "nvme-tcp"), periods=periods, zvol=True)


def unsynced(name, pattern, kib, depth):
    """Its turns are long, so that they span several of ZFS's txgs."""
    return zvol(name, Job(pattern, kib, depth, (LARGE_ZVOL,)), 6,
                (Target(1), Target(1 / 1.1, "pool_bytes")))


def synced(depth):
    # A thread waits for its fsync, so that depth takes as many threads.
    fsync = Job("randwrite", 4, 1, (0,) * depth, "--fsync=1")
    dsync = Job("randwrite", 4, depth, options="--sync=dsync")
    return (zvol(f"fsync-depth-{depth}", fsync, 2),
            zvol(f"dsync-depth-{depth}", dsync, 2))


def with_tcp(load, ratio=1, figure="iops"):
    """Add the contenders over TCP. Only plain TCP has an aim."""
    target = Target(ratio, figure, ("nvme-tcp",), PLAIN_TCP)
    return replace(load, targets=(*load.targets, target),
                   contenders=tuple(dict.fromkeys(load.contenders + TCP)))


LARGE = {f"{size}-{pattern}": Job(pattern, kib, depth)
         for size, kib, depth in (("128k", 128, 8), ("1m", 1024, 4))
         for pattern in ("read", "write")}

LOADS = [
    with_tcp(deep("4k-read", "randread", CONTEXT), 2),
    with_tcp(deep("4k-write", "randwrite"), 2),
    deep("4k-mix", "randrw"),
    with_tcp(plain("4k-mix-20-disks", Job("randrw", 4, 2, MANY), server=2), 2),
    plain("16k-write", Job("randwrite", 16, 32)),
    with_tcp(shallow("4k-read", "randread", 1, CONTEXT), figure="mean_us"),
    with_tcp(shallow("4k-write", "randwrite", 1), figure="mean_us"),
    *(shallow("4k-mix", "randrw", depth) for depth in (2, 4, 8)),
    *(with_tcp(plain(name, job, CONTEXT if name == "128k-read" else ()))
      for name, job in LARGE.items()),
    beside("read"),
    beside("write"),
    plain("4k-write-cached", Job("randwrite", 4, 32, (CACHED,)), MODES),
    plain("128k-write-cached", Job("write", 128, 8, (CACHED,))),
    # Over rxe, RNBD soon loses its connection on this link, and so does NVMe-oF
    # if it reads. That would say nothing about a card.
    Load("4k-write-lossy", (Job("randwrite", 4, 32),),
         (Target(1, "p99.9_us", ("nvme-rdma",)),),
         ("rbdma", "nvme-rdma", "nvme-tcp"), LOSSY, periods=5),
    *(shaped(name, job) for name, job in LARGE.items()),
    Load("uneven-depths", (Job("randwrite", 4, 32),
                           Job("randwrite", 4, 128, (1,))),
         link=SHAPED, periods=3),
    Load("uneven-sizes", (Job("randread", 16, 32), Job("read", 128, 32, (1,))),
         link=SHAPED, periods=3),
    unsynced("16k-write", "randwrite", 16, 32),
    unsynced("256k-write", "write", 256, 8),
    *synced(1),
    *synced(8),
    with_tcp(zvol("vms", Job(VM, 64, 4, MANY), 5,
                  (Target(1.5), Target(1, "p99_us"))), 1.5),
]

CHECK = Load("check", (Job("randread", 4, 32),))
