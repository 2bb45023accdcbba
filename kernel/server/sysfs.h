/* SPDX-License-Identifier: GPL-2.0 */
#ifndef RBDMA_SERVER_SYSFS_H
#define RBDMA_SERVER_SYSFS_H

struct rbdma_export;

int rbdma_server_sysfs_init(void);
void rbdma_server_sysfs_exit(void);
int rbdma_server_sysfs_add(struct rbdma_export *export);
void rbdma_server_sysfs_del(struct rbdma_export *export);

#endif
