# SPDX-License-Identifier: GPL-2.0
"""Whole machines with the packages: install, boot, shut down and upgrade."""

import re
import struct

import pytest

from lab.block import MIB
from lab.helpers import (BLOCK, Load, block, disk_status, exists, fio_command,
                         keep_writes_unflushed, path_counter, show, status,
                         wait_until_healthy)
from lab.image import debian_kernel, run
from lab.packages import Packages
from lab.paths import BUILD, TOP
from lab.product import Disk
from lab.qemu import Model
from lab.topology import Lab
from lab.waiting import in_parallel, wait_until
from lab.zfs import Pool

from doctor import finds, is_well

pytestmark = pytest.mark.slow

VM100 = "/dev/rbdma/nas/vm100"
# One partition of 8 MiB, for LVM.
PARTITION_TABLE = struct.pack("<450xB3x2I48xH", 0x8e, 2048, 16384, 0xaa55)
FSTAB = ("/dev/rbdma/nas/data /srv ext4 "
         "_netdev,nofail,x-systemd.device-timeout=0 0 0\n")


def readme(prompts):
    """The README's commands that follow one of these prompts, in order."""
    steps = re.findall(rf"^({prompts})# +(.*)$",
                       (TOP / "README.md").read_text(), re.MULTILINE)
    assert steps
    return steps


def add_unit(guest, name, text):
    guest.put(f"/etc/systemd/system/{name}",
              f"{text}\n[Install]\nWantedBy=multi-user.target\n")
    guest.run(f"systemctl enable {name}; sync -f /state")


def unit_state(guest, name):
    return guest.run(f"systemctl is-active {name}", False).stdout.strip()


@pytest.fixture(scope="module")
def machines():
    with Lab(Model(cpus=1, slub_debug=False, systemd=True)) as lab:
        yield lab


@pytest.fixture(scope="module")
def installed(machines, tmp_path_factory):
    """The system disk of a machine that has installed the packages."""
    directory = tmp_path_factory.mktemp("installed")
    packages = Packages(directory, machines.image.release)
    guest = machines.server
    guest.boot()
    packages.install(guest)
    assert unit_state(guest, "rbdmad") == "active"
    guest.shut_down(timeout=120)
    run("cp", guest.state, directory / "state.img")
    guest.discard()
    return directory / "state.img"


@pytest.fixture
def pair(machines, installed, watch):
    """A server with the pool "flash" and a host, set up as the README says."""
    watch(machines)
    server, host = guests = machines.guests[:2]
    for guest in guests:
        run("cp", installed, guest.state)
    machines.prepare(guests, "rxe")
    pool = Pool(server, name="flash")
    pool.zvol("vm100")
    server.run("sync")

    for name, command in readme("nas|pve1"):
        guest = server if name == server.name else host
        if guest is host:
            for token in re.findall(r"\S+\.token", command):
                host.put(f"/root/{token}", server.get(f"/root/{token}"))
        guest.run(f"cd /root; {command}")
    disk = Disk(host, host.run(f"realpath -e {VM100}").stdout.strip(),
                "nas/vm100")
    return server, host, pool, disk


def mount_a_disk(server, host, pool):
    server.export(pool.zvol("data"), "--allow", host.name, name="data")
    disk = host.map("nas/data", "--persist", "--host-use")
    # Distributions enable that target. The lab starts with nothing enabled.
    host.run(f"mkfs.ext4 -q {disk}; cat >>/etc/fstab; systemctl enable "
             "remote-fs.target; sync; systemctl start srv.mount", input=FSTAB)


def test_all_comes_back_after_a_power_cut_in_the_worst_order(pair):
    server, host, pool, disk = pair
    mount_a_disk(server, host, pool)
    add_unit(host, "libvirt-guests.service", "[Service]\nType=oneshot\n"
             f"ExecStart=dd if={VM100} of=/run/vm bs={BLOCK} skip=4096 count=1")
    # A guest's LVM inside the export, and the server's own on another zvol.
    disk.write(0, PARTITION_TABLE)
    disk.unmap()
    server.run("rbdma export stop vm100; blockdev --rereadpt "
               "/dev/zvol/flash/vm100; udevadm settle")
    server.run(f"modprobe dm-mod; vgcreate own {pool.zvol('own')}; "
               "vgcreate --dataalignment 1m guest /dev/zvol/flash/vm100-part1\n"
               "for vg in own guest; do lvcreate -an -Zn -l 1 -n root $vg; done"
               "\nudevadm settle; vgchange -an guest; rbdma export start vm100"
               "\nzpool sync; sync", timeout=180)
    disk = host.map(disk.export, "--persist")
    disk.write(16 * MIB, block("A"))
    disk.flush()
    host.run("echo precious >/srv/file; sync -f /srv")

    for guest in server, host:
        guest.power_cut()
    # From here on the lab plays the hardware, and only looks.
    host.boot(network=False)
    wait_until(lambda: unit_state(host, "rbdma-maps") == "activating",
               "the host to wait", 120)
    host.configure_network(cards=False)
    server.boot(network=False, storage=False)
    wait_until(lambda: exists(server, "/run/rbdma/ready"), "rbdmad", 120)
    host.configure_network()
    server.configure_network(cards=False)
    server.configure_network()
    wait_until(lambda: status(host)["servers"][0]["state"] == "up",
               "a path", 120)
    assert not exists(host, "/run/vm") and not exists(host, VM100)
    pool.attach()

    wait_until(lambda: host.run("[ -s /run/vm -a -e /srv/file ]",
                                False).status == 0, "the VM and the mount", 180)
    assert host.get("/run/vm") == block("A")
    assert host.get("/srv/file") == b"precious\n"
    for guest in server, host:
        wait_until_healthy(guest)
        assert not guest.run("systemctl --failed -q list-units 'rbdma*'").data
    wait_until(lambda: exists(server, "/dev/own/root"), "the server's own LVM")
    assert not exists(server, "/dev/guest/root")
    assert "path to" in host.run("journalctl -k -g rbdma").stdout


