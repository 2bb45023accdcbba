/* SPDX-License-Identifier: GPL-2.0 */
#ifndef RBDMA_CLIENT_EXTENSION_H
#define RBDMA_CLIENT_EXTENSION_H

#include <linux/types.h>

struct rbdma_path;
struct rbdma_queue_stats;

/* The work item of the path, which is in its connection's list, calls these. */
void rbdma_extension_tick_all(struct rbdma_path *path);
void rbdma_extension_end_all(struct rbdma_path *path);

/* The extension's own work item calls these. */
bool rbdma_extension_idle(struct rbdma_path *ext);
void rbdma_extension_switched(struct rbdma_path *ext);
bool rbdma_extension_drained(struct rbdma_path *ext);

/* The caller holds the path's lock. */
unsigned int rbdma_extension_count_queues(struct rbdma_path *path);
void rbdma_extension_sum_stats(struct rbdma_path *path,
			       struct rbdma_queue_stats *sum);

#endif
