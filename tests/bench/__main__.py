# SPDX-License-Identifier: GPL-2.0
"""Measure rbdma beside its peers, in two guests or on two real machines."""

import argparse
import contextlib
import fnmatch
import ipaddress
import re
import sys
from pathlib import Path

from lab.errors import LabError
from lab.paths import BUILD

from . import contenders, costs, cpu, fio, raw, report, sites
from .loads import (CHECK, CLEAR, CONTEXT, LOADS, LOSSY, MODES, PEERS, RAW,
                    SHAPED, TCP, TWO_LINKS)
from .results import Results
from .zvols import Zvols

OTHERS = (*PEERS, *TCP, *CONTEXT, *MODES, TWO_LINKS, RAW)
PASSES = ("speed", "traffic", "instructions", "check")
COUNTING = {"instructions", "check"}


def link(text):
    host, server = map(ipaddress.IPv4Address, text.split(","))
    return str(server), str(host)


def positive(text):
    if int(text) < 1:
        raise ValueError
    return int(text)


def zfs_property(text):
    if not re.fullmatch(r"\w+=[\w.-]+", text):
        raise ValueError
    return text


def parse():
    parser = argparse.ArgumentParser(prog="bench", description=__doc__)
    add = parser.add_argument
    add("--loads", nargs="+", default=["*"], metavar="PATTERN",
        help=f"any of {', '.join(load.name for load in LOADS)}")
    add("--without", nargs="+", default=[], choices=OTHERS, metavar="NAME",
        help=f"leave out any of {', '.join(OTHERS)}")
    add("--passes", nargs="+", default=PASSES, choices=PASSES)
    add("--rounds", type=positive, default=5)
    add("--seconds", type=positive, default=2, help="of each turn")
    add("--zfs", nargs="+", type=zfs_property, default=[],
        metavar="PROPERTY=VALUE",
        help="for all zvols, such as volthreading=off or logbias=throughput")
    add("--out", type=Path, default=BUILD / "bench", metavar="DIRECTORY")
    add("--server", metavar="SHELL", help='such as "ssh root@nas"')
    add("--host", metavar="SHELL", help='such as "ssh root@pve1"')
    add("--link", type=link, action="append", metavar="HOST,SERVER",
        help="the machines' IPv4 addresses on the fabric; once or twice")
    options = parser.parse_args()

    real = [options.server, options.host, options.link]
    if any(real) and not all(real):
        parser.error("real machines need --server, --host and --link")
    if options.link and len(options.link) < 2:
        options.without.append(TWO_LINKS)
    for pattern in options.loads:
        if not fnmatch.filter([load.name for load in LOADS], pattern):
            parser.error(f"no load matches {pattern}")
    return options


def progress(*words):
    print(*words, file=sys.stderr, flush=True)


def time_turn(site, contender, load, seconds):
    if not load.zvol:
        return fio.timed(contender, load, seconds)
    before = site.zvols.sync()
    figures = fio.timed(contender, load, seconds)
    stored = site.zvols.sync() - before
    site.zvols.settle(contender, load)
    return dict(figures, pool_bytes=stored / figures["bytes_written"])


def time_load(site, everyone, load, names, options, results):
    """Time the contenders in turns. Each round starts with another one."""
    seconds = options.seconds * load.periods
    if load.zvol:
        # Or the first contender alone would find ZFS's cache cold.
        time_turn(site, everyone["rbdma"], load, seconds)
    # Where the wire sets the pace there is little noise.
    for number in range(options.rounds // 2 + 1 if load.link == SHAPED else
                        options.rounds):
        first = number % len(names)
        for name in names[first:] + names[:first]:
            if name == RAW:
                figures = raw.write_bandwidth(site, load, seconds * max(
                    results.values(load, "rbdma", "mib_per_s")))
            else:
                with everyone[name].turn():
                    figures = time_turn(site, everyone[name], load, seconds)
            results.add(load, name, figures)
            progress(load.name, name, *(
                f"{figure}={figures[figure]:.2f}" for figure in
                ("iops", "pool_bytes") if figure in figures))


