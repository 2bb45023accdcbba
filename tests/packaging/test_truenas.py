# SPDX-License-Identifier: GPL-2.0
"""Updates of TrueNAS: the next image, the choice at boot, and doctor."""

import json
import os
import platform
import shutil

import pytest

from building import MODULES, OUT, PACKAGES, Machine, make
from lab.image import debian_kernel, run
from lab.paths import TOP
from lab.pinned import V0_2
from nas import FACTS, RESTARTED, UNDISTURBED, Nas, pack_update, squash, write

pytestmark = pytest.mark.slow

OLD = "6.6.44-production+truenas"
NEW = "6.12.33-production+truenas"
DEBUG = "6.12.33-debug+truenas"
LIBC = f"usr/lib/{platform.machine()}-linux-gnu/libc.so.6"


def headers_in(root, flavor):
    return root / f"usr/src/linux-headers-truenas-{flavor}-amd64"


def name_headers(headers, kernel):
    write(headers / "include/generated/utsrelease.h",
          f'#define UTS_RELEASE "{kernel}"\n')
    write(headers / "include/config/kernel.release", f"{kernel}\n")


def make_root(root):
    """The parts of TrueNAS's root that are read before the compiler runs."""
    name_headers(headers_in(root, "production"), NEW)
    name_headers(headers_in(root, "debug"), DEBUG)
    (root / LIBC).parent.mkdir(parents=True)
    shutil.copy(f"/{LIBC}", root / LIBC)
    return root


@pytest.fixture
def root(tmp_path):
    return make_root(tmp_path / "root")


def test_an_image_built_from_the_update_starts_after_the_reboot(root, tmp_path):
    # Debian splits its headers in three. TrueNAS has them in one tree.
    debian = debian_kernel()
    headers = headers_in(root, "production")
    run("cp", "-rLT", debian / "build", headers)
    run("cp", "-rLT", debian / "source", headers)
    for name in (".kernelvariables", "vmlinux"):
        (headers / name).unlink()
    name_headers(headers, NEW)
    update = pack_update(tmp_path / "Tom's (new) NAS.update", root, "25.10.1",
                         NEW)

    assert "for TrueNAS 25.10.1" in make("truenas", f"UPDATE={update}")

    run("unsquashfs", "-d", tmp_path / "built", PACKAGES / "rbdma.raw")
    for name in MODULES:
        module = tmp_path / f"built/usr/lib/modules/{NEW}/extra/{name}.ko"
        assert run("modinfo", "-F", "vermagic", module).split()[0] == NEW
    nas = Nas(tmp_path, OLD, "24.10.2")
    nas.install(OLD)
    shutil.copy(PACKAGES / "rbdma.raw", nas.image)
    assert nas.start().calls == UNDISTURBED
    nas.boot(NEW, "25.10.1")
    assert nas.started_image() == (
        nas.pool / f"images/{NEW}/25.10.1.raw").read_bytes()


@pytest.fixture
def build(tmp_path):
    """Run the script up to its call of make."""
    machine = Machine(tmp_path)
    machine.mock("make")

    def build(update, flavor="production"):
        done = machine.attempt(TOP / "scripts/truenas-image", update, flavor,
                               tmp_path / "build")
        assert not list(tmp_path.glob("build/truenas.*"))
        return done

    return build


@pytest.mark.parametrize("digest", ["sha1", "sha256"])
def test_the_debug_kernel_is_built_from_its_own_headers(build, root, tmp_path,
                                                        digest):
    update = pack_update(tmp_path / "update", root, "25.10.1", NEW, digest)
    call, = build(update, "debug").calls
    assert f" KVER={DEBUG} " in call
    assert call.endswith("-truenas-debug-amd64 RBDMA_TRUENAS=25.10.1")


def test_objects_of_another_release_are_not_used(build, root, tmp_path):
    stale = tmp_path / "build" / NEW / "kernel/rbdma_core.o"
    write(stale, "")
    update = pack_update(tmp_path / "update", root, "25.10.2", NEW)
    assert build(update).returncode == 0
    assert not stale.exists()


def refusal(done):
    assert (done.returncode, done.calls) == (1, [])
    return done.stderr.splitlines()[-1]


