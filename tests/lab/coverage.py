# SPDX-License-Identifier: GPL-2.0
"""Which lines of kernel/ have run on the debug kernel. Run it for a report."""

import hashlib
import itertools
import json
import re
import shutil
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from .paths import BUILD, TOP

RECORDS = BUILD / "coverage"
# gcov derives most counts from others, so a lost update would invent a line.
ENVIRONMENT = ["GCOV_PROFILE=y", "KCFLAGS=-fprofile-update=atomic"]


def source_digests():
    return {str(path.relative_to(TOP)):
            hashlib.sha256(path.read_bytes()).hexdigest()
            for path in TOP.glob("kernel/**/*.[ch]")}


class Recorder:
    """Records the line counts of one build. The kernel keeps the counts of a
    module after unloading it."""

    def __init__(self, objects, directory):
        self._objects = objects
        self._notes = directory
        self._digests = source_digests()
        # Copy gcov's notes files, which a later build would replace.
        for notes in objects.glob("kernel/**/*.gcno"):
            name = notes.relative_to(objects)
            if str(name.with_suffix(".c")) in self._digests:
                (directory / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(notes, directory / name)
        self.command = (f"cd /sys/kernel/debug/gcov{objects} || exit 0\n"
                        "head -v -c 1G $(find kernel -name \\*.gcda)")

    def record(self, boot, output):
        """Replace this boot's record, from the output of the command."""
        parts = re.split(rb"\n?==> (kernel/\S+\.gcda) <==\n", output)
        with tempfile.TemporaryDirectory() as scratch:
            shutil.copytree(self._notes, scratch, dirs_exist_ok=True)
            for name, counts in zip(parts[1::2], parts[2::2]):
                Path(scratch, name.decode()).write_bytes(counts)
            reports = subprocess.run(
                ["gcov", "--json-format", "--stdout",
                 *Path(scratch).glob("kernel/**/*.gcno")],
                check=True, capture_output=True).stdout
        RECORDS.mkdir(exist_ok=True)
        (RECORDS / f"{boot}.json").write_text(json.dumps(self._sift(reports)))

    def _sift(self, reports):
        files = {}
        for report in map(json.loads, reports.splitlines()):
            for file in report["files"]:
                name = file["file"].removeprefix(f"{self._objects}/")
                if name not in self._digests:
                    continue
                entry = files.setdefault(name, {
                    "digest": self._digests[name], "lines": [], "run": []})
                for line in file["lines"]:
                    entry["lines"].append(line["line_number"])
                    if line["count"] > 0:
                        entry["run"].append(line["line_number"])
        return files


def add_up():
    """Return each file's lines, and those that have run since it changed."""
    digests = source_digests()
    lines, run = defaultdict(set), defaultdict(set)
    for record in RECORDS.glob("*.json"):
        for name, entry in json.loads(record.read_text()).items():
            if digests.get(name) == entry["digest"]:
                lines[name].update(entry["lines"])
                run[name].update(entry["run"])
    return lines, run


def spans(lines, run):
    for ran, group in itertools.groupby(sorted(lines), run.__contains__):
        first, *rest = group
        if not ran:
            yield f"{first}-{rest[-1]}" if rest else str(first)


def row(name, run, lines):
    return f"{name:32}{run:5} of {lines:4} {100 * run / lines:5.1f}%"


def report():
    lines, run = add_up()
    for name in sorted(name for name in lines if lines[name]):
        print(row(name, len(run[name]), len(lines[name])),
              *spans(lines[name], run[name]))
    # Those two kinds have no code of their own.
    missing = [name for name in source_digests()
               if name.endswith(".c") and name not in lines and
               not name.startswith("kernel/probe/") and
               not name.endswith(("/trace.c", "/netlink_policy.c"))]
    if missing:
        sys.exit(f"No test has run since these changed: {' '.join(missing)}")
    print(row("all", sum(map(len, run.values())),
              sum(map(len, lines.values()))))


if __name__ == "__main__":
    report()
