# SPDX-License-Identifier: GPL-2.0
"""The Debian packages, and what their scripts do to a running machine."""

import os

import pytest

from building import (MODULES, OUT, PACKAGES, TOOLS, VERSION, Machine, files,
                      kernel_release, make, module_source)
from lab.image import debian_kernel, run

pytestmark = pytest.mark.slow

RELOAD = "systemctl --system daemon-reload"


@pytest.fixture(scope="module")
def debs(tmp_path_factory):
    """A directory with each package unpacked, and its scripts in DEBIAN."""
    make("deb")
    directory = tmp_path_factory.mktemp("debs")
    for name in ("dkms", "tools", "libvirt", "pacemaker", "proxmox", "ceph"):
        package, = PACKAGES.glob(f"rbdma-{name}_{VERSION}_*.deb")
        run("dpkg-deb", "--raw-extract", package, directory / name)
    return directory


@pytest.fixture
def machine(tmp_path):
    machine = Machine(tmp_path)
    machine.mock("deb-systemd-helper")
    machine.mock("deb-systemd-invoke")
    return machine


def scripts(machine, package, *steps):
    """Run the scripts that the package has, and return their calls."""
    calls = []
    for step in steps:
        name, *arguments = step.split()
        if (package / "DEBIAN" / name).exists():
            calls += machine.run(package / "DEBIAN" / name, *arguments).calls
    return calls


def actions(calls):
    """deb-systemd-helper only keeps links."""
    return [call for call in calls if not call.startswith("deb-systemd-helper")]


INSTALL = "preinst install", "postinst configure"
UPGRADE = ("prerm upgrade 9", "preinst upgrade 0", "postrm upgrade 9",
           "postinst configure 0")
PURGE = "prerm remove", "postrm remove", "postrm purge"


def test_lintian_finds_nothing(debs):
    changes, = (OUT / "deb").glob("*.changes")
    assert run("lintian", "--fail-on", "error,warning", changes) == ""


def test_tools_package_is_whole(debs):
    assert TOOLS | {"etc/default/rbdma"} <= files(debs / "tools")
    conffiles = (debs / "tools/DEBIAN/conffiles").read_text()
    assert conffiles == "/etc/default/rbdma\n"
    assert run(debs / "tools/usr/sbin/rbdma", "--version").split() == [
        "rbdma", VERSION]


def test_dkms_package_holds_the_source_and_no_more(debs):
    assert module_source() == {name for name in files(debs / "dkms")
                               if name.startswith("usr/src/")}
    assert "Architecture: all\n" in (debs / "dkms/DEBIAN/control").read_text()


def test_hypervisors_find_their_packages_files(debs):
    assert os.access(debs / "libvirt/etc/libvirt/hooks/qemu.d/rbdma", os.X_OK)
    assert os.access(debs / "pacemaker/usr/lib/ocf/resource.d/rbdma/server",
                     os.X_OK)
    assert "usr/share/rbdma-ceph/rbdma_ceph/maps.py" in files(debs / "ceph")
    assert ("usr/share/perl5/PVE/Storage/Custom/RbdmaPlugin.pm" in
            files(debs / "proxmox"))


def test_installing_enables_and_starts_rbdmad(debs, machine):
    calls = scripts(machine, debs / "tools", *INSTALL)
    assert "deb-systemd-helper enable rbdmad.service" in calls
    assert actions(calls) == [RELOAD, "deb-systemd-invoke start rbdmad.service"]


def test_an_upgrade_restarts_rbdmad_alone(debs, machine):
    assert actions(scripts(machine, debs / "tools", *UPGRADE)) == [
        RELOAD, "deb-systemd-invoke restart rbdmad.service"]


def test_removal_stops_rbdmad_alone(debs, machine):
    assert actions(scripts(machine, debs / "tools", *PURGE)) == [
        "deb-systemd-invoke stop rbdmad.service", RELOAD]


def test_purge_keeps_keys_and_records_and_says_so(debs, machine):
    kept = {"/etc": "rbdma/hosts/a.key", "/var/lib": "rbdma/records/a"}
    for top, name in kept.items():
        directory = machine.directory / top[1:]
        (directory / name).parent.mkdir(parents=True)
        (directory / name).touch()
        machine.mounts += ["--bind", directory, top]

    said = machine.run(debs / "tools/DEBIAN/postrm", "purge").stdout

    for top, name in kept.items():
        assert (machine.directory / top[1:] / name).exists()
        assert f"Keeping {top}/rbdma" in said


def test_the_modules_scripts_call_only_dkms(debs, machine):
    machine.mock("dkms", '[ "$1" != status ] || echo "rbdma: built"')
    machine.replace_kernels(debian_kernel().parent)
    calls = scripts(machine, debs / "dkms", *INSTALL, *UPGRADE, *PURGE)
    assert f"dkms remove -m rbdma -v {VERSION} --all" in calls
    assert any(call.startswith("dkms install") for call in calls)
    assert {call.split()[0] for call in calls} == {"dkms"}


def test_dkms_builds_the_source_and_unloads_nothing(debs, machine):
    release = kernel_release()
    trees, installed = machine.directory / "dkms", machine.directory / "modules"
    trees.mkdir()
    (installed / release).mkdir(parents=True)
    # DKMS makes its signing key there.
    machine.mounts += ["--bind", trees, "/var/lib/dkms",
                       "--bind", "/tmp", "/tmp"]
    options = ["-m", "rbdma", "-v", VERSION, "-k", release, "--no-depmod",
               "--sourcetree", debs / "dkms/usr/src",
               "--installtree", installed,
               "--kernelsourcedir", debian_kernel() / "build"]

    assert machine.run("dkms", "install", *options).calls == []
    assert sorted(module.name.split(".")[0]
                  for module in installed.rglob("*.ko*")) == MODULES
    assert machine.run("dkms", "remove", *options).calls == []
    assert not list(installed.rglob("*.ko*"))
