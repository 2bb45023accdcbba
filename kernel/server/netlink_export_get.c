// SPDX-License-Identifier: GPL-2.0
/*
 * Reports each export's settings, state, hosts and writer record over netlink.
 */
#include "host.h"
#include "lease.h"
#include "netlink.h"
#include "nexus.h"
#include "record.h"
#include "server.h"

/* The disk of a host whose lease has run out no longer counts as mapped. */
static bool rbdma_nl_nexus_mapped(const struct rbdma_nexus *nexus)
{
	struct rbdma_writer who;

	rbdma_nexus_writer(nexus, &who);
	return nexus->map_state != RBDMA_MAP_NONE &&
	       rbdma_lease_presence(&who) != RBDMA_EXPIRED;
}

static int rbdma_nl_nexus_put(struct sk_buff *skb,
			      const struct rbdma_nexus *nexus)
{
	bool read_only = nexus->access == RBDMA_ACCESS_READ;
	struct nlattr *nest = nla_nest_start(skb, RBDMA_A_ALLOW);

	if (!nest || nla_put_string(skb, RBDMA_A_HOST, nexus->host->name) ||
	    rbdma_nl_put_flag(skb, RBDMA_A_READ_ONLY, read_only) ||
	    rbdma_nl_put_flag(skb, RBDMA_A_ATTACHED,
			      nexus->map_state == RBDMA_MAP_ATTACHED) ||
	    rbdma_nl_put_flag(skb, RBDMA_A_MAPPED,
			      rbdma_nl_nexus_mapped(nexus)) ||
	    rbdma_nl_put_flag(skb, RBDMA_A_RECORD_LOST, nexus->lost_epoch))
		return -EMSGSIZE;
	nla_nest_end(skb, nest);
	return 0;
}

static int rbdma_nl_backing_put(struct sk_buff *skb,
				struct rbdma_export *export)
{
	struct block_device *bdev = export->backing->handle.bdev;
	struct rbdma_attach_rsp attach_rsp = {};

	rbdma_export_describe(export, &attach_rsp);
	return nla_put_u32(skb, RBDMA_A_DEVICE, new_encode_dev(bdev->bd_dev)) ||
	       rbdma_nl_put_u64(skb, RBDMA_A_SIZE, attach_rsp.size) ||
	       nla_put_u32(skb, RBDMA_A_BLOCK_SIZE,
			   attach_rsp.logical_block_size) ||
	       rbdma_nl_put_flag(skb, RBDMA_A_VOLATILE,
				 rbdma_backing_volatile(export->backing)) ||
	       rbdma_nl_put_flag(skb, RBDMA_A_IGNORES_FLUSHES,
				 export->backing->ignores_flushes);
}

static int rbdma_nl_throttle_put(struct sk_buff *skb,
				 const struct rbdma_throttle *throttle)
{
	u64 bandwidth = throttle->bytes.rate;
	u32 iops = throttle->requests.rate;

	return (iops && nla_put_u32(skb, RBDMA_A_IOPS, iops)) ||
	       (bandwidth &&
		rbdma_nl_put_u64(skb, RBDMA_A_BANDWIDTH, bandwidth));
}

static int rbdma_nl_last_writes_put(struct sk_buff *skb,
				    const struct rbdma_export *export)
{
	unsigned int cpu, count = 0;
	u64 offsets[16 * RBDMA_LAST_WRITES];

	for_each_possible_cpu(cpu) {
		const struct rbdma_worker *worker =
			per_cpu_ptr(export->workers, cpu);

		if (!READ_ONCE(worker->nr_writes) ||
		    count == ARRAY_SIZE(offsets))
			continue;
		/*
		 * The offsets are only hints, so a race with a write is
		 * harmless.
		 */
		data_race(memcpy(&offsets[count], worker->last_writes,
				 sizeof(worker->last_writes)));
		count += RBDMA_LAST_WRITES;
	}
	return count && nla_put(skb, RBDMA_A_LAST_WRITES,
				count * sizeof(*offsets), offsets);
}

static int rbdma_nl_export_fill(struct sk_buff *skb, void *object)
{
	struct rbdma_export *export = object;
	struct rbdma_nexus *nexus;

	list_for_each_entry(nexus, &export->nexuses, node)
		if (nexus->access != RBDMA_ACCESS_NONE &&
		    rbdma_nl_nexus_put(skb, nexus))
			return -EMSGSIZE;
	return nla_put_string(skb, RBDMA_A_EXPORT, export->name) ||
	       nla_put(skb, RBDMA_A_EXPORT_ID, RBDMA_ID_SIZE, export->id) ||
	       nla_put_string(skb, RBDMA_A_DEVICE_PATH, export->device_path) ||
	       nla_put_u32(skb, RBDMA_A_EXPORT_STATE, export->state) ||
	       nla_put_u32(skb, RBDMA_A_CACHE, export->cache) ||
	       rbdma_nl_put_flag(skb, RBDMA_A_READ_ONLY, export->read_only) ||
	       rbdma_nl_put_flag(skb, RBDMA_A_SHARED, export->shared) ||
	       rbdma_nl_put_flag(skb, RBDMA_A_REPLAYED,
				 rbdma_record_replayed(export)) ||
	       rbdma_nl_put_flag(skb, RBDMA_A_FLUSHED,
				 export->last_close == RBDMA_CLOSE_FLUSHED) ||
	       rbdma_nl_put_flag(skb, RBDMA_A_FLUSH_FAILED,
				 export->last_close ==
					 RBDMA_CLOSE_FLUSH_FAILED) ||
	       nla_put_u32(skb, RBDMA_A_CONTENTS, export->contents) ||
	       rbdma_nl_last_writes_put(skb, export) ||
	       rbdma_nl_throttle_put(skb, &export->throttle) ||
	       (export->block_size && nla_put_u32(skb, RBDMA_A_FIXED_BLOCK_SIZE,
						  export->block_size)) ||
	       (export->exact_size && rbdma_nl_put_u64(skb, RBDMA_A_EXACT_SIZE,
						       export->exact_size)) ||
	       (export->backing && rbdma_nl_backing_put(skb, export)) ||
	       rbdma_nl_record_put(skb, RBDMA_A_RECORD, export) ||
	       (export->change.step == RBDMA_CHANGE_STORING &&
		rbdma_nl_record_put(skb, RBDMA_A_PENDING_RECORD, export));
}

int rbdma_nl_export_dump(struct sk_buff *skb, struct netlink_callback *cb)
{
	return rbdma_nl_dump_all(&rbdma_server_family, skb, cb,
				 &rbdma_server_lock, &rbdma_exports,
				 rbdma_nl_export_fill);
}
