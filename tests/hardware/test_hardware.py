# SPDX-License-Identifier: GPL-2.0
"""The way of "make test-hardware" with machines, tried on two guests."""

import os
import subprocess

import pytest

from lab.paths import BUILD, TOP
from lab.ssh import relay


def make(tests="", **variables):
    environment = {name: value for name, value in os.environ.items()
                   if not name.startswith(("RBDMA_", "MAKE"))}
    return subprocess.run(
        ["make", "-C", TOP, "test-hardware", f"BUILD={BUILD}", f"T={tests}",
         *(f"RBDMA_{name}={value}" for name, value in variables.items())],
        env=environment, text=True, capture_output=True)


@pytest.mark.slow
@pytest.mark.parametrize("missing", ["SERVER", "HOST", "LINK"])
def test_no_machine_is_touched_until_all_is_named(tmp_path, missing):
    shell = f"sh -c 'touch {tmp_path}/touched'"
    variables = dict(SERVER=shell, HOST=shell, LINK="192.0.2.2,192.0.2.1")
    del variables[missing]
    result = make(**variables)
    assert result.returncode and "name both machines" in result.stdout
    assert not (tmp_path / "touched").exists()


def traces(guest):
    return guest.run("ls -d /sys/module/rbdma* /run/rbdma/dir /etc/rbdma/* "
                     "/var/lib/rbdma/* /var/tmp/rbdma-test.* || true; "
                     "losetup; grep -ls ^rbdmad /proc/*/comm",
                     check=False).stdout


@pytest.mark.slow
@pytest.mark.bare
@pytest.mark.one_transport
def test_two_machines_are_tested_and_left_clean(server, host, request,
                                                tmp_path_factory):
    directory = tmp_path_factory.mktemp("relay")
    cable = host.cables[0]
    variables = dict(SERVER=relay(server, directory, request),
                     HOST=relay(host, directory, request),
                     LINK=f"{cable.host.address},{cable.server.address}")

    host.run("modprobe rbdma")
    result = make(**variables)
    assert result.returncode and "to themselves" in result.stdout
    assert traces(server) == ""
    host.run("rmmod rbdma rbdma_core")

    # The full sizes take long under emulation, and show nothing more here.
    result = make("not 136 and not 60 and not 200", **variables)
    assert "\n7 passed, 0 failed\n" in result.stdout, result.stdout
    assert traces(server) == traces(host) == ""
