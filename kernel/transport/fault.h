/* SPDX-License-Identifier: GPL-2.0 */
/* Why a queue or a listener has failed, in the card's own words. */
#ifndef RBDMA_FAULT_H
#define RBDMA_FAULT_H

#include <linux/time64.h>
#include <linux/types.h>

#define RBDMA_FAULT_DETAIL_SIZE 224
/* The size of a buffer for a whole description. */
#define RBDMA_FAULT_TEXT_SIZE 352

/**
 * struct rbdma_fault - one failure
 * @err: its class, which rbdma_queue_strerror() names; 0 if there is none
 * @at: when it happened, by ktime_get_seconds()
 * @detail: the device, the operation, and the status that it gave; may be empty
 */
struct rbdma_fault {
	int err;
	time64_t at;
	char detail[RBDMA_FAULT_DETAIL_SIZE];
};

const char *rbdma_queue_strerror(int err);
__printf(3, 4) int rbdma_fault_set(struct rbdma_fault *fault, int err,
				   const char *fmt, ...);
bool rbdma_fault_is_local(const struct rbdma_fault *fault);

/* These three lock a fault that callbacks share, and work in any context. */
void rbdma_fault_merge(struct rbdma_fault *shared,
		       const struct rbdma_fault *fault);
void rbdma_fault_reclassify(struct rbdma_fault *shared, int err);
void rbdma_fault_read(struct rbdma_fault *fault,
		      const struct rbdma_fault *shared);

/* These fill @text, which has RBDMA_FAULT_TEXT_SIZE bytes, and return it. */
const char *rbdma_fault_describe(const struct rbdma_fault *fault,
				 const char *prefix, char *text);
const char *rbdma_fault_describe_recent(const struct rbdma_fault *fault,
					char *text);

#endif
