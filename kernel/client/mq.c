// SPDX-License-Identifier: GPL-2.0
/* The blk-mq operations: where a disk's requests come in, and where they end. */
#include "compat.h"
#include "connection.h"
#include "disk.h"
#include "globals.h"
#include "mq.h"

static int rbdma_mq_type(const struct request *rq)
{
	switch (req_op(rq)) {
	case REQ_OP_READ:
		return RBDMA_READ;
	case REQ_OP_WRITE:
		return RBDMA_WRITE;
	case REQ_OP_FLUSH:
		return RBDMA_FLUSH;
	case REQ_OP_DISCARD:
		return RBDMA_DISCARD;
	case REQ_OP_WRITE_ZEROES:
		return RBDMA_WRITE_ZEROES;
	default:
		return 0;
	}
}

/* Returns the index that picks the queue of @hctx within any path. */
static unsigned int rbdma_mq_queue_index(const struct blk_mq_hw_ctx *hctx)
{
	const struct rbdma_disk *disk = hctx->queue->queuedata;

	if (hctx->queue_num < disk->config.nr_queues)
		return disk->config.first_index + hctx->queue_num;
	return RBDMA_POLLED | (hctx->queue_num - disk->config.nr_queues);
}

static void rbdma_mq_commit_rqs(struct blk_mq_hw_ctx *hctx)
{
	struct rbdma_disk *disk = hctx->queue->queuedata;

	rcu_read_lock();
	rbdma_connection_kick(disk->conn, rbdma_mq_queue_index(hctx));
	rcu_read_unlock();
}

static blk_status_t rbdma_mq_queue_rq(struct blk_mq_hw_ctx *hctx,
				      const struct blk_mq_queue_data *bd)
{
	struct rbdma_client_request *req = blk_mq_rq_to_pdu(bd->rq);
	struct rbdma_disk *disk = hctx->queue->queuedata;
	unsigned int index = rbdma_mq_queue_index(hctx);
	struct request *rq = bd->rq;

	memset(req, 0, offsetof(struct rbdma_client_request, send));
	req->disk = disk;
	req->origin = RBDMA_FROM_BLOCK;
	req->type = rbdma_mq_type(rq);
	if (!req->type)
		return BLK_STS_NOTSUPP;
	/*
	 * Nobody polls for a flush, so it takes a queue that has an interrupt.
	 */
	req->index = req->type == RBDMA_FLUSH ? index & ~RBDMA_POLLED : index;
	if (rbdma_opcode(req->type)->has_range) {
		req->offset = (u64)blk_rq_pos(rq) << SECTOR_SHIFT;
		req->length = blk_rq_bytes(rq);
		if (!req->length)
			return BLK_STS_NOTSUPP;
		if (req->offset + req->length > READ_ONCE(disk->io.shrunk_size))
			return BLK_STS_IOERR;
	}
	if (rq->cmd_flags & REQ_FUA)
		req->flags |= RBDMA_F_FUA;
	if (req->type == RBDMA_WRITE_ZEROES && (rq->cmd_flags & REQ_NOUNMAP))
		req->flags |= RBDMA_F_NOUNMAP;
	req->began = ktime_get_ns();
	rbdma_io_stats_enter(disk->io_stats);
	blk_mq_start_request(rq);

	rcu_read_lock();
	rbdma_replay_prepare(req);
	rbdma_request_submit(req, &disk->tables[hctx->queue_num], index);
	if (bd->last)
		rbdma_connection_kick(disk->conn, index);
	rcu_read_unlock();
	return BLK_STS_OK;
}

static void rbdma_mq_count(const struct rbdma_client_request *req,
			   struct rbdma_io_stats __percpu *io_stats, u64 ns)
{
	enum rbdma_op op = rbdma_opcode(req->type)->stats;
	const struct rbdma_io_times times = {
		.ns = ns,
		.backing_ns = req->backing_ns,
		.throttled_ns = req->throttled_ns,
	};

