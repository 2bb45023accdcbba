# SPDX-License-Identifier: GPL-2.0
"""Each way to reach the server's null_blk devices, and how to undo it.

All are connected at once, to the same devices, and take turns.
"""

import contextlib

from lab.waiting import wait_until

from .loads import CACHED, TWO_LINKS

NULL = "/sys/kernel/config/nullb"
SCRATCH = "/run/rbdma-bench"


def settings(directory, **values):
    return "".join(f"echo {value} >{directory}/{name}\n"
                   for name, value in values.items())


class Contender:
    """connect() leaves in self.disks a path for each disk's number."""

    def __init__(self, site, stack):
        self.site = site
        self.server, self.host = site.server, site.host
        self.address, self.source = site.links[0]
        self.devices = site.devices
        self.disks = {}
        self._stack = stack

    def do(self, machine, script, undo, **options):
        self._stack.callback(machine.run, f"set +e\n{undo}", False, 300)
        return machine.run(script, timeout=300, **options)

    def null_disk(self, number, **extra):
        directory = f"{NULL}/nullb{number}"
        self.do(self.server,
                f"mkdir {directory}\n" + settings(directory, **extra, power=1),
                f"rmdir {directory}")
        return f"/dev/nullb{number}"

    def find(self, script, count):
        def found():
            words = self.host.run(script, check=False).stdout.split()
            return words if len(words) == count else None

        return wait_until(found, f"the disks of {type(self).__name__}", 120)

    def tune(self):
        """No scheduler, and no merging: each I/O is the size that was asked."""
        self.host.run("".join(
            settings(f"/sys/block/{path.removeprefix('/dev/')}/queue",
                     scheduler="none", nomerges=2)
            for path in self.disks.values()))

    def turn(self):
        return contextlib.nullcontext()


class Peer(Contender):
    @contextlib.contextmanager
    def turn(self):
        """Stop rbdmad, whose chores would count as this peer's CPU cost."""
        with contextlib.ExitStack() as stack:
            for machine in self.site.sides().values():
                machine.run(f"kill -STOP $(cat {SCRATCH}/pid)")
                stack.callback(machine.run, f"kill -CONT $(cat {SCRATCH}/pid)")
            yield


class Local(Peer):
    """The null_blk devices on the server. The others need them first."""

    def __init__(self, site, stack, numbers):
        super().__init__(site, stack)
        self._numbers = numbers

    def connect(self):
        self.host, self.disks = self.server, self.devices
        self.do(self.server, "modprobe null_blk nr_devices=0", "rmmod null_blk")
        for number in self._numbers:
            self.disks[number] = (self._cached_disk() if number == CACHED else
                                  self.null_disk(number, size=1024))

    def _cached_disk(self):
        # null_blk copies one block at a time, so small ones would cost more
        # than the contenders do.
        disk = self.null_disk(CACHED, size=64, memory_backed=1, cache_size=16,
                              blocksize=4096)
        self.server.run(f"dd if=/dev/zero of={disk} bs=1M count=64 "
                        "oflag=direct conv=fsync", timeout=300)
        return disk


class Rbdma(Contender):
    """With its defaults, and a config of its own."""

    def connect(self):
        for machine in (self.server, self.host):
            self.do(machine, f"mkdir {SCRATCH}\n"
                    f"setsid rbdmad --dir {SCRATCH} >{SCRATCH}/log 2>&1 &\n"
                    f"echo $! >{SCRATCH}/pid",
                    f"kill $(cat {SCRATCH}/pid); sleep 1\n"
                    f"rm -rf {SCRATCH} /run/rbdma/ready\n"
                    "rmmod rbdma rbdma_server rbdma_core")
            wait_until(lambda: not machine.run("[ -e /run/rbdma/ready ]",
                                               False).status, "rbdmad")
        # A null_blk has no identity for rbdma to check.
        force = "" if self.site.zvols else "--force"
        token = self.server.run(
            "".join(f"rbdma listen add {link[0]}\n" for link in self.site.links)
            + "rbdma host add bench\n"
            + "".join(f"rbdma export add d{n} {device} {force} "
                      "--allow bench\n"
                      for n, device in self.devices.items()),
            timeout=600).stdout
        self.disks = dict(zip(self.devices, self.do(
            self.host, "rbdma server add bench --token-file - --path "
            f"{self.source},{self.address}\n"
            + "".join(f"rbdma map bench/d{n}\n" for n in self.devices),
            "rbdma unmap --force --all", input=token).stdout.split()))


