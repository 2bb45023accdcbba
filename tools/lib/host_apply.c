// SPDX-License-Identifier: GPL-2.0
#include "lib/host_apply.h"

bool get_path(const struct attrs *server, int n, struct attrs *nest,
	      struct path *path)
{
	if (!get_nest(server, RBDMA_A_PATH, n, nest))
		return false;
	path->source = get_address(nest, RBDMA_A_SRC_ADDR);
	path->destination = get_address(nest, RBDMA_A_ADDR);
	path->priority = get_u32(nest, RBDMA_A_PRIORITY);
	return true;
}

static int path_send(struct netlink *nl, int cmd, const char *server,
		     const struct path *path, bool force)
{
	struct nl_msg *msg = netlink_message(nl, cmd);
	int err;

	put_string(msg, RBDMA_A_SERVER, server);
	put_address(msg, RBDMA_A_ADDR, &path->destination);
	put_address(msg, RBDMA_A_SRC_ADDR, &path->source);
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

static int server_send(struct netlink *nl, const char *name,
		       const struct token *token)
{
	struct nl_msg *msg = netlink_message(nl, RBDMA_CMD_SERVER_ADD);

	put_string(msg, RBDMA_A_SERVER, name);
	put_bytes(msg, RBDMA_A_SERVER_ID, &token->server_id,
		  sizeof(token->server_id));
	put_string(msg, RBDMA_A_HOST, token->host);
	put_bytes(msg, RBDMA_A_KEY, &token->key, sizeof(token->key));
	return netlink_call(nl, msg, NULL);
}

int apply_server(struct netlink *nl, const struct server *server,
		 const struct token *token, bool force)
{
	int err = server_send(nl, server->name, token) ?:
			  apply_paths(nl, server, force);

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
	struct nl_msg *msg = netlink_message(nl, RBDMA_CMD_SERVER_DEL);
	int err;

	put_string(msg, RBDMA_A_SERVER, name);
	err = netlink_call(nl, msg, NULL);
	if (err)
		error_prefix("server %s", name);
	if (err == -EBUSY)
		error_hint("Unmap its disks first; 'rbdma status' lists them.");
	return err;
}

struct nl_msg *disk_message(const struct netlink *nl, int cmd,
			    const struct disk_name *name)
{
	struct nl_msg *msg = netlink_message(nl, cmd);

	put_string(msg, RBDMA_A_SERVER, name->server);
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
