# SPDX-License-Identifier: GPL-2.0
"""Each query of the Grafana dashboard finds what the guests have done.

The guests do the same I/O twice, and are scraped after each round. promtool
stores the two scrapes a minute apart, and runs the queries in Prometheus's
engine.
"""

import json
import re
from collections import namedtuple

import pytest

from lab.block import GIB, KIB, MIB
from lab.helpers import fio, wait_for_paths
from lab.image import run
from lab.paths import TOP
from lab.prometheus import PROMTOOL, metrics
from lab.zfs import Pool

pytestmark = [pytest.mark.slow, pytest.mark.one_transport,
              pytest.mark.spoils_guests, pytest.mark.connect(paths=2)]

DASHBOARD = TOP / "tools/integrations/grafana/rbdma.dashboard.json"
RULES = TOP / "tools/integrations/prometheus/rbdma.rules.yml"

REQUESTS, SIZE, IOPS = 30, 8 * KIB, 10
# Rates are taken over the two minutes that have the scrapes in their middle. So
# Prometheus's extrapolation leaves them at exactly one round a minute.
WHEN, RATE_INTERVAL = "90s", "2m"

# The labels of each series that a query returns, and the bounds of its value.
Expected = namedtuple("Expected", "series low high")


def exactly(series, value):
    return Expected(series, value * 0.999, value * 1.001)


def by_op(series):
    return [{**labels, "op": op} for labels in series
            for op in ("read", "write")]


def expectations(destinations):
    """By the title of each panel, and the name of each variable."""
    machines = [{"instance": "nas"}, {"instance": "pve1"}]
    pool = [{"instance": "nas", "pool": "flash"}]
    export = [{"instance": "nas", "export": "vm"}]
    disk = [{"instance": "pve1", "server": "nas", "export": "vm"}]
    paths = [{"instance": "pve1", "server": "nas", "destination": destination}
             for destination in destinations]
    rate = REQUESTS / 60
    expected = {
        "instance": exactly(machines, 1),
        "export": exactly([{"export": "vm"}], 2),
        "Problems": exactly(machines, 0),
        "Pools down": exactly([{}], 0),
        "Paths down": exactly([{}], 0),
        "Disks not live": exactly([{}], 0),
        "Pool free space": Expected(pool, 500 * MIB, 512 * MIB),
        "Pool promised space": exactly(pool, 2 * GIB),
        "Pool commitment": exactly(pool, 4),
        "Disk latency, 99th percentile": Expected(disk, 0.5, 9),
        "Disk time in the network": Expected(disk, 1e-6, 0.3),
        "Disk retries": exactly(disk, 0),
        "Path traffic": Expected(by_op(paths), SIZE / 61, (rate - 0.01) * SIZE),
        "Path time in the network": Expected(paths, 1e-6, 0.3),
        "Path latency, 99th percentile": Expected(paths, 0.5, 9),
    }
    for kind, series in ("Disk", disk), ("Export", export):
        expected |= {
            f"{kind} requests": exactly(by_op(series), rate),
            f"{kind} traffic": exactly(by_op(series), rate * SIZE),
            f"{kind} time throttled": Expected(series, 0.3, 1),
            f"{kind} time in the device": Expected(series, 1e-6, 0.3),
            f"{kind} errors": exactly(series, 0),
            f"{kind} oldest request": exactly(series, 0),
        }
    return expected


def queries():
    """Yields the name, the PromQL and the legend of each of them."""
    dashboard = json.loads(DASHBOARD.read_text())
    for variable in dashboard["templating"]["list"]:
        if variable["type"] == "query":
            selector, label = re.fullmatch(r"label_values\((.*), (\w+)\)",
                                           variable["query"]).groups()
            yield variable["name"], f"count by ({label}) ({selector})", ""
    for panel in dashboard["panels"]:
        if panel["type"] != "row":
            target, = panel["targets"]
            yield panel["title"], target["expr"], target.get("legendFormat", "")


def selector(labels):
    return "{%s}" % ",".join(f'{key}="{text}"' for key, text in labels.items())


def scrape(guests):
    """Adds the label that Prometheus gives to each target."""
    found = {}
    for guest in guests:
        for series, value in metrics(guest).items():
            name, _, labels = series.removesuffix("}").partition("{")
            found[f'{name}{{instance="{guest.name}",{labels}}}'] = value
    return found


def check(query, expected, chosen):
    """promtool wants exact values, so it is asked whether each is in bounds."""
    query = query.replace("$__rate_interval", RATE_INTERVAL)
    query = re.sub(r"\$(instance|export)\b", chosen, query)
    return {"expr": f"(({query}) >= bool {expected.low}) * "
                    f"(({query}) <= bool {expected.high})",
            "eval_time": WHEN,
            "exp_samples": [{"labels": selector(labels), "value": 1}
                            for labels in expected.series]}


def test_each_query_returns_its_series(server, host, tmp_path):
    Pool(server)
    server.run(f"""
        zfs create -o quota=512M tank/flash; zfs create -sV 2G tank/flash/vm
        rbdma pool add flash tank/flash --allow {host.name}
        rbdma export set vm --iops {IOPS}""", timeout=120)
    disk = host.map("nas/vm")
    wait_for_paths(host, "active", "active")
    scrapes = []
    for _ in range(2):
        for op in "write", "read":
            fio(disk, f"--rw=rand{op} --bs={SIZE} --size={REQUESTS * SIZE} "
                "--iodepth=8")
        disk.flush()
        scrapes.append(scrape([server, host]))
    first, last = scrapes

    expected = expectations([path["destination"] for path in
                             host.rbdma("path", "ls", "--json").json()])
    assert sorted(name for name, _, _ in queries()) == sorted(expected)
    checks = []
    for name, query, legend in queries():
        # These paths name no source, and Prometheus drops an empty label.
        assert set(re.findall(r"{{(\w+)}}", legend)) - {"source"} <= \
            set(expected[name].series[0]), name
        checks.append(check(query, expected[name], ".*"))
        if name != "instance":
            checks.append(check(query, Expected([], 0, 0), "other"))
    # JSON is YAML.
    file = tmp_path / "test.yml"
    file.write_text(json.dumps({"tests": [{
        "interval": "1m", "promql_expr_test": checks,
        "input_series": [
            {"series": series, "values": f"{first.get(series, '_')} {value}"}
            for series, value in last.items()]}]}))
    run(PROMTOOL, "test", "rules", file)

    # The alerts are tested on series that are made up, so those have to exist.
    used = set(re.findall(r"\brbdma_\w+", RULES.read_text()))
    assert used and not used - {series.split("{")[0] for series in last}
