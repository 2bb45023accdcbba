# SPDX-License-Identifier: GPL-2.0
"""The systemd-sysext image, and the script that starts it on TrueNAS."""

import re
import shutil
import subprocess

import pytest

from building import (MODULES, PACKAGES, TOOLS, Machine, files, for_kernel,
                      kernel_release, make)
from lab.image import run
from nas import FACTS, REFRESH, RESTARTED, UNDISTURBED, Nas

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def release():
    return kernel_release()


@pytest.fixture(scope="module")
def root(release, tmp_path_factory):
    make("sysext", *for_kernel())
    root = tmp_path_factory.mktemp("sysext") / "root"
    run("unsquashfs", "-d", root, PACKAGES / "rbdma.raw")
    return root


def test_image_is_whole(root, release):
    extra = f"usr/lib/modules/{release}/extra"
    assert TOOLS <= files(root)
    assert {name for name in files(root) if "/modules/" in name} == {
        f"{extra}/{name}.ko" for name in MODULES}
    assert [path.name for path in root.iterdir()] == ["usr"]
    assert "ID=_any" in (root / FACTS).read_text().split()


def test_merging_changes_no_owner_or_mode_in_usr(root):
    listing = run("unsquashfs", "-lln", PACKAGES / "rbdma.raw")
    modes = {tuple(line.split()[:2]) for line in listing.splitlines()}
    assert modes == {(mode, "0/0") for mode in (
        "drwxr-xr-x", "-rwxr-xr-x", "-rw-r--r--", "lrwxrwxrwx")}


def libraries(listing):
    return dict(re.findall(r"(\S+) => (\S+)", listing))


def test_the_root_s_own_libraries_come_first(root):
    found = libraries(run("ldd", root / "usr/sbin/rbdma"))
    assert found["libibverbs.so.1"].startswith("/usr/lib")
    assert not (root / "usr/lib/rbdma/libc.so.6").exists()


@pytest.mark.parametrize("program", ["rbdma", "rbdmad"])
def test_programs_run_on_a_root_with_only_systemd(root, program, tmp_path):
    base = {**libraries(run("ldd", "/usr/bin/systemctl")),
            **libraries(run("ldd", root / "usr/sbin/rbdmad"))}
    loader = re.search(r"\t(/\S+)", run("ldd", "/bin/sh"))[1]
    mounts = ["--ro-bind", loader, loader]
    for name, path in base.items():
        if not name.startswith("libnl"):
            mounts += ["--ro-bind", path, path]
    for name in ("usr/sbin", "usr/lib/rbdma"):
        mounts += ["--ro-bind", root / name, f"/{name}"]
    assert run("bwrap", "--unshare-all", "--proc", "/proc", *mounts,
               f"/usr/sbin/{program}", "--version").startswith(program)


@pytest.mark.parametrize("name", MODULES)
def test_modprobe_loads_a_module_after_what_it_needs(root, release, name,
                                                     tmp_path):
    module = f"usr/lib/modules/{release}/extra/{name}.ko"
    needs = run("modinfo", "-F", "depends", root / module).strip().split(",")
    config = tmp_path / "options.conf"
    config.write_text((root / "usr/lib/modprobe.d/rbdma.conf").read_text() +
                      f"options {name} answer=42\n")
    shutil.copy(shutil.which("kmod"), tmp_path / "modprobe")
    machine = Machine(tmp_path)
    machine.mock("insmod")
    machine.mock("uname", f"echo {release}")
    machine.mounts += ["--ro-bind", tmp_path / "bin", "/usr/sbin"]

    calls = machine.run(tmp_path / "modprobe", "-C", config, "-S", release,
                        name).calls

    assert calls == [f"modprobe -a {' '.join(needs)}", "uname -r",
                     f"insmod /{module} answer=42"]


def test_the_programs_follow_the_rules_and_report_a_failure(root, tmp_path):
    machine = Machine(tmp_path)
    machine.mock("insmod", "exit 1")
    shutil.copytree(root / "usr/lib/modprobe.d", machine.run_dir / "modprobe.d")
    machine.mounts += ["--ro-bind", tmp_path / "bin", "/usr/sbin",
                       "--tmpfs", "/etc", "--tmpfs", "/sys"]

    done = machine.attempt(root / "usr/sbin/rbdma", "host", "add", "pve1")

    assert done.calls[-1].endswith("/extra/rbdma_server.ko")
    assert "rbdma_server: its install command failed" in done.stderr


def test_headers_of_another_kernel_are_refused(root, release, capfd):
    other = PACKAGES.parent / "6.99"
    other.unlink(missing_ok=True)
    other.symlink_to(release)
    with pytest.raises(subprocess.CalledProcessError):
        make("--assume-old=modules", "sysext", "KVER=6.99")
    assert f"headers of {release}, not 6.99" in capfd.readouterr().err


@pytest.fixture
def nas(root, release, tmp_path):
    nas = Nas(tmp_path, release)
    for name in ("rbdma.raw", "rbdma-start"):
        shutil.copy(PACKAGES / name, nas.pool)
    return nas


def test_start_merges_a_copy_and_points_rbdmad_at_the_pool(nas):
    assert nas.start().calls == RESTARTED
    assert not (nas.run_dir / "extensions/rbdma.raw").is_symlink()
    assert (nas.run_dir / "rbdma/environment").read_text() == (
        f"""RBDMAD_OPTIONS='--dir "{nas.pool}"'\n""")


def test_a_second_start_disturbs_nothing(nas):
    nas.start()
    again = nas.start()
    assert again.returncode == 0
    assert again.calls == UNDISTURBED


def test_a_new_image_restarts_rbdmad_alone(nas):
    nas.start()
    nas.image.write_bytes(nas.image.read_bytes() + bytes(4096))
    assert nas.start().calls == RESTARTED


def test_an_image_for_another_kernel_is_not_merged(nas, release):
    nas.mock("uname", "echo 6.99")
    done = nas.start()
    assert (done.returncode, done.calls) == (1, [])
    assert "no image for Linux 6.99, which is running" in done.stderr
    assert f"rbdma.raw is for Linux {release}" in done.stderr
    assert not (nas.run_dir / "extensions").exists()


def test_a_broken_image_leaves_the_merged_one_alone(nas):
    nas.start()
    whole = nas.image.read_bytes()
    nas.image.write_bytes(whole[:4096])
    done = nas.start()
    assert (done.returncode, done.calls) == (1, UNDISTURBED)
    assert "cannot mount" in done.stderr
    assert (nas.run_dir / "extensions/rbdma.raw").read_bytes() == whole


def test_an_image_that_systemd_passes_over_is_an_error(nas):
    nas.mock("systemd-sysext")
    done = nas.start()
    assert (done.returncode, done.calls) == (1, [REFRESH])
    assert "did not merge" in done.stderr
