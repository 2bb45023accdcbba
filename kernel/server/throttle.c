// SPDX-License-Identifier: GPL-2.0
/*
 * The throttle enforces an export's IOPS and bandwidth limits.
 *
 * Each limit keeps the time until which earlier requests have used up its rate.
 * A request passes once that time has come, and then moves it on by its own
 * cost. Since it is charged afterwards, no request is too large to pass. The
 * times are in nanoseconds, and the timer only decides when they are compared,
 * so the rates do not depend on HZ.
 */
#include <linux/math64.h>

#include "export.h"
#include "nexus.h"
#include "request.h"
#include "server.h"
#include "throttle.h"

/* How much of its rates an idle export saves up. */
#define RBDMA_THROTTLE_BURST_NS (50 * NSEC_PER_MSEC)
/* A server that stalls for longer must not make up for it in one flood. */
#define RBDMA_THROTTLE_MAX_LATE_NS NSEC_PER_SEC

static void rbdma_bucket_charge(struct rbdma_bucket *bucket, ktime_t earliest,
				u32 amount)
{
	bucket->due = max(bucket->due, earliest);
	if (bucket->rate)
		bucket->due += DIV64_U64_ROUND_UP((u64)amount * NSEC_PER_SEC,
						  bucket->rate);
}

static void rbdma_bucket_set(struct rbdma_bucket *bucket, u64 rate, ktime_t now)
{
	/* Time that was charged at the old rate must not delay the new one. */
	if (bucket->rate != rate)
		bucket->due = now;
	bucket->rate = rate;
}

/* Returns the time at which the next request may pass. */
static ktime_t rbdma_throttle_due(const struct rbdma_throttle *throttle)
{
	return max(throttle->requests.due, throttle->bytes.due);
}

static void rbdma_throttle_charge(struct rbdma_throttle *throttle,
				  const struct rbdma_server_request *req,
				  ktime_t now)
{
	/* Zeroes count in full, since the device may have to write them. */
	u32 bytes = req->type == RBDMA_DISCARD ? 0 : req->length;
	ktime_t earliest = now - RBDMA_THROTTLE_BURST_NS;

	lockdep_assert_held(&throttle->lock);
	/*
	 * The export may make up for the time that the work item was late. It
	 * loses that credit once it has been idle.
	 */
	if (rbdma_throttle_due(throttle) < earliest - throttle->late_ns)
		throttle->late_ns = 0;
	earliest -= throttle->late_ns;
	rbdma_bucket_charge(&throttle->requests, earliest, 1);
	rbdma_bucket_charge(&throttle->bytes, earliest, bytes);
}

static void rbdma_throttle_arm(struct rbdma_throttle *throttle, ktime_t now)
{
	/*
	 * A long wait goes in steps, since the timer wheel is coarse far ahead.
	 */
	u64 ns = min_t(u64, rbdma_throttle_due(throttle) - now, NSEC_PER_SEC);

	mod_delayed_work(rbdma_server_io_wq, &throttle->work,
			 nsecs_to_jiffies(ns) + 1);
}

static void rbdma_throttle_release(struct rbdma_throttle *throttle, ktime_t now)
{
	struct rbdma_server_request *req, *next;

	lockdep_assert_held(&throttle->lock);
	list_for_each_entry_safe(req, next, &throttle->waiting, wait_node) {
		if (rbdma_throttle_due(throttle) > now) {
			rbdma_throttle_arm(throttle, now);
			break;
		}
		rbdma_throttle_charge(throttle, req, now);
		req->throttled_ns += now;
		list_del(&req->wait_node);
		rbdma_request_queue(req);
	}
}

static void rbdma_throttle_work(struct work_struct *work)
{
	struct rbdma_throttle *throttle =
		container_of(work, typeof(*throttle), work.work);
	ktime_t now;

	spin_lock(&throttle->lock);
	now = ktime_get();
	if (!list_empty(&throttle->waiting))
		throttle->late_ns = clamp_t(s64,
					    now - rbdma_throttle_due(throttle),
					    0, RBDMA_THROTTLE_MAX_LATE_NS);
	rbdma_throttle_release(throttle, now);
	spin_unlock(&throttle->lock);
}

/*
 * Returns whether the request's nexus has been stopped. The worker answers such
 * a request as stale, so the throttle does not charge for it.
 */
static bool rbdma_throttle_stopped(const struct rbdma_server_request *req)
{
	return atomic64_read(&req->nexus->running) != req->send.cap.generation;
}

/* Returns false if the request has to wait. It is then queued again later. */
bool rbdma_throttle_pass(struct rbdma_throttle *throttle,
			 struct rbdma_server_request *req)
{
	struct rbdma_worker __percpu *workers = req->nexus->export->workers;
	bool pass = false;
	ktime_t now;

	spin_lock(&throttle->lock);
	now = ktime_get();
	if (rbdma_throttle_stopped(req)) {
		/*
		 * The nexus was stopped after the worker looked. The eviction
		 * may be over already, so the request must not join the list.
		 */
		rbdma_request_queue(req);
	} else if (list_empty(&throttle->waiting) &&
		   rbdma_throttle_due(throttle) <= now) {
		rbdma_throttle_charge(throttle, req, now);
		pass = true;
	} else {
		if (list_empty(&throttle->waiting))
			rbdma_throttle_arm(throttle, now);
		req->throttled_ns -= now;
		list_add_tail(&req->wait_node, &throttle->waiting);
		this_cpu_inc(workers->counters[RBDMA_EXPORT_THROTTLED]);
	}
	spin_unlock(&throttle->lock);
	return pass;
}

/*
 * Releases the waiting requests of stopped nexuses, so that a drain does not
 * run at the limited rate. What has been charged stays, or a host could escape
 * the limit by attaching again.
 */
void rbdma_throttle_evict(struct rbdma_throttle *throttle)
{
	struct rbdma_server_request *req, *next;

	spin_lock(&throttle->lock);
	list_for_each_entry_safe(req, next, &throttle->waiting, wait_node) {
		if (!rbdma_throttle_stopped(req))
			continue;
		list_del(&req->wait_node);
		rbdma_request_queue(req);
	}
	spin_unlock(&throttle->lock);
}

/* A rate of 0 lifts that limit. The new rates apply to waiting requests too. */
void rbdma_throttle_set(struct rbdma_throttle *throttle, u32 iops,
			u64 bandwidth)
{
	ktime_t now;

	lockdep_assert_held(&rbdma_server_lock);
	spin_lock(&throttle->lock);
	now = ktime_get();
	rbdma_bucket_set(&throttle->requests, iops, now);
	rbdma_bucket_set(&throttle->bytes, bandwidth, now);
	WRITE_ONCE(throttle->active, iops || bandwidth);
	rbdma_throttle_release(throttle, now);
	spin_unlock(&throttle->lock);
}

void rbdma_throttle_init(struct rbdma_throttle *throttle)
{
	spin_lock_init(&throttle->lock);
	INIT_LIST_HEAD(&throttle->waiting);
	INIT_DELAYED_WORK(&throttle->work, rbdma_throttle_work);
}

/*
 * No request waits any more, but an eviction may have left the timer running.
 */
void rbdma_throttle_destroy(struct rbdma_throttle *throttle)
{
	cancel_delayed_work_sync(&throttle->work);
}
