# SPDX-License-Identifier: GPL-2.0
"""The modules suit the other kernels that users run."""

import os
import shutil
import subprocess
import sys

import pytest

from lab.image import debian_kernel, run
from lab.paths import TOP


@pytest.mark.slow
def test_probes_are_not_fooled_by_a_build_without_warnings(tmp_path):
    """Some kernels are built with -w, and so are their modules."""
    shutil.copytree(TOP / "kernel/probe", tmp_path / "kernel/probe")
    for name in "Kbuild", "dkms.conf":
        shutil.copy(TOP / name, tmp_path)
    (tmp_path / "kernel/Kbuild").touch()
    run("make", "-s", "-C", debian_kernel("6.1") / "build", f"M={tmp_path}",
        "KCFLAGS=-w -g0", "modules")
    found = (tmp_path / "probes.h").read_text()
    assert "RBDMA_HAVE_SHOULD_MERGE" in found
    assert "RBDMA_HAVE_BDEV_ROT" not in found


# The lab has no siw for the newest kernel.
@pytest.mark.slow
@pytest.mark.parametrize("kernel, transports", [("6.1", "rxe siw"),
                                                ("newest", "rxe")])
def test_data_on_kernel(kernel, transports):
    environment = dict(os.environ, RBDMA_KERNEL=kernel,
                       RBDMA_TRANSPORT=transports)
    environment.pop("RBDMA_MODULES", None)
    result = subprocess.run(
        [sys.executable, "-m", "pytest", "-m", "not slow",
         "tests/system/test_data.py", "tests/system/test_power_loss.py"],
        cwd=TOP, env=environment, text=True, capture_output=True)
    assert result.returncode == 0, result.stdout
