# SPDX-License-Identifier: GPL-2.0
"""DKMS builds a clean clone, and what it installs works."""

import pytest

from lab.image import debian_kernel, run
from lab.paths import TOP


@pytest.mark.slow
def test_modules_from_dkms_pass_the_demo(tmp_path):
    release = debian_kernel().name
    run("git", "clone", "-q", TOP, tmp_path / "clone")
    trees = []
    for name in ("dkmstree", "sourcetree", "installtree"):
        (tmp_path / name).mkdir()
        trees += [f"--{name}", tmp_path / name]
    installed = tmp_path / "installtree" / release
    installed.mkdir()

    run("dkms", "install", *trees, "--no-depmod", "-k", release,
        "--kernelsourcedir", debian_kernel() / "build",
        tmp_path / "clone")

    assert len(list(installed.rglob("rbdma*.ko*"))) == 3
    shown = run("env", f"RBDMA_MODULES={installed}", "make", "-C", TOP, "demo",
                f"BUILD={tmp_path}/build")
    assert "files match" in shown and shown.count("All is well.") == 2
