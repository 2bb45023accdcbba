// SPDX-License-Identifier: GPL-2.0
/* What a volume command does to its volume's export. */
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include "lib/base/device.h"
#include "lib/reconcile/server_change.h"
#include "lib/volume/claim.h"
#include "lib/volume/dataset.h"
#include "lib/volume/order.h"
#include "lib/volume/property.h"
#include "lib/volume/sync.h"
#include "lib/volume/usage.h"
#include "lib/volume/zfs.h"

#define APPEAR_WAIT_MS 60000
#define POLL_MS 50
#define SLICE_MS 1000
#define CHANGE_WAIT_MS 30000

static bool serves_child(const struct export_config *export,
			 const char *dataset)
{
	return export && export->volume &&
	       dataset_child(dataset, device_zvol(export->device) ?: "");
}

const struct export_config *volume_own_export(const struct order *order,
					      const char *name)
{
	const struct export_config *export =
		config_export(&order->config, name);

	for (size_t i = 0; i < order->pools.count; i++)
		if (serves_child(export, order->pools.word[i]))
			return export;
	return NULL;
}

int order_check_wanted(void)
{
	struct pollfd output = { .fd = STDOUT_FILENO };

	return poll(&output, 1, 0) ? fail(EPIPE, "the host has given up") : 0;
}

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

/* Once a change has @begun, it is finished whether or not its host still waits. */
static int await_pool(const char *dataset, bool begun)
{
	int64_t deadline = now_ms() + TURN_WAIT_MS;
	int lock;

	do
		lock = (begun ? 0 : order_check_wanted()) ?:
			       pool_lock(dataset, SLICE_MS);
	while (lock == -EAGAIN && now_ms() < deadline);
	return lock;
}

static void request_names(struct words *names, const struct request *request)
{
	words_add(names, request->name);
	if (*request->target)
		words_add_once(names, request->target);
}

/*
 * Syncs the zvols that the request names. With @strict the host wants them served,
 * and only then may one fail the request.
 */
static int sync_request(const struct order *order, const char *dataset,
			bool strict)
{
	int lock __autoclose =
		await_pool(dataset, words_have(&order->pools, dataset));
	DECLARE_WORDS(names);
	DECLARE_SYNC(sync, .dataset = dataset, .names = &names,
		     .timeout_ms = ZFS_TIMEOUT_MS, .claims = &order->claims,
		     .wanted = strict);

	if (lock < 0)
		return lock;
	request_names(&names, &order->request);
	return sync_run(&sync) ?: strict ? sync_problem(&sync) : 0;
}

/* Lists the pools that the host may change, or only the volume's, if known. */
static void concerned_pools(struct words *datasets, const struct order *order)
{
	const struct export_config *export =
		config_export(&order->config, order->request.name);

	for (size_t i = 0; i < order->config.pool_count; i++) {
		const struct pool *pool = &order->config.pool[i];
		bool home = serves_child(export, pool->dataset);

		if (pool_right(order, pool) != RIGHT_CHANGE)
			continue;
		if (home)
			words_free(datasets);
		words_add(datasets, pool->dataset);
		if (home)
			return;
	}
}

static int reload_config(struct order *order)
{
	server_config_free(&order->config);
	return server_config_load(&order->config);
}

/*
 * A sync that began before the claims may still be at work on these names. The
 * order's own first sync waits for that one, at the pool's lock. One pool that
 * fails is left out, as the zvol may be in another.
 */
int order_prepare(struct order *order)
{
	DECLARE_WORDS(datasets);
	DECLARE_WORDS(names);
	int err;

	/* A host that may change nothing must not hold up those that may. */
	concerned_pools(&datasets, order);
	if (!datasets.count)
		return 0;
	words_free(&datasets);
	request_names(&names, &order->request);
	order->claims = await_claims(&names);
	err = order->claims < 0 ? order->claims : reload_config(order);
	if (err)
		return err;
	concerned_pools(&datasets, order);
	for (size_t i = 0; i < datasets.count; i++) {
		err = sync_request(order, datasets.word[i], false);
		if (!err) {
			words_add(&order->pools, datasets.word[i]);
			continue;
		}
		order->skipped = err;
		error_save(&order->skip_cause);
	}
	return err && !order->pools.count ? err : reload_config(order);
}

