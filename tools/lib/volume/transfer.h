/* SPDX-License-Identifier: GPL-2.0 */
/* What the operations share that pass a zvol through "zfs send" or "zfs receive". */
#ifndef RBDMA_LIB_TRANSFER_H
#define RBDMA_LIB_TRANSFER_H

#include "lib/volume/order.h"

/* Returns about how many bytes "zfs send" would write, or 0 if it cannot say. */
uint64_t transfer_estimate(const struct words *send);
/*
 * Pipes one command into the other, and returns how many bytes that took. The host
 * sees the progress towards @total, and can give up.
 */
int64_t transfer_run(struct words *send, struct words *receive, uint64_t total);
/*
 * Fails if a copy of @source in @pool would not fit, or would be less secret. A
 * @whole one has the snapshots and the reservation too.
 */
int transfer_check(const struct zvol *source, const struct pool *pool,
		   bool whole);

/* Starts the command that receives a new volume, with @options for it. */
void arrival_command(struct words *argv, const struct zvol *zvol,
		     const struct volume_options *options);
/*
 * Makes the volume out of what that command has received, with @export as its
 * settings. If @err is set, it only removes that, and returns @err.
 */
int arrival_finish(const struct order *order, const struct zvol *zvol,
		   const struct volume_options *options,
		   struct export_config *export, int err);

#endif /* RBDMA_LIB_TRANSFER_H */
