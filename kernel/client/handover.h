/* SPDX-License-Identifier: GPL-2.0 */
#ifndef RBDMA_CLIENT_HANDOVER_H
#define RBDMA_CLIENT_HANDOVER_H

#include <linux/workqueue.h>

struct rbdma_disk;

/*
 * The state of a disk that was mapped for a handover. Only handover.c touches
 * it. @unmap is set before the work item first runs, and the disk's lock guards
 * the fields after it.
 */
struct rbdma_handover {
	struct delayed_work work;
	void (*unmap)(struct rbdma_disk *disk);
	bool stopped; /* the disk is being unmapped */
	unsigned long last_used; /* when the disk was last mapped, or open */
	unsigned long interval; /* jiffies until the next run; 0 until started */
};

void rbdma_handover_start(struct rbdma_disk *disk,
			  void (*unmap)(struct rbdma_disk *disk));
void rbdma_handover_stop(struct rbdma_disk *disk);
bool rbdma_handover_renew(struct rbdma_disk *disk);
bool rbdma_handover_lapse(struct rbdma_disk *disk);
void rbdma_handover_read_done(struct rbdma_disk *disk);

#endif
