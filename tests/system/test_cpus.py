# SPDX-License-Identifier: GPL-2.0
"""CPUs that go offline, and more queues than there are CPUs."""

import pytest

from lab.helpers import BLOCK, block, connected_pair, fio, tune, wait_for_paths
from lab.waiting import wait_until

ONLINE = "/sys/devices/system/cpu/cpu1/online"


@pytest.mark.slow
def test_cpu_goes_offline_while_its_io_waits(two_cpus, watch):
    watch(two_cpus)
    server, host = connected_pair(two_cpus)
    disk = host.map(server.export(server.data_disk()))
    disk.write(0, block("A"))
    host.cables[0].pull()
    wait_for_paths(host, "down")
    reader = host.start(f"taskset -c 1 dd if={disk} iflag=direct "
                        f"bs={BLOCK} count=1 status=none")
    wait_until(lambda: disk.sysfs("inflight").split()[0] == "1", "the read")

    host.run(f"echo 0 >{ONLINE}", timeout=20)
    assert reader.running()
    host.cables[0].plug()
    assert reader.wait().data == block("A")
    host.run(f"echo 1 >{ONLINE}")
    fio(disk, "--rw=randwrite --verify=crc32c --size=256k --cpus_allowed=1")
    two_cpus.clean()


@pytest.mark.bare
@pytest.mark.one_transport
def test_more_queues_than_cpus(server, host):
    server.start_daemon()
    host.run("modprobe rbdma")
    cpus = int(host.run("nproc --all").stdout)
    tune(host, "rbdma", queues=min(cpus + 1, 8), poll_queues=4)
    host.connect(server)
    disk = host.map(server.export(server.data_disk()))

    queues = host.run(f"ls /sys/block/{disk.path.split('/')[-1]}/mq").stdout
    assert len(queues.split()) == min(cpus, 8) + min(cpus, 4)
    for engine in "libaio", "io_uring --hipri":
        fio(disk, f"--ioengine={engine} --rw=randwrite --verify=crc32c "
            "--size=128k")
