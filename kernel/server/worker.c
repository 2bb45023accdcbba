// SPDX-License-Identifier: GPL-2.0
/*
 * An export's workers take admitted requests to the backing device. Submitting
 * a bio can sleep for minutes, and because each export has its own workers,
 * that holds up no other export.
 *
 * A request may have to wait for the throttle, for memory or for its data. It
 * then leaves the worker, is queued again afterwards, and skips the steps that
 * it has done.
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
	if (req->probing)
		rbdma_quota_probe(req);
	else
		rbdma_bio_submit(req);
}

void rbdma_worker_fn(struct work_struct *work)
{
	struct rbdma_worker *worker = container_of(work, typeof(*worker), work);
	struct llist_node *batch = llist_del_all(&worker->requests);
	unsigned int noio = memalloc_noio_save();
	struct rbdma_server_request *req, *next;
	struct blk_plug plug;

	blk_start_plug(&plug);
	llist_for_each_entry_safe(req, next, llist_reverse_order(batch), node)
		rbdma_worker_run(req);
	blk_finish_plug(&plug);
	memalloc_noio_restore(noio);
}