	if (req->result)
		rbdma_io_stats_count_error(io_stats, op);
	else
		rbdma_io_stats_count(io_stats, op, req->length, &times);
}

static void rbdma_mq_complete(struct request *rq)
{
	struct rbdma_client_request *req = blk_mq_rq_to_pdu(rq);
	u64 now = ktime_get_ns();
	struct bio *bio;

	rbdma_io_stats_leave(req->disk->io_stats);
	rbdma_mq_count(req, req->disk->io_stats, now - req->began);
	if (req->path_stats)
		rbdma_mq_count(req, req->path_stats, now - req->path_began);
	/*
	 * Bottom halves are off here. On older kernels a polled bio must not go
	 * back to the per-CPU bio cache in that context.
	 */
	if (rq->cmd_flags & REQ_POLLED)
		for (bio = rq->bio; bio; bio = bio->bi_next)
			bio->bi_opf &= ~REQ_ALLOC_CACHE;
	blk_mq_end_request(rq, req->result);
}

/*
 * A request never times out. Keepalives find a dead path, and a slow backing
 * device is not a failure.
 */
static enum blk_eh_timer_return rbdma_mq_timeout(struct request *rq)
{
	return BLK_EH_RESET_TIMER;
}

static int rbdma_mq_poll(struct blk_mq_hw_ctx *hctx, struct io_comp_batch *iob)
{
	struct rbdma_disk *disk = hctx->queue->queuedata;
	int found;

	rcu_read_lock();
	found = rbdma_connection_poll(disk->conn, rbdma_mq_queue_index(hctx));
	rcu_read_unlock();
	return found;
}

static void rbdma_mq_map_queues(struct blk_mq_tag_set *set)
{
	struct rbdma_disk *disk =
		container_of(set, typeof(*disk), block.tag_set);
	struct blk_mq_queue_map *polled = &set->map[HCTX_TYPE_POLL];

	/*
	 * The block layer may have cut the hardware queues to the number of
	 * CPUs.
	 */
	set->map[HCTX_TYPE_DEFAULT].nr_queues =
		min(disk->config.nr_queues, set->nr_hw_queues);
	blk_mq_map_queues(&set->map[HCTX_TYPE_DEFAULT]);
	if (set->nr_maps <= HCTX_TYPE_POLL)
		return;
	/* Reads have no queues of their own, and so take the default ones. */
	set->map[HCTX_TYPE_READ].nr_queues = 0;
	polled->nr_queues = set->nr_hw_queues - disk->config.nr_queues;
	polled->queue_offset = disk->config.nr_queues;
	blk_mq_map_queues(polled);
}

static const struct blk_mq_ops rbdma_mq_ops = {
	.map_queues = rbdma_mq_map_queues,
	.poll = rbdma_mq_poll,
	.queue_rq = rbdma_mq_queue_rq,
	.commit_rqs = rbdma_mq_commit_rqs,
	.complete = rbdma_mq_complete,
	.timeout = rbdma_mq_timeout,
};

int rbdma_mq_alloc_tag_set(struct rbdma_disk *disk)
{
	struct blk_mq_tag_set *set = &disk->block.tag_set;

	set->ops = &rbdma_mq_ops;
	set->nr_hw_queues = disk->config.nr_tables - 1;
	set->nr_maps =
		set->nr_hw_queues > disk->config.nr_queues ? HCTX_MAX_TYPES : 1;
	set->queue_depth = rbdma_tunable(queue_depth);
	set->cmd_size = sizeof(struct rbdma_client_request);
	set->numa_node = NUMA_NO_NODE;
	/*
	 * Without BLK_MQ_F_STACKING, a CPU that goes offline first waits for the
	 * requests of its hardware queue, and so for the end of an outage. That
	 * is for drivers whose interrupts end with the CPU, and ours do not.
	 */
	set->flags = RBDMA_MQ_F_MERGE | BLK_MQ_F_NO_SCHED_BY_DEFAULT |
		     BLK_MQ_F_STACKING;
	return blk_mq_alloc_tag_set(set);
}
