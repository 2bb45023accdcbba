# SPDX-License-Identifier: GPL-2.0
"""One run of fio, and the figures in its report."""

import contextlib
import json
import random

from lab.errors import LabError

from .loads import VM

COMMON = ("--thread --direct=1 --ioengine=libaio --norandommap --rwmixread=70 "
          "--clocksource=clock_gettime --unified_rw_reporting=both "
          "--lat_percentiles=1 --group_reporting --output-format=json")
TRACES = "/tmp/bench-trace"
VM_DISK_KIB = 8 * 1024
VM_IOS_PER_DEPTH = 600


def vm_depth(job, thread):
    return 1 + thread % job.depth


def vm_trace(job, thread):
    """Return what one VM does, the same each time, as an I/O log for fio.

    fio's own --fsync=16 would sync again after each read that follows the 16th
    write, which makes three times as many.
    """
    choices = random.Random(thread)
    lines, writes = ["add", "open"], 0
    for _ in range(VM_IOS_PER_DEPTH * vm_depth(job, thread)):
        kib = choices.randrange(4, job.kib + 1, 4)
        start = choices.randrange(0, VM_DISK_KIB - kib + 1, 4)
        verb = "read" if choices.random() < 0.7 else "write"
        lines.append(f"{verb} {start * 1024} {kib * 1024}")
        writes += verb == "write"
        if verb == "write" and writes % 16 == 0:
            lines.append("sync 0 0")
    return "fio version 2 iolog\n" + "".join(
        f"disk {line}\n" for line in (*lines, "close"))


def install_traces(host, loads):
    for job in {job for load in loads for job in load.jobs}:
        for thread in range(len(job.disks) if job.pattern == VM else 0):
            host.put(f"{TRACES}.{thread}", vm_trace(job, thread))


def thread_options(job, thread, device):
    if job.pattern == VM:
        # All stop with the first that runs out, so that none runs on alone.
        return (f"--read_iolog={TRACES}.{thread} --replay_redirect={device} "
                f"--iodepth={vm_depth(job, thread)} --exitall")
    return (f"--filename={device} --rw={job.pattern} --bs={job.kib}k "
            f"--iodepth={job.depth} {job.options}")


def command(contender, load, extent):
    """The options in "extent" say when the jobs are to stop."""
    words = [f"fio {COMMON} {extent}"]
    for job in load.jobs:
        # Like VMs, each disk has a thread of its own, which cannot batch
        # across disks.
        for thread, disk in enumerate(job.disks):
            words += [f"--name={disk}", "" if thread else "--new_group",
                      thread_options(job, thread, contender.disks[disk])]
    return " ".join(words)


@contextlib.contextmanager
def running(contender, load):
    """Yield the job of a fio that runs until the "with" block ends."""
    job = contender.host.start(
        f"exec {command(contender, load, '--time_based --runtime=1d')}")
    try:
        yield job
    finally:
        job.kill()
    job.wait(check=False, timeout=300)


def run(contender, load, extent):
    """Return a report for each job."""
    text = contender.host.run(command(contender, load, extent),
                              timeout=600).stdout
    jobs = json.loads(text[text.index("{"):])["jobs"]
    if any(job["error"] or not job["mixed"]["total_ios"] for job in jobs):
        raise LabError(f"{load.name} failed:\n{text}")
    return [dict(job["mixed"], written=job["write"]["io_bytes"])
            for job in jobs]


def timed(contender, load, seconds):
    first, *others = run(contender, load, f"--time_based --runtime={seconds}")
    latency = first["lat_ns"]
    figures = {"iops": first["iops"],
               "mib_per_s": first["bw_bytes"] / 2**20,
               "bytes_written": first["written"],
               "mean_us": latency["mean"] / 1000}
    for rank in (50, 99, 99.9):
        figures[f"p{rank}_us"] = latency["percentile"][f"{rank:f}"] / 1000
    if others:
        figures["other_mib_per_s"] = others[0]["bw_bytes"] / 2**20
    return figures


def counted(contender, load, each):
    """Does "each" I/Os on each disk, and returns how many that made."""
    job, = load.jobs
    report, = run(contender, load, f"--io_size={each * job.kib}k")
    return report["total_ios"]
