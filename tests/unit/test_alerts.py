# SPDX-License-Identifier: GPL-2.0
"""Each alert fires when it should, and stays quiet in the nearest good case.

Series are in promtool's notation, with a sample each minute: "1x9" is ten
ones, and "0+5x9" goes up by five.
"""

import json
import re
import subprocess
from collections import namedtuple

import pytest

from lab.paths import TOP

RULES = TOP / "tools/integrations/prometheus/rbdma.rules.yml"
DISK = 'server="nas",export="vm"'
PATH = 'server="nas",source="",destination="192.0.2.1:7471"'
NEXUS = 'host="pve1",export="vm"'

UP = f"disk_up{{{DISK}}}"
FAILED = f"disk_failed{{{DISK}}}"
STALLED = f"disk_stalled_seconds{{{DISK}}}"
FAILING = f"disk_failing{{{DISK}}}"
ERRORS = f'disk_errors_total{{{DISK},op="write"}}'
RETRIES = f"disk_retries_total{{{DISK}}}"
REPLAYED = f"disk_replayed_writes_total{{{DISK}}}"
SERVER_UP = 'server_up{server="nas"}'
PATH_UP = f"path_up{{{PATH}}}"
LISTENER_UP = 'listener_up{address="192.0.2.1:7471"}'
EXPORT_UP = 'export_up{export="vm"}'
STOPPED = 'export_stopped{export="vm"}'
EXPORT_ERRORS = f'export_errors_total{{{NEXUS},op="write"}}'
EXPORT_STALLED = f"export_stalled_seconds{{{NEXUS}}}"
EXPORT_FAILING = f"export_failing{{{NEXUS}}}"
WRITER = f"export_writer{{{NEXUS}}}"
CONNECTED = 'host_connected{host="pve1"}'
POOL = 'pool="flash"'
POOL_UP = f"pool_up{{{POOL}}}"
AVAILABLE = f"pool_available_bytes{{{POOL}}}"
GB = 10**9

NO, YES = "0x40", "1x40"
# These two end at the minute that is looked at.
JUST_NO, JUST_YES = "1x38 0 0", "0x38 1 1"


def latencies(op, slow):
    """A hundred requests a minute, of which so many take over 2 s."""
    name = f'disk_request_duration_seconds_bucket{{{DISK},op="{op}",le="%s"}}'
    fast = f"0+{100 - slow}x40"
    return {name % "0.001024": fast, name % "2.097152": fast,
            name % "4.194304": "0+100x40", name % "+Inf": "0+100x40"}


def space(available, promised):
    """A pool of 100 GB that stays as it is. The arguments are in GB too."""
    sizes = {"used": 100 - available, "available": available,
             "promised": promised}
    return {f"pool_{name}_bytes{{{POOL}}}": f"{size * GB}x40"
            for name, size in sizes.items()}


Case = namedtuple("Case", "labels firing quiet")

