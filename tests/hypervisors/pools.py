# SPDX-License-Identifier: GPL-2.0
"""A server that has handed its pools to a cluster."""

from lab.zfs import Pool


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
                      "ls /sys/class/rbdma_export /var/lib/rbdma/* | "
                      "grep -v -e ^/ -e ^$ || true").stdout.split()


def volumes(host):
    return {each["name"]: each for each in
            host.rbdma("volume", "ls", "nas", "--json").json()}


def volume(host, *commands):
    host.run("\n".join(f"rbdma volume {each}" for each in commands),
             timeout=240)
