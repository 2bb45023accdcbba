// SPDX-License-Identifier: GPL-2.0
#include "lib/base/interface.h"
#include "rbdma/transport.h"

static bool server_has(const void *arg, const struct endpoint *endpoint)
{
	const struct server *server = arg;

	for (size_t i = 0; server && i < server->path_count; i++)
		if (endpoint_equal(&server->path[i].destination, endpoint))
			return true;
	return false;
}

static bool token_has(const void *token, const struct endpoint *endpoint)
{
	return token_has_endpoint(token, endpoint);
}

/* Goes by the server's paths, or by its token if it has none. */
static bool uses_only_tcp(const struct server *server,
			  const struct token *token)
{
	struct server used = server ? *server : (struct server){};

	used.own_paths = used.path_count;
	server_fill_paths(&used, token);
	for (size_t i = 0; i < used.path_count; i++)
		if (endpoint_is_rdma(&used.path[i].destination))
			return false;
	return used.path_count;
}

static bool leaves_by_rdma_device(const struct path *path)
{
	char *device __autofree = NULL;
	struct text interface;

	if (!interface_of_path(path, &interface))
		device = interface_rdma_device(interface.s);
	return device;
}

int path_parse_to_add(const struct args *args, const struct server *server,
		      const struct token *token, const char *text,
		      struct path *path)
{
	const char *to = path_destination_part(text);
	enum soft soft = SOFT_NONE;
	int err = path_parse(text, path) ?: args_soft(args, &soft);

	if (err || soft ||
	    endpoint_infer(to, &path->destination, server_has, server) ||
	    endpoint_infer(to, &path->destination, token_has, token) ||
	    leaves_by_rdma_device(path))
		return err;
	/* Where RDMA is in use, a card's driver may only be late. */
	if (uses_only_tcp(server, token))
		return endpoint_parse_as(to, RBDMA_TRANSPORT_TCP,
					 &path->destination);
	note("no RDMA device leads to %s now; for a TCP path, write tcp://%s",
	     to, to);
	return 0;
}

int path_parse_to_remove(const struct server *server, const char *text,
			 struct path *path)
{
	const char *to = path_destination_part(text);
	int err = path_parse(text, path);

	if (!err &&
	    endpoint_infer(to, &path->destination, server_has, server) > 1)
		return endpoint_is_ambiguous(to);
	return err;
}

/* Plain and encrypted paths may be active together. Then this names the plain. */
const char *server_transport(struct json_object *server)
{
	const char *plain = transport_name(RBDMA_TRANSPORT_TCP_PLAIN);
	const char *found = NULL;
	struct json_object *path;

	for_each_row(path, row_get(server, "paths"))
		if (row_in_state(path, "active") &&
		    (!found || streq(row_text(path, "transport"), plain)))
			found = row_text(path, "transport");
	return found;
}

static void add_if_tcp(struct words *sentences, const char *card,
		       const char *kind, struct json_object *row,
		       const char *transport)
{
	char *text __autofree = NULL;

	if (!transport || !*transport ||
	    streq(transport, transport_name(RBDMA_TRANSPORT_RDMA)))
		return;
	text = format(
		"the I/O of %s %s runs over TCP, although this machine has the RDMA card %s",
		kind, row_text(row, "name"), card);
	words_add(sentences, text);
}

void tcp_beside_card(struct words *sentences, struct json_object *hosts,
		     struct json_object *servers)
{
	char *card __autofree = machine_rdma_card();
	struct json_object *row;

	if (!card)
		return;
	for_each_row(row, hosts)
		add_if_tcp(sentences, card, "host", row,
			   row_text(row, "transport"));
	for_each_row(row, servers)
		add_if_tcp(sentences, card, "server", row,
			   server_transport(row));
}
