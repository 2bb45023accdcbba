# SPDX-License-Identifier: GPL-2.0
"""A server that has handed its pools to a cluster."""

import hmac
import json

from lab.block import MIB
from lab.storage import Backing
from lab.zfs import Pool, tools_script

PORT = 7470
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


class ThinPool(Backing):
    """It is activated again when its guest boots."""

    def __init__(self, guest):
        super().__init__(guest, "/dev/raid-0/thin")
        medium = guest.data_disk(512 * MIB)
        guest.run(f"{self._load_script()}vgcreate raid-0 {medium}\n"
                  "lvcreate -L 256M -T raid-0/thin", timeout=120)
        guest.backings.append(self)

    def _load_script(self):
        """The guest has neither dmeventd nor thin_check."""
        return (f"{tools_script()}modprobe -a dm-thin-pool dm-snapshot\n"
                "echo 'activation/monitoring=0 "
                "global/thin_check_executable=\"\"'"
                " >/etc/lvm/lvmlocal.conf\n")

    def attach_script(self):
        return f"{self._load_script()}vgchange -ay raid-0"

    def detach_script(self):
        return "vgchange -an raid-0"


def make_zfs_fatal(server):
    server.run("mv /usr/sbin/zfs /usr/sbin/zfs.real; "
               "cat >/usr/sbin/zfs; chmod +x /usr/sbin/zfs", input=FATAL_ZFS)


def hand_over(server, hosts, *names):
    """Returns the zpool, which has a dataset for each of the names."""
    zpool = Pool(server)
    for name in names:
        server.run(f"zfs create {zpool}/{name}")
        server.rbdma("pool", "add", name, f"{zpool}/{name}", "--allow",
                     "@cluster")
    for host in hosts:
        server.rbdma("host", "set", host.name, "--group", "cluster")
    return zpool


def hand_over_tiers(server, hosts):
    """The pools "flash" and "disk", in the zpools "tank" and "slow"."""
    zpools = hand_over(server, hosts, "flash"), Pool(server, name="slow")
    server.run("zfs create slow/disk\n"
               "rbdma pool add disk slow/disk --allow @cluster")
    return zpools


def zfs_get(server, dataset, *names):
    return server.run(f"zfs get -Hpo value {','.join(names)} {dataset}"
                      ).stdout.split()


def datasets(server):
    """All zvols, and their snapshots."""
    names = server.run("zfs list -Ho name -t volume,snapshot").stdout.split()
    return {name for name in names if name.split("@")[0] in names}


def request(server, op, **fields):
    """The line that a host sends."""
    server_id = next(iter(server.tokens.values())).split("/")[2]
    return json.dumps({"protocol": 1, "server": server_id, "op": op,
                       **fields}) + "\n"


def host_key(server, name):
    return server.tokens[name].split("/")[3]


def client(server, host, name=None, key=None):
    """OpenSSL stands in for a host, with keys derived as the manual says."""
    def derive(label, key):
        return hmac.digest(bytes.fromhex(key), label, "sha256").hex()

    name, address = name or host.name, host.cables[0].server.address
    key_id = derive(b"rbdma volume key id", host_key(server, name))[:16]
    psk = derive(b"rbdma volume psk", key or host_key(server, name))
    return (f"openssl s_client -quiet -tls1_3 -connect {address}:{PORT} "
            f"-psk_identity {name}/{key_id} -psk {psk}")


def workers(server):
    """How many volume commands the server has."""
    return int(server.run("pgrep -cf ^rbdmad-worker", check=False).stdout)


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
