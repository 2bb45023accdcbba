# SPDX-License-Identifier: GPL-2.0
"""What the link carries with no storage protocol on it."""

import time
from concurrent.futures import ThreadPoolExecutor

from lab.errors import LabError
from lab.waiting import wait_until

PORT = 18515


def write_bandwidth(site, load, mib):
    """Sends about "mib" the way that the load's data goes."""
    job, = load.jobs
    sink, source = site.server, site.host
    address = site.links[0][0]
    if job.pattern == "read":
        sink, source, address = source, sink, site.links[0][1]

    def command(machine):
        device, port = site.device(machine)
        return (f"modprobe rdma_ucm; ib_write_bw -R -F -d {device} -i {port} "
                f"-p {PORT} -s {job.kib * 1024} -t {job.depth} "
                f"-n {max(int(mib * 1024 / job.kib), 5)} --output=bandwidth")

    def listening():
        if waiting.done():
            raise LabError(f"ib_write_bw has exited: {waiting.result()}")
        time.sleep(0.2)
        return f":{PORT}" in sink.run("rdma resource show cm_id").stdout

    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(sink.run, f"timeout 100 sh -c '{command(sink)}'",
                              timeout=120)
        wait_until(listening, "ib_write_bw to listen")
        rate = float(source.run(f"{command(source)} {address}",
                                timeout=120).stdout.split()[-1])
        waiting.result()
    return {"iops": rate * 1024 / job.kib, "mib_per_s": rate}