def test_shutdowns_flush_and_end_in_bounded_time(pair):
    server, host, pool, disk = pair
    # As the units that import a pool are ordered.
    add_unit(server, "zfs-import.target", "[Unit]\nWants=pool.service")
    add_unit(server, "pool.service", "[Unit]\nBefore=zfs-import.target\n"
             "[Service]\nRemainAfterExit=yes\nExecStart=true\nExecStop=sh -c "
             f"'{pool.detach_script()} && echo pool is free >/dev/kmsg'")
    server.run("systemctl start zfs-import.target; "
               "echo 3600 >/sys/module/zfs/parameters/zfs_txg_timeout")
    mount_a_disk(server, host, pool)
    keep_writes_unflushed(host)
    disk.write(0, block("A"))
    host.run("echo dirty >/srv/file")
    server.shut_down(timeout=120)
    assert "pool is free" in server.console.text()

    add_unit(host, "libvirt-guests.service", "[Service]\nExecStart=" +
             fio_command([VM100], "--rw=randread --time_based --runtime=1h"))
    host.run("systemctl start libvirt-guests")
    wait_until(lambda: disk_status(disk)["openers"], "the VM to start")
    # This server stays off, and its clean stop has made the write durable.
    host.run("echo RBDMA_FLUSH_SECONDS=10 >>/etc/default/rbdma")
    host.shut_down(timeout=180)

    in_parallel(lambda guest: guest.boot(), (server, host))
    host.rbdma("wait", "--timeout", 180, timeout=200)
    disk = Disk(host, VM100, "nas/vm100")
    assert disk.read(0, BLOCK) == block("A")

    # With its server there, a host leaves nothing unflushed, and no claim.
    wait_until(lambda: unit_state(host, "srv.mount") == "active", "the mount")
    keep_writes_unflushed(host)
    disk.write(0, block("B"))
    host.run("echo kept >/srv/file")
    host.shut_down(timeout=120)
    assert [each["writers"] for each in server.status()["exports"]] == [[], []]
    server.power_cut()
    server.boot()
    assert pool.find("vm100").read(0, BLOCK) == block("B")
    assert server.run("debugfs -R 'cat file' "
                      f"{pool.find('data')}").stdout == "kept\n"


def test_upgrade_leaves_running_disks_alone(machines, pair, tmp_path):
    server, host, _, disk = pair
    later = Packages(tmp_path, machines.image.release, later=True)
    with Load(disk, options=f"{Load.VERIFIED} --rate_iops=5") as load:
        later.install(host)
        load.wait_for_progress()
    assert path_counter(host, "connects") == 1
    assert later.version in host.rbdma("--version").stdout
    assert "older than the installed" in host.rbdma("status").stdout

    assert "nas" in finds(host, "versions", "nas runs version", "warning")
    host.run(finds(host, "versions", "loaded modules", "warning"))
    assert host.status()["notices"] == []
    assert host.status()["modules"]["rbdma"] == later.version
    finds(server, "versions", f"pve1 runs version {later.version}", "warning")

    disk.write(0, block("A"))
    host.run("dpkg --purge rbdma-tools rbdma-dkms", timeout=300)
    assert disk.read(0, BLOCK) == block("A")
    assert exists(host, "/etc/rbdma/servers/nas.token")


def test_read_only_root_runs_from_an_image_on_the_pool(machines, installed,
                                                       watch):
    watch(machines)
    server, host = guests = machines.guests[:2]
    release = machines.image.release
    run("make", "-C", TOP, "sysext", f"KVER={release}", f"BUILD={BUILD}",
        f"KDIR={debian_kernel()}/build")
    run("cp", installed, host.state)
    machines.prepare(guests, "rxe")
    pool = Pool(server)
    server.run(f"zfs create -o mountpoint=/mnt/rbdma {pool}/rbdma; cp "
               f"/outside{BUILD}/packages/rbdma.raw /outside{BUILD}/packages/"
               "rbdma-start /mnt/rbdma; sync")

    def start():
        server.run("mount --bind -o ro /usr /usr")
        server.run("/mnt/rbdma/rbdma-start; /mnt/rbdma/rbdma-start",
                   timeout=120)

    start()
    host.connect(server)
    export = server.export(pool.zvol("vm"))
    disk = host.map(export)
    disk.write(0, block("A"))
    assert is_well(server)
    assert not exists(server, "/etc/rbdma")
    assert not exists(server, "/var/lib/rbdma")

    server.power_cut()
    server.boot()
    start()
    disk.flush()
    assert disk.read(0, BLOCK) == block("A")
    assert show(export)["writers"] == [host.name]
