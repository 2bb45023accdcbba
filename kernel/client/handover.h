/* SPDX-License-Identifier: GPL-2.0 */
#ifndef RBDMA_CLIENT_HANDOVER_H
#define RBDMA_CLIENT_HANDOVER_H

#include <linux/workqueue.h>

struct rbdma_disk;

/* A handover that has yet to happen. The disk's lock guards all but the work. */
struct rbdma_handover {
	struct delayed_work work;
	void (*unmap)(struct rbdma_disk *disk);
	bool stopped; /* the disk is being unmapped */
	unsigned long last_used; /* when the disk was last mapped, or open */
	unsigned long interval; /* until the next run; 0 before the first one */
};

void rbdma_handover_start(struct rbdma_disk *disk,
			  void (*unmap)(struct rbdma_disk *disk));
void rbdma_handover_stop(struct rbdma_disk *disk);
bool rbdma_handover_renew(struct rbdma_disk *disk);
bool rbdma_handover_lapse(struct rbdma_disk *disk);
void rbdma_handover_read_done(struct rbdma_disk *disk);

#endif
