// SPDX-License-Identifier: GPL-2.0
/* Where a new zvol goes, which properties it gets, and the space for it. */
#include "lib/base/device.h"
#include "lib/netlink/netlink.h"
#include "lib/volume/dataset.h"
#include "lib/volume/order.h"
#include "lib/volume/property.h"
#include "lib/volume/reservation.h"
#include "lib/volume/sync.h"
#include "lib/volume/zfs.h"

int zvol_choose_pool(struct zvol *zvol, const struct order *order)
{
	const char *name = order->request.name;

	for (size_t i = 0; i < order->config.pool_count; i++) {
		const struct pool *pool = &order->config.pool[i];

		if (pool_right(order, pool) != RIGHT_CHANGE)
			continue;
		if (zvol->pool)
			return fail(
				EINVAL,
				"there are several pools, so --pool is needed");
		zvol_name(zvol, pool, name);
	}
	if (!zvol->pool)
		return fail(EACCES, "the pool has just been removed");
	/* The export of a zvol that is missing waits for that to come back. */
	if (volume_own_export(order, name))
		return fail(
			EEXIST,
			"the zvol of %s is missing; to give it up, run 'rbdma volume rm'",
			name);
	return volume_check_name(order, name);
}

int order_destination(const struct order *order, const struct pool *home,
		      const struct pool **pool)
{
	const struct request *request = &order->request;
	enum right right;

	*pool = *request->to ? config_pool(&order->config, request->to) : home;
	right = *pool ? list_right(&(*pool)->hosts, request->host) : RIGHT_NONE;
	if (right == RIGHT_NONE)
		return no_such_pool(order, request->to);
	if (right != RIGHT_CHANGE)
		return fail(EACCES, "%s may only read pool %s", request->host,
			    (*pool)->name);
	if (words_have(&order->pools, (*pool)->dataset))
		return dataset_check_unlocked((*pool)->dataset);
	error_restore(&order->skip_cause);
	return order->skipped ?: -EIO;
}

/* It is as private as its source, and is laid out for the same sectors. */
void settings_inherit(struct export_config *export, const struct order *order,
		      const struct zvol *source)
{
	char *origin __autofree =
		driver_of(source->dataset)->get_mark(source->dataset, "origin");
	const struct export_config *original =
		zvol_export(&order->config, source->dataset, source->guid) ?:
			origin_export(&order->config, origin ?: "-");

	if (!original) {
		access_copy(&export->allow, &source->pool->allow);
		return;
	}
	clone_access(&export->allow, source->pool, &original->allow,
		     &original->hosts);
	settings_pass_on(export, original);
}

void argv_add_property(struct words *argv, const char *key, const char *value)
{
	char *start __autofree = format("%s=", key);

	for (size_t i = 0; i < argv->count; i++)
		if (starts_with(argv->word[i], start))
			return;
	if (!value)
		return;
	words_add(argv, "-o");
	words_addf(argv, "%s%s", start, value);
}

/*
 * With volmode=dev, the server looks for no partitions in the zvol. It must not
 * inherit sync=disabled, under which it would ignore its guest's flushes.
 */
void argv_add_usual(struct words *argv, const struct pool *pool)
{
	argv_add_property(argv, "volmode", "dev");
	if (dataset_has(pool->dataset, "sync", "disabled"))
		argv_add_property(argv, "sync", "standard");
}

/* An upgrade leaves the loaded module alone. */
uint64_t exact_size_usable(uint64_t size)
{
	DECLARE_REPLIES(module);
	DECLARE_NETLINK(nl);

	if (!size || netlink_open(&nl, RBDMA_SERVER_GENL_NAME) ||
	    netlink_call(&nl, netlink_message(&nl, RBDMA_SERVER_CMD_GET),
			 &module) ||
	    has(module.item, RBDMA_A_EXACT_SIZES))
		return size;
	note("the size is rounded up, as the server has yet to load its new modules");
	return 0;
}

/* The pool's lock keeps a volume from being made anew after it has been listed. */
static int end_reservations(const struct order *order, const struct pool *pool)
{
	int lock __autoclose = order_lock_pool(order, pool->dataset);
	DECLARE_LISTING(listing);

	if (lock < 0)
		return lock;
	return listing_take(&listing, pool->dataset, NULL, 0) ?:
		       reservations_end(&order->config, &listing);
}

/* The room comes from the reservations that rbdmad is about to end anyway. */
int run_with_room(const struct order *order, const struct pool *pool,
		  const char *const argv[])
{
	int err = zfs_run(argv);

	if (err != -ENOSPC)
		return err;
	err = zfs_sync(pool->dataset) ?: end_reservations(order, pool);
	return err ?: zfs_run(argv);
}

int explain_no_room(const struct zvol *zvol, uint64_t size,
		    const char *otherwise)
{
	struct pool_space space;
	int err = pool_space(zvol->pool, ZFS_TIMEOUT_MS, &space);

	if (err)
		return err;
	error_set("pool %s has %s free, too little to reserve %s for %s",
		  zvol->pool->name, bytes_text(space.available).s,
		  bytes_text(size).s, zvol->name);
	error_hint("Make room. If nothing is to be copied onto it, %s.",
		   otherwise);
	return -ENOSPC;
}

int check_thin_room(const struct zvol *zvol, uint64_t size,
		    const struct volume_options *options)
{
	struct pool_space space;
	int err = pool_space(zvol->pool, ZFS_TIMEOUT_MS, &space);

	if (err || size <= space.available ||
	    volume_option_is(options, VOLUME_PROVISIONING, "thin"))
		return err;
	return explain_no_room(zvol, size, "use --sparse");
}