class Variant(Contender):
    """rbdma's own disks, with one thing changed for the length of a turn."""

    def __init__(self, site, stack, rbdma):
        super().__init__(site, stack)
        self._rbdma = rbdma

    def connect(self):
        self.disks = self._rbdma.disks

    def tune(self):
        pass


class CacheMode(Variant):
    def __init__(self, site, stack, rbdma, mode):
        super().__init__(site, stack, rbdma)
        self._mode = mode

    def _set(self, mode):
        def taken():
            disks = self.host.run("rbdma status --json", False).json()["disks"]
            return any(disk["device"] == self.disks[CACHED] and
                       disk["cache"] == mode for disk in disks)

        self.server.run(f"rbdma export set d{CACHED} --cache {mode}")
        self.host.run(f"rbdma rescan bench/d{CACHED}")
        wait_until(taken, f"the cache mode {mode}")

    @contextlib.contextmanager
    def turn(self):
        self._set(self._mode)
        yield
        self._set("replay")


class TwoLinks(Variant):
    @contextlib.contextmanager
    def turn(self):
        path = "bench {1},{0}".format(*self.site.links[1])
        self.host.run(f"rbdma path add {path}")
        wait_until(lambda: all(
            entry["state"] == "active" for entry in
            self.host.run("rbdma path ls --json").json()), "the second path")
        yield
        self.host.run(f"rbdma path rm {path}")


class Tcp(Variant):
    """The RDMA path stays up beside it, as a standby."""

    def __init__(self, site, stack, rbdma, transport):
        super().__init__(site, stack, rbdma)
        self._endpoint = f"{transport}://{self.address}"

    def connect(self):
        super().connect()
        self.server.run("modprobe -q aesni_intel || true\n"
                        f"rbdma listen add {self._endpoint}")

    @contextlib.contextmanager
    def turn(self):
        tcp, rdma = (f"bench {self.source},{destination}"
                     for destination in (self._endpoint, self.address))
        self.host.run("modprobe -q aesni_intel || true\n"
                      f"rbdma path add {tcp}\n"
                      f"rbdma path add {rdma} --priority 1")
        wait_until(lambda: [entry["state"] for entry in self.host.run(
            "rbdma path ls --json").json()] == ["standby", "active"], "TCP")
        yield
        self.host.run(f"rbdma path add {rdma} --priority 0\n"
                      f"rbdma path rm {tcp}")


class Nvme(Peer):
    """One subsystem for all namespaces, and 16 KiB of inline data."""

    def __init__(self, site, stack, transport, port):
        super().__init__(site, stack)
        self._transport, self._port = transport, port

    def connect(self):
        nqn = f"nqn.2000-01.invalid.bench:{self._transport}"
        system = f"/sys/kernel/config/nvmet/subsystems/{nqn}"
        port = f"/sys/kernel/config/nvmet/ports/{self._port}"
        self.do(
            self.server,
            f"modprobe nvmet-{self._transport}; mkdir {system} {port}\n"
            + settings(system, attr_allow_any_host=1)
            + "".join(f"mkdir {system}/namespaces/{n + 1}\n" +
                      settings(f"{system}/namespaces/{n + 1}",
                               device_path=device, enable=1)
                      for n, device in self.devices.items())
            + settings(port, addr_trtype=self._transport, addr_adrfam="ipv4",
                       addr_traddr=self.address, addr_trsvcid=self._port,
                       param_inline_data_size=16384)
            + f"ln -s {system} {port}/subsystems",
            f"rm {port}/subsystems/*; rmdir {port} {system}/namespaces/* "
            f"{system}; modprobe -r nvmet-{self._transport}")
        ours = f"$(grep -lx {nqn} /sys/class/nvme/*/subsysnqn)"
        self.do(self.host,
                f"modprobe nvme-{self._transport}\n"
                f"echo nqn={nqn},transport={self._transport},"
                f"traddr={self.address},host_traddr={self.source},"
                f"trsvcid={self._port} >/dev/nvme-fabrics",
                f"for file in {ours}; do "
                "echo 1 >${file%/*}/delete_controller; done")
        for pair in self.find(
                "cd /dev; for disk in nvme*n*; do "
                f"read nqn </sys/block/$disk/device/subsysnqn || continue\n"
                "read id </sys/block/$disk/nsid\n"
                f"[ $nqn != {nqn} ] || echo $id:$disk; done",
                len(self.devices)):
            number, name = pair.split(":")
            self.disks[int(number) - 1] = f"/dev/{name}"

    def tune(self):
        """With native multipath, the queues are those of hidden disks."""
        self.host.run("".join(
            f"cd /sys/block/{path.removeprefix('/dev/')}; read id <nsid\n"
            "for queue in queue device/nvme*/nvme*c*n*/queue; do\n"
            "[ -d $queue/../mq ] && read other <$queue/../nsid && "
            "[ $other = $id ] || continue\n"
            + settings("$queue", scheduler="none", nomerges=2) + "done\n"
            for path in self.disks.values()))


