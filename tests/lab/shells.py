# SPDX-License-Identifier: GPL-2.0
"""Hand running guests to a person, or to scripts/in-guest."""

import os
import shlex
import signal
import socket
import subprocess
import sys
import threading

from .errors import LabError
from .paths import BUILD, short_path


def answer(guest, client):
    """Run the client's script. The reply's first line is the exit status."""
    with client, client.makefile() as request:
        try:
            result = guest.run(f"exec 2>&1\n{request.read()}", False, 3600)
            client.sendall(b"%d\n%s" % (result.status, result.data))
        except LabError as error:
            client.sendall(f"125\n{error}\n".encode())


def serve_commands(guest):
    listener = socket.socket(socket.AF_UNIX)
    path = guest.directory / "command.sock"
    path.unlink(missing_ok=True)
    with short_path(path) as address:
        listener.bind(address)
    listener.listen()

    def accept():
        while True:
            threading.Thread(target=answer, args=(guest, listener.accept()[0]),
                             daemon=True).start()

    threading.Thread(target=accept, daemon=True).start()


def open_shells(guests):
    """One tmux pane for each guest's second serial port."""
    tmux = ["tmux", "-L", f"rbdma-{os.getpid()}"]
    for guest in guests:
        guest.start("exec agetty --skip-login --login-program /bin/bash "
                    "--noissue --wait-cr -L ttyS1 115200 screen")
        attach = (f"cd {shlex.quote(str(guest.directory))}; "
                  f"echo '{guest.name}: press Enter. Ctrl-] closes this.'; "
                  "exec socat -,rawer,escape=0x1d UNIX-CONNECT:shell.sock")
        tmux += ["new-session" if guest is guests[0] else "split-window",
                 attach, ";"]
    subprocess.run(tmux[:-1], env=dict(os.environ, TMUX=""))


def stay(lab):
    """Return when the shells are closed or, with no terminal, on a signal."""
    guests = [guest for guest in lab.guests if guest.powered()]
    for guest in guests:
        serve_commands(guest)
    current = BUILD / "lab/current"
    current.unlink(missing_ok=True)
    current.symlink_to(lab.directory.name)
    print(f"Up: {', '.join(guest.name for guest in guests)}. Consoles are in "
          f"{current}/*/console.log.\nRun commands with scripts/in-guest NAME "
          f"COMMAND. To stop: kill {os.getpid()}", flush=True)
    try:
        if sys.stdin.isatty():
            open_shells(guests)
        else:
            signal.pause()
    except KeyboardInterrupt:
        pass
    finally:
        current.unlink(missing_ok=True)
