// SPDX-License-Identifier: GPL-2.0
/*
 * An export's workers take admitted requests to the backing device. Submitting
 * a bio can sleep for minutes, and because each export has its own workers,
 * that holds up no other export.
 *
 * A request may have to wait for the throttle, for memory, for its data or for a
 * place in a zvol. It then leaves the worker, is queued again afterwards, and
 * skips the steps that it has done.
 */
#include <linux/sched/mm.h>

#include "bio.h"
#include "quota.h"
#include "request.h"
#include "worker.h"

/*
 * Returns false if the throttle has taken the request, to queue it again later.
 *
 * A request meets the throttle only once, even if there is no limit at that
 * time. A limit that is set later must not hold it back along with its pages.
 */
static bool rbdma_worker_pass_throttle(struct rbdma_server_request *req)
{
	struct rbdma_throttle *throttle = &req->nexus->export->throttle;

	if (req->throttle_passed)
		return true;
	req->throttle_passed = true;
	return likely(!READ_ONCE(throttle->active)) ||
	       rbdma_throttle_pass(throttle, req);
}

static void rbdma_worker_run(struct rbdma_server_request *req)
{
	/*
	 * This check only spares the device needless work, and shortens a
	 * drain. A request may pass it just before its nexus is stopped. That
	 * is safe, because the drain waits for the request.
	 */
	if (rbdma_request_outdated(req) ||
	    atomic64_read(&req->nexus->running) != req->send.cap.generation) {
		rbdma_request_finish(req, RBDMA_WAIT_STALE);
		return;
	}
	if (!rbdma_worker_pass_throttle(req))
		return;
	if (rbdma_opcode_has_data(req->type) && !req->nr_sgs) {
		if (rbdma_request_remote(req) && !rbdma_memory_charge(req))
			return;
		if (!rbdma_memory_get_pages(req))
			return;
		if (rbdma_opcode(req->type)->data_out) {
			rbdma_reply_fetch(req);
			return;
		}
	}
	if (req->nexus->export->zvol.active && !rbdma_zvol_enter(req))
		return;
	if (req->probing)
		rbdma_quota_probe(req);
	else
		rbdma_bio_submit(req);
}

/* Takes the oldest request, if there is one. @more says whether others wait. */
static struct rbdma_server_request *
rbdma_worker_take(struct rbdma_worker *worker, bool *more)
{
	struct llist_node *node;

	spin_lock(&worker->lock);
	node = worker->batch;
	if (!node && !llist_empty(&worker->requests))
		node = llist_reverse_order(llist_del_all(&worker->requests));
	if (node)
		worker->batch = node->next;
	*more = worker->batch || !llist_empty(&worker->requests);
	spin_unlock(&worker->lock);
	return node ? llist_entry(node, struct rbdma_server_request, node) :
		      NULL;
}

/*
 * Requests are taken one at a time, so that a request that sleeps leaves all the
 * others where a spare can find them.
 */
static void rbdma_worker_run_all(struct rbdma_worker *worker)
{
	unsigned int noio = memalloc_noio_save();
	struct rbdma_server_request *req;
	struct blk_plug plug;
	bool more = true;

	blk_start_plug(&plug);
	while (more && (req = rbdma_worker_take(worker, &more))) {
		if (more && worker->export->zvol.active)
			rbdma_zvol_call_spare(worker, raw_smp_processor_id());
		rbdma_worker_run(req);
	}
	blk_finish_plug(&plug);
	memalloc_noio_restore(noio);
}

void rbdma_worker_fn(struct work_struct *work)
{
	struct rbdma_worker *worker = container_of(work, typeof(*worker), work);

	/*
	 * This pairs with rbdma_export_queue_request(). Either that sees the
	 * flag and calls a spare, or we see its request and do so.
	 */
	smp_store_mb(worker->running, true);
	rbdma_worker_run_all(worker);
	WRITE_ONCE(worker->running, false);
}

void rbdma_worker_spare_fn(struct work_struct *work)
{
	struct rbdma_spare *spare = container_of(work, typeof(*spare), work);

	/* This is a full barrier, so we see each request that saw the flag. */
	atomic_xchg(&spare->worker->spare_called, 0);
	rbdma_worker_run_all(spare->worker);
	rbdma_zvol_put_spare(spare);
}
