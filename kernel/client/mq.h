/* SPDX-License-Identifier: GPL-2.0 */
#ifndef RBDMA_CLIENT_MQ_H
#define RBDMA_CLIENT_MQ_H

struct rbdma_disk;

int rbdma_mq_alloc_tag_set(struct rbdma_disk *disk);

#endif
