# SPDX-License-Identifier: GPL-2.0
"""troubleshooting.rst shows what the commands really print."""

import re

import pytest

from lab import manual
from lab.helpers import block, fails
from lab.waiting import wait_until

pytestmark = [pytest.mark.one_transport, pytest.mark.verbs]

# A prompt, a command, and the lines that it prints.
EXAMPLE = re.compile(r"^  (\w+)# (rbdma .*)\n((?:  (?!\w+#).*\n)+)", re.M)


def plain(text):
    """Times and sizes vary, and the page has narrower lines."""
    return " ".join(re.sub(r"\d+", "0", text).split())


def shows(lab, title):
    guests = {guest.name: guest for guest in lab.guests}
    examples = EXAMPLE.findall(manual.section("troubleshooting", title))
    assert examples
    for name, command, printed in examples:
        def matches():
            output = guests[name].run(f"{command} 2>&1", False, 120).stdout
            print(output)
            return all(plain(part) in plain(output)
                       for part in printed.split("  ...\n"))

        wait_until(matches, f"{command} to print {printed}", 45)


@pytest.mark.slow
def test_troubleshooting(lab, server, host, host2):
    backing = server.data_disk()
    export = server.export(backing, "--allow", host.name)
    shows(lab, "A map is refused")
    server.rbdma("export", "set", export.name, "--allow-add", host2.name)
    disk = host.map(export)
    disk.write(0, block("A"))
    shows(lab, "Another host is writing")

    host.cables[0].cut()
    shows(lab, "All of a host's VMs hang")
    host.cables[0].mend()
    disk.flush()

    server.rbdma("export", "stop", export.name)
    holder = server.start(f"exec python3 -c 'import os, time; os.open("
                          f"\"{backing}\", os.O_EXCL); print(flush=True); "
                          "time.sleep(999)'")
    wait_until(holder.output, "the device to be held")
    server.rbdma("export", "start", export.name, "--force")
    shows(lab, "One VM hangs")
    holder.kill()
    disk.write(0, block("B"))

    server.rbdma("fence", host.name, export.name)
    fails(disk.start_write(0, block("C")))
    shows(lab, "A VM gets I/O errors")

    server.stop_daemon()
    shows(lab, "No VM can start or migrate")
