# SPDX-License-Identifier: GPL-2.0
"""Corosync and Pacemaker on guests, and the power switch that fences them."""

import threading
from pathlib import Path
from xml.etree import ElementTree

from lab.image import KERNEL, run
from lab.paths import TOP
from lab.waiting import in_parallel, wait_until

# An emulated guest can stand still for seconds, which must not count as death.
COROSYNC = """totem {{
    version: 2
    cluster_name: lab
    token: 8000
    consensus: 9600
    crypto_cipher: none
    crypto_hash: none
}}
quorum {{
    provider: corosync_votequorum
    two_node: {two_node}
}}
logging {{
    to_syslog: no
    to_stderr: yes
}}
nodelist {{
{nodes}}}
"""
NODE = "node {{\nname: {name}\nnodeid: {number}\nring0_addr: {address}\n}}\n"

PREPARE = """
id hacluster || { groupadd -r haclient; useradd -r -g haclient hacluster; }
mkdir -p /etc/corosync /var/lib/corosync /var/log/pacemaker /run/resource-agents
mkdir -p /state/pacemaker/cib /state/pacemaker/pengine /state/pacemaker/cores
chown -R hacluster:haclient /state/pacemaker /var/log/pacemaker
ln -s /state/pacemaker /var/lib/pacemaker
chmod 1777 /dev/shm
mkfifo /run/fence.request /run/fence.done
cat >/etc/corosync/corosync.conf
sync
"""
FENCING = """<configuration>
<crm_config><cluster_property_set id="options">
<nvpair id="action" name="stonith-action" value="off"/>
<nvpair id="limit" name="stonith-timeout" value="600s"/>
<nvpair id="load" name="load-threshold" value="10000%"/>
</cluster_property_set></crm_config>
<resources><primitive id="power" class="stonith" type="fence_lab">
<instance_attributes id="power-settings">
<nvpair id="power-hosts" name="pcmk_host_list" value="{names}"/>
</instance_attributes></primitive></resources>
<op_defaults><meta_attributes id="operations">
<nvpair id="patience" name="timeout" value="120s"/>
</meta_attributes></op_defaults>
</configuration>"""


def add_to_image(lab):
    lab.image.add_tree(run(TOP / "scripts/lab-cluster", KERNEL).strip())
    run("cp", Path(__file__).with_name("inside") / "fence_lab",
        lab.image.stage / "usr/sbin")


class PowerSwitch:
    """Turns off the guest that a fence agent names. While "works" is clear, or
    the guest is "spared", the request waits."""

    def __init__(self, nodes):
        self._nodes = {node.name: node for node in nodes}
        self._lock = threading.Lock()
        self.works = threading.Event()
        self.works.set()
        self.spared = None
        self.requests = []

    def serve(self, node):
        threading.Thread(target=self._serve, args=(node, node.qemu),
                         daemon=True).start()

    def _serve(self, node, boot):
        while node.qemu is boot:
            result = node.start("cat /run/fence.request").result(None)
            if not result or result.status:
                return
            target = self._nodes[result.stdout.strip()]
            self.requests.append(target)
            self.works.wait()
            with self._lock:
                if node.qemu is not boot or target is self.spared:
                    return
                target.power_cut()
                node.start("echo >/run/fence.done")


class Cluster:
    def __init__(self, *ports):
        self._ports = ports
        self.nodes = [port.guest for port in self._ports]
        self.switch = PowerSwitch(self.nodes)

    def join(self, node):
        """Call it after each boot."""
        nodes = "".join(NODE.format(name=port.guest.name, number=number,
                                    address=port.address)
                        for number, port in enumerate(self._ports, 1))
        node.run(PREPARE, input=COROSYNC.format(
            nodes=nodes, two_node=int(len(self.nodes) == 2)))
        self.switch.serve(node)
        node.start("exec corosync -f >/dev/console 2>&1")
        wait_until(lambda: not node.run("corosync-cmapctl -g totem.token",
                                        False).status, "corosync", 60)
        node.start("PCMK_logfile=none PCMK_stderr=yes PCMK_logpriority=notice "
                   "pacemakerd 2>&1 | grep --line-buffered -v -e ' info: ' "
                   ">/dev/console")

    def start(self):
        first = self.nodes[0]
        in_parallel(self.join, self.nodes)
        self.wait_until_online(first)
        first.run("cibadmin --modify --allow-create --scope configuration -p",
                  input=FENCING.format(
                      names=" ".join(node.name for node in self.nodes)))
        self.settle(first)

    @staticmethod
    def state(node):
        result = node.run("crm_mon --output-as=xml --operations", False, 120)
        return ElementTree.fromstring(result.data or b"<nothing/>")

    def wait_until_online(self, node):
        wait_until(lambda: len(self.state(node).findall(
            "nodes/node[@online='true']")) == len(self.nodes), "all nodes", 300)

    @staticmethod
    def settle(node):
        node.run("crm_resource --wait --timeout 600s", timeout=620)

    def place(self, node, resource):
        """The name of the node that runs it, or None."""
        found = self.state(node).find(
            f"resources//resource[@id='{resource}'][@role='Started']/node")
        return None if found is None else found.get("name")

    def seconds(self, node, resource, action):
        """How long the last such action on that node took."""
        last = self.state(node).findall(
            f"node_history/node[@name='{node.name}']/resource_history"
            f"[@id='{resource}']/operation_history[@task='{action}']")[-1]
        return int(last.get("exec-time").removesuffix("ms")) / 1000
