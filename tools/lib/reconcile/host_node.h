/* SPDX-License-Identifier: GPL-2.0 */
/* A disk's device node, and the links that udev gives it. */
#ifndef RBDMA_LIB_HOST_NODE_H
#define RBDMA_LIB_HOST_NODE_H

#include "lib/netlink/netlink.h"

struct text node_path(const struct attrs *disk);
struct disk_name node_disk_name(const struct attrs *disk);
/*
 * Takes SERVER/EXPORT, a device node or a link to one. Fails with ENXIO for a
 * path that a disk might once have had.
 */
int node_resolve(const char *text, const struct replies *disks,
		 struct disk_name *name);
/* Whether the disk has its node, and also its links if udevd is running. */
bool node_ready(const struct attrs *disk);
/* These give up after a while, and do not wait for links without a udevd. */
void node_wait(const struct attrs *disk);
void node_wait_gone(const struct disk_name *name);

#endif /* RBDMA_LIB_HOST_NODE_H */
