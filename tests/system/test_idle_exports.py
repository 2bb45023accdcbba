# SPDX-License-Identifier: GPL-2.0
"""The kernel looks after an export that no host maps, too."""

import pytest

from lab.waiting import wait_until

pytestmark = pytest.mark.one_transport


def test_idle_export_notices_a_device_that_is_emptied(server):
    backing = server.loop_disk()
    export = server.export(backing, name="idle")
    # Only the kernel is left to notice.
    server.stop_daemon()

    backing.resize(0)
    wait_until(lambda: f"{export.name}: its device is gone" in
               server.run("dmesg").stdout, "the kernel to notice")
    server.start_daemon()
