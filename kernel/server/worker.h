/* SPDX-License-Identifier: GPL-2.0 */
#ifndef RBDMA_SERVER_WORKER_H
#define RBDMA_SERVER_WORKER_H

struct work_struct;

void rbdma_worker_fn(struct work_struct *work);
void rbdma_worker_spare_fn(struct work_struct *work);

#endif
