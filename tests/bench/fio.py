# SPDX-License-Identifier: GPL-2.0
"""One run of fio, and the figures in its report."""

import contextlib
import json

from lab.errors import LabError

COMMON = ("--thread --direct=1 --ioengine=libaio --norandommap --rwmixread=70 "
          "--clocksource=clock_gettime --unified_rw_reporting=mixed "
          "--lat_percentiles=1 --group_reporting --output-format=json")


def command(contender, load, extent):
    """The options in "extent" say when the jobs are to stop."""
    words = [f"fio {COMMON} {extent}"]
    for job in load.jobs:
        # Like VMs, each disk has a thread of its own, which cannot batch
        # across disks.
        for disk in job.disks:
            words += [f"--name={disk} --filename={contender.disks[disk]}",
                      f"--rw={job.pattern} --bs={job.kib}k",
                      f"--iodepth={job.depth}",
                      "--new_group" if disk == job.disks[0] else ""]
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
    return [job["mixed"] for job in jobs]


def timed(contender, load, seconds):
    first, *others = run(contender, load, f"--time_based --runtime={seconds}")
    latency = first["lat_ns"]["percentile"]
    figures = {"iops": first["iops"],
               "mib_per_s": first["bw_bytes"] / 2**20,
               "p50_us": latency["50.000000"] / 1000,
               "p99_us": latency["99.000000"] / 1000}
    if others:
        figures["other_mib_per_s"] = others[0]["bw_bytes"] / 2**20
    return figures


def counted(contender, load, each):
    """Does "each" I/Os on each disk, and returns how many that made."""
    job, = load.jobs
    report, = run(contender, load, f"--io_size={each * job.kib}k")
    return report["total_ios"]
