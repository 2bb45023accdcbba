# SPDX-License-Identifier: GPL-2.0
"""Each check of scripts/lint is one test."""

import subprocess

import pytest

from lab.paths import TOP

LINT = TOP / "scripts/lint"
CHECKS = subprocess.check_output([LINT, "--list"], text=True).split()


@pytest.mark.parametrize("check", CHECKS)
def test_lint(check):
    assert subprocess.call([LINT, check]) == 0
