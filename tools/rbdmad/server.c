// SPDX-License-Identifier: GPL-2.0
/*
 * Loads server.conf into a fresh module, finishes what commands have left, and
 * opens backing devices that turn up late.
 */
#include <libudev.h>
#include <poll.h>
#include <stdatomic.h>

#include "lib/base/program.h"
#include "lib/config/scratch_export.h"
#include "lib/reconcile/export.h"
#include "lib/reconcile/server.h"
#include "rbdmad/daemon.h"

struct server_job {
	bool started; /* it has been through the config once, or found none */
	/* Each channel is attached to the module that @nl leads to. */
	bool stores, commits;
	/* An export or a new key may wait. Dumps pin the module, so are rare. */
	bool look;
	struct netlink nl;
	struct stat waiting, keys;
	struct error last;
};

static atomic_bool asked_to_look;

void server_look(void)
{
	asked_to_look = true;
}

/* Returns NULL unless the export of that name waits for its device. */
static const struct attrs *find_waiting(const struct server_view *view,
					const char *name)
{
	const struct attrs *live =
		replies_find(&view->exports, RBDMA_A_EXPORT, name);

	return get_u32(live, RBDMA_A_EXPORT_STATE) == RBDMA_EXPORT_WAITING ?
		       live :
		       NULL;
}

/*
 * An export gets its device under the settings that it has, since the file may
 * have been edited. What a command has overtaken meanwhile is left alone.
 */
void server_open_exports(const struct words *names, struct error *last)
{
	int lock __autoclose = config_lock(server_side.name);
	DECLARE_NETLINK(nl);
	const struct plan plan = { .nl = &nl, .wait_ms = LOCKED_WAIT_MS };
	DECLARE_SERVER_VIEW(view);
	DECLARE_HISTORY(history);

	if (lock < 0 || netlink_open(&nl, RBDMA_SERVER_GENL_NAME) ||
	    server_view_take(&view))
		return;
	for (size_t i = 0; i < names->count; i++) {
		const struct attrs *live = find_waiting(&view, names->word[i]);
		DECLARE_IN_FORCE(now);

		if (!live)
			continue;
		in_force_read(&now, live, &view.config);
		if (export_serve(&plan, &now.export, live, &view.exports,
				 &history)) {
			error_prefix("export %s", now.export.name);
			report_once(last);
		} else {
			note("export %s: opened its device", now.export.name);
		}
	}
}

/* Returns whether any host has yet to use its new key. */
static bool end_rotations(struct server_job *job,
			  const struct server_config *config)
{
	bool any = false;

	for (size_t i = 0; i < config->host_count; i++) {
		const char *name = config->host[i].name;
		int lock __autoclose = -1;
		bool pending = false;

		if (!host_key_exists(name, KEY_OLD))
			continue;
		lock = config_lock(server_side.name);
		if (lock < 0 || host_end_rotation(&job->nl, name, &pending))
			report_once(&job->last);
		any |= pending;
	}
	return any;
}

/* A device is tried before the lock is taken, since opening it may hang. */
bool server_device_is_there(const struct server_view *view,
			    const struct attrs *live)
{
	DECLARE_DEVICE(device);
	DECLARE_IN_FORCE(now);

	in_force_read(&now, live, &view->config);
	if (export_open_device(&now.export, &view->exports, &device))
		return false;
	return contents_unsettled(&now.export.id) ||
	       !export_check_flushes(&now.export, &device, NULL);
}

/* After a reboot or a failover in the midst of a self-test, it would wait for ever. */
static void remove_lost_scratch(const struct server_config *config)
{
	const struct export_config *export =
		config_export(config, SCRATCH_EXPORT);

	if (export && streq(export->device, SCRATCH_LINK) &&
	    !file_exists(SCRATCH_LINK))
		free(program_line(ARGV("rbdma", "export", "rm", SCRATCH_EXPORT,
				       "--force")));
}

static int look_after(struct server_job *job)
{
	DECLARE_SERVER_VIEW(view);
	DECLARE_WORDS(names);
	int err = server_view_take(&view);

	if (err)
		return err;
	remove_lost_scratch(&view.config);
	job->look = end_rotations(job, &view.config);
	for (size_t i = 0; i < view.exports.count; i++) {
		const struct attrs *live = &view.exports.item[i];
		uint32_t state = get_u32(live, RBDMA_A_EXPORT_STATE);

		job->look |= state == RBDMA_EXPORT_WAITING ||
			     state == RBDMA_EXPORT_CLOSING;
		if (state != RBDMA_EXPORT_WAITING)
			continue;
		if (is_on_ceph(get_string(live, RBDMA_A_DEVICE_PATH)))
			ceph_look();
		else if (server_device_is_there(&view, live))
			words_add(&names, get_string(live, RBDMA_A_EXPORT));
	}
	if (names.count)
		server_open_exports(&names, &job->last);
	return 0;
}

static bool has_news(struct server_job *job)
{
	char *keys __autofree = format("%s/hosts", config_dir);
	bool news = atomic_exchange(&asked_to_look, false);

	news |= file_changed(WAITING_STAMP, &job->waiting);
	news |= file_changed(keys, &job->keys);
	return news;
}

/* Records can be stored before any listener starts, whatever the config is. */
static int connect_module(struct server_job *job)
{
	int family = job->nl.family;
	int err;

	netlink_close(&job->nl);
	err = netlink_open(&job->nl, RBDMA_SERVER_GENL_NAME);
	job->stores &= job->nl.family == family;
	job->commits &= job->nl.family == family;
	if (!err && !job->commits) {
		err = commits_attach();
		job->commits = !err;
	}
	if (!err && !job->stores) {
		err = records_attach();
		job->stores = !err;
		job->look = true;
	}
	return err;
}

static int server_tick(struct server_job *job)
{
	char *path __autofree = server_config_path();
	bool configured = file_exists(path), loaded = false;
	int err = connect_module(job);

	job->started |= !configured;
	if (err)
		return configured || job->nl.socket ? err : 0;
	if (configured)
		err = side_load(&server_side, &job->nl, !job->started, &loaded);
	if (err)
		return err;
	job->started = true;
	/* A change that a hung device holds up must not keep rbdmad from being ready. */
	if (side_finish(&server_side))
		report_once(&job->last);
	job->look |= has_news(job) || loaded;
	return configured && job->look ? look_after(job) : 0;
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
	struct server_job job = {};

	for (;;) {
		if (server_tick(&job))
			report_once(&job.last);
		else
			side_ready(SIDE_SERVER);
		wait_for_tick(monitor, job.look);
	}
	return unused;
}
