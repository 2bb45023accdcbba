// SPDX-License-Identifier: GPL-2.0
/* Applies host.conf. */
#include <unistd.h>

#include "lib/host_apply.h"
#include "rbdmad/daemon.h"

#define MAP_WAIT_MS 5000
#define MAX_BACKOFF_MS 4000

struct pending_map {
	struct disk_name name;
	int family;
};

static bool has_working_path(const struct replies *servers, const char *name)
{
	const struct attrs *server =
		replies_find(servers, RBDMA_A_SERVER, name);
	struct attrs path;

	for (int i = 0; get_nest(server, RBDMA_A_PATH, i, &path); i++)
		if (has(&path, RBDMA_A_UP))
			return true;
	return false;
}

/* The map may have left the config while the kernel was making it. */
static void confirm(struct netlink *nl, const struct disk_name *name,
		    const struct attrs *disk)
{
	DECLARE_HOST_CONFIG(config);

	if (host_config_load(&config) || config_map(&config, name))
		note("mapped %s/%s as /dev/rbdma%u", name->server, name->export,
		     get_u32(disk, RBDMA_A_INDEX));
	else if (netlink_call(nl, disk_message(nl, RBDMA_CMD_UNMAP, name),
			      NULL))
		note("cannot unmap %s/%s: %s", name->server, name->export,
		     error_text());
}

/* Returns 0 once there is no more to do. */
static int try_map(const struct pending_map *pending)
{
	const struct map *map;
	struct nl_msg *msg;
	DECLARE_HOST_CONFIG(config);
	DECLARE_REPLIES(replies);
	DECLARE_NETLINK(nl);
	int err = netlink_open(&nl, RBDMA_GENL_NAME);

	/* A module that is loaded again gets new threads. */
	if (err == -ENOPKG || (!err && nl.family != pending->family))
		return 0;
	if (!err)
		err = host_config_load(&config) ?:
			      netlink_dump(&nl, RBDMA_CMD_DISK_GET, &replies);
	if (err)
		return err;
	/* A fenced disk stays as it is: only an operator may claim anew. */
	map = config_map(&config, &pending->name);
	if (!map || replies_find_disk(&replies, &map->name))
		return 0;
	/* A request that waits for a path would hold up an rmmod. */
	err = netlink_dump(&nl, RBDMA_CMD_SERVER_GET, &replies);
	if (err || !has_working_path(&replies, map->name.server))
		return err   ?:
			       fail(EHOSTUNREACH,
				    "no path to the server is up yet");
	replies_free(&replies);
	msg = map_message(&nl, map);
	put_timeout(msg, MAP_WAIT_MS);
	err = netlink_call(&nl, msg, &replies);
	if (!err)
		confirm(&nl, &map->name, replies.item);
	return err;
}

static void *map_thread(void *arg)
{
	struct pending_map *pending __autofree = arg;
	unsigned int backoff = TICK_MS / 4;
	struct error last = {};

	while (try_map(pending)) {
		error_prefix("%s/%s waits", pending->name.server,
			     pending->name.export);
		report_once(&last);
		sleep_ms(backoff);
		if (backoff < MAX_BACKOFF_MS)
			backoff *= 2;
	}
	return NULL;
}

struct host_side {
	int family; /* of the module that the rest is about */
	bool started; /* the maps have their threads */
	struct error last;
};

static void start_maps(struct host_side *side, const struct host_config *config)
{
	for (size_t i = 0; i < config->map_count; i++) {
		struct pending_map *pending = must(malloc(sizeof(*pending)));

		pending->name = config->map[i].name;
		pending->family = side->family;
		thread_start(map_thread, pending);
	}
}

/* One server's bad token does not keep the others away. */
static int apply_host_config(struct host_side *side, struct netlink *nl)
{
	int lock __autoclose = lock_take("host", true);
	DECLARE_HOST_CONFIG(config);
	int err = lock < 0 ? lock : host_config_load(&config);

	if (err)
		return err;
	for (size_t i = 0; i < config.server_count; i++)
		if (apply_stored_server(nl, &config.server[i]))
			error_print();
	start_maps(side, &config);
	side->started = true;
	return 0;
}

static int host_tick(struct host_side *side)
{
	char *path __autofree = host_config_path();
	bool configured = !access(path, F_OK) || errno != ENOENT;
	DECLARE_NETLINK(nl);
	int err = netlink_open(&nl, RBDMA_GENL_NAME);

	if (nl.family != side->family)
		side->started = false;
	side->family = nl.family;
	if (!configured || side->started)
		return 0;
	return err ?: apply_host_config(side, &nl);
}

void *host_thread(void *unused)
{
	struct host_side side = {};

	for (;;) {
		if (host_tick(&side))
			report_once(&side.last);
		else
			side_ready(SIDE_HOST);
		sleep_ms(TICK_MS);
	}
	return unused;
}
