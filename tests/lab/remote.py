# SPDX-License-Identifier: GPL-2.0
"""Runs commands on a real machine, with the interface of a guest's run()."""

import shlex
import subprocess

from .agent import Result
from .errors import CommandFailed


class Remote:
    """A machine that a command such as "ssh root@nas" gives a root shell on."""

    def __init__(self, shell):
        self.name = shell
        self._shell = shlex.split(shell)

    def run(self, command, check=True, timeout=60, input=""):
        data = input.encode() if isinstance(input, str) else input
        done = subprocess.run(
            [*self._shell, shlex.join(["sh", "-ec", command])],
            input=data, capture_output=True, timeout=timeout)
        result = Result(f"{self.name}# {command}", done.returncode, done.stdout,
                        done.stderr.decode(errors="replace"))
        if check and result.status:
            raise CommandFailed(result)
        return result
