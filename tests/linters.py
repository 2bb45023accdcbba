# SPDX-License-Identifier: GPL-2.0
"""Runs the linters in the background, with the CPU time that the guests leave
over. Their tests come last, and only collect the results."""

import os
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from lab.paths import TOP

LINT = TOP / "scripts/lint"
# Most kernels share the CPU among sessions first, and each guest has a session.
AT_LOW_PRIORITY = 'echo 19 >/proc/self/autogroup; exec nice -n 19 "$0" "$1"'


class Linters:
    """The checks run one at a time, since some share a build directory."""

    def __init__(self, checks):
        self._process = None
        self._pool = ThreadPoolExecutor(1)
        self._results = {check: self._pool.submit(self._run, check)
                         for check in checks}

    def _run(self, check):
        self._process = subprocess.Popen(
            ["sh", "-c", AT_LOW_PRIORITY, LINT, check], text=True,
            start_new_session=True, stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        output, _ = self._process.communicate()
        return self._process.returncode, output

    def result(self, check):
        """Wait for a check, and return its exit status and its output."""
        return self._results[check].result()

    def stop(self):
        self._pool.shutdown(wait=False, cancel_futures=True)
        if self._process and self._process.poll() is None:
            os.killpg(self._process.pid, signal.SIGTERM)


def is_lint(item):
    return item.originalname == "test_lint"


def pytest_collection_modifyitems(items):
    items.sort(key=is_lint)


@pytest.fixture(scope="session", autouse=True)
def linters(request):
    running = Linters([item.callspec.params["check"]
                       for item in request.session.items if is_lint(item)])
    yield running
    running.stop()
