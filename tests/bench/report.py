# SPDX-License-Identifier: GPL-2.0
"""The results as tables in reStructuredText, as JSON and as a plot."""

import json
import subprocess

from .loads import MAIN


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
        ["load", "who", "against", "aim", "ratio", "rounds", "instr.", "met"],
        [[v["load"], v["who"], v["against"], f"{v['target']:g}",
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
    return table(
        ["load", "contender", "IOPS", "spread", "MiB/s", "p50 ms", "p99 ms",
         "beside"],
        [[load.name, name, number(get("iops"), int(get("iops") < 100)),
          f"{results.spread(load, name, 'iops'):.0%}",
          number(get("mib_per_s"), 2), number(get("p50_us"), 3, 1000),
          number(get("p99_us"), 3, 1000), number(get("other_mib_per_s"), 2)]
         for load, name, get in rows_with(results, "iops")])


def costs(results):
    def sides(get, figure, *form):
        return " + ".join(number(get(f"{side}_{figure}"), *form)
                          for side in ("host", "server")).strip(" +")

    return table(
        ["load", "contender", "packets", "work requests", "doorbells",
         "1000 instr."],
        [[load.name, name, number(get("packets"), 1),
          sides(get, "work_requests", 2), sides(get, "doorbells", 2),
          sides(get, "instructions", 1, 1000)]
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


def plot(results, path):
    """Bars for the medians and lines for the ranges, with rbdma's at 1."""
    rows = []
    for load in results.loads:
        scale = results.median(load, "rbdma", "iops")
        if scale and len(load.jobs) == 1:
            rows.append(load.name)
            for name in MAIN:
                values = results.values(load, name, "iops") or [0]
                middle = results.median(load, name, "iops") or 0
                rows[-1] += "".join(f" {value / scale}" for value in
                                    (middle, min(values), max(values)))
    if not rows:
        return
    bars = ", ".join(f"$data using {3 * n + 2}:{3 * n + 3}:{3 * n + 4}:xtic(1) "
                     f"title '{name}'" for n, name in enumerate(MAIN))
    path.write_bytes(subprocess.run(
        ["gnuplot"], check=True, stdout=subprocess.PIPE, input="\n".join([
            "set terminal svg size 1000,500 background 'white' noenhanced",
            "set style data histograms; set style histogram errorbars gap 1",
            "set style fill solid; set xtics rotate by -40; set grid ytics",
            "set ylabel 'IOPS, relative to rbdma'; set yrange [0:]",
            "set key outside", "$data << END", *rows, "END", f"plot {bars}\n",
        ]).encode()).stdout)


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
