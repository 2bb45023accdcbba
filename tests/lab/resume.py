# SPDX-License-Identifier: GPL-2.0
"""With --resume, a run leaves out the tests that have passed on the very same
files and settings. So one that takes hours can be interrupted, and its parts
still add up to one run of one tree."""

import hashlib
import os
import subprocess

import pytest

from .paths import BUILD


def fingerprint(top):
    digest = hashlib.sha256()
    listed = subprocess.check_output(
        ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"],
        cwd=top)
    for name in sorted(map(os.fsdecode, listed.split(b"\0"))):
        if (top / name).is_file():
            digest.update(repr((name, (top / name).read_bytes())).encode())
    digest.update(repr(sorted(each for each in os.environ.items()
                              if each[0].startswith("RBDMA_"))).encode())
    return digest.hexdigest()[:16]


class Resume:
    def __init__(self, config):
        self._config = config
        self._fingerprint = fingerprint(config.rootpath)
        self._file = BUILD / "passed" / self._fingerprint
        self._file.parent.mkdir(parents=True, exist_ok=True)
        self._file.touch()
        self._failed = set()
        self._left_out = []

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items):
        passed = set(self._file.read_text().splitlines())
        self._left_out = [item for item in items if item.nodeid in passed]
        items[:] = [item for item in items if item.nodeid not in passed]
        self._config.hook.pytest_deselected(items=self._left_out)

    def pytest_runtest_logreport(self, report):
        """The clean-up can fail a test too, and so can an edit meanwhile."""
        if not report.passed:
            self._failed.add(report.nodeid)
        if (report.when == "teardown" and report.nodeid not in self._failed and
                fingerprint(self._config.rootpath) == self._fingerprint):
            with open(self._file, "a") as file:
                print(report.nodeid, file=file)

    def pytest_sessionfinish(self, session):
        if (self._left_out and
                session.exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED):
            session.exitstatus = pytest.ExitCode.OK

    def pytest_terminal_summary(self, terminalreporter):
        if self._left_out:
            terminalreporter.line(
                f"{len(self._left_out)} more have passed before; to run them "
                f"again, remove {self._file}")


def pytest_addoption(parser):
    parser.addoption("--resume", action="store_true",
                     help="leave out the tests that have passed on this tree")


def pytest_configure(config):
    if config.option.resume:
        config.pluginmanager.register(Resume(config))
