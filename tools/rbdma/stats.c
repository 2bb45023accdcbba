// SPDX-License-Identifier: GPL-2.0
#include "rbdma/stats.h"

static int dump_if_loaded(const char *family, int cmd, struct replies *replies)
{
	DECLARE_NETLINK(nl);

	return netlink_open_if_loaded(&nl, family) ?:
		       netlink_dump(&nl, cmd, replies);
}

int stats_take(struct stats *stats)
{
	int err = dump_if_loaded(RBDMA_GENL_NAME, RBDMA_CMD_STATS_GET,
				 &stats->disks);

	if (!err)
		err = dump_if_loaded(RBDMA_GENL_NAME, RBDMA_CMD_SERVER_GET,
				     &stats->servers);
	if (!err)
		err = dump_if_loaded(RBDMA_SERVER_GENL_NAME,
				     RBDMA_SERVER_CMD_STATS_GET,
				     &stats->exports);
	return err;
}

void stats_free(struct stats *stats)
{
	replies_free(&stats->disks);
	replies_free(&stats->exports);
	replies_free(&stats->servers);
}

struct tally tally_get(const struct attrs *entry, enum rbdma_op op)
{
	struct tally tally = {};
	struct attrs nest;

	for (int i = 0; get_nest(entry, RBDMA_A_TALLY, i, &nest); i++)
		if (get_u32(&nest, RBDMA_A_OP) == op)
			break;
	tally.bytes = get_u64(&nest, RBDMA_A_SIZE);
	tally.errors = get_u64(&nest, RBDMA_A_ERRORS);
	tally.ns = get_u64(&nest, RBDMA_A_TOTAL_NS);
	tally.backing_ns = get_u64(&nest, RBDMA_A_BACKING_NS);
	tally.throttled_ns = get_u64(&nest, RBDMA_A_THROTTLED_NS);
	nla_memcpy(tally.buckets, nest.a[RBDMA_A_BUCKETS],
		   sizeof(tally.buckets));
	for (int i = 0; i < RBDMA_BUCKETS; i++)
		tally.requests += tally.buckets[i];
	return tally;
}

void tally_add(struct tally *sum, const struct tally *tally, int sign)
{
	sum->requests += sign * tally->requests;
	sum->bytes += sign * tally->bytes;
	sum->errors += sign * tally->errors;
	sum->ns += sign * tally->ns;
	sum->backing_ns += sign * tally->backing_ns;
	sum->throttled_ns += sign * tally->throttled_ns;
	for (int i = 0; i < RBDMA_BUCKETS; i++)
		sum->buckets[i] += sign * tally->buckets[i];
}

uint64_t bucket_ns(int bucket)
{
	return (uint64_t)RBDMA_FIRST_BUCKET_NS << bucket;
}
