// SPDX-License-Identifier: GPL-2.0
#include "lib/reconcile/host_apply.h"
#include "lib/base/parallel.h"

#define MAX_PAGES 4096

bool get_path(const struct attrs *server, int n, struct attrs *nest,
	      struct path *path)
{
	if (!get_nest(server, RBDMA_A_PATH, n, nest))
		return false;
	*path = (struct path){
		.source = get_address(nest, RBDMA_A_SRC_ADDR),
		.destination = get_address(nest, RBDMA_A_ADDR),
		.priority = get_u32(nest, RBDMA_A_PRIORITY),
	};
	return true;
}

bool server_is_up(const struct attrs *server)
{
	struct attrs path;

	for (int i = 0; get_nest(server, RBDMA_A_PATH, i, &path); i++)
		if (has(&path, RBDMA_A_UP))
			return true;
	return false;
}

static struct nl_msg *server_message(const struct netlink *nl, int cmd,
				     const char *server)
{
	struct nl_msg *msg = netlink_message(nl, cmd);

	put_string(msg, RBDMA_A_SERVER, server);
	return msg;
}

static struct nl_msg *path_message(const struct netlink *nl, int cmd,
				   const char *server, const struct path *path)
{
	struct nl_msg *msg = server_message(nl, cmd, server);

	put_address(msg, RBDMA_A_ADDR, &path->destination);
	put_address(msg, RBDMA_A_SRC_ADDR, &path->source);
	return msg;
}

struct trials {
	const struct server *server;
	const struct key *candidate;
	uint32_t timeout_ms;
	struct trial *trial;
};

static void try_path(void *arg, size_t i)
{
	const struct trials *trials = arg;
	struct trial *trial = &trials->trial[i];
	struct nl_msg *msg;
	DECLARE_NETLINK(nl);

	trial->err = netlink_open(&nl, RBDMA_GENL_NAME);
	if (!trial->err) {
		msg = path_message(&nl, RBDMA_CMD_PATH_TRY,
				   trials->server->name,
				   &trials->server->path[i]);
		if (trials->candidate)
			put_bytes(msg, RBDMA_A_KEY, trials->candidate,
				  sizeof(*trials->candidate));
		put_timeout(msg, trials->timeout_ms);
		trial->err = netlink_call(&nl, msg, NULL);
	}
	error_save(&trial->cause);
}

int server_try_paths(const struct server *server, const struct key *candidate,
		     uint32_t timeout_ms, struct trial *trials)
{
	return run_parallel(server->path_count, try_path,
			    &(struct trials){ server, candidate, timeout_ms,
					      trials });
}

static int path_send(struct netlink *nl, int cmd, const char *server,
		     const struct path *path, bool force)
{
	struct nl_msg *msg = path_message(nl, cmd, server, path);
	int err;

	if (cmd == RBDMA_CMD_PATH_ADD)
		put_u32(msg, RBDMA_A_PRIORITY, path->priority);
	put_flag(msg, RBDMA_A_FORCE, force);
	err = netlink_call(nl, msg, NULL);
	if (err)
		error_prefix("path %s", path_text(path).s);
	if (err == -EBUSY)
		error_hint(
			"Add another path first, or use --force to make the disks wait.");
	return err;
}

/* New paths come first, so that the disks are never left without one. */
static int apply_paths(struct netlink *nl, const struct server *server,
		       bool force)
{
	const struct attrs *live;
	struct attrs nest;
	struct path path;
	DECLARE_REPLIES(servers);
	int err = netlink_dump(nl, RBDMA_CMD_SERVER_GET, &servers);

	live = replies_find(&servers, RBDMA_A_SERVER, server->name);
	for (size_t i = 0; !err && i < server->path_count; i++)
		err = path_send(nl, RBDMA_CMD_PATH_ADD, server->name,
				&server->path[i], false);
	for (int i = 0; !err && get_path(live, i, &nest, &path); i++)
		if (!server_path(server, &path))
			err = path_send(nl, RBDMA_CMD_PATH_DEL, server->name,
					&path, force);
	return err;
}

