/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Volumes: zvols in the datasets that a server has handed to its hosts. A host
 * sends one JSON request over SSH to "rbdma volume serve", and gets one reply.
 */
#ifndef RBDMA_LIB_ORDER_H
#define RBDMA_LIB_ORDER_H

#include "lib/base/row.h"
#include "lib/config/server_config.h"

#define VOLUME_PROTOCOL 1
#define VOLUME_BLOCK_SIZE 16384

/* Checked. A name that is absent is "". */
struct request {
	const char *op, *host, *pool, *name, *snapshot, *target;
	struct key key;
	uint64_t size;
	bool read_only, force, sparse;
};

/* What an operation works with, on the server. */
struct order {
	struct request request;
	struct server_config config;
	struct json_object *rows; /* of the reply */
};

/* Each includes those before it. */
enum right {
	RIGHT_NONE,
	RIGHT_READ,
	RIGHT_CHANGE,
};

struct zvol {
	const struct pool *pool; /* NULL if there is no such zvol */
	const char *name;
	char *dataset, *device;
	struct json_object *row; /* as "volume ls" has it; NULL if it is new */
};

#define DECLARE_ZVOL(name) struct zvol name __cleanup(zvol_free) = {}

/* serve.c. Carries out the request in @text, and adds its result to @rows. */
int volume_serve(const char *text, struct json_object *rows);

/* request.c. The strings belong to @json. */
int request_parse(struct request *request, struct json_object *json);
/* It takes whatever ZFS does, since other programs name snapshots too. */
int snapshot_name_check(const char *name);

/* rights.c. These are the rights of the host that sent the order. */
/* None, if the request names another pool. */
enum right pool_right(const struct order *order, const struct pool *pool);
enum right export_right(const struct order *order,
			const struct export_config *export);
/* What the zvol's exports allow. The strings are ZFS's properties. */
enum right zvol_right(const struct order *order, const char *dataset,
		      const char *guid, const char *origin);
int refuse_change(const struct order *order, const char *name);
/* Fills in the list for a clone: the hosts that both of these allow. */
void clone_access(struct access_list *list, const struct pool *pool,
		  const struct export_config *origin);

/* zvol.c */
int pool_row(struct json_object *row, const struct pool *pool);
/* Adds to that row the names of the volumes that have yet to become thin. */
int pool_row_reserved(struct json_object *row, const struct order *order,
		      const struct pool *pool);
/* Appends the volumes that the host may see: all, or the one that it names. */
int zvol_rows(struct json_object *rows, const struct order *order,
	      const struct pool *pool);
/*
 * Looks in the pools that the host may change. Finding none is no error, but
 * finding one that it may not change is.
 */
int zvol_find(struct zvol *zvol, const struct order *order, const char *name);
void zvol_name(struct zvol *zvol, const struct pool *pool, const char *name);
struct json_object *zvol_snapshot(const struct zvol *zvol, const char *name);
void zvol_free(struct zvol *zvol);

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
int op_thin(struct order *order);
int op_snapshot(struct order *order);
int op_rollback(struct order *order);
int op_clone(struct order *order);
int op_rename(struct order *order);

#endif /* RBDMA_LIB_ORDER_H */
