# SPDX-License-Identifier: GPL-2.0
"""Each cmocka program is one test."""

import os
import subprocess

import pytest

from lab.paths import BUILD, TOP

HERE = TOP / "tests/unit"
NAMES = sorted(source.stem for source in HERE.glob("test_*.c"))
SLOW = {"test_tools_limits"}


@pytest.mark.parametrize("name", [
    pytest.param(name, marks=[pytest.mark.slow] * (name in SLOW))
    for name in NAMES])
def test_unit(name):
    make = ["make", "-s", f"-j{os.cpu_count()}", "-C", HERE,
            f"O={BUILD}/unit", f"run-{name}"]
    assert subprocess.call(make) == 0