class Rnbd(Peer):
    """One session for all disks."""

    def connect(self):
        self.do(self.server, "modprobe rnbd-server", "modprobe -r rnbd-server")
        control = "/sys/class/rnbd-client/ctl"
        self.do(self.host, "modprobe rnbd-client\n" + "".join(
            f"echo sessname=bench path=ip:{self.source},ip:{self.address} "
            f"device_path={device} >{control}/map_device\n"
            for device in self.devices.values()),
            f"for disk in {control}/devices/*@bench; do "
            "echo force >$disk/rnbd/unmap_device; done\n"
            "modprobe -r rnbd-client")
        names = self.host.run("".join(
            f"basename $(realpath {control}/devices/*"
            f"{device.rpartition('/')[2]}@bench)\n"
            for device in self.devices.values())).stdout.split()
        self.disks = {n: f"/dev/{name}" for n, name in zip(self.devices, names)}


class Iser(Peer):
    """LIO opens its device exclusively, so it gets a null_blk of its own."""

    IQN = "iqn.2000-01.invalid.bench:iser"

    def connect(self):
        device = self.null_disk(CACHED + 1, size=1024)
        store = "/sys/kernel/config/target/core/iblock_0/bench"
        target = f"/sys/kernel/config/target/iscsi/{self.IQN}"
        group, lun = f"{target}/tpgt_1", f"{target}/tpgt_1/lun/lun_0"
        portal = f"{group}/np/{self.address}:3260"
        self.do(
            self.server,
            f"modprobe -a target_core_iblock ib_isert; mkdir -p {store}\n"
            + settings(store, control=f"udev_path={device}", enable=1)
            + f"mkdir -p {lun} {portal}; ln -s {store} {lun}/disk\n"
            + settings(portal, iser=1)
            + settings(f"{group}/attrib", authentication=0,
                       generate_node_acls=1, cache_dynamic_acls=1,
                       demo_mode_write_protect=0)
            + settings(group, enable=1),
            f"echo 0 >{group}/enable; rm {lun}/disk\n"
            f"rmdir {lun} {portal} {group} {target} {store} "
            f"$(dirname {target} {store})\n"
            "modprobe -r ib_isert target_core_iblock")
        node = f"iscsiadm -m node -T {self.IQN} -p {self.address}"
        self.do(self.host,
                "modprobe -a ib_iser sd_mod\n"
                "pidof iscsid || { iscsid; sleep 2; }\n"
                f"{node} -o new -I iser; {node} --login",
                f"{node} --logout; {node} -o delete")
        name, = self.find(
            f"for file in $(grep -lx {self.IQN} "
            "/sys/class/iscsi_session/*/targetname); do "
            "ls ${file%/*}/device/target*/*/block; done", 1)
        self.disks = {0: f"/dev/{name}"}


def connect(site, stack, names, numbers):
    """Return the named contenders, each with the disks of those numbers.

    Closing the stack takes them all down.
    """
    rbdma = Rbdma(site, stack)
    everyone = {
        "local": Local(site, stack, numbers),
        "rbdma": rbdma,
        "rbdma-detect": CacheMode(site, stack, rbdma, "detect"),
        "rbdma-write-through": CacheMode(site, stack, rbdma, "write-through"),
        TWO_LINKS: TwoLinks(site, stack, rbdma),
        "rbdma-tcp": Tcp(site, stack, rbdma, "tcp"),
        "rbdma-tcp-plain": Tcp(site, stack, rbdma, "tcp-plain"),
        "nvme-rdma": Nvme(site, stack, "rdma", 4420),
        "nvme-tcp": Nvme(site, stack, "tcp", 4421),
        "rnbd": Rnbd(site, stack),
        "iser": Iser(site, stack),
    }
    needed = {"rbdma", *names, *([] if site.zvols else ["local"])}
    for name, contender in everyone.items():
        if name in needed:
            contender.connect()
            contender.tune()
    for machine in site.sides().values():
        # Pause udev, or it would probe a disk after each turn, during the next
        # one.
        stack.callback(machine.run, "udevadm control --start-exec-queue", False)
        machine.run("udevadm settle; udevadm control --stop-exec-queue",
                    timeout=180)
    return {name: everyone[name] for name in everyone if name in names}
