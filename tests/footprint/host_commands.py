# SPDX-License-Identifier: GPL-2.0
"""How the cost of a host's commands grows from 1,000 maps to 4,000."""

import pytest

from .commands import COUNTS, cost

CONF = "/etc/rbdma/host.conf"


def measure(host, count, head):
    """The exports are missing, as a guest has no room for so many disks."""
    host.put(CONF, head + "".join(f"[map nas/e{n}]\n" for n in range(count)))
    return {command: cost(host, f"{command} 2>/dev/null") for command in (
        "apply --dry-run", "apply", "status", "set nas/e0 --fail-after 5",
        "unmap nas/e0")}


@pytest.mark.one_transport
def test_commands(server, host):
    """It reports. A linear cost grows at most fourfold."""
    # Its tries of the maps would count as the commands' time.
    host.stop_daemon()
    head = host.get(CONF).decode()
    few, many = (measure(host, count, head) for count in COUNTS)
    assert host.get(CONF).count(b"[map ") == COUNTS[1] - 1
    print(f"\n{'CPU seconds with':26} {COUNTS[0]:7} {COUNTS[1]:7} maps  ratio")
    for name in few:
        print(f"{name:26} {few[name]:7.2f} {many[name]:7.2f} "
              f"{many[name] / few[name]:11.1f}")
