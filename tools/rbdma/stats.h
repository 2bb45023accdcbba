/* SPDX-License-Identifier: GPL-2.0 */
/* The kernel's counts of requests, for each disk, path, or host of an export. */
#ifndef RBDMA_STATS_H
#define RBDMA_STATS_H

#include "lib/netlink/netlink.h"

#define OPS (RBDMA_OP_OTHER + 1)

struct tally {
	uint64_t requests, bytes, errors;
	/* Each time is a part of the one before it. */
	uint64_t ns, backing_ns, throttled_ns;
	uint64_t buckets[RBDMA_BUCKETS];
};

struct stats {
	struct replies disks, exports;
	struct replies servers; /* Each of their paths is an entry. */
};

#define DECLARE_STATS(name) struct stats name __cleanup(stats_free) = {}

int stats_take(struct stats *stats);
void stats_free(struct stats *stats);

/* All zeroes for a NULL @entry. */
struct tally tally_get(const struct attrs *entry, enum rbdma_op op);
/* @sign is 1 or -1. */
void tally_add(struct tally *sum, const struct tally *tally, int sign);
/* No request in that bucket took longer, except in the last one. */
uint64_t bucket_ns(int bucket);

#endif /* RBDMA_STATS_H */
