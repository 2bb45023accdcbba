/* SPDX-License-Identifier: GPL-2.0 */
#ifndef RBDMA_SERVER_BACKING_H
#define RBDMA_SERVER_BACKING_H

#include <linux/sizes.h>

#include "compat.h"
#include "proto/message.h"

#define RBDMA_MAX_DISCARD SZ_1G
/*
 * The zeroes may have to be written out, and a zvol does not split large bios.
 */
#define RBDMA_MAX_WRITE_ZEROES SZ_32M

/*
 * An open backing device. This structure is the holder of the exclusive claim.
 */
struct rbdma_backing {
	struct rbdma_compat_bdev handle;
	bool writable;
	/* If it is a zvol, the pool whose commits rbdmad can report; or "". */
	char pool[RBDMA_POOL_SIZE];
	/* Only such a commit makes its writes durable. */
	bool ignores_flushes;
	/* It reports being shut out of its cluster as a plain I/O error. */
	bool networked;
	/* A request has failed because the device could not be reached. */
	bool offline;
	/* Until this time, another I/O error counts as part of the last run. */
	unsigned long error_run_end;
};

/* Returns whether a write that has completed may yet be lost in a power cut. */
static inline bool rbdma_backing_volatile(const struct rbdma_backing *backing)
{
	return backing->ignores_flushes ||
	       bdev_write_cache(backing->handle.bdev);
}

struct rbdma_backing *rbdma_backing_open(dev_t dev);
void rbdma_backing_close(struct rbdma_backing *backing);
bool rbdma_backing_gone(const struct rbdma_backing *backing);
void rbdma_backing_note_error(struct rbdma_backing *backing, int err);
bool rbdma_backing_await_removal(struct rbdma_backing *backing);
void rbdma_backing_describe(const struct rbdma_backing *backing,
			    u32 min_block_size, u64 exact_size,
			    struct rbdma_attach_rsp *attach_rsp);
enum rbdma_status rbdma_backing_status(int err);

#endif
