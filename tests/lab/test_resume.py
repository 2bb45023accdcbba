# SPDX-License-Identifier: GPL-2.0
"""A run that is resumed leaves out only what has passed on the same tree."""

import os
import re
import subprocess
import sys

import pytest

from .paths import TOP

TESTS = """import os, pytest

@pytest.fixture
def spoiled():
    yield
    assert "MENDED" in os.environ

def test_good(): pass
def test_clean_up(spoiled): pass
def test_cut():
    if "MENDED" not in os.environ:
        raise KeyboardInterrupt
def test_last(): pass
"""


@pytest.mark.slow
def test_a_run_goes_on_where_it_was_interrupted(tmp_path):
    tree = tmp_path / "tree"
    subprocess.run(["git", "init", "-q", tree], check=True)
    (tree / "test_it.py").write_text(TESTS)

    def run(**settings):
        result = subprocess.run(
            [sys.executable, "-Bm", "pytest", "-v", "-p", "lab.resume", "-p",
             "no:cacheprovider", "--resume"], cwd=tree, text=True,
            capture_output=True, env=dict(
                os.environ, PYTHONPATH=TOP / "tests",
                RBDMA_BUILD=tmp_path / "build", **settings))
        return result.returncode, re.findall(r"::test_(\w+) PASSED",
                                             result.stdout)

    everything = ["good", "clean_up", "cut", "last"]
    assert run() == (2, everything[:2])
    assert run(MENDED="") == (0, everything[1:])
    assert run(MENDED="") == (0, [])
    assert run(MENDED="", RBDMA_KERNEL="another") == (0, everything)
    (tree / "source.c").touch()
    assert run(MENDED="") == (0, everything)
