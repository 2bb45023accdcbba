# SPDX-License-Identifier: GPL-2.0
"""What the make targets install, and what they say on other systems."""

import os
import re

import pytest

from lab.paths import TOP

from building import Machine

pytestmark = pytest.mark.slow

DEBIAN_13 = 'PRETTY_NAME="Debian 13"\nVERSION_CODENAME=trixie\n'
UBUNTU = 'PRETTY_NAME="Ubuntu 24.04"\nVERSION_CODENAME=noble\n'


def bare_machine(directory, system):
    """A machine of that system, with no package installed and no kernel."""
    machine = Machine(directory)
    (directory / "os-release").write_text(system)
    (directory / "boot").mkdir()
    machine.mounts += ["--ro-bind", directory / "os-release",
                       os.path.realpath("/etc/os-release"),
                       "--ro-bind", directory / "boot", "/boot"]
    machine.mock("dpkg-query", "exit 1")
    machine.mock("apt-get")
    return machine


def kernel_packages(done):
    return re.findall(r"linux-\S+", " ".join(
        call for call in done.calls if call.startswith("apt-get")))


def test_the_lab_installs_no_kernel(tmp_path):
    done = bare_machine(tmp_path, DEBIAN_13).run(TOP / "scripts/deps", "lab",
                                                 "test", "debug", "bench")
    assert "qemu-system-x86" in done.calls[-1]
    assert kernel_packages(done) == []


def test_a_build_installs_only_the_running_kernels_headers(tmp_path):
    machine = bare_machine(tmp_path, DEBIAN_13)
    machine.mock("uname", "echo 6.14.8-2-pve")
    (tmp_path / "boot/vmlinuz-6.14.8-2-pve").touch()
    (tmp_path / "modules").mkdir()
    machine.replace_kernels(tmp_path / "modules")
    done = machine.run(TOP / "scripts/deps", "build")
    assert kernel_packages(done) == ["linux-headers-6.14.8-2-pve"]


@pytest.mark.parametrize("system, target, complaint", [
    (UBUNTU, "demo", "needs Debian 12 or 13 .* has Ubuntu 24.04"),
    (UBUNTU, "test", "needs Debian 12 or 13 .* has Ubuntu 24.04"),
    ("", "test", "has an unknown system"),
    (DEBIAN_13, "test-all", "need Debian 12 .* has Debian 13")],
    ids=["demo", "test", "unknown", "test-all"])
def test_another_system_is_refused_before_any_change(tmp_path, system, target,
                                                     complaint):
    done = bare_machine(tmp_path, system).attempt("make", "-C", TOP, target)
    assert done.returncode and re.search(complaint, done.stderr), done.stderr
    assert done.calls == []
