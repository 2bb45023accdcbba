# SPDX-License-Identifier: GPL-2.0
"""The integrations keep their options, and rbdma-ceph reads its old records."""

import importlib
import os
import re
import subprocess
import sys
from unittest import mock

import pytest

from lab.paths import TOP
from lab.pinned import lines, table

INTEGRATIONS = TOP / "tools/integrations"
SERVER_ID = "e04709a8-e2eb-4ddf-95d1-dd14d649e856"
# It stands in for Ceph's two libraries.
NO_CEPH = "Error = Exception\nIoctx = Image = object\n"


def test_programs_keep_their_options(tmp_path):
    for name in "rados.py", "rbd.py":
        (tmp_path / name).write_text(NO_CEPH)
    (tmp_path / "ocf-shellfuncs").touch()
    path = f"{tmp_path}:{INTEGRATIONS}/ceph"
    environment = dict(os.environ, PYTHONPATH=path, OCF_FUNCTIONS_DIR=tmp_path)
    for command, words in table("programs").items():
        program, *arguments = command.split()
        text = subprocess.check_output([INTEGRATIONS / program, *arguments],
                                       env=environment, text=True)
        assert set(words) <= set(re.findall(r'[\w/="-]+', text)), command


def test_proxmox_storages_keep_their_options():
    source = (INTEGRATIONS / "proxmox/RbdmaPlugin.pm").read_text()
    code = "".join(re.findall(r"(?ms)^sub (?:options|properties)\b.*?^}",
                              source))
    declared = re.findall(r"([\w-]+)'? +=>", code)
    borrowed = re.search(r"qw\((.*?)\)", code[code.index("sub options"):])[1]
    assert {name for name, in lines("proxmox-options")} <= {
        *declared, *borrowed.split()}


@pytest.fixture
def ceph(monkeypatch):
    """The package rbdma_ceph, and a Ceph that has only the pinned images."""
    def read(operation, name):
        assert name == "rbdma.images"

    monkeypatch.syspath_prepend(INTEGRATIONS / "ceph")
    pinned = lines("ceph-records")
    values = {id: " ".join(words).encode() for _, id, *words in pinned}
    rados, rbd, cluster = (mock.MagicMock(fsid="fsid") for _ in range(3))
    rbd.RBD().list2.return_value = [{"name": name, "id": id}
                                    for name, id, *_ in pinned]
    ioctx = cluster.open()
    ioctx.operate_read_op = read
    ioctx.get_omap_vals = lambda _, after, *rest: (
        [item for item in values.items() if item[0] > after], 0)
    ioctx.get_omap_vals_by_keys = lambda _, keys: (
        [(key, values[key]) for key in keys], 0)
    with mock.patch.dict(sys.modules, rados=rados, rbd=rbd):
        importlib.import_module("rbdma_ceph.changes")
        yield sys.modules["rbdma_ceph"], cluster


def test_ceph_records_keep_their_meanings(ceph):
    package, cluster = ceph
    volumes, Server = package.volumes, package.pool.Server

    def pool_of(*server):
        return package.pool.Pool(cluster, "rbd://vms", Server(*server))

    pool = pool_of(SERVER_ID, 7)
    assert [line.split("\t") for line in volumes.listing(pool, [])][1:] == [
        ["scratch", "doomed"], ["scratch", "new"], ["scratch", "rolling"],
        ["scratch", "source"],
        ["volume", "vm100", "6699", "off", "-", "guid=6699; "
         "id=c2a4e6b8-1357-4f9a-b2d4-6e8f0a1c3e57; allow=@cluster"],
        ["volume", "view", "6700", "on", "rbd://vms/vm100@mon", "-"],
        ["volume", "source", "6701", "off", "-", "-"],
        ["volume", "rolling", "6702", "off", "-", "-"]]

    image = mock.MagicMock()
    image.list_snaps.return_value = [
        {"id": id, "name": name,
         "namespace": volumes.rbd.RBD_SNAP_NAMESPACE_TYPE_USER}
        for id, name in ((3, "sun"), (4, "mon"), (5, "tue"))]
    record = volumes.own_volume(pool, "vm100")
    assert volumes.mark(pool, record, "rbdma:protected") == "on"
    assert volumes.owners(record, image) == {"4": "backup", "5": "pve2"}

    # The next gateway shuts the old one out, and an older term is refused.
    later = pool_of(SERVER_ID, 8)
    package.maps.shut_out(later, later.own_record("data"), "data")
    cluster.blocklist.assert_called_once_with("192.0.2.1:0/3")
    with pytest.raises(package.cluster.Failure, match="another gateway"):
        pool_of(SERVER_ID, 6).own_record("data")
    with pytest.raises(package.cluster.Failure, match="a server's state"):
        pool.own_record("state")

    with mock.patch.object(package.changes, "roll_back") as roll_back:
        package.changes.finish(pool, pool.own_record("rolling"), resumed=True)
    roll_back.assert_called_once_with(mock.ANY, "mon", True)
