# SPDX-License-Identifier: GPL-2.0
def test_one(server, host):
    backing = server.data_disk()
    disk = host.map(server.export(backing))
    disk.write(0, b"A" * 4096)
    assert disk.read(0, 4096) == b"A" * 4096
    disk.write(0, b"B" * 1048576)
    assert disk.read(0, 1048576) == b"B" * 1048576
    disk.flush()
    print(host.rbdma("status").stdout, server.rbdma("status").stdout)
