// SPDX-License-Identifier: GPL-2.0
/*
 * Makes the persistent maps, in rounds. A round reads the config and the
 * kernel's state once, so that the work grows with the maps and no faster.
 */
#include <stdatomic.h>

#include "lib/reconcile/host_apply.h"
#include "lib/base/parallel.h"
#include "rbdmad/daemon.h"

#define DISCOVER_WAIT_MS 5000
/* The server stores the records one by one, and giving up adds to its work. */
#define MAP_WAIT_MS 30000
#define MAX_BACKOFF_MS 4000

struct pending_map {
	struct disk_name name;
	bool done;
	struct error last;
};

struct mapper {
	unsigned int number;
	int family;
	struct pending_map *pending;
	size_t count;
};

/* Its threads only read it. */
struct round {
	struct mapper *mapper;
	struct stat file; /* from before the config was read */
	const struct host_config *config;
	const struct replies *servers, *disks;
	struct replies *offers; /* for each server of the config */
};

/* A mapper ends when a later one has started. */
static atomic_uint last_mapper;

static bool config_changed(struct stat seen)
{
	char *path __autofree = host_config_path();

	return file_changed(path, &seen);
}

/* The map may have left the config while the kernel was making it. */
static bool still_wanted(const struct round *round,
			 const struct disk_name *name)
{
	DECLARE_HOST_CONFIG(config);

	return !config_changed(round->file) || host_config_load(&config) ||
	       config_map(&config, name);
}

/* Asking for an export that is late would keep a thread from those that are not. */
static int check_ready(const struct round *round, const struct disk_name *name)
{
	const struct server *server =
		config_server(round->config, name->server);
	const struct attrs *offer =
		replies_find(&round->offers[server - round->config->server],
			     RBDMA_A_EXPORT, name->export);

	/* A request that waits for a path would hold up an rmmod. */
	if (!server_is_up(
		    replies_find(round->servers, RBDMA_A_SERVER, name->server)))
		return fail(EHOSTUNREACH, "no path to the server is up yet");
	if (get_u32(offer, RBDMA_A_EXPORT_STATE) != RBDMA_EXPORT_READY)
		return fail(EAGAIN,
			    "the export is stopped, or waits for its device");
	return 0;
}

static void take_back(const struct disk_name *name)
{
	DECLARE_NETLINK(nl);

	if (netlink_open(&nl, RBDMA_GENL_NAME) ||
	    netlink_call(&nl, disk_message(&nl, RBDMA_CMD_UNMAP, name), NULL))
		note("cannot unmap %s/%s: %s", name->server, name->export,
		     error_text());
}

/* Returns 0 once there is no more to do. */
static int try_map(const struct round *round, const struct disk_name *name)
{
	const struct map *map = config_map(round->config, name);
	DECLARE_REPLIES(disk);
	int err;

	if (!map || replies_find_disk(round->disks, name))
		return 0;
	err = check_ready(round, name);
	if (!err)
		err = map_persistent(map, MAP_WAIT_MS, &disk);
	if (err || !disk.count)
		return err;
	if (still_wanted(round, name))
		note("mapped %s/%s as /dev/rbdma%u", name->server, name->export,
		     get_u32(disk.item, RBDMA_A_INDEX));
	else
		take_back(name);
	return 0;
}

static void try_pending(void *arg, size_t i)
{
	const struct round *round = arg;
	struct pending_map *pending = &round->mapper->pending[i];

	/* The next round takes the rest, with their new options. */
	if (config_changed(round->file))
		return;
	pending->done = !try_map(round, &pending->name);
	if (pending->done)
		return;
	error_prefix("%s/%s waits", pending->name.server, pending->name.export);
	report_once(&pending->last);
}

static void round_run(struct round *round, struct netlink *nl)
{
	const struct host_config *config = round->config;
	struct mapper *mapper = round->mapper;
	size_t left = 0;

	round->offers =
		must(calloc(config->server_count + 1, sizeof(*round->offers)));
	for (size_t i = 0; i < config->server_count; i++)
		if (server_is_up(replies_find(round->servers, RBDMA_A_SERVER,
					      config->server[i].name)))
			server_discover(nl, config->server[i].name,
					DISCOVER_WAIT_MS, &round->offers[i]);
	run_parallel(mapper->count, try_pending, round);
	for (size_t i = 0; i < config->server_count; i++)
		replies_free(&round->offers[i]);
	free(round->offers);

	for (size_t i = 0; i < mapper->count; i++)
		if (!mapper->pending[i].done)
			mapper->pending[left++] = mapper->pending[i];
	mapper->count = left;
}

static int try_all(struct mapper *mapper)
{
	char *path __autofree = host_config_path();
	DECLARE_HOST_CONFIG(config);
	DECLARE_REPLIES(servers);
	DECLARE_REPLIES(disks);
	DECLARE_NETLINK(nl);
	struct round round = {
		.mapper = mapper,
		.config = &config,
		.servers = &servers,
		.disks = &disks,
	};
	int err = netlink_open(&nl, RBDMA_GENL_NAME);

	/* A module that is loaded again gets a new mapper. */
	if (err == -ENOPKG || (!err && nl.family != mapper->family)) {
		mapper->count = 0;
		return 0;
	}
	file_changed(path, &round.file);
	if (!err)
		err = host_config_load(&config);
	if (!err)
		err = netlink_dump(&nl, RBDMA_CMD_DISK_GET, &disks);
	if (!err)
		err = netlink_dump(&nl, RBDMA_CMD_SERVER_GET, &servers);
	if (!err)
		round_run(&round, &nl);
	return err;
}

static void *mapper_thread(void *arg)
{
	struct mapper *mapper __autofree = arg;
	unsigned int backoff = TICK_MS / 4;
	struct error last = {};

	while (mapper->count && mapper->number == last_mapper) {
		if (try_all(mapper)) {
			error_prefix("the persistent maps wait");
			report_once(&last);
		}
		sleep_ms(backoff);
		if (backoff < MAX_BACKOFF_MS)
			backoff *= 2;
	}
	free(mapper->pending);
	return NULL;
}

void maps_start(const struct host_config *config, int family)
{
	struct mapper *mapper;

	if (!config->map_count)
		return;
	mapper = must(malloc(sizeof(*mapper)));
	mapper->number = ++last_mapper;
	mapper->family = family;
	mapper->count = config->map_count;
	mapper->pending = must(calloc(mapper->count, sizeof(*mapper->pending)));
	for (size_t i = 0; i < mapper->count; i++)
		mapper->pending[i].name = config->map[i].name;
	thread_start(mapper_thread, mapper);
}
