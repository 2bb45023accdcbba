/* SPDX-License-Identifier: GPL-2.0 */
/* Which transport a user means, and which one is in use. */
#ifndef RBDMA_TRANSPORT_H
#define RBDMA_TRANSPORT_H

#include "rbdma/view.h"

/*
 * These parse a path from the command line. If it names no transport, they go by what
 * @server has at that address, and then by its @token. @server may be NULL.
 */
int path_parse_to_add(const struct args *args, const struct server *server,
		      const struct token *token, const char *text,
		      struct path *path);
int path_parse_to_remove(const struct server *server, const char *text,
			 struct path *path);

/* Returns the transport that carries the I/O of a server's row, or NULL. */
const char *server_transport(struct json_object *server);
/* Describes each connection that runs on TCP although this machine has a card. */
void tcp_beside_card(struct words *sentences, struct json_object *hosts,
		     struct json_object *servers);

#endif /* RBDMA_TRANSPORT_H */
