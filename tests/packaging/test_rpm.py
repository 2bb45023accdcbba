# SPDX-License-Identifier: GPL-2.0
"""The RPM packages, and what their scriptlets do to a running machine."""

import pytest

from building import (OUT, PACKAGES, TOOLS, VERSION, Machine, canonical,
                      kernel_release, make, module_source)
from lab.image import debian_kernel, run

pytestmark = pytest.mark.slow

# In rpm's order, each with the number of versions that will be installed.
INSTALL = "pretrans 1", "prein 1", "postin 1", "posttrans 1"
UPGRADE = ("pretrans 2", "prein 2", "postin 2", "preun 1", "postun 1",
           "posttrans 2")
ERASE = "preun 0", "postun 0"

RELOAD = "systemctl daemon-reload"
RESTART = "systemctl restart rbdmad.service"


@pytest.fixture(scope="module", autouse=True)
def rpms():
    make("rpm")


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


def query(name, *options):
    package, = PACKAGES.glob(f"rbdma-{name}-{VERSION}-*.rpm")
    return run("rpm", "--dbpath", OUT / "rpm/db", "-qp", *options, package)


def files(name):
    listing = query(name, "--qf", "[%{FILEMODES:perms} %{FILENAMES}\n]")
    return canonical(line.split()[1] for line in listing.splitlines()
                     if not line.startswith("d"))


def scriptlets(machine, name, *steps):
    """Return their calls, but for those that only ask."""
    calls = []
    for step in steps:
        tag, count = step.split()
        script = query(name, "--qf", f"%|{tag}?{{%{{{tag}}}}}|")
        calls += machine.run("sh", "-ec", script, tag, count).calls
    return [call for call in calls
            if " is-" not in call and " status " not in call]


def test_tools_package_is_whole():
    assert TOOLS <= files("tools")
    assert query("tools", "--configfiles") == "/etc/default/rbdma\n"
    assert f"rbdma-dkms = {VERSION}-" in query("tools", "--requires")


def test_libvirt_package_has_the_hook():
    assert "etc/libvirt/hooks/qemu.d/rbdma" in files("libvirt")


def test_dkms_package_holds_the_source_and_no_more():
    assert module_source() == {name for name in files("dkms")
                               if name.startswith("usr/src/")}
    assert query("dkms", "--qf", "%{ARCH}") == "noarch"


def test_installing_enables_and_starts_rbdmad(machine):
    assert scriptlets(machine, "tools", *INSTALL) == [
        "systemctl --no-reload enable rbdmad.service", RELOAD, RESTART]


def test_an_upgrade_restarts_rbdmad_alone(machine):
    assert scriptlets(machine, "tools", *UPGRADE) == [RELOAD, RESTART]


def test_an_upgrade_leaves_a_disabled_rbdmad_stopped(machine):
    machine.mock("systemctl", 'case "$*" in *is-*) exit 1; esac')
    assert scriptlets(machine, "tools", *UPGRADE) == [RELOAD]


def test_removal_stops_rbdmad_alone(machine):
    assert scriptlets(machine, "tools", *ERASE) == [
        "systemctl --no-reload disable rbdmad.service",
        "systemctl stop rbdmad.service", RELOAD]


def test_an_upgrade_builds_the_modules_after_removing_the_old(machine):
    machine.mock("dkms", '[ "$1" != status ] || echo "rbdma: installed"')
    machine.replace_kernels(debian_kernel().parent)
    module = f"-m rbdma -v {VERSION}"
    first, *others = scriptlets(machine, "dkms", *UPGRADE)
    assert first == f"dkms remove {module} --all"
    assert f"dkms install {module} -k {kernel_release()}" in others
    assert all(call.startswith("dkms install") for call in others)
    assert scriptlets(machine, "dkms", *ERASE) == [first]
