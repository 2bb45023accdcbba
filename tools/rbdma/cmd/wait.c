// SPDX-License-Identifier: GPL-2.0
#include "lib/reconcile/host_node.h"
#include "rbdma/connection.h"
#include "rbdma/view.h"

#define WAIT_TIMEOUT_MS 90000
#define POLL_MS 250

static int check_server(const struct host_view *view, const char *name)
{
	const struct attrs *live =
		replies_find(&view->servers, RBDMA_A_SERVER, name);
	struct attrs path;

	if (server_is_up(live))
		return 0;
	if (!live && !config_server(&view->config, name))
		return no_such_server(name);
	get_nest(live, RBDMA_A_PATH, 0, &path);
	return fail(EHOSTUNREACH, "no path to %s is up: %s", name,
		    live ? get_string(&path, RBDMA_A_REASON) :
			   "it is not loaded");
}

static int check_offer(const struct disk_name *name)
{
	const struct attrs *offer;
	DECLARE_REPLIES(offers);
	DECLARE_NETLINK(nl);
	int err = netlink_open(&nl, RBDMA_GENL_NAME) ?:
			  server_discover(&nl, name->server, 0, &offers);

	if (err)
		return err;
	offer = replies_find(&offers, RBDMA_A_EXPORT, name->export);
	if (!offer)
		return fail(ENXIO, "%s has no export %s for this host",
			    name->server, name->export);
	if (get_u32(offer, RBDMA_A_EXPORT_STATE) != RBDMA_EXPORT_READY)
		return fail(EAGAIN, "the export %s is %s",
			    disk_name_text(name).s, export_state_name(offer));
	return 0;
}

static int check_disk(const struct host_view *view,
		      const struct disk_name *name)
{
	const struct attrs *disk = replies_find_disk(&view->disks, name);
	uint32_t state = get_u32(disk, RBDMA_A_DISK_STATE);
	int err;

	if (disk && state == RBDMA_DISK_FAILED)
		return fail(EIO, "%s has failed: %s", disk_name_text(name).s,
			    get_string(disk, RBDMA_A_REASON));
	err = check_server(view, name->server);
	if (err)
		return err;
	if (!disk && !config_map(&view->config, name))
		return check_offer(name);
	if (!disk)
		return fail(EAGAIN,
			    "%s is not mapped yet; rbdmad's log says why",
			    disk_name_text(name).s);
	if (state != RBDMA_DISK_LIVE)
		return fail(EAGAIN, "%s is not live: %s",
			    disk_name_text(name).s,
			    get_string(disk, RBDMA_A_REASON));
	if (!node_ready(disk))
		return fail(EAGAIN, "%s lacks its links",
			    disk_name_text(name).s);
	return 0;
}

/* A disk that has failed does not end the wait for the others. */
static int check_maps(const struct host_view *view)
{
	struct error cause = {};
	int result = 0;

	for (size_t i = 0; i < view->config.map_count; i++) {
		int err = check_disk(view, &view->config.map[i].name);

		if (err && err != -EIO)
			return err;
		if (err)
			error_save(&cause);
		result = result ?: err;
	}
	error_restore(&cause);
	return result;
}

static int check(const char *what)
{
	struct disk_name name;
	DECLARE_HOST_VIEW(view);
	int err = host_view_take(&view);

	if (err)
		return err;
	if (what && !strchr(what, '/'))
		return name_check(what) ?: check_server(&view, what);
	if (what)
		return disk_name_parse(what, &name) ?: check_disk(&view, &name);
	return check_maps(&view);
}

static int wait_for(const struct args *args)
{
	int64_t deadline = now_ms() + (args->timeout_ms ?: WAIT_TIMEOUT_MS);

	for (;;) {
		int err = check(args->operand[0]);

		if ((err != -EAGAIN && err != -EHOSTUNREACH && err != -ENXIO) ||
		    now_ms() >= deadline)
			return err;
		err = sleep_ms(POLL_MS);
		if (err)
			return err;
	}
}

const struct command wait_commands[] = {
	{
		.name = "wait",
		.operands = "[SERVER[/EXPORT]]",
		.example = "nas/vm100 --timeout 5m",
		.summary = "Wait for a server, a disk, or all persistent maps",
		.details =
			"For an export that is neither mapped nor persistent, it waits until the\n"
			"server has it ready. It gives up after 90 s.",
		.options = OPT(TIMEOUT),
		.run = wait_for,
	},
	{},
};
