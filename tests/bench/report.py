# SPDX-License-Identifier: GPL-2.0
"""The results as tables in reStructuredText, as JSON and as a plot."""

import json
import subprocess

from .loads import PEERS
from .results import EQUAL


def table(header, rows):
    if not rows:
        return ""
    widths = [max(map(len, column)) for column in zip(header, *rows)]
    rule = ["=" * width for width in widths]
    return "".join(
        " ".join(map(str.ljust, row, widths)).rstrip() + "\n"
        for row in (rule, header, rule, *rows, rule)) + "\n"


def number(value, digits=0, unit=1):
    return "" if value is None else f"{value / unit:z.{digits}f}"


def targets(results):
    return table(
        ["load", "figure", "who", "against", "aim", "ratio", "rounds", "instr.",
         "met"],
        [[v["load"], v["figure"], v["who"], v["against"], f"{v['target']:.2g}",
          f"{v['ratio']:.2f}", f"{min(v['rounds']):.2f}-{max(v['rounds']):.2f}",
          number(v["instruction_ratio"], 2),
          ("yes" if v["met"] else "no") +
          (", by instr." if v["decided_by"] == "instructions" else "")]
         for v in results.verdicts()])


def rows_with(results, figure):
    for load in results.loads:
        for name in load.contenders:
            if results.values(load, name, figure):
                yield load, name, {
                    key: results.median(load, name, key)
                    for key in results.samples[load.name][name]}.get


def speeds(results):
    times = ("mean", "p50", "p99", "p99.9")
    return table(
        ["load", "contender", "IOPS", "spread", "MiB/s",
         *(f"{time} ms" for time in times), "beside", "pool bytes"],
        [[load.name, name, number(get("iops"), int(get("iops") < 100)),
          f"{results.spread(load, name, 'iops'):.0%}",
          number(get("mib_per_s"), 2),
          *(number(get(f"{time}_us"), 3, 1000) for time in times),
          number(get("other_mib_per_s"), 2), number(get("pool_bytes"), 2)]
         for load, name, get in rows_with(results, "iops")])


def costs(results):
    def sides(get, figure):
        return " + ".join(number(get(f"{side}_{figure}"), 2)
                          for side in ("host", "server")).strip(" +")

    return table(
        ["load", "contender", "packets", "work requests", "doorbells"],
        [[load.name, name, number(get("packets"), 1),
          sides(get, "work_requests"), sides(get, "doorbells")]
         for load, name, get in rows_with(results, "packets")])


def cpu(results):
    def side(load, name, get, prefix):
        return [number(get(f"{prefix}_cpu")),
                f"{results.spread(load, name, f'{prefix}_cpu'):.0%}",
                number(get(f"{prefix}_driver")),
                number(get(f"{prefix}_instructions"))]

    return table(
        ["load", "contender",
         *(title for prefix in ("host", "server") for title in
           (f"{prefix} CPU", "spread", "in verbs", "with card"))],
        [[load.name, name, *side(load, name, get, "host"),
          *side(load, name, get, "server")]
         for load, name, get in rows_with(results, "host_cpu")])


def checks(results):
    return table(
        ["known cost", "added", "found", "error"],
        [[name, number(check["added"]), number(check["found"]),
          f"{check['error']:z.1%}"] for name, check in results.checks.items()])


PANELS = {"speed or latency": ("iops", "mean_us", "p99_us", "p99.9_us"),
          "server CPU": ("server_cpu",), "host CPU": ("host_cpu",),
          "bytes to the pool": ("pool_bytes",)}
COLOURS = {"win": 0x1b7837, "equal": 0x707070, "loss": 0xc51b1b}


def plot_point(row, verdict):
    ratio = verdict["ratio"]
    colour = ("loss" if ratio < EQUAL else
              "win" if ratio > 1 / EQUAL else "equal")
    return (f"{ratio} {row} {min(ratio, *verdict['rounds'])} "
            f"{max(ratio, *verdict['rounds'])} {COLOURS[colour]}")


def plot(results, path):
    """Draw each ratio to the better peer, with the range of its rounds."""
    verdicts = [v for v in results.verdicts() if v["against"] in PEERS]
    rows, panels = {}, {}
    for verdict in verdicts:
        label, figure = verdict["load"], verdict["figure"]
        if figure.endswith("_us") and figure != "mean_us":
            label += f", {figure.removesuffix('_us')}"
        title, = (title for title in PANELS if figure in PANELS[title])
        panels.setdefault(title, []).append(
            plot_point(rows.setdefault(label, len(rows)), verdict))
    if not rows:
        path.unlink(missing_ok=True)
        return

    reach = 1.1 * max(2, *(max(v["ratio"], 1 / v["ratio"]) for v in verdicts))
    height = 120 + 20 * len(rows)
    labels = ", ".join(f"'{label}' {row}" for label, row in rows.items())
    script = [
        f"set terminal svg size 1000,{height} background 'white' noenhanced",
        f"set multiplot layout 1,{len(panels)} spacing 0.02 margins "
        f"0.2,0.98,{40 / height},{1 - 70 / height} title 'How many times "
        "better rbdma is than the better of NVMe-oF and RNBD'",
        f"set logscale x 2; set xrange [{1 / reach}:{reach}]; set grid",
        f"set yrange [{len(rows) - 0.5}:-0.5]; set ytics ({labels}); unset key",
        "set arrow from 1,graph 0 to 1,graph 1 nohead"]
    for title in filter(panels.get, PANELS):
        script += [
            "$data << END", *panels[title], "END", f"set title '{title}'",
            "plot $data using 1:2:3:4:5 with xerrorbars pointtype 7 "
            "pointsize 0.6 linecolor rgb variable",
            "set ytics 1 format ''"]
    path.write_bytes(subprocess.run(
        ["gnuplot"], check=True, stdout=subprocess.PIPE,
        input="\n".join([*script, "unset multiplot\n"]).encode()).stdout)


def write(results, method, directory):
    """Returns the tables."""
    text = "".join(part(results)
                   for part in (targets, speeds, costs, cpu, checks))
    directory.mkdir(parents=True, exist_ok=True)
    (directory / "bench.txt").write_text(text)
    (directory / "bench.json").write_text(json.dumps({
        "method": method, "targets": results.verdicts(),
        "checks": results.checks, "samples": results.samples,
    }, indent=1) + "\n")
    plot(results, directory / "bench.svg")
    return text
