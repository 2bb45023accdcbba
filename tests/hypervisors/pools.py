# SPDX-License-Identifier: GPL-2.0
"""A server that has handed its pools to a cluster."""

from lab.zfs import Pool

CONF = "/etc/rbdma/server.conf"
INDEX = "/var/lib/rbdma/volumes.conf"

# As earlier releases stored a volume.
SECTION = """
[export {name}]
id = {id}
device = /dev/zvol/tank/flash/{name}
identity = zvol:{guid}
allow = @cluster
"""

# It kills its caller, once for each file that names a moment.
FATAL_ZFS = """#!/bin/sh
rm /tmp/before-$1 2>/dev/null && exec kill -9 $PPID
/usr/sbin/zfs.real "$@" || exit
! rm /tmp/after-$1 2>/dev/null || kill -9 $PPID
"""


def make_zfs_fatal(server):
    server.run("mv /usr/sbin/zfs /usr/sbin/zfs.real; "
               "cat >/usr/sbin/zfs; chmod +x /usr/sbin/zfs", input=FATAL_ZFS)


def start_sshd(server):
    """Root's home is on the disk that outlives a power cut."""
    key = "/etc/ssh/ssh_host_ed25519_key"
    server.run("mkdir -p /run/sshd /state/root; mount -B /state/root /root\n"
               "id sshd || useradd -r sshd\n"
               f"[ -e {key} ] || ssh-keygen -q -t ed25519 -N '' -f {key}; sync")
    # The default key exchange takes an emulator seconds.
    server.run("/usr/sbin/sshd -f /dev/null -o KexAlgorithms=curve25519-sha256 "
               f"-o HostKey={key}")


def hand_over(server, hosts, *names):
    """Returns the zpool, which has a dataset for each of the names."""
    zpool = Pool(server)
    start_sshd(server)
    for name in names:
        server.run(f"zfs create {zpool}/{name}")
        ticket = server.rbdma("pool", "add", name, f"{zpool}/{name}", "--allow",
                              "@cluster").stdout
    for host in hosts:
        server.rbdma("host", "set", host.name, "--group", "cluster")
        host.rbdma("volume", "setup", "nas", "--ticket-file", "-",
                   input=ticket.replace("\n", "\r\n"))
    return zpool


def leftovers(server, zpool):
    """The zvols, snapshots and exports that there are."""
    return server.run(f"zfs list -Hro name -t volume,snapshot {zpool}; "
                      "ls /sys/class/rbdma_export /var/lib/rbdma/*/ | "
                      "grep -v -e ^/ -e ^$ || true; "
                      rf"grep -e '^\[export' -e '^\[zvol' {INDEX} || true"
                      ).stdout.split()


def exports(server):
    return {each["name"]: each for each in
            server.rbdma("export", "ls", "--json").json()}


def described(server, name, pool="tank/flash"):
    """What the zvol's property says of its export."""
    text = server.run(f"zfs get -Ho value rbdma:export {pool}/{name}").stdout
    return dict(part.split("=") for part in text.strip().split("; ")
                if "=" in part)


def volumes(host):
    return {each["name"]: each for each in
            host.rbdma("volume", "ls", "nas", "--json").json()}


def volume(host, *commands):
    host.run("\n".join(f"rbdma volume {each}" for each in commands),
             timeout=240)