def count_loads(everyone, plan, read, results):
    for load, names in plan.items():
        for name in names if load.countable() else ():
            with everyone[name].turn():
                figures = costs.per_io(everyone[name], load, read)
            results.add(load, name, figures)
            progress(load.name, name, *(
                f"{figure}={value:.2f}" for figure, value in figures.items()))


def profile_load(meter, everyone, load, names, options, results):
    directory = options.out / "profiles"
    directory.mkdir(parents=True, exist_ok=True)
    if load.zvol:
        # This only warms ZFS's cache, as in time_load().
        meter.with_sync(everyone["rbdma"], load)
    for name in names:
        with everyone[name].turn():
            if load.zvol:
                windows, whole = (), meter.with_sync(everyone[name], load)
            else:
                windows, whole = meter.steady(everyone[name], load)
        # A median would drop the window in which a replay log is emptied.
        for profiles in [whole] if load.has_cache() else windows:
            results.add(load, name, cpu.figures(profiles))
        for side, profile in whole.items():
            (directory / f"{load.name}.{name}.{side}.txt").write_text(
                profile.text())
        progress(load.name, name, *(
            f"{figure}={value:.0f}"
            for figure, value in cpu.figures(whole).items()))


def connect(site, stack, plan, options):
    numbers = sorted({disk for load in (CHECK, *plan) for job in load.jobs
                      for disk in job.disks})
    if any(load.zvol for load in plan):
        site.zvols = Zvols(site.server, numbers, options.zfs)
        site.devices.update(site.zvols.paths)
    fio.install_traces(site.host, plan)
    return contenders.connect(site, stack, {"rbdma"}.union(*plan.values()),
                              numbers)


def measure(site, plan, passes, options, results):
    with contextlib.ExitStack() as stack:
        progress("Connecting the contenders.")
        everyone = connect(site, stack, plan, options)
        progress("Measuring.")
        if "speed" in passes:
            # An emulator is slow the first time through any code.
            for contender in everyone.values():
                fio.timed(contender, CHECK, 1)
            for load, names in plan.items():
                site.shape(load.link)
                time_load(site, everyone, load, names, options, results)
            site.shape(CLEAR)
        if "traffic" in passes:
            with costs.traffic(site) as read:
                count_loads(everyone, plan, read, results)
        meter = cpu.Meter(site) if passes & COUNTING else None
        if "instructions" in passes:
            for load in filter(lambda load: load.countable(), plan):
                profile_load(meter, everyone, load, plan[load], options,
                             results)
        if "check" in passes:
            results.checks = cpu.check(site, meter, everyone["rbdma"])


def describe(site, options):
    sides = {side: {"kernel": machine.run("uname -r").stdout.strip(),
                    "cpus": int(machine.run("nproc").stdout),
                    "device": site.device(machine)[0]}
             for side, machine in site.sides().items()}
    return {"rounds": options.rounds, "seconds": options.seconds,
            "zfs": options.zfs, **sides}


def main():
    options = parse()
    plan = {load: [n for n in load.contenders if n not in options.without]
            for load in LOADS
            if any(fnmatch.fnmatch(load.name, p) for p in options.loads)}
    results = Results(list(plan))
    zvols = {load: plan.pop(load) for load in list(plan) if load.zvol}
    lossy = {load: plan.pop(load) for load in list(plan) if load.link == LOSSY}
    # Counting instructions distorts a guest's clock, ZFS is never quite idle,
    # and loss can break a connection. So each has its own boot.
    asked = set(options.passes)
    boots = [(plan, asked - COUNTING)]
    if not options.server:
        boots += [(zvols, asked & {"speed"}), (plan, asked & COUNTING),
                  (zvols, asked & {"instructions"}), (lossy, asked & {"speed"})]
    if not any(map(all, boots)):
        raise LabError("those loads and passes give nothing to measure here")

    for loads, passes in filter(all, boots):
        with (contextlib.nullcontext(
                sites.machines(options.server, options.host, options.link))
              if options.server else
              sites.guests(bool(passes & COUNTING))) as site:
            method = describe(site, options)
            try:
                measure(site, loads, passes, options, results)
            finally:
                tables = report.write(results, method, options.out)
    print(f"{tables}These tables, the samples and a plot are in {options.out}.")


try:
    main()
except LabError as error:
    sys.exit(f"bench: {error}")
