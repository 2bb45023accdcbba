# SPDX-License-Identifier: GPL-2.0
"""Lets a program outside the guests run commands in one, over a unix socket."""

import pickle
import socketserver
import sys
import threading

# Stands in for ssh: a guest's socket, and then one word to run there.
RELAY = """
import pickle, socket, sys
with socket.socket(socket.AF_UNIX) as guest:
    guest.connect(sys.argv[1])
    guest.sendall(pickle.dumps((sys.argv[2], sys.stdin.buffer.read())))
    status, output, errors = pickle.load(guest.makefile("rb"))
sys.stdout.buffer.write(output)
sys.stderr.write(errors)
sys.exit(status)
"""


def relay(guest, directory, request):
    """Returns a command that gives a shell on the guest."""
    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            command, data = pickle.load(self.rfile)
            result = guest.run(command, False, 3600, data)
            pickle.dump((result.status, result.data, result.stderr), self.wfile)

    (directory / "relay.py").write_text(RELAY)
    listener = socketserver.ThreadingUnixStreamServer(
        str(directory / guest.name), Handler)
    listener.daemon_threads = True
    threading.Thread(target=listener.serve_forever, daemon=True).start()
    request.addfinalizer(listener.server_close)
    request.addfinalizer(listener.shutdown)
    return f"{sys.executable} -S {directory}/relay.py {directory / guest.name}"
