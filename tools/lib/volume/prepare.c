// SPDX-License-Identifier: GPL-2.0
/* An order's claims, and its syncs of the pools that it concerns. */
#include <fcntl.h>

#include "lib/volume/claim.h"
#include "lib/volume/dataset.h"
#include "lib/volume/order.h"
#include "lib/volume/sync.h"
#include "lib/volume/zfs.h"

#define SLICE_MS 1000

/* A request that waits takes one of its host's turns, so it ends with the host's. */
static int await_claims(const struct words *names)
{
	int64_t deadline = now_ms() + TURN_WAIT_MS;
	int claims;

	do
		claims = order_check_wanted() ?: claims_take(names, SLICE_MS);
	while (claims == -EAGAIN && now_ms() < deadline);
	return claims;
}

void order_share_claims(const struct order *order, bool share)
{
	fcntl(order->claims, F_SETFD, share ? 0 : FD_CLOEXEC);
}

static bool has_begun(const struct order *order, const char *dataset)
{
	return words_have(&order->pools, dataset);
}

/*
 * Once a change has begun, it is finished whether or not its host still waits. The lock
 * is not fair, so the limit is on one holder, and not on all that get their turn first.
 */
int order_lock_pool(const struct order *order, const char *dataset)
{
	bool begun = has_begun(order, dataset);
	int64_t deadline = now_ms() + TURN_WAIT_MS;
	struct stat seen = {};
	int lock;

	do {
		lock = (begun ? 0 : order_check_wanted()) ?:
			       pool_lock(dataset, SLICE_MS);
		if (pool_lock_was_taken(dataset, &seen))
			deadline = now_ms() + TURN_WAIT_MS;
	} while (lock == -EAGAIN && now_ms() < deadline);
	return lock;
}

static bool may_change(const struct order *order, const char *dataset)
{
	for (size_t i = 0; i < order->config.pool_count; i++)
		if (streq(order->config.pool[i].dataset, dataset))
			return list_right(&order->config.pool[i].hosts,
					  order->request.host) == RIGHT_CHANGE;
	return false;
}

int order_sync(const struct order *order, const char *dataset, bool strict)
{
	int lock __autoclose = order_lock_pool(order, dataset);
	DECLARE_SYNC(sync, .dataset = dataset, .names = &order->names,
		     .timeout_ms = ZFS_TIMEOUT_MS, .claims = &order->claims,
		     .named = may_change(order, dataset),
		     .keeps_scratch = has_begun(order, dataset),
		     .wanted = strict);

	if (lock < 0)
		return lock;
	return sync_run(&sync) ?: strict ? sync_problem(&sync) : 0;
}

/* Adds the pools where the host has enough right, or only the volume's, if known. */
static void add_pools_of(struct words *datasets, const struct order *order,
			 const char *name)
{
	const struct export_config *export =
		config_export(&order->config, name);
	DECLARE_WORDS(found);

	for (size_t i = 0; i < order->config.pool_count; i++) {
		const struct pool *pool = &order->config.pool[i];

		if (pool_right(order, pool) < order->needed)
			continue;
		if (volume_is_in(export, pool->dataset)) {
			words_add_once(datasets, pool->dataset);
			return;
		}
		words_add(&found, pool->dataset);
	}
	for (size_t i = 0; i < found.count; i++)
		words_add_once(datasets, found.word[i]);
}

static void concerned_pools(struct words *datasets, const struct order *order)
{
	const struct request *request = &order->request;
	const struct pool *to = config_pool(&order->config, request->to);

	add_pools_of(datasets, order, request->name);
	for (size_t i = 0; i < request->other_count; i++)
		add_pools_of(datasets, order, request->other[i]);
	if (datasets->count && to && may_change(order, to->dataset))
		words_add_once(datasets, to->dataset);
}

static int reload_config(struct order *order)
{
	server_config_free(&order->config);
	return server_config_load(&order->config);
}

/*
 * Syncs the first pool that is not among those @tried, and returns 1 if there was
 * one. A pool that fails is left out, as the zvol may be in another.
 */
static int sync_next_pool(struct order *order, struct words *tried)
{
	DECLARE_WORDS(datasets);
	int err = reload_config(order);

	if (err)
		return err;
	concerned_pools(&datasets, order);
	for (size_t i = 0; i < datasets.count; i++) {
		if (words_have(tried, datasets.word[i]))
			continue;
		words_add(tried, datasets.word[i]);
		err = order_sync(order, datasets.word[i], false);
		if (err) {
			order->skipped = err;
			error_save(&order->skip_cause);
		} else {
			words_add(&order->pools, datasets.word[i]);
		}
		return 1;
	}
	return 0;
}

/*
 * A sync that began before the claims may still be at work on these names. The
 * order's own first sync waits for that one, at the pool's lock. The pools are
 * looked up again after each sync, which may have finished a move.
 */
int order_prepare(struct order *order)
{
	DECLARE_WORDS(datasets);
	DECLARE_WORDS(tried);
	int result;

	if (!order->names.count) {
		concerned_pools(&order->pools, order);
		return 0;
	}
	/* A host that has no right anywhere must not hold up those that have. */
	concerned_pools(&datasets, order);
	if (!datasets.count)
		return 0;
	order->claims = await_claims(&order->names);
	if (order->claims < 0)
		return order->claims;
	do
		result = sync_next_pool(order, &tried);
	while (result > 0);
	if (result || order->pools.count || !order->skipped)
		return result;
	error_restore(&order->skip_cause);
	return order->skipped;
}