static int server_send(struct netlink *nl, const struct server *server,
		       const struct token *token)
{
	struct nl_msg *msg =
		server_message(nl, RBDMA_CMD_SERVER_ADD, server->name);

	put_u32(msg, RBDMA_A_TOS, server->tos);
	put_bytes(msg, RBDMA_A_SERVER_ID, &token->server_id,
		  sizeof(token->server_id));
	put_string(msg, RBDMA_A_HOST, token->host);
	put_bytes(msg, RBDMA_A_KEY, &token->key, sizeof(token->key));
	return netlink_call(nl, msg, NULL);
}

int server_has_key(struct netlink *nl, const struct server *server,
		   const struct token *token, bool *same)
{
	struct nl_msg *msg =
		server_message(nl, RBDMA_CMD_KEY_CHECK, server->name);

	return netlink_check_key(nl, msg, &token->key, same);
}

int apply_server(struct netlink *nl, const struct server *server,
		 const struct token *token, bool force)
{
	struct server full = *server;
	int err;

	server_fill_paths(&full, token);
	err = server_send(nl, server, token) ?: apply_paths(nl, &full, force);
	if (err)
		error_prefix("server %s", server->name);
	return err;
}

int apply_stored_server(struct netlink *nl, const struct server *server)
{
	struct token token;

	return server_token_load(server->name, &token) ?:
		       apply_server(nl, server, &token, false);
}

int apply_server_removal(struct netlink *nl, const char *name)
{
	struct nl_msg *msg = server_message(nl, RBDMA_CMD_SERVER_DEL, name);
	int err = netlink_call(nl, msg, NULL);

	if (err)
		error_prefix("server %s", name);
	if (err == -EBUSY)
		error_hint("Unmap its disks first; 'rbdma status' lists them.");
	return err;
}

int server_discover(struct netlink *nl, const char *server, uint32_t timeout_ms,
		    struct replies *exports)
{
	uint32_t cursor = 0, pages = 0;
	bool more;

	do {
		struct nl_msg *msg =
			server_message(nl, RBDMA_CMD_DISCOVER, server);
		DECLARE_REPLIES(page);
		int err;

		put_u32(msg, RBDMA_A_CURSOR, cursor);
		put_timeout(msg, timeout_ms);
		err = netlink_call(nl, msg, &page);
		if (err)
			return err;
		more = false;
		for (size_t i = 0; i < page.count; i++) {
			if (has(&page.item[i], RBDMA_A_EXPORT)) {
				replies_add(exports, page.message[i]);
			} else if (has(&page.item[i], RBDMA_A_CURSOR)) {
				cursor = get_u32(&page.item[i], RBDMA_A_CURSOR);
				more = true;
			}
		}
		/* The server chooses the cursors, and could go on for ever. */
		if (++pages > MAX_PAGES)
			return fail(EPROTO, "its list of exports does not end");
	} while (more);
	return 0;
}

struct nl_msg *disk_message(const struct netlink *nl, int cmd,
			    const struct disk_name *name)
{
	struct nl_msg *msg = server_message(nl, cmd, name->server);

	put_string(msg, RBDMA_A_EXPORT, name->export);
	return msg;
}

struct nl_msg *map_message(const struct netlink *nl, const struct map *map)
{
	struct nl_msg *msg = disk_message(nl, RBDMA_CMD_MAP, &map->name);

	put_flag(msg, RBDMA_A_READ_ONLY, map->read_only);
	put_flag(msg, RBDMA_A_HOST_USE, map->host_use);
	if (map->fail_after)
		put_u32(msg, RBDMA_A_FAIL_AFTER, map->fail_after);
	return msg;
}

int map_persistent(const struct map *map, uint32_t timeout_ms,
		   struct replies *reply)
{
	struct nl_msg *msg;
	DECLARE_NETLINK(nl);
	int err = netlink_open(&nl, RBDMA_GENL_NAME);

	if (err)
		return err;
	msg = map_message(&nl, map);
	put_u32(msg, RBDMA_A_PERSISTENT, 1);
	/* A fenced disk stays as it is: only an operator may claim anew. */
	put_flag(msg, RBDMA_A_IF_ABSENT, true);
	put_timeout(msg, timeout_ms);
	err = netlink_call(&nl, msg, reply);
	return err == -EEXIST ? 0 : err;
}
