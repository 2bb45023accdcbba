/* SPDX-License-Identifier: GPL-2.0 */
#ifndef RBDMA_CLIENT_WORK_H
#define RBDMA_CLIENT_WORK_H

struct rbdma_disk;

void rbdma_work_init(struct rbdma_disk *disk);

#endif
