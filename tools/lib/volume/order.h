/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Volumes are the zvols in the datasets that a server has handed to its hosts. A
 * host sends one request, and gets one reply. On the server, an order is that
 * request together with what is needed to carry it out.
 */
#ifndef RBDMA_LIB_ORDER_H
#define RBDMA_LIB_ORDER_H

#include "lib/base/row.h"
#include "lib/volume/rights.h"

#define VOLUME_PROTOCOL 1
#define MAX_REQUEST_SIZE 65536
/* How long a change waits for a claim, and for a pool's lock. */
#define TURN_WAIT_MS 120000
#define VOLUME_BLOCK_SIZE 16384

/* Its values have been checked. A name that is absent is "". */
struct request {
	/* rbdmad vouches for these two: the sender has proved that it has the key. */
	const char *host;
	struct key key;

	struct id server_id;
	const char *op, *pool, *name, *snapshot, *target;
	uint64_t size;
	bool read_only, force, sparse;
};

struct order {
	struct request request;
	struct server_config config;
	struct json_object *rows; /* of the reply */
	int claims; /* holds the names that it works on, or is -1 */
	struct words pools; /* the datasets in which it has synced those names */
	/* Why it had to leave out a pool that it concerns, or 0. */
	int skipped;
	struct error skip_cause;
};

struct zvol {
	const struct pool *pool; /* NULL if there is no such zvol */
	const char *name;
	char *dataset, *device;
	uint64_t guid; /* 0 if it is new */
	struct json_object *row; /* as "volume ls" has it; NULL if it is new */
};

#define DECLARE_ZVOL(name) struct zvol name __cleanup(zvol_free) = {}

/*
 * serve.c. Carries out one request, with standard input and output as the
 * connection. Ahead of what the host sends, the input has a line "HOST KEY".
 */
void volume_serve(void);

/* request.c. The strings in @request belong to @json. */
int request_parse(struct request *request, struct json_object *json);
/* It accepts whatever ZFS does, since other programs name snapshots too. */
int snapshot_name_check(const char *name);
/* The sender's right to @pool, which is none if the request names another. */
enum right pool_right(const struct order *order, const struct pool *pool);

/* zvol.c */
int pool_row(struct json_object *row, const struct pool *pool);
/* Adds to that row the names of the volumes that have yet to become thin. */
int pool_row_reserved(struct json_object *row, const struct order *order,
		      const struct pool *pool);
/* Appends the volumes that the host may see: all, or the one that it names. */
int zvol_rows(struct json_object *rows, const struct order *order,
	      const struct pool *pool);
/*
 * Looks in the pools that the host may change. Finding no zvol is no error, but
 * finding one that the host may not change is.
 */
int zvol_find(struct zvol *zvol, const struct order *order, const char *name);
void zvol_name(struct zvol *zvol, const struct pool *pool, const char *name);
struct json_object *zvol_snapshot(const struct zvol *zvol, const char *name);
void zvol_free(struct zvol *zvol);

/* export.c. These leave alone an export of the same name and another device. */
/*
 * Claims the names that a change concerns, finishes what earlier commands have
 * left of those volumes, and loads the config again.
 */
int order_prepare(struct order *order);
/* Fails if the host has closed the connection. */
int order_check_wanted(void);
/* Returns the export of that name, if it is a volume's in @order->pools. */
const struct export_config *volume_own_export(const struct order *order,
					      const char *name);
/* Fails if the export with the zvol's name is that of another zvol. */
int volume_check_same(const struct order *order, const struct zvol *zvol);
int volume_check_name(const struct order *order, const char *name);
/* Gives the zvol an export unless it has one, and waits until that is served. */
int volume_export(const struct order *order, const struct zvol *zvol);
/* Removes an export whose zvol has gone. */
int volume_unexport(const struct order *order, const char *name);
/* Makes the export release the zvol, unless that is mapped or in use. */
int volume_hold(const struct order *order, const struct zvol *zvol);
/*
 * Ends the hold, and makes the export follow whatever has become of the zvol.
 * If @err is set, it is returned, with its message.
 */
int volume_release(const struct order *order, const struct zvol *zvol, int err);
int volume_await_replay(const struct order *order, const struct zvol *zvol);

/*
 * ops.c. Each changes ZFS in one atomic step, and the export then follows the
 * zvol. If it is killed in between, rbdmad or the next command does the latter.
 */
int op_create(struct order *order);
int op_remove(struct order *order);
int op_resize(struct order *order);
int op_thin(struct order *order);
int op_snapshot(struct order *order);
int op_rollback(struct order *order);
int op_clone(struct order *order);
int op_rename(struct order *order);

#endif /* RBDMA_LIB_ORDER_H */
