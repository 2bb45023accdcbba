// SPDX-License-Identifier: GPL-2.0
/*
 * Makes the persistent maps, in rounds. A round reads the config and the
 * kernel's state once, so that the work grows with the maps and no faster.
 */
#include <pthread.h>
#include <stdatomic.h>

#include "lib/host_apply.h"
#include "rbdmad/daemon.h"

#define MAP_WAIT_MS 5000
#define MAX_BACKOFF_MS 4000
/* An export that is not ready keeps one of these for MAP_WAIT_MS. */
#define MAPS_AT_ONCE 32

struct pending_map {
	struct disk_name name;
	bool done;
	struct error last;
};

struct mapper {
	int family;
	struct pending_map *pending;
	size_t count;
};

/* Its threads only read it, and each takes the next pending map. */
struct round {
	struct mapper *mapper;
	struct stat file; /* from before the config was read */
	const struct host_config *config;
	const struct replies *servers, *disks;
	atomic_size_t next;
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

static struct stat config_stat(void)
{
	char *path __autofree = host_config_path();
	struct stat file = {};

	stat(path, &file);
	return file;
}

static bool config_changed(const struct round *round)
{
	struct stat now = config_stat();

	return now.st_ino != round->file.st_ino ||
	       memcmp(&now.st_ctim, &round->file.st_ctim, sizeof(now.st_ctim));
}

/* The map may have left the config while the kernel was making it. */
static bool still_wanted(const struct round *round,
			 const struct disk_name *name)
{
	DECLARE_HOST_CONFIG(config);

	return !config_changed(round) || host_config_load(&config) ||
	       config_map(&config, name);
}

/* Returns 0 once there is no more to do. */
static int try_map(const struct round *round, const struct disk_name *name)
{
	const struct map *map = config_map(round->config, name);
	struct nl_msg *msg;
	DECLARE_REPLIES(disk);
	DECLARE_NETLINK(nl);
	int err;

	if (!map || replies_find_disk(round->disks, name))
		return 0;
	/* A request that waits for a path would hold up an rmmod. */
	if (!has_working_path(round->servers, name->server))
		return fail(EHOSTUNREACH, "no path to the server is up yet");
	err = netlink_open(&nl, RBDMA_GENL_NAME);
	if (err)
		return err;
	msg = map_message(&nl, map);
	/* A fenced disk stays as it is: only an operator may claim anew. */
	put_flag(msg, RBDMA_A_IF_ABSENT, true);
	put_timeout(msg, MAP_WAIT_MS);
	err = netlink_call(&nl, msg, &disk);
	if (err)
		return err == -EEXIST ? 0 : err;

	if (still_wanted(round, name))
		note("mapped %s/%s as /dev/rbdma%u", name->server, name->export,
		     get_u32(disk.item, RBDMA_A_INDEX));
	else if (netlink_call(&nl, disk_message(&nl, RBDMA_CMD_UNMAP, name),
			      NULL))
		note("cannot unmap %s/%s: %s", name->server, name->export,
		     error_text());
	return 0;
}

static void *round_thread(void *arg)
{
	struct round *round = arg;
	size_t i;

	/* The next round takes the rest, with their new options. */
	while (!config_changed(round) &&
	       (i = atomic_fetch_add(&round->next, 1)) < round->mapper->count) {
		struct pending_map *pending = &round->mapper->pending[i];

		pending->done = !try_map(round, &pending->name);
		if (pending->done)
			continue;
		error_prefix("%s/%s waits", pending->name.server,
			     pending->name.export);
		report_once(&pending->last);
	}
	return NULL;
}

static void round_run(struct round *round)
{
	struct mapper *mapper = round->mapper;
	pthread_t threads[MAPS_AT_ONCE];
	size_t started, left = 0;

	for (started = 0; started < MAPS_AT_ONCE && started < mapper->count;
	     started++)
		if (pthread_create(&threads[started], NULL, round_thread,
				   round))
			out_of_memory();
	while (started)
		pthread_join(threads[--started], NULL);

	for (size_t i = 0; i < mapper->count; i++)
		if (!mapper->pending[i].done)
			mapper->pending[left++] = mapper->pending[i];
	mapper->count = left;
}

static int try_all(struct mapper *mapper)
{
	DECLARE_HOST_CONFIG(config);
	DECLARE_REPLIES(servers);
	DECLARE_REPLIES(disks);
	DECLARE_NETLINK(nl);
	struct round round = {
		.mapper = mapper,
		.file = config_stat(),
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
	if (!err)
		err = host_config_load(&config);
	if (!err)
		err = netlink_dump(&nl, RBDMA_CMD_DISK_GET, &disks);
	if (!err)
		err = netlink_dump(&nl, RBDMA_CMD_SERVER_GET, &servers);
	if (!err)
		round_run(&round);
	return err;
}

static void *mapper_thread(void *arg)
{
	struct mapper *mapper __autofree = arg;
	unsigned int backoff = TICK_MS / 4;
	struct error last = {};

	for (;;) {
		if (try_all(mapper)) {
			error_prefix("the persistent maps wait");
			report_once(&last);
		}
		if (!mapper->count)
			break;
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
	mapper->family = family;
	mapper->count = config->map_count;
	mapper->pending = must(calloc(mapper->count, sizeof(*mapper->pending)));
	for (size_t i = 0; i < mapper->count; i++)
		mapper->pending[i].name = config->map[i].name;
	thread_start(mapper_thread, mapper);
}
