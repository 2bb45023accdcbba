// SPDX-License-Identifier: GPL-2.0
/* A volume's export, which has its name. */
#include <fcntl.h>

#include "lib/base/device.h"
#include "lib/base/program.h"
#include "lib/volume/order.h"
#include "rbdma/view.h"

#define APPEAR_WAIT_MS 60000
#define REPLAY_WAIT_MS 20000
#define POLL_MS 50

static int export_command(const char *command, const char *name)
{
	return command_call(command, &(struct args){ .operand = { name } });
}

/* It tells an export that an operation has stopped from one that the admin has. */
static char *stop_mark(const char *name)
{
	return format("%s/stopped/%s", state_dir, name);
}

const struct export_config *volume_own_export(const struct order *order,
					      const char *name)
{
	const struct export_config *export =
		config_export(&order->config, name);

	for (size_t i = 0; export && i < order->config.pool_count; i++) {
		DECLARE_ZVOL(zvol);

		zvol_name(&zvol, &order->config.pool[i], name);
		if (pool_right(order, zvol.pool) == RIGHT_CHANGE &&
		    streq(export->device, zvol.device))
			return export;
	}
	return NULL;
}

static bool is_exported(const struct order *order, const struct zvol *zvol)
{
	const struct export_config *export =
		config_export(&order->config, zvol->name);

	return export && streq(export->device, zvol->device);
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

int volume_export(const struct order *order, const struct zvol *zvol,
		  const struct export_config *like, bool read_only)
{
	struct args args __cleanup(
		args_free) = { .operand = { zvol->name, zvol->device } };
	int err;

	if (is_exported(order, zvol))
		return await_device(zvol);
	err = volume_check_name(order, zvol->name) ?: await_device(zvol);
	if (err)
		return err;
	/* Its link goes and returns, if udev has yet to see that replacement. */
	free(program_line(ARGV("udevadm", "settle", "--timeout=30")));
	args.option[OPT_ALLOW] =
		access_text(like ? &like->allow : &zvol->pool->allow);
	if (read_only || (like && like->read_only))
		args.option[OPT_RO] = format("%s", "");
	if (like) {
		args.option[OPT_CACHE] = format("%s", cache_name(like->cache));
		args.option[OPT_BLOCK_SIZE] =
			format("%s", block_size_text(like->block_size).s);
		args.option[OPT_IOPS] = format("%s", iops_text(like->iops).s);
		args.option[OPT_BANDWIDTH] =
			format("%s", bandwidth_text(like->bandwidth).s);
		args.option[OPT_SHARED] = like->shared ? format("%s", "") :
							 NULL;
	}
	if (like && like->unsafe_sync)
		args.option[OPT_UNSAFE_SYNC] = format("%s", "");
	return command_call("export add", &args);
}

int volume_unexport(const struct order *order, const char *name)
{
	char *mark __autofree = stop_mark(name);
	const struct export_config *export = volume_own_export(order, name);

	if (!export)
		return 0;
	if (export_right(order, export) != RIGHT_CHANGE)
		return refuse_change(order, name);
	return file_remove(mark) ?: export_command("export rm", name);
}

static int exports_take(struct replies *exports)
{
	DECLARE_NETLINK(nl);

	return netlink_open_loading(&nl, RBDMA_SERVER_GENL_NAME) ?:
		       netlink_dump(&nl, RBDMA_SERVER_CMD_EXPORT_GET, exports);
}

/* These two return a host's name, or NULL. */
static const char *host_with(const struct attrs *export, int flag)
{
	struct attrs entry;

	for (int i = 0; get_nest(export, RBDMA_A_ALLOW, i, &entry); i++)
		if (has(&entry, flag))
			return get_string(&entry, RBDMA_A_HOST);
	return NULL;
}

static const char *first_writer(const struct attrs *export)
{
	struct attrs record, writer;

	get_nest(export, RBDMA_A_RECORD, 0, &record);
	if (!get_nest(&record, RBDMA_A_WRITER, 0, &writer))
		return NULL;
	return get_string(&writer, RBDMA_A_HOST);
}

static int check_unmapped(const char *name)
{
	DECLARE_REPLIES(exports);
	int err = exports_take(&exports);
	const struct attrs *export =
		replies_find(&exports, RBDMA_A_EXPORT, name);
	const char *host = first_writer(export);

	if (!host)
		host = host_with(export, RBDMA_A_MAPPED) ?:
			       host_with(export, RBDMA_A_RECORD_LOST);
	if (err || !host)
		return err;
	error_set("%s is mapped on %s", name, host);
	error_hint(
		"Unmap it there. If that host is dead, map it here with --failover, and unmap it.");
	return -EBUSY;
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

static int stop_export(const struct order *order, const struct zvol *zvol,
		       const struct device *device)
{
	char *mark __autofree = stop_mark(zvol->name);
	int err = check_unmapped(zvol->name);

	if (!err && config_export(&order->config, zvol->name)->stopped &&
	    !file_exists(mark))
		return fail(EBUSY, "the server's admin has stopped %s",
			    zvol->name);
	if (!err)
		err = file_write(mark, "", 0644) ?:
			      export_command("export stop", zvol->name);
	/* A host may have come in between. From here on none can. */
	if (!err)
		err = check_unmapped(zvol->name) ?:
			      device_check_free(device, zvol->device);
	return err && file_exists(mark) ? volume_start(order, zvol, err) : err;
}

/* ZFS would roll a zvol back under whoever has it open. */
int volume_stop(const struct order *order, const struct zvol *zvol)
{
	bool exported = is_exported(order, zvol);
	DECLARE_DEVICE(device);
	DECLARE_WORDS(names);
	int err = find_exports(&names, order, zvol, &device);

	for (size_t i = 0; i < names.count; i++)
		if (!exported || !streq(names.word[i], zvol->name))
			return fail(EBUSY, "%s is busy: it backs the export %s",
				    zvol->name, names.word[i]);
	if (err)
		return err;
	return exported ? stop_export(order, zvol, &device) :
			  device_check_free(&device, zvol->device);
}

int volume_start(const struct order *order, const struct zvol *zvol, int err)
{
	char *mark __autofree = stop_mark(zvol->name);
	struct error cause;
	int own;

	if (!is_exported(order, zvol))
		return err;
	error_save(&cause);
	own = await_device(zvol) ?: export_command("export start", zvol->name);
	if (!own)
		own = file_remove(mark);
	if (!err)
		return own;
	if (own)
		error_print();
	error_restore(&cause);
	return err;
}

/* Returns who may have writes to replay, or NULL. */
static const char *debtor(const struct attrs *export)
{
	const char *lost = host_with(export, RBDMA_A_RECORD_LOST);

	/* rbdmad has yet to restore it. */
	if (!export)
		return "a host";
	if (lost || has(export, RBDMA_A_REPLAYED))
		return lost;
	return first_writer(export);
}

/* Until then, writes that the server has lost are only in their host's log. */
static int await_replay(const char *name)
{
	int64_t deadline = now_ms() + REPLAY_WAIT_MS;
	DECLARE_REPLIES(exports);
	const char *host;

	do {
		int err = exports_take(&exports);

		host = debtor(replies_find(&exports, RBDMA_A_EXPORT, name));
		if (err || !host)
			return err;
	} while (now_ms() < deadline && !sleep_ms(POLL_MS));
	error_set("%s may hold writes to %s that the server has lost", host,
		  name);
	error_hint(
		"Try again once it has reconnected, or use --force to do without them.");
	return -EAGAIN;
}

int volume_await_replay(const struct order *order, const struct zvol *zvol)
{
	DECLARE_DEVICE(device);
	DECLARE_WORDS(names);
	int err = find_exports(&names, order, zvol, &device);

	for (size_t i = 0; !err && i < names.count; i++)
		err = await_replay(names.word[i]);
	return err;
}
