# SPDX-License-Identifier: GPL-2.0
"""Each cmocka program is one test."""

import subprocess

import pytest

from lab.paths import BUILD, TOP

HERE = TOP / "tests/unit"
NAMES = sorted(source.stem for source in HERE.glob("test_*.c"))


@pytest.mark.parametrize("name", NAMES)
def test_unit(name):
    make = ["make", "-s", "-C", HERE, f"O={BUILD}/unit", f"run-{name}"]
    assert subprocess.call(make) == 0
