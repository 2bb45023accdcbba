// SPDX-License-Identifier: GPL-2.0
/* What a volume command does to its volume's export. */
#include <fcntl.h>
#include <unistd.h>

#include "lib/base/device.h"
#include "lib/reconcile/ceph.h"
#include "lib/reconcile/contents.h"
#include "lib/reconcile/server_change.h"
#include "lib/volume/dataset.h"
#include "lib/volume/order.h"
#include "lib/volume/property.h"
#include "lib/volume/sync.h"
#include "lib/volume/usage.h"
#include "lib/volume/zfs.h"

#define APPEAR_WAIT_MS 60000
#define POLL_MS 50
#define CHANGE_WAIT_MS 30000

const struct export_config *volume_own_export(const struct order *order,
					      const char *name)
{
	const struct export_config *export =
		config_export(&order->config, name);

	for (size_t i = 0; i < order->pools.count; i++)
		if (volume_is_in(export, order->pools.word[i]))
			return export;
	return NULL;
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
	char *identity __autofree = export ? export_identity(export) : NULL;
	uint64_t guid = identity_guid(identity ?: "");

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
	if (dataset_is_lvm(zvol->dataset))
		return true;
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

	if (is_on_ceph(zvol->device))
		return ceph_map_volume(zvol->device, zvol->guid);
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

		if (*export->identity ?
			    streq(export->identity, device->identity) :
			    device_number_at(export->device) == device->number)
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
	DECLARE_DEVICE(device);
	int err = check_no_other_export(order, zvol, &device);

	if (err || !mark_is(zvol->dataset, EXPORT_PROPERTY, PROPERTY_OFF))
		return err;
	return property_store(zvol->dataset, NULL, 0);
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
	return order_sync(order, zvol->pool->dataset, true) ?:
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
	const struct pool *pool =
		config_pool_of(&order->config, strrchr(export->device, '/') + 1,
			       export->device);

	if (list_right(&export->hosts, host) != RIGHT_CHANGE || !pool ||
	    pool_right(order, pool) != RIGHT_CHANGE)
		return refuse_change(host, name);
	return export_check_unmapped(name) ?:
		       index_update(edit_remove, (void *)name);
}

struct new_settings {
	const char *name;
	const struct volume_options *options;
	const uint64_t *exact_size; /* NULL leaves it alone */
};

static int edit_settings(struct index *index, void *arg)
{
	const struct new_settings *next = arg;
	struct volume *volume = index_find_name(index, next->name);
	DECLARE_SETTINGS(export);

	if (!volume)
		return fail(ENOENT, "%s has no export", next->name);
	settings_parse(&export, volume->settings);
	volume_options_apply(next->options, &export);
	if (next->exact_size)
		export.exact_size = *next->exact_size;
	free(volume->settings);
	volume->settings = settings_text(&export);
	return 0;
}

static int change_settings(const struct order *order, const struct zvol *zvol,
			   struct new_settings *next)
{
	if (!is_exported(order, zvol))
		return fail(ENOENT, "%s has no export of its own to change",
			    zvol->name);
	next->name = zvol->name;
	return index_update(edit_settings, next) ?:
		       order_sync(order, zvol->pool->dataset, false);
}

int volume_configure(const struct order *order, const struct zvol *zvol,
		     const struct volume_options *options)
{
	struct new_settings next = { .options = options };

	for (int i = VOLUME_BLOCK_SIZE; i < VOLUME_OPTIONS; i++)
		if (volume_option(options, i))
			return change_settings(order, zvol, &next);
	return 0;
}

/* A zvol that has no export has the size of its blocks. */
int volume_set_exact_size(const struct order *order, const struct zvol *zvol,
			  uint64_t size)
{
	const struct export_config *export =
		volume_own_export(order, zvol->name);
	struct new_settings next = { .options = &(struct volume_options){},
				     .exact_size = &size };

	if (!export || export->exact_size == size)
		return 0;
	size = exact_size_usable(size);
	return change_settings(order, zvol, &next);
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

/* ZFS would roll a zvol back under whoever has it open. */
static int stop_export(const struct order *order, const struct zvol *zvol,
		       int (*check)(const char *name))
{
	DECLARE_DEVICE(device);
	int err = check_no_other_export(order, zvol, &device);

	if (err || !is_exported(order, zvol))
		return err ?: device_check_free(&device, zvol->device);
	err = check(zvol->name);
	if (err)
		return err;
	/* A host may map it just before the stop, but none can after that. */
	err = index_update(edit_hold, (void *)zvol->name);
	if (!err)
		err = check(zvol->name) ?:
			      device_check_free(&device, zvol->device);
	if (err)
		return volume_release(order, zvol, err);
	order_share_claims(order, true);
	return 0;
}

int volume_hold(const struct order *order, const struct zvol *zvol)
{
	return stop_export(order, zvol, export_check_unmapped);
}

static int check_nothing(const char *name __always_unused)
{
	return 0;
}

int volume_pause(const struct order *order, const struct zvol *zvol)
{
	return stop_export(order, zvol, check_nothing);
}

int volume_release(const struct order *order, const struct zvol *zvol, int err)
{
	/* The config is from before the change, which may have been a rename. */
	bool had_export = volume_own_export(order, *order->request.target ?
							   order->request.name :
							   zvol->name);
	struct error cause;
	int own;

	error_save(&cause);
	order_share_claims(order, false);
	own = zvol->row ? await_device(zvol) : 0;
	own = order_sync(order, zvol->pool->dataset, false) ?: own;
	if (!own && zvol->row && had_export)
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