@pytest.mark.parametrize("changes, cause", [
    ({"kernel_version": None}, "has no .kernel_version"),
    ({"kernel_version": "5.15.131+truenas"}, "not a production kernel"),
    ({"kernel_version": OLD}, f"has no headers for Linux {OLD}"),
    ({"kernel_version": f"../{NEW}"}, "invalid .kernel_version"),
    ({"checksums": {"rootfs.squashfs": "0" * 40}}, "is damaged"),
])
def test_a_bad_manifest_is_refused(build, root, tmp_path, changes, cause):
    update = pack_update(tmp_path / "update", root, "25.10.1", NEW, **changes)
    assert cause in refusal(build(update))


def test_bad_arguments_are_refused(build, root, tmp_path):
    update = pack_update(tmp_path / "update", root, "25.10.1", NEW)
    assert "UPDATE=FILE" in refusal(build(""))
    assert "no such file" in refusal(build(tmp_path / "typo"))
    assert "FLAVOR is 'dbg'" in refusal(build(update, "dbg"))
    os.truncate(update, update.stat().st_size // 2)
    assert "not a whole one" in refusal(build(update))


@pytest.mark.parametrize("version", ["2.17", "2.99"])
def test_another_debian_is_refused(build, root, tmp_path, version):
    write(root / LIBC, f"GNU C Library stable release version {version}.\n")
    update = pack_update(tmp_path / "update", root, "26.0.0", NEW)
    assert f"26.0.0 has glibc {version}," in refusal(build(update))


@pytest.fixture
def nas(tmp_path):
    return Nas(tmp_path, OLD, "24.10.2")


def test_an_update_and_a_rollback_each_find_their_image(nas):
    old = nas.install(OLD)
    new = nas.deliver(NEW, "25.10.1")
    nas.boot(NEW, "25.10.1")
    assert nas.started_image() == new
    nas.boot(OLD, "24.10.2")
    assert nas.started_image() == old
    nas.image.unlink()
    nas.boot(NEW, "25.10.1")
    assert nas.started_image() == new


def test_the_images_that_0_2_has_kept_still_start(nas, tmp_path):
    """Each pinned file holds the facts of the image that has its path."""
    pinned = sorted((V0_2 / "stored").glob("images/*/*.raw"))
    for facts in pinned:
        image = nas.pool / facts.relative_to(V0_2 / "stored")
        image.parent.mkdir(parents=True, exist_ok=True)
        write(tmp_path / "kept" / FACTS, facts.read_text())
        squash(tmp_path / "kept", image)

    for kernel, release, name in ((NEW, "25.10.1", "25.10.1"),
                                  (NEW, "25.10.2", "25.10.2"),
                                  (OLD, "24.10.2", "any")):
        nas.boot(kernel, release)
        assert nas.started_image() == (
            nas.pool / f"images/{kernel}/{name}.raw").read_bytes()


def test_the_image_that_an_earlier_script_merged_is_kept(nas):
    old = nas.install(OLD)
    shutil.rmtree(nas.pool / "images")
    nas.deliver(NEW, "25.10.1")
    assert nas.start().calls == UNDISTURBED
    nas.boot(OLD, "24.10.2")
    assert nas.started_image() == old


def test_releases_whose_kernels_have_one_name_keep_their_own_images(nas):
    first = nas.install(OLD, "24.10.2")
    second = nas.deliver(OLD, "24.10.3")
    assert nas.start().calls == UNDISTURBED
    nas.boot(OLD, "24.10.3")
    assert nas.started_image() == second
    nas.boot(OLD, "24.10.2")
    assert nas.started_image() == first


def test_a_release_with_no_image_tries_one_for_the_same_kernel(nas):
    image = nas.install(OLD, "24.10.2")
    nas.boot(OLD, "24.10.3")
    done = nas.start()
    assert (done.returncode, done.calls) == (0, RESTARTED)
    assert "no image for TrueNAS 24.10.3; trying" in done.stderr
    assert nas.merged.read_bytes() == image


@pytest.mark.parametrize("releases", [("", "24.10.2"), ("24.10.2", "")])
def test_the_last_version_to_be_installed_stays(nas, releases):
    for version in "121":
        image = nas.install(OLD, releases[int(version) - 1], version=version)
    nas.install(NEW, "25.10.1")
    nas.boot(OLD, "24.10.2")
    assert nas.started_image() == image


def test_a_torn_copy_does_not_stop_the_boot(nas):
    old = nas.install(OLD)
    nas.image.write_bytes(nas.deliver(NEW)[:100])
    nas.boot(OLD)
    done = nas.start()
    assert (done.returncode, done.calls) == (1, RESTARTED)
    assert "is it a whole copy?" in done.stderr
    assert nas.merged.read_bytes() == old
    assert os.listdir(nas.pool / "images") == [OLD]


def test_a_full_dataset_loses_no_image_and_does_not_stop_the_boot(nas):
    old = nas.install(OLD)
    new = nas.deliver(OLD, version="2")
    kept = nas.pool / "images" / OLD
    (kept / "any.raw.new").symlink_to("/dev/full")
    done = nas.start()
    assert (done.returncode, done.calls) == (1, RESTARTED)
    assert "cannot store" in done.stderr
    assert nas.merged.read_bytes() == new
    assert [path.read_bytes() for path in kept.iterdir()] == [old]


def test_no_image_at_all_is_an_error(nas):
    done = nas.start()
    assert (done.returncode, done.calls) == (1, [])
    assert f"no image for Linux {OLD}" in done.stderr


class Doctor:
    """The real program, on a stand-in that runs from an image."""

    def __init__(self, nas):
        self.nas = nas
        self.boot = nas.directory / "boot"
        self.download = nas.directory / "var/db/system/update/update.sqsh"
        self.download.parent.mkdir(parents=True)
        self.boot.mkdir()
        # The stand-in has its own /var, which may hide the checkout.
        self._program = shutil.copy(OUT / "tools/rbdma", nas.directory)
        nas.mounts += ["--bind", self.boot, "/boot", "--tmpfs", "/sys",
                       "--bind", nas.directory / "var", "/var"]
        nas.install(OLD)
        (nas.run_dir / "rbdma/dir").symlink_to(nas.pool)
        write(nas.etc / "grub.d/10_truenas_linux", "")
        self.activate(OLD)

    def activate(self, kernel):
        write(self.boot / "grub/grub.cfg", "".join(
            f"menuentry 'TrueNAS Scale GNU/Linux {name}' {{\n"
            f"\techo\t'Loading Linux {file} ...'\n"
            f"\tlinux\t/ROOT/{name}@/boot/vmlinuz-{file} "
            f"root=ZFS=boot-pool/ROOT/{name} ro\n}}\n"
            for name, file in (("active", kernel), ("other", "9.9"))))

    def findings(self):
        done = self.nas.attempt(self._program, "doctor", "--json")
        assert done.stdout, done.stderr
        return [f"{row['level']}: {row['text']}. {row['fix']}"
                for row in json.loads(done.stdout)
                if row["check"] == "next-kernel"]


@pytest.fixture(scope="module")
def programs():
    make("tools")


@pytest.fixture
def doctor(programs, nas):
    return Doctor(nas)


@pytest.mark.parametrize("suffix", ["", ".efi.signed"])
def test_doctor_wants_an_image_for_the_next_boot(doctor, nas, suffix):
    assert doctor.findings() == []
    doctor.activate(NEW + suffix)
    found, = doctor.findings()
    assert found.startswith(f"problem: there is no image for {NEW}, which")
    assert "'make truenas UPDATE=FILE'" in found
    assert str(nas.pool) in found
    nas.install(NEW, "25.10.1")
    assert doctor.findings() == []
    doctor.activate(DEBUG + suffix)
    found, = doctor.findings()
    assert "FLAVOR=debug" in found


def test_doctor_wants_an_image_for_a_downloaded_update(doctor, nas, root):
    nas.install(NEW, "25.10.0")
    pack_update(doctor.download, root, "25.10.1", NEW)
    found, = doctor.findings()
    assert found.startswith("warning: TrueNAS 25.10.1 has been downloaded")
    nas.install(NEW, "25.10.1")
    assert doctor.findings() == []
    nas.install(DEBUG, "25.10.0")
    doctor.activate(DEBUG)
    found, = doctor.findings()
    assert f"no image for it (Linux {DEBUG})" in found


def test_doctor_says_what_it_cannot_read(doctor):
    doctor.download.write_text("half")
    (doctor.boot / "grub/grub.cfg").unlink()
    menu, download = doctor.findings()
    assert menu.startswith("warning: cannot tell which kernel boots next")
    assert download.startswith("warning: cannot read /var/db/system/update/")


def test_doctor_misses_the_copy_of_the_running_image(doctor, nas):
    shutil.rmtree(nas.pool / "images")
    doctor.activate(platform.release())
    found, = doctor.findings()
    assert found.startswith("warning: no copy of the running image")


def test_doctor_knows_the_images_of_other_read_only_roots(doctor, nas):
    shutil.rmtree(nas.etc / "grub.d")
    write(doctor.boot / "vmlinuz-99.1", "")
    found, = doctor.findings()
    assert "make sysext KVER=99.1" in found
    nas.install("99.1")
    assert doctor.findings() == []
