// SPDX-License-Identifier: GPL-2.0
/* Applies server.conf, and opens backing devices that turn up late. */
#include <libudev.h>
#include <poll.h>
#include <stdatomic.h>

#include "lib/reconcile/server_apply.h"
#include "rbdmad/daemon.h"

struct server_side {
	/* These two are of the module that @nl leads to. */
	bool attached;
	bool applied;
	/* An export or a new key may wait. Dumps pin the module, so are rare. */
	bool look;
	struct netlink nl;
	struct stat config, dir, keys;
	struct error last;
};

static atomic_bool asked_to_look;

void server_look(void)
{
	asked_to_look = true;
}

static int attach(struct server_side *side)
{
	int err = side->attached ? 0 : records_attach();

	side->attached = !err;
	return err;
}

static struct apply under_lock(struct server_side *side,
			       const struct server_config *config)
{
	return (struct apply){
		.nl = &side->nl,
		.config = config,
		.timeout_ms = LOCKED_WAIT_MS,
	};
}

static int apply_all(struct server_side *side)
{
	int lock __autoclose = lock_take("server", true);
	DECLARE_SERVER_CONFIG(config);
	struct apply apply = under_lock(side, &config);
	int err = lock < 0 ? lock : server_config_load(&config);

	apply.refresh = true;
	if (!err)
		err = apply_objects(&apply);
	if (!err)
		err = attach(side) ?: apply_listeners(&apply);
	side->applied = !err && config.has_id;
	side->look = true;
	return err;
}

static bool waits(const struct replies *live,
		  const struct export_config *export)
{
	const struct attrs *attrs =
		replies_find(live, RBDMA_A_EXPORT, export->name);
	struct id id = get_id(attrs, RBDMA_A_EXPORT_ID);

	return get_u32(attrs, RBDMA_A_EXPORT_STATE) == RBDMA_EXPORT_WAITING &&
	       !export->stopped && id_equal(&id, &export->id);
}

/* Does nothing that a command has overtaken meanwhile. */
static void open_exports(struct server_side *side, const struct words *names)
{
	int lock __autoclose = lock_take("server", true);
	DECLARE_SERVER_CONFIG(config);
	struct apply apply = under_lock(side, &config);
	DECLARE_HISTORY(history);
	DECLARE_REPLIES(live);

	apply.history = &history;
	if (lock < 0 || server_config_load(&config) ||
	    netlink_dump(&side->nl, RBDMA_SERVER_CMD_EXPORT_GET, &live))
		return;
	for (size_t i = 0; i < names->count; i++) {
		const struct export_config *export =
			config_export(&config, names->word[i]);

		if (!export || !waits(&live, export))
			continue;
		if (apply_export(&apply, export, &live, true))
			report_once(&side->last);
		else
			note("export %s: opened its device", export->name);
	}
}

/* Returns whether any host has yet to use its new key. */
static bool end_rotations(struct server_side *side,
			  const struct server_config *config)
{
	struct apply apply = { .nl = &side->nl };
	bool any = false, pending;

	for (size_t i = 0; i < config->host_count; i++) {
		const char *name = config->host[i].name;
		int lock __autoclose = -1;

		if (!host_key_exists(name, KEY_OLD))
			continue;
		lock = lock_take("server", true);
		/* The host may have been removed while we waited. */
		if (lock < 0 || !host_key_exists(name, KEY_OLD))
			continue;
		if (apply_rotation(&apply, name, &pending))
			report_once(&side->last);
		any |= pending;
	}
	return any;
}

/* A device is tried before the lock is taken, since opening it may hang. */
static bool device_is_there(const struct export_config *export,
			    const struct replies *live)
{
	DECLARE_DEVICE(device);

	if (export_open_device(export, live, &device))
		return false;
	return contents_unsettled(&export->id) ||
	       !export_check_flushes(export, &device);
}

static int look_after(struct server_side *side)
{
	DECLARE_WORDS(names);
	DECLARE_SERVER_CONFIG(config);
	DECLARE_REPLIES(live);
	int err = server_config_load(&config) ?:
			  netlink_dump(&side->nl, RBDMA_SERVER_CMD_EXPORT_GET,
				       &live);

	if (err)
		return err;
	side->look = end_rotations(side, &config);
	for (size_t i = 0; i < live.count; i++) {
		uint32_t state = get_u32(&live.item[i], RBDMA_A_EXPORT_STATE);

		side->look |= state == RBDMA_EXPORT_WAITING ||
			      state == RBDMA_EXPORT_CLOSING;
	}
	for (size_t i = 0; i < config.export_count; i++) {
		const struct export_config *export = &config.export[i];

		if (waits(&live, export) && device_is_there(export, &live))
			words_add(&names, export->name);
	}
	if (names.count)
		open_exports(side, &names);
	return 0;
}

/* A command that failed and undid its work leaves only its temporary file. */
static bool config_touched(struct server_side *side, bool *exists)
{
	char *keys __autofree = format("%s/hosts", config_dir);
	char *path __autofree = server_config_path();
	bool touched = file_changed(path, &side->config);

	touched |= file_changed(config_dir, &side->dir);
	touched |= file_changed(keys, &side->keys);
	*exists = file_exists(path);
	return touched;
}

static int server_tick(struct server_side *side)
{
	int family = side->nl.family;
	bool configured;
	int err;

	side->look |= config_touched(side, &configured);
	side->look |= atomic_exchange(&asked_to_look, false);
	netlink_close(&side->nl);
	err = netlink_open(&side->nl, RBDMA_SERVER_GENL_NAME);
	if (side->nl.family != family) {
		side->attached = false;
		side->applied = false;
	}
	if (err)
		return configured ? err : 0;
	if (configured && !side->applied)
		err = apply_all(side);
	if (err) {
		struct error cause;

		/* What the kernel serves already still needs its records. */
		error_save(&cause);
		attach(side);
		error_restore(&cause);
		return err;
	}
	err = attach(side);
	if (!err && side->applied && side->look)
		err = look_after(side);
	return err;
}

static struct udev_monitor *watch_block_devices(void)
{
	struct udev_monitor *monitor =
		udev_monitor_new_from_netlink(must(udev_new()), "udev");

	if (monitor &&
	    !udev_monitor_filter_add_match_subsystem_devtype(monitor, "block",
							     NULL) &&
	    !udev_monitor_enable_receiving(monitor))
		return monitor;
	note("cannot follow udev; late devices are found by polling alone");
	return udev_monitor_unref(monitor);
}

/* Events come in bursts, and cut the wait short only if an export waits. */
static void wait_for_tick(struct udev_monitor *monitor, bool eager)
{
	struct pollfd events = {
		monitor && eager ? udev_monitor_get_fd(monitor) : -1, POLLIN, 0
	};
	struct udev_device *device;

	poll(&events, 1, TICK_MS);
	while (monitor && (device = udev_monitor_receive_device(monitor)))
		udev_device_unref(device);
}

void *server_thread(void *unused)
{
	struct udev_monitor *monitor = watch_block_devices();
	struct server_side side = {};

	for (;;) {
		if (server_tick(&side))
			report_once(&side.last);
		else
			side_ready(SIDE_SERVER);
		wait_for_tick(monitor, side.look);
	}
	return unused;
}
