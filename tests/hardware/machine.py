# SPDX-License-Identifier: GPL-2.0
"""A real machine, with only the part of a guest that can harm nothing there."""

import contextlib
import itertools
import shlex
import signal
from concurrent import futures

from lab import product
from lab.block import BlockDevice
from lab.console import TROUBLE
from lab.errors import CommandFailed, KernelWarning, LabError, Timeout
from lab.remote import Remote
from lab.storage import DEFAULT_SIZE
from lab.waiting import wait_until


class Job:
    def __init__(self, machine, pid_file, command, input):
        self._machine = machine
        self._pid_file = pid_file
        self._label = f"{machine.name}# {command}"
        self._future = futures.ThreadPoolExecutor(1).submit(
            machine.shell.run, f"echo $$ >{pid_file}\n{command}", False, None,
            input)

    def running(self):
        return not self._future.done()

    def kill(self, number=signal.SIGTERM):
        if self.running():
            self._machine.shell.run(f"kill -{number:d} $(cat {self._pid_file})",
                                    check=False)

    def wait(self, check=True, timeout=60):
        if not futures.wait([self._future], timeout).done:
            raise Timeout(f"{self._label}\nstill runs after {timeout} s")
        result = self._future.result()
        if check and result.status:
            raise CommandFailed(result)
        return result


class Machine:
    """For the length of a "with" block, rbdma there has a scratch config."""

    put = product.Node.put
    get = product.Node.get
    rbdma = product.Node.rbdma
    status = product.Node.status

    def __init__(self, name, shell):
        self.name = name
        self.shell = Remote(shell)
        self.scratch = None
        self._jobs = []
        self._numbers = itertools.count()
        self._undo = contextlib.ExitStack()

    def check_unused(self):
        found = self.shell.run(
            "for path in /sys/module/rbdma_core /run/rbdma/ready "
            "/run/rbdma/dir; do [ ! -e $path ] && [ ! -L $path ] || "
            "echo $path; done").stdout.split()
        if found:
            raise LabError(f"{self.shell.name} has {', '.join(found)}. The "
                           "tests need rbdma to themselves.")

    def _later(self, command):
        self._undo.callback(self.shell.run, command)

    def __enter__(self):
        self.scratch = self.shell.run(
            "mktemp -d /var/tmp/rbdma-test.XXXXXX").stdout.strip()
        self._undo.callback(self._check_kernel_log)
        self._later(f"rm -rf {self.scratch} /run/rbdma/dir /run/rbdma/ready")
        try:
            # Commands follow this link even where no rbdmad has run.
            self.shell.run(f"mkdir -p /run/rbdma {self.scratch}/config\n"
                           f"ln -s {self.scratch}/config /run/rbdma/dir\n"
                           f"echo {self.scratch} >/dev/kmsg")
        except BaseException:
            self._undo.close()
            raise
        return self

    def __exit__(self, *exception):
        with self._undo:
            for job in self._jobs:
                job.kill(signal.SIGKILL)
                with contextlib.suppress(Timeout):
                    job.wait(check=False, timeout=10)
            self.shell.run("[ ! -d /sys/module/rbdma_core ] || "
                           "rbdma unload --force")

    def _check_kernel_log(self):
        log = self.shell.run("dmesg").stdout.rpartition(self.scratch)[2]
        if TROUBLE.search(log):
            raise KernelWarning(f"in the log of {self.shell.name}:{log}")

    def start(self, command, input=b""):
        job = Job(self, f"{self.scratch}/{next(self._numbers)}.pid", command,
                  input)
        self._jobs.append(job)
        return job

    def run(self, command, check=True, timeout=60, input=b""):
        return self.start(command, input).wait(check, timeout)

    def start_daemon(self):
        daemon = self.start(f"exec rbdmad --dir {self.scratch}/config")

        def ready():
            if not daemon.running():
                raise CommandFailed(daemon.wait(check=False))
            return self.run("[ -e /run/rbdma/ready ]", False).status == 0

        wait_until(ready, f"rbdmad on {self.shell.name}", timeout=60)


class Server(Machine):
    listen = product.Server.listen
    add_host = product.Server.add_host
    export = product.Server.export

    def __init__(self, shell, address):
        super().__init__("nas", shell)
        self.address = address
        product.Server._forget_config(self)

    def loop_disk(self, size=DEFAULT_SIZE):
        file = f"{self.scratch}/{next(self._numbers)}.img"
        path = self.run(f"truncate -s {size} {file}\n"
                        f"losetup --find --show {file}").stdout.strip()
        self._later(shlex.join(["losetup", "--detach", path]))
        return BlockDevice(self, path)

    # Whichever a test asks for, it gets no device but one of its own.
    data_disk = volatile_disk = null_disk = loop_disk


class Host(Machine):
    map = product.Host.map

    def __init__(self, shell, address):
        super().__init__("pve1", shell)
        self.address = address

    def connect(self, server):
        server.listen(server.address)
        self.rbdma("server", "add", server.name, "--token-file", "-",
                   "--path", f"{self.address},{server.address}",
                   input=server.add_host(self.name))