static bool is_exported(const struct order *order, const struct zvol *zvol)
{
	const struct export_config *export =
		volume_own_export(order, zvol->name);

	return export && streq(export->device, zvol->device);
}

int volume_check_same(const struct order *order, const struct zvol *zvol)
{
	const struct export_config *export =
		volume_own_export(order, zvol->name);
	uint64_t guid = export ? identity_guid(export->identity) : 0;

	if (!guid || guid == zvol->guid)
		return 0;
	error_set("%s is not the zvol that the export %s was made for",
		  zvol->dataset, zvol->name);
	error_hint(
		"That one was renamed or replaced on the server. See 'rbdma status' there.");
	return -EBUSY;
}

int volume_check_name(const struct order *order, const char *name)
{
	if (config_export(&order->config, name))
		return fail(EEXIST, "the name %s is taken by another export",
			    name);
	return 0;
}

/*
 * A link may still lead to where an earlier zvol of this name was. And ZFS gives
 * a new zvol a device with room for partitions, before it applies volmode=dev by
 * replacing that in the background.
 */
static bool has_appeared(const struct zvol *zvol)
{
	char *dataset __autofree = NULL;
	char *minors __autofree = NULL;
	DECLARE_DEVICE(device);
	struct stat file;

	if (stat(zvol->device, &file))
		return false;
	minors = device_attribute(file.st_rdev, "range");
	if (!minors || (!zvol->row && !streq(minors, "1")))
		return false;
	device.number = file.st_rdev;
	device.fd = open(zvol->device, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	dataset = device_dataset(&device);
	return dataset && streq(dataset, zvol->dataset);
}

static int await_device(const struct zvol *zvol)
{
	int64_t deadline = now_ms() + APPEAR_WAIT_MS;

	if (has_appeared(zvol))
		return 0;
	if (dataset_check_unlocked(zvol->dataset))
		return -ENOKEY;
	do {
		if (has_appeared(zvol))
			return 0;
	} while (now_ms() < deadline && !sleep_ms(POLL_MS));
	return fail(EAGAIN, "%s has not appeared", zvol->device);
}

/*
 * Opens the zvol, and finds its exports. The admin may have exported it under
 * any name, and by any path.
 */
static int find_exports(struct words *names, const struct order *order,
			const struct zvol *zvol, struct device *device)
{
	int err = await_device(zvol) ?: device_open(device, zvol->device);

	for (size_t i = 0; !err && i < order->config.export_count; i++) {
		const struct export_config *export = &order->config.export[i];
		struct stat file;

		if (*export->identity ?
			    streq(export->identity, device->identity) :
			    !stat(export->device, &file) &&
				    file.st_rdev == device->number)
			words_add(names, export->name);
	}
	return err;
}

/* Fails if the zvol backs any export but its own. */
static int check_no_other_export(const struct order *order,
				 const struct zvol *zvol, struct device *device)
{
	DECLARE_WORDS(names);
	int err = find_exports(&names, order, zvol, device);

	for (size_t i = 0; i < names.count; i++)
		if (!is_exported(order, zvol) ||
		    !streq(names.word[i], zvol->name))
			return fail(EBUSY, "%s is busy: it backs the export %s",
				    zvol->name, names.word[i]);
	return err;
}

/* A sync may leave an export waiting. This opens its device, or says why not. */
static int check_served(const struct zvol *zvol)
{
	const struct export_config *export;
	DECLARE_SERVER_CHANGE(change);
	int err;

	change.change.timeout_ms = CHANGE_WAIT_MS;
	err = server_change_begin(&change);
	if (err)
		return err;
	export = config_export(&change.old, zvol->name);
	if (!export || !streq(export->device, zvol->device))
		return fail(EEXIST, "%s exists, but has no export of that name",
			    zvol->dataset);
	scope_add(&change.change.scope, "export", zvol->name);
	err = server_change_commit(&change);
	if (err || !change.change.plan.unfinished)
		return err;
	return fail(EAGAIN, "the export %s waits for its zvol", zvol->name);
}

/* The admin may have removed the export of a zvol that was there before. */
static int turn_on(const struct order *order, const struct zvol *zvol)
{
	char *text __autofree =
		dataset_property(zvol->dataset, EXPORT_PROPERTY);
	DECLARE_DEVICE(device);
	int err = check_no_other_export(order, zvol, &device);

	if (err || !text || !streq(text, PROPERTY_OFF))
		return err;
	return zfs_run(ARGV("zfs", "inherit", EXPORT_PROPERTY, zvol->dataset));
}

int volume_export(const struct order *order, const struct zvol *zvol)
{
	int err;

	if (is_exported(order, zvol))
		return await_device(zvol) ?: check_served(zvol);
	err = volume_check_name(order, zvol->name);
	if (!err && zvol->row)
		err = turn_on(order, zvol);
	if (!err)
		err = await_device(zvol);
	if (err)
		return err;
	/* If udev has yet to see ZFS replace the device, its link will vanish. */
	free(program_line(ARGV("udevadm", "settle", "--timeout=30")));
	return sync_request(order, zvol->pool->dataset, true) ?:
		       check_served(zvol);
}

static int edit_remove(struct index *index, void *name)
{
	struct volume *volume = index_find_name(index, name);

	if (volume) {
		free(volume->name);
		volume->name = NULL;
	}
	return 0;
}

int volume_unexport(const struct order *order, const char *name)
{
	const struct export_config *export = volume_own_export(order, name);
	const char *host = order->request.host;

	if (list_right(&export->hosts, host) != RIGHT_CHANGE)
		return refuse_change(host, name);
	return export_check_unmapped(name) ?:
		       index_update(edit_remove, (void *)name);
}

/* The hold is stored with the stop, so that any later sync ends both. */
static int edit_hold(struct index *index, void *name)
{
	struct volume *volume = index_find_name(index, name);

	if (!volume)
		return fail(EAGAIN, "the export %s has just been removed",
			    (char *)name);
	if (volume->stopped)
		return fail(EBUSY, "the server's admin has stopped %s",
			    volume->name);
	volume->stopped = STOPPED_BY_NAME;
	volume->held = true;
	return 0;
}

/*
 * The zfs program outlives a command that is killed. It inherits the claims, so
 * that rbdmad does not serve the zvol again before that program has ended.
 */
static void share_claims(const struct order *order, bool share)
{
	fcntl(order->claims, F_SETFD, share ? 0 : FD_CLOEXEC);
}

/* ZFS would roll a zvol back under whoever has it open. */
int volume_hold(const struct order *order, const struct zvol *zvol)
{
	DECLARE_DEVICE(device);
	int err = check_no_other_export(order, zvol, &device);

	if (err || !is_exported(order, zvol))
		return err ?: device_check_free(&device, zvol->device);
	err = export_check_unmapped(zvol->name);
	if (err)
		return err;
	/* A host may map it just before the stop, but none can after that. */
	err = index_update(edit_hold, (void *)zvol->name);
	if (!err)
		err = export_check_unmapped(zvol->name) ?:
			      device_check_free(&device, zvol->device);
	if (err)
		return volume_release(order, zvol, err);
	share_claims(order, true);
	return 0;
}

int volume_release(const struct order *order, const struct zvol *zvol, int err)
{
	struct error cause;
	int own;

	error_save(&cause);
	share_claims(order, false);
	own = zvol->row ? await_device(zvol) : 0;
	own = sync_request(order, zvol->pool->dataset, false) ?: own;
	if (!own && zvol->row && volume_own_export(order, order->request.name))
		own = check_served(zvol);
	if (!err)
		return own;
	if (own)
		error_print();
	error_restore(&cause);
	return err;
}

int volume_await_replay(const struct order *order, const struct zvol *zvol)
{
	DECLARE_DEVICE(device);
	DECLARE_WORDS(names);
	int err = find_exports(&names, order, zvol, &device);

	for (size_t i = 0; !err && i < names.count; i++)
		err = export_await_replay(names.word[i]);
	return err;
}