CASES = {
    "RbdmaDiskFailed": Case(DISK, [{FAILED: JUST_YES}], [{FAILED: NO}]),
    "RbdmaDiskWaiting": Case(
        DISK, [{UP: NO, FAILED: NO}],
        [{UP: JUST_NO, FAILED: NO}, {UP: NO, FAILED: YES}]),
    "RbdmaDiskStuck": Case(
        DISK, [{UP: YES, STALLED: "0x38 30 90"}],
        [{UP: YES, STALLED: "5x40"}, {UP: JUST_NO, STALLED: "0x38 30 90"}]),
    "RbdmaDiskErrors": Case(
        DISK,
        [{ERRORS: JUST_YES}, {ERRORS: "0x9 3x30", FAILING: "0x9 1x30"},
         {ERRORS: JUST_YES, FAILING: JUST_YES}],
        [{ERRORS: "0x9 3x30", FAILING: "0x9 1 0x29"}]),
    "RbdmaDiskSlow": Case(
        DISK, [latencies("write", 5)],
        [latencies("write", 0), latencies("other", 5)]),
    "RbdmaDiskRetries": Case(
        DISK, [{RETRIES: "0+1x40"}], [{RETRIES: "0x34 64x5"}]),
    "RbdmaWritesReplayed": Case(
        DISK, [{REPLAYED: JUST_YES}], [{REPLAYED: "412x40"}]),
    "RbdmaServerUnreachable": Case(
        'server="nas"', [{SERVER_UP: NO}], [{SERVER_UP: JUST_NO}]),
    "RbdmaPathDown": Case(
        'server="nas",destination="192.0.2.1:7471"',
        [{PATH_UP: NO, SERVER_UP: YES}],
        [{PATH_UP: JUST_NO, SERVER_UP: YES}, {PATH_UP: NO, SERVER_UP: NO}]),
    "RbdmaDaemonDown": Case("", [{"daemon_up": NO}], [{"daemon_up": JUST_NO}]),
    "RbdmaListenerDown": Case(
        'address="192.0.2.1:7471"', [{LISTENER_UP: NO}],
        [{LISTENER_UP: JUST_NO}]),
    "RbdmaExportDown": Case(
        'export="vm"', [{EXPORT_UP: NO, STOPPED: NO}],
        [{EXPORT_UP: JUST_NO, STOPPED: NO}, {EXPORT_UP: NO, STOPPED: YES}]),
    "RbdmaExportStuck": Case(
        'export="vm"', [{EXPORT_STALLED: "0x38 30 90"}],
        [{EXPORT_STALLED: "5x40"}]),
    "RbdmaExportErrors": Case(
        'export="vm"', [{EXPORT_ERRORS: JUST_YES}, {EXPORT_FAILING: YES}],
        [{EXPORT_ERRORS: "0x9 3x30", EXPORT_FAILING: NO}]),
    "RbdmaStateUnwritable": Case(
        "", [{"state_writable": NO}], [{"state_writable": JUST_NO}]),
    "RbdmaWriterAway": Case(
        NEXUS, [{WRITER: YES, CONNECTED: NO}],
        [{WRITER: YES, CONNECTED: JUST_NO}, {CONNECTED: NO},
         {WRITER: YES, CONNECTED: YES, 'host_connected{host="pve2"}': NO}]),
    "RbdmaPoolDown": Case(POOL, [{POOL_UP: NO}], [{POOL_UP: JUST_NO}]),
    "RbdmaPoolFull": Case(
        POOL, [space(0, 100), {AVAILABLE: f"{2**20}x39 {2**20 - 1}"}],
        [{AVAILABLE: f"{2**20}x40"}]),
    "RbdmaPoolLow": Case(
        POOL, [space(9, 100)], [space(11, 100), space(0, 100)]),
    "RbdmaPoolOvercommitted": Case(
        POOL, [space(24, 101)], [space(24, 100), space(26, 500)]),
    "RbdmaPoolFilling": Case(
        POOL, [{AVAILABLE: f"{300 * GB}-{GB}x40"}],
        [{AVAILABLE: f"{500 * GB}-{GB}x40"},
         {AVAILABLE: f"{900 * GB}x19 {100 * GB}x20"}]),
    "RbdmaDegraded": Case("", [{"problems": YES}], [{"problems": JUST_YES}]),
}


def scenario(alert, labels, series, fires):
    """If it fires, it does so alone, and with these labels."""
    selector = f'alertstate="firing",alertname="{alert}"'
    checks = {f"count(ALERTS{{{selector}}})": fires,
              f"count(ALERTS{{{selector},{labels}}})": fires}
    if fires:
        checks['count(ALERTS{alertstate="firing"})'] = True
    return {
        "name": str(series),
        "interval": "1m",
        "input_series": [{"series": f"rbdma_{name}", "values": values}
                         for name, values in series.items()],
        "promql_expr_test": [
            {"expr": expr, "eval_time": "40m",
             "exp_samples": [{"labels": "{}", "value": 1}] if one else []}
            for expr, one in checks.items()],
    }


def promtool(*arguments):
    assert subprocess.call([TOP / "scripts/promtool", *arguments]) == 0


def test_rules_are_well_formed():
    promtool("check", "rules", "--lint-fatal", RULES)


def test_every_alert_has_its_cases():
    assert set(re.findall(r"alert: (\w+)", RULES.read_text())) == set(CASES)


def test_rules_use_only_metrics_that_are_printed():
    source = (TOP / "tools/rbdma/cmd/metrics.c").read_text()
    printed = set(re.findall(r'"rbdma_(\w+)"', source))
    printed |= set(re.findall(r'(?:GAUGE|COUNTER)\(\s*"(\w+)"', source))
    used = re.findall(r"\brbdma_(\w+?)(?:_bucket|_count)?\b",
                      RULES.read_text())
    assert used and set(used) <= printed


@pytest.mark.parametrize("alert", CASES)
def test_alert(alert, tmp_path):
    labels, firing, quiet = CASES[alert]
    tests = [scenario(alert, labels, series, True) for series in firing]
    tests += [scenario(alert, labels, series, False) for series in quiet]
    # JSON is YAML.
    file = tmp_path / "test.yml"
    file.write_text(json.dumps({"rule_files": [str(RULES)], "tests": tests}))
    promtool("test", "rules", file)
