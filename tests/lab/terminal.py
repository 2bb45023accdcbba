# SPDX-License-Identifier: GPL-2.0
"""A terminal in a guest, for a program that a test drives from outside."""

import socket

from .paths import short_path

TERMINAL = "/dev/hvc0"
_SOCKET = "terminal.sock"


def connect_terminal(guest):
    """Return a socket to the guest's TERMINAL, which may be slow to appear."""
    qemu = guest.qemu
    if all(dev["label"] != "terminal" for dev in qemu.command("query-chardev")):
        qemu.command("chardev-add", id="terminal", backend={
            "type": "socket",
            "data": {"addr": {"type": "unix", "data": {"path": _SOCKET}},
                     "server": True, "wait": False}})
        qemu.command("device_add", driver="virtconsole", chardev="terminal",
                     nr=0)
    connection = socket.socket(socket.AF_UNIX)
    with short_path(guest.directory / _SOCKET) as path:
        connection.connect(path)
    return connection
