/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Volumes: zvols in the datasets that a server has handed to its hosts. A host
 * sends one JSON request over SSH to "rbdma volume serve", and gets one reply.
 */
#ifndef RBDMA_VOLUME_H
#define RBDMA_VOLUME_H

#include "rbdma/view.h"

#define VOLUME_PROTOCOL 1
#define VOLUME_BLOCK_SIZE 16384
/* The name that a ticket gives the server's SSH keys. */
#define SSH_ALIAS "rbdma-server"

/* Checked. A name that is absent is "". */
struct request {
	const char *op, *host, *pool, *name, *snapshot, *target;
	struct key key;
	uint64_t size;
	bool read_only, force;
};

/* What an operation works with, on the server. */
struct order {
	struct request request;
	struct server_config config;
	struct json_object *rows; /* of the reply */
};

struct zvol {
	const struct pool *pool; /* NULL if there is no such zvol */
	const char *name;
	char *dataset, *device;
	struct json_object *row; /* as "volume ls" has it; NULL if it is new */
};

#define DECLARE_ZVOL(name) struct zvol name __cleanup(zvol_free) = {}

/* request.c. The strings belong to @json. */
int request_parse(struct request *request, struct json_object *json);

/* ssh.c. Adds this host's name and key to @request. */
int volume_call(const char *server, struct json_object *request,
		uint32_t timeout_ms, struct json_object **rows);

/* ticket.c */
/* On the server, the key that goes into every ticket. */
char *ticket_source_path(void);
int ticket_make(char **ticket);
int ticket_store(const char *server, const char *path);
void ticket_remove(const char *server);
/* @part is "hosts" or "key". */
char *ticket_path(const char *server, const char *part);

/* zvol.c */
int zfs_run(const char *const argv[]);
int pool_row(struct json_object *row, const struct pool *pool);
/* Appends all of the pool's volumes, or only the one with @name. */
int zvol_rows(struct json_object *rows, const struct pool *pool,
	      const char *name);
/* Looks in the pools that the host may change. Finding none is no error. */
int zvol_find(struct zvol *zvol, const struct order *order, const char *name);
void zvol_name(struct zvol *zvol, const struct pool *pool, const char *name);
struct json_object *zvol_snapshot(const struct zvol *zvol, const char *name);
void zvol_free(struct zvol *zvol);
/* Whether the host may, and the request names no other pool. */
bool may_change(const struct order *order, const struct pool *pool);

/* exports.c. These leave alone an export of the same name and another device. */
int volume_check_name(const struct order *order, const char *name);
/* A new export gets the settings of @like, or else its pool's. */
int volume_export(const struct order *order, const struct zvol *zvol,
		  const struct export_config *like, bool read_only);
int volume_unexport(const struct order *order, const char *name);
/* Releases the device, unless it is mapped or in use. */
int volume_stop(const struct order *order, const struct zvol *zvol);
/* Undoes that, and keeps @err and its message if that is set. */
int volume_start(const struct order *order, const struct zvol *zvol, int err);
int volume_await_replay(const struct order *order, const struct zvol *zvol);
const struct export_config *volume_own_export(const struct order *order,
					      const char *name);

/* ops.c. Each can be run again after an interruption. */
int op_create(struct order *order);
int op_remove(struct order *order);
int op_resize(struct order *order);
int op_snapshot(struct order *order);
int op_rollback(struct order *order);
int op_clone(struct order *order);
int op_rename(struct order *order);

#endif /* RBDMA_VOLUME_H */
