// SPDX-License-Identifier: GPL-2.0
/*
 * Makes the soft RDMA devices, whose interfaces may appear at any time, and makes
 * them anew when they are stuck.
 */
#include "lib/base/interface.h"
#include "lib/config/server_config.h"
#include "lib/reconcile/host_todo.h"
#include "rbdmad/daemon.h"

struct soft_side {
	struct stat server_file, host_file;
	struct server_config server;
	struct host_config host;
	struct error last;
};

/* The other threads report a file's mistakes. */
static void reload(struct soft_side *side)
{
	char *server_path __autofree = server_config_path();

	if (file_changed(server_path, &side->server_file)) {
		server_config_free(&side->server);
		server_config_load(&side->server);
	}
	if (file_changed(TODO_FILE, &side->host_file))
		todo_load(&side->host);
}

static void keep_up(struct soft_side *side, const char *interface,
		    enum soft soft)
{
	DECLARE_WORDS(made);

	if (soft == SOFT_ROCE && soft_is_stuck(interface)) {
		note("soft RDMA on %s is stuck, and is made anew", interface);
		soft_remove(interface);
	}
	if (soft_add(interface, soft, &made))
		report_once(&side->last);
	else if (made.count)
		note("set up soft RDMA on %s", interface);
}

/* A listener that was added to the file by hand waits for "apply". */
static bool is_loaded(const struct listener *listener)
{
	DECLARE_REPLIES(listeners);
	DECLARE_NETLINK(nl);

	return !netlink_open(&nl, RBDMA_SERVER_GENL_NAME) &&
	       !netlink_dump(&nl, RBDMA_SERVER_CMD_LISTEN_GET, &listeners) &&
	       replies_find_endpoint(&listeners, &listener->endpoint);
}

static void soft_tick(struct soft_side *side)
{
	struct text name;

	reload(side);
	for (size_t i = 0; i < side->server.listener_count; i++) {
		const struct listener *listener = &side->server.listener[i];

		if (listener->soft && is_loaded(listener) &&
		    !interface_of_address(&listener->endpoint.address, &name))
			keep_up(side, name.s, listener->soft);
	}
	for (size_t i = 0; i < side->host.server_count; i++) {
		const struct server *server = &side->host.server[i];

		for (size_t n = 0; n < server->path_count; n++)
			if (server->path[n].soft &&
			    !interface_of_soft_path(&server->path[n], &name))
				keep_up(side, name.s, server->path[n].soft);
	}
}

void *soft_thread(void *unused)
{
	struct soft_side side = {};

	for (;;) {
		soft_tick(&side);
		sleep_ms(TICK_MS);
	}
	return unused;
}
