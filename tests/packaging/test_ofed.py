# SPDX-License-Identifier: GPL-2.0
"""The build takes headers and symbol versions from a stand-in for OFED."""

import re
import subprocess

import pytest

from building import MODULES, for_kernel, kernel_release, make
from lab.image import debian_kernel, run

pytestmark = pytest.mark.slow

CRC = "0x0fed0fed"


def fake_ofed(directory):
    """Its ib_verbs.h leaves a mark on each module, and has to come first."""
    for name, text in {
        "linux/compat-2.6.h": '#define OFED_MARK "used"\n',
        "rdma/ib_verbs.h": "#include_next <rdma/ib_verbs.h>\n"
                           "#include <linux/module.h>\n"
                           "MODULE_INFO(ofed, OFED_MARK);\n",
    }.items():
        path = directory / "include" / name
        path.parent.mkdir(parents=True)
        path.write_text("#pragma once\n" + text)
    symbols = (debian_kernel() / "build/Module.symvers").read_text()
    core = re.findall(r"\t(\w+)\t(drivers/infiniband/core/.*)", symbols)
    # A module that was built out of the tree is listed by its whole path.
    (directory / "Module.symvers").write_text("".join(
        f"{CRC}\t{name}\t{directory}/{rest}\n" for name, rest in core))


def test_modules_are_built_against_ofed(tmp_path):
    release = kernel_release()
    fake_ofed(tmp_path / "ofed")

    make("modules", *for_kernel(), f"OFED_DIR={tmp_path}/ofed",
         "KCFLAGS=-g0", "CONFIG_DEBUG_INFO_BTF_MODULES=", build=tmp_path)

    for name in MODULES:
        module, = (tmp_path / release).rglob(f"{name}.ko")
        # Only that module has any code for RDMA.
        has_verbs = name == "rbdma_core"
        assert ("used" in run("modinfo", "-F", "ofed", module)) == has_verbs
        versions = run("modprobe", "--show-modversions", module)
        assert set(re.findall(r"(\w+)\t(?:ib|rdma)_", versions)) == (
            {CRC} if has_verbs else set())


def test_half_an_ofed_is_an_error(tmp_path, capfd):
    with pytest.raises(subprocess.CalledProcessError):
        make("modules", *for_kernel(), f"OFED_DIR={tmp_path}",
             build=tmp_path)
    assert "has no Module.symvers" in capfd.readouterr().err
