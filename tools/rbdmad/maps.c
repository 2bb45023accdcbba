// SPDX-License-Identifier: GPL-2.0
/*
 * Makes the persistent maps that the reconciler has left in its to-do file, in
 * rounds. A round reads that file and the kernel's state once, so that the work
 * grows with the maps and no faster.
 */
#include "lib/base/lookup.h"
#include "lib/base/parallel.h"
#include "lib/reconcile/host_request.h"
#include "lib/reconcile/host_todo.h"
#include "lib/reconcile/lock.h"
#include "rbdmad/daemon.h"

#define DISCOVER_WAIT_MS 5000
/* The server stores the records one by one, and giving up adds to its work. */
#define MAP_WAIT_MS 30000
#define MIN_BACKOFF_MS 250
#define MAX_BACKOFF_MS 4000

struct round {
	struct stat file; /* of the to-do file, as it was read */
	struct host_config todo;
	char **obstacle; /* for each map: why it waits, or NULL */
};

static bool todo_changed(struct stat seen)
{
	return file_changed(TODO_FILE, &seen);
}

/*
 * A command may have removed or changed the map while the kernel was making it.
 * The command holds the lock from its dump of the disks until it has rewritten
 * the file. So either it has seen the new disk, or this sees the new file.
 */
static bool still_wanted(const struct round *round, const struct map *map)
{
	int lock __autoclose = config_lock("host");
	const struct map *now;
	DECLARE_HOST_CONFIG(todo);

	if (lock < 0 || !todo_changed(round->file) || todo_load(&todo))
		return true;
	now = config_map(&todo, &map->name);
	return now && map_fits(now, map) && now->fail_after == map->fail_after;
}

static void take_back(const struct disk_name *name)
{
	DECLARE_NETLINK(nl);

	if (netlink_open(&nl, RBDMA_GENL_NAME) ||
	    disk_unmap(&nl, name, false, 0, NULL))
		note("cannot unmap %s: %s", disk_name_text(name).s,
		     error_text());
}

static void try_map(void *arg, size_t i)
{
	const struct round *round = arg;
	const struct map *map = &round->todo.map[i];
	DECLARE_REPLIES(disk);

	/* After a change, the next round takes the rest, with their new options. */
	if (round->obstacle[i] || todo_changed(round->file))
		return;
	if (map_persistent(map, MAP_WAIT_MS, &disk))
		round->obstacle[i] = format("%s", error_text());
	else if (disk.count && !still_wanted(round, map))
		take_back(&map->name);
	else if (disk.count)
		note("mapped %s as /dev/rbdma%u", disk_name_text(&map->name).s,
		     get_u32(disk.item, RBDMA_A_INDEX));
}

/* Asking for an export that is late would keep a thread from those that are not. */
static void find_late_exports(struct round *round, struct netlink *nl,
			      const char *server)
{
	bool asked = false;
	DECLARE_REPLIES(offers);

	for (size_t i = 0; i < round->todo.map_count; i++) {
		const struct disk_name *name = &round->todo.map[i].name;

		if (!streq(name->server, server) || round->obstacle[i])
			continue;
		if (!asked)
			server_discover(nl, server, DISCOVER_WAIT_MS, &offers);
		asked = true;
		if (get_u32(replies_find(&offers, RBDMA_A_EXPORT, name->export),
			    RBDMA_A_EXPORT_STATE) != RBDMA_EXPORT_READY)
			round->obstacle[i] = format(
				"the export is stopped, or waits for its device");
	}
}

/* @logged has the sentences that are in the log already. */
static int round_run(struct round *round, struct netlink *nl,
		     struct lookup *logged)
{
	const struct host_config *todo = &round->todo;
	DECLARE_REPLIES(servers);
	int err = netlink_dump(nl, RBDMA_CMD_SERVER_GET, &servers);

	if (err)
		return err;
	round->obstacle = must(calloc(todo->map_count, sizeof(char *)));
	/* A request that waits for a path would hold up an rmmod. */
	for (size_t i = 0; i < todo->map_count; i++)
		if (!server_is_up(replies_find(&servers, RBDMA_A_SERVER,
					       todo->map[i].name.server)))
			round->obstacle[i] =
				format("no path to the server is up yet");
	for (size_t i = 0; i < servers.count; i++)
		find_late_exports(round, nl,
				  get_string(&servers.item[i], RBDMA_A_SERVER));
	run_parallel(todo->map_count, try_map, round);
	for (size_t i = 0; i < todo->map_count; i++) {
		char *obstacle __autofree = round->obstacle[i];
		char *text __autofree = format(
			"%s waits: %s", disk_name_text(&todo->map[i].name).s,
			obstacle ?: "");

		if (obstacle && lookup_find(logged, text) < 0) {
			lookup_add(logged, text, 0);
			note("%s", text);
		}
	}
	free(round->obstacle);
	return 0;
}

/* Reads the file, and drops from it the maps that have a disk, even a failed one. */
static int round_begin(struct round *round, struct netlink *nl)
{
	int lock __autoclose = config_lock("host");
	struct host_config *todo = &round->todo;
	size_t left = 0;
	DECLARE_REPLIES(disks);
	int err = lock < 0 ? lock : todo_load(todo);

	if (!err && todo->map_count)
		err = netlink_open_if_loaded(nl, RBDMA_GENL_NAME) ?:
			      netlink_dump(nl, RBDMA_CMD_DISK_GET, &disks);
	for (size_t i = 0; !err && i < todo->map_count; i++)
		if (!replies_find_disk(&disks, &todo->map[i].name))
			todo->map[left++] = todo->map[i];
	if (!err && left < todo->map_count) {
		todo->map_count = left;
		err = todo_store(todo);
	}
	file_changed(TODO_FILE, &round->file);
	return err;
}

/* Returns whether another round is needed, even if the file stays as it is. */
static bool try_all(struct round *round, struct lookup *logged,
		    struct error *last)
{
	DECLARE_NETLINK(nl);
	int err = round_begin(round, &nl);

	/* Loading the module makes a plan, but that may leave the file as it is. */
	if (!err && round->todo.map_count && nl.socket)
		err = round_run(round, &nl, logged);
	if (err) {
		error_prefix("the persistent maps wait");
		report_once(last);
	}
	return err || round->todo.map_count;
}

void *maps_thread(void *unused)
{
	unsigned int backoff = MIN_BACKOFF_MS;
	struct lookup logged = {};
	struct round round = {};
	struct error last = {};

	for (;;) {
		bool waiting = try_all(&round, &logged, &last);
		int64_t due = waiting ? now_ms() + backoff : INT64_MAX;

		if (!waiting)
			lookup_free(&logged);
		while (now_ms() < due && !todo_changed(round.file))
			sleep_ms(waiting ? MIN_BACKOFF_MS : TICK_MS);
		if (todo_changed(round.file))
			backoff = MIN_BACKOFF_MS;
		else if (backoff < MAX_BACKOFF_MS)
			backoff *= 2;
	}
	return unused;
}
