// SPDX-License-Identifier: GPL-2.0
#include "lib/base/parallel.h"
#include "lib/reconcile/host_node.h"
#include "lib/reconcile/host_request.h"

#define MAX_PAGES 4096
/* udev opens a disk for a moment after it appears, and after each write. */
#define BUSY_RETRY_MS 1500
#define BUSY_POLL_MS 100

bool get_path(const struct attrs *server, int n, struct attrs *nest,
	      struct path *path)
{
	if (!get_nest(server, RBDMA_A_PATH, n, nest))
		return false;
	*path = (struct path){
		.source = get_address(nest, RBDMA_A_SRC_ADDR),
		.destination = get_endpoint(nest),
		.priority = get_u32(nest, RBDMA_A_PRIORITY),
	};
	return true;
}

struct server get_paths(const struct attrs *server)
{
	struct server paths = {};
	struct attrs nest;
	struct path path;

	for (int i = 0; get_path(server, i, &nest, &path); i++)
		server_set_path(&paths, &path);
	return paths;
}

bool server_has_identity(const struct attrs *server, const struct token *token)
{
	struct id id = get_id(server, RBDMA_A_SERVER_ID);

	return id_equal(&id, &token->server_id) &&
	       streq(get_string(server, RBDMA_A_HOST), token->host);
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

	put_endpoint(msg, &path->destination);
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
		trial->err = netlink_call_endpoint(
			&nl, msg, &trials->server->path[i].destination);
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

/* The plan has decided whether the last path may go, so a removal is forced. */
static int path_send(struct netlink *nl, int cmd, const char *server,
		     const struct path *path)
{
	struct nl_msg *msg = path_message(nl, cmd, server, path);
	int err;

	if (cmd == RBDMA_CMD_PATH_ADD)
		put_u32(msg, RBDMA_A_PRIORITY, path->priority);
	put_flag(msg, RBDMA_A_FORCE, cmd == RBDMA_CMD_PATH_DEL);
	err = netlink_call_endpoint(nl, msg, &path->destination);
	if (err)
		error_prefix("path %s", path_text(path).s);
	return err;
}

/* New paths come first, so that the disks are never left without one. */
static int send_paths(struct netlink *nl, const struct server *server)
{
	DECLARE_REPLIES(servers);
	int err = netlink_dump(nl, RBDMA_CMD_SERVER_GET, &servers);
	struct server old =
		get_paths(replies_find(&servers, RBDMA_A_SERVER, server->name));

	for (size_t i = 0; !err && i < server->path_count; i++)
		err = path_send(nl, RBDMA_CMD_PATH_ADD, server->name,
				&server->path[i]);
	for (size_t i = 0; !err && i < old.path_count; i++)
		if (!server_path(server, &old.path[i]))
			err = path_send(nl, RBDMA_CMD_PATH_DEL, server->name,
					&old.path[i]);
	return err;
}

int server_send(struct netlink *nl, const struct server *server,
		const struct token *token)
{
	struct nl_msg *msg =
		server_message(nl, RBDMA_CMD_SERVER_ADD, server->name);
	int err;

	put_u32(msg, RBDMA_A_TOS, server->tos);
	put_bytes(msg, RBDMA_A_SERVER_ID, &token->server_id,
		  sizeof(token->server_id));
	put_string(msg, RBDMA_A_HOST, token->host);
	put_bytes(msg, RBDMA_A_KEY, &token->key, sizeof(token->key));
	err = netlink_call(nl, msg, NULL) ?: send_paths(nl, server);
	if (err)
		error_prefix("server %s", server->name);
	return err;
}

int server_delete(struct netlink *nl, const char *name)
{
	struct nl_msg *msg = server_message(nl, RBDMA_CMD_SERVER_DEL, name);
	int err = netlink_call(nl, msg, NULL);

	if (err)
		error_prefix("server %s", name);
	if (err == -EBUSY)
		error_hint("Unmap its disks first; 'rbdma status' lists them.");
	return err;
}

int server_has_key(struct netlink *nl, const char *name, const struct key *key,
		   bool *same)
{
	return netlink_check_key(
		nl, server_message(nl, RBDMA_CMD_KEY_CHECK, name), key, same);
}

int server_wait(struct netlink *nl, const char *name, uint32_t timeout_ms)
{
	struct nl_msg *msg = server_message(nl, RBDMA_CMD_SERVER_WAIT, name);
	int err;

	put_timeout(msg, timeout_ms);
	err = netlink_call(nl, msg, NULL);
	return err == -EAGAIN ? -EHOSTUNREACH : err;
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

struct map get_map(const struct attrs *disk)
{
	return (struct map){
		.name = node_disk_name(disk),
		.fail_after = get_u32(disk, RBDMA_A_FAIL_AFTER),
		.read_only = has(disk, RBDMA_A_READ_ONLY),
		.host_use = has(disk, RBDMA_A_HOST_USE),
	};
}

static struct nl_msg *disk_message(const struct netlink *nl, int cmd,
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
	put_u32(msg, RBDMA_A_FAIL_AFTER, map->fail_after);
	put_u32(msg, RBDMA_A_PERSISTENT, 1);
	/*
	 * A fenced disk must stay failed: only an operator may claim its export
	 * again.
	 */
	put_flag(msg, RBDMA_A_IF_ABSENT, true);
	put_timeout(msg, timeout_ms);
	err = netlink_call(&nl, msg, reply);
	return err == -EEXIST ? 0 : err;
}

int disk_set(struct netlink *nl, const struct map *map, bool persistent)
{
	struct nl_msg *msg = disk_message(nl, RBDMA_CMD_DISK_SET, &map->name);
	int err;

	put_u32(msg, RBDMA_A_FAIL_AFTER, map->fail_after);
	if (persistent)
		put_u32(msg, RBDMA_A_PERSISTENT, 1);
	err = netlink_call(nl, msg, NULL);
	if (err)
		error_prefix("%s", disk_name_text(&map->name).s);
	return err;
}

int disk_rescan(struct netlink *nl, const struct disk_name *name, bool force,
		uint32_t timeout_ms)
{
	struct nl_msg *msg = disk_message(nl, RBDMA_CMD_RESCAN, name);

	put_flag(msg, RBDMA_A_FORCE, force);
	put_timeout(msg, timeout_ms);
	return netlink_call(nl, msg, NULL);
}

int disk_unmap(struct netlink *nl, const struct disk_name *name, bool force,
	       uint32_t timeout_ms, struct replies *reply)
{
	int64_t deadline = now_ms() + BUSY_RETRY_MS;

	for (;;) {
		struct nl_msg *msg = disk_message(nl, RBDMA_CMD_UNMAP, name);
		int err;

		put_flag(msg, RBDMA_A_FORCE, force);
		put_timeout(msg, timeout_ms);
		err = netlink_call(nl, msg, reply);
		if (err != -EBUSY || now_ms() >= deadline)
			return err;
		err = sleep_ms(BUSY_POLL_MS);
		if (err)
			return err;
	}
}
