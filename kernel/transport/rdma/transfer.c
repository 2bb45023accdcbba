// SPDX-License-Identifier: GPL-2.0
/* A server's RDMA READs and WRITEs, which rdma_rw builds. */
#include <linux/random.h>
#include <linux/slab.h>
#include <rdma/rw.h>

#include "transport/rdma/rdma.h"

static_assert(RBDMA_MAX_TRANSFERS <= BITS_PER_LONG);

struct rbdma_rdma_transfer {
	struct rbdma_rdma_chain chain;
	struct rdma_rw_ctx rw;
	struct scatterlist *sgl;
	unsigned int nr_sgs;
	enum dma_data_direction dir;
};

int rbdma_rdma_alloc_transfers(struct rbdma_rdma_queue *rq)
{
	rq->canary = get_random_u64();
	rq->transfers = kcalloc_node(RBDMA_MAX_TRANSFERS,
				     sizeof(*rq->transfers), GFP_KERNEL,
				     rq->queue->node);
	return rq->transfers ? 0 : -ENOMEM;
}

/*
 * Soft RoCE can lose its place in an RDMA READ that it retries, and then reports
 * a success although the rest of the data never came. What our pages held before
 * would go to the disk. So the last bytes that a READ is to fill are set to the
 * queue's canary, and the READ has failed if they still hold it afterwards.
 *
 * The canary is random and never leaves the server. Should a host's data ever
 * match it, the write goes again on a new queue, which has another.
 */
static u64 *rbdma_rdma_canary(struct rbdma_rdma_transfer *ctx)
{
	struct scatterlist *last = &ctx->sgl[ctx->nr_sgs - 1];

	return (u64 *)(sg_virt(last) + last->length) - 1;
}

/* Maps as many entries as fit in @room bytes, but at least one. */
static int rbdma_rdma_map_transfer(struct rbdma_rdma_queue *rq,
				   struct rbdma_rdma_transfer *ctx,
				   const struct rbdma_transfer *transfer,
				   u32 room, u32 *bytes)
{
	struct scatterlist *sgl = transfer->sgl;
	unsigned int count = 1;

	*bytes = sgl[0].length;
	while (count < transfer->nr_sgs && *bytes + sgl[count].length <= room)
		*bytes += sgl[count++].length;
	ctx->sgl = sgl;
	ctx->nr_sgs = count;
	ctx->dir = transfer->fetch ? DMA_FROM_DEVICE : DMA_TO_DEVICE;
	if (transfer->fetch)
		*rbdma_rdma_canary(ctx) = rq->canary;
	return rdma_rw_ctx_init(&ctx->rw, rq->qp, rq->port, sgl, count, 0,
				transfer->addr, transfer->rkey, ctx->dir);
}

/*
 * On some cards rdma_rw registers the pages that it reads into, and it fails if
 * they do not fit in one registration. There are two ways for that to happen.
 * It counts each mapped entry as one page, although an IOMMU may have joined
 * them all into one; so we give it no more pages than a registration holds. And
 * it expects no gap, although the bounce buffer of a last, short entry may begin
 * inside a page; so after EINVAL we leave that entry for a transfer of its own.
 */
static int rbdma_rdma_map_fetch(struct rbdma_rdma_queue *rq,
				struct rbdma_rdma_transfer *ctx,
				const struct rbdma_transfer *transfer,
				u32 *bytes)
{
	u32 pages = min_t(u32, RBDMA_MAX_TRANSFER / PAGE_SIZE,
			  rq->dev->attrs.max_fast_reg_page_list_len);
	int err;

	err = rbdma_rdma_map_transfer(rq, ctx, transfer, pages * PAGE_SIZE,
				      bytes);
	if (err == -EINVAL)
		err = rbdma_rdma_map_transfer(rq, ctx, transfer, *bytes - 1,
					      bytes);
	return err;
}

/*
 * One caller at a time starts transfers, and it keeps to RBDMA_MAX_TRANSFERS. It
 * counts one as ended only after rbdma_rdma_end_transfer(), so a bit is free.
 */
int rbdma_rdma_start_transfer(struct rbdma_queue *queue,
			      struct rbdma_send *send,
			      const struct rbdma_transfer *transfer,
			      bool last_chance)
{
	struct rbdma_rdma_queue *rq = queue->priv;
	/* This pairs with the unlock in rbdma_rdma_end_transfer(). */
	unsigned int index = ffz(smp_load_acquire(&rq->busy_transfers));
	struct rbdma_rdma_transfer *ctx;
	struct ib_send_wr *wr;
	u32 bytes;
	int err;

	if (index >= RBDMA_MAX_TRANSFERS)
		return -EBUSY;
	ctx = &rq->transfers[index];
	if (transfer->fetch)
		err = rbdma_rdma_map_fetch(rq, ctx, transfer, &bytes);
	else
		err = rbdma_rdma_map_transfer(rq, ctx, transfer, U32_MAX,
					      &bytes);
	if (err < 0) {
		if (last_chance)
			rbdma_rdma_check_verb(rq, "rdma_rw_ctx_init", err);
		return err;
	}
	set_bit(index, &rq->busy_transfers);

	ctx->chain.first =
		rdma_rw_ctx_wrs(&ctx->rw, rq->qp, rq->port, NULL, NULL);
	send->priv = &ctx->chain;
	send->bulk = bytes;
	send->slots = 0;
	for (wr = ctx->chain.first; wr; wr = wr->next) {
		/* rbdma_rdma_stage_work() signals those that have to be. */
		wr->send_flags &= ~IB_SEND_SIGNALED;
		send->slots++;
	}
	/*
	 * A transfer that needs more slots than the queue has could never be
	 * posted. Only a card with a single SGE can cause that.
	 */
	if (WARN_ON_ONCE(send->slots > RBDMA_SEND_SLOTS))
		rbdma_queue_fail_with(queue, -EIO,
				      "a transfer takes %u work requests",
				      send->slots);
	return ctx->nr_sgs;
}

int rbdma_rdma_end_transfer(struct rbdma_queue *queue, struct rbdma_send *send,
			    int err)
{
	struct rbdma_rdma_transfer *ctx =
		container_of(send->priv, typeof(*ctx), chain);
	struct rbdma_rdma_queue *rq = queue->priv;
	bool fetched = !err && ctx->dir == DMA_FROM_DEVICE;

	rdma_rw_ctx_destroy(&ctx->rw, rq->qp, rq->port, ctx->sgl, ctx->nr_sgs,
			    ctx->dir);
	/* The CPU sees the data only now that the pages are unmapped. */
	if (fetched && unlikely(*rbdma_rdma_canary(ctx) == rq->canary))
		err = rbdma_queue_fail_with(
			queue, -EIO,
			"an RDMA READ completed as a success without all of its data");
	send->priv = NULL;
	send->slots = 0;
	send->bulk = 0;
	clear_bit_unlock(ctx - rq->transfers, &rq->busy_transfers);
	return err;
}
