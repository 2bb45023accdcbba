/* SPDX-License-Identifier: GPL-2.0 */
#ifndef RBDMA_CLIENT_SYSFS_H
#define RBDMA_CLIENT_SYSFS_H

#include <linux/sysfs.h>

struct rbdma_path;

extern const struct attribute_group *rbdma_disk_groups[];

int rbdma_sysfs_init(void);
void rbdma_sysfs_exit(void);
int rbdma_sysfs_add_path(struct rbdma_path *path);
void rbdma_sysfs_del_path(struct rbdma_path *path);

#endif
