/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Volumes are the zvols in the datasets that a server has handed to its hosts. A
 * host sends one request, and gets one reply. On the server, an order is that
 * request together with what is needed to carry it out.
 */
#ifndef RBDMA_LIB_ORDER_H
#define RBDMA_LIB_ORDER_H

#include "lib/base/row.h"
#include "lib/volume/driver.h"
#include "lib/volume/rights.h"

#define VOLUME_PROTOCOL 1
#define MAX_REQUEST_SIZE 65536
/* The most volumes in one snapshot. */
#define MAX_SNAPSHOT_VOLUMES 64
/* A stream travels in chunks of at most this size. */
#define MAX_CHUNK_SIZE 262144
/* How long a change waits for a claim, and for a pool's lock. */
#define TURN_WAIT_MS 120000
/* How long either end may take over the next part of an answer or a stream. */
#define STALL_MS 600000

/* Its values have been checked. A name that is absent is "". */
struct request {
	/* rbdmad vouches for these two: the sender has proved that it has the key. */
	const char *host;
	struct key key;

	struct id server_id;
	const char *op, *pool, *name, *snapshot, *target;
	const char *base; /* the snapshot that a stream starts from */
	const char *to; /* the pool that a volume is copied or moved to */
	/* The volumes that are in a snapshot together with @name. */
	const char *other[MAX_SNAPSHOT_VOLUMES - 1];
	size_t other_count;
	struct volume_options options;
	uint64_t size;
	bool read_only, force;
};

struct order {
	struct request request;
	struct server_config config;
	struct json_object *rows; /* of the reply */
	enum right needed; /* the least right that can be of use for it */
	struct words names; /* of the volumes that it may change */
	int claims; /* holds those names, or is -1 */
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
	enum right right; /* of the host, by both lists */
};

#define DECLARE_ZVOL(name) struct zvol name __cleanup(zvol_free) = {}

/*
 * serve.c. Carries out one request, with standard input and output as the
 * connection. Ahead of what the host sends, the input has a line "HOST KEY".
 */
void volume_serve(void);

/* connection.c: the worker's messages to its host, and from it. */
/* Reads one line, which the caller frees. */
int connection_read_line(char **line);
/* Fails if the host has closed the connection. */
int order_check_wanted(void);
/* Tells the host how far a transfer has got, unless it has just been told. */
int order_progress(uint64_t done, uint64_t total);
int chunk_send(const void *bytes, size_t size);
/* Asks the host for its stream. */
void chunks_request(void);
/* Fills at most MAX_CHUNK_SIZE bytes. Returns how many, or 0 at the end. */
ssize_t chunk_receive(void *bytes);

/* request.c. The strings in @request belong to @json. */
int request_parse(struct request *request, struct json_object *json);
/* It accepts whatever ZFS does, since other programs name snapshots too. */
int snapshot_name_check(const char *name);

/* rights.c. The sender's right to @pool, which is none if the request names another. */
enum right pool_right(const struct order *order, const struct pool *pool);
/* Fails, and names the nearest pools that the sender may use. */
int no_such_pool(const struct order *order, const char *name);
/* Suggests the nearest of the pools that the host may see, if any is near. */
void hint_pool(const struct order *order, const char *name);

/* zvol.c */
int pool_row(struct json_object *row, const struct pool *pool);
/* Adds to that row the names of the volumes that have yet to become thin. */
int pool_row_reserved(struct json_object *row, const struct order *order,
		      const struct pool *pool);
/* Appends the volumes that the host may see: all, or the one that it names. */
int zvol_rows(struct json_object *rows, const struct order *order,
	      const struct pool *pool);
/*
 * Looks in the pools where the host has the right that the order needs. Finding no
 * zvol is no error, but finding one where it lacks that right is.
 */
int zvol_find(struct zvol *zvol, const struct order *order, const char *name);
/* These two fail unless the zvol exists, and the request's snapshot too. */
int zvol_need(struct zvol *zvol, const struct order *order, const char *name);
int zvol_need_snapshot(struct zvol *zvol, const struct order *order);
void zvol_name(struct zvol *zvol, const struct pool *pool, const char *name);
struct json_object *zvol_snapshot(const struct zvol *zvol, const char *name);
void zvol_free(struct zvol *zvol);

/* prepare.c */
/*
 * Claims the order's names, finishes what earlier commands have left of those
 * volumes, and loads the config again.
 */
int order_prepare(struct order *order);
/* Returns a descriptor that holds the pool's lock. */
int order_lock_pool(const struct order *order, const char *dataset);
/*
 * Syncs those names in one pool. With @strict the host wants them served, and only
 * then may one of them fail the request.
 */
int order_sync(const struct order *order, const char *dataset, bool strict);
/*
 * A zfs program outlives a command that is killed. While the claims are shared it
 * inherits them, so that rbdmad leaves the volume alone until it has ended.
 */
void order_share_claims(const struct order *order, bool share);

/* export.c. These leave alone an export of the same name and another device. */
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
/* Changes the settings for which @options has a value. */
int volume_configure(const struct order *order, const struct zvol *zvol,
		     const struct volume_options *options);
int volume_set_exact_size(const struct order *order, const struct zvol *zvol,
			  uint64_t size);
/* Makes the export release the zvol, unless that is mapped or in use. */
int volume_hold(const struct order *order, const struct zvol *zvol);
/* The same for a volume that may be mapped. Its hosts wait. */
int volume_pause(const struct order *order, const struct zvol *zvol);
/*
 * Ends the hold or the pause, and makes the export follow whatever has become of
 * the zvol. If @err is set, it is returned, with its message.
 */
int volume_release(const struct order *order, const struct zvol *zvol, int err);
int volume_await_replay(const struct order *order, const struct zvol *zvol);

/* making.c: what the operations share that make a zvol, or need space. */
/* Names the request's new volume, in the one pool that the host may change. */
int zvol_choose_pool(struct zvol *zvol, const struct order *order);
/* Finds the pool that the request has as its destination, or else takes @home. */
int order_destination(const struct order *order, const struct pool *home,
		      const struct pool **pool);
/* Gives a clone or a copy the settings that go with the contents of @source. */
void settings_inherit(struct export_config *export, const struct order *order,
		      const struct zvol *source);
/* Adds "-o KEY=VALUE", unless @value is NULL or @argv has that key already. */
void argv_add_property(struct words *argv, const char *key, const char *value);
/* Adds the properties that every new zvol of @pool gets. */
void argv_add_usual(struct words *argv, const struct pool *pool);
/* Returns that exact size, or 0 if the loaded module knows of none. */
uint64_t exact_size_usable(uint64_t size);
/* Runs a step that needs space, and makes room for it if it can. */
int run_with_room(const struct order *order, const struct pool *pool,
		  const char *const argv[]);
int explain_no_room(const struct zvol *zvol, uint64_t size,
		    const char *otherwise);
/* LVM and Ceph reserve nothing, but at least a first copy has to fit for the moment. */
int check_thin_room(const struct zvol *zvol, uint64_t size,
		    const struct volume_options *options);

/* guard.c: the checks that come before something is destroyed. */
/* Fails if the host may only read the volume. */
int guard_right(const struct order *order, const struct zvol *zvol);
/* The same, unless the host has taken that snapshot itself. */
int guard_owner(const struct order *order, const struct zvol *zvol,
		const char *snapshot);
int guard_protection(const struct zvol *zvol);
/* Fails if ZFS could not destroy that snapshot. */
int guard_snapshot(const struct zvol *zvol, struct json_object *snapshot);
/* Checks the snapshots that would be destroyed: those after @first, or all. */
int guard_snapshots(const struct zvol *zvol, const char *first, bool force);
/* Whether it is a clone that was made read-only, and has no data of its own. */
bool zvol_is_view(const struct zvol *zvol);

/*
 * The operations. Each changes ZFS in one atomic step, and the export then follows
 * the zvol. If it is killed in between, rbdmad or the next command does the latter.
 */
/* ops.c */
int op_create(struct order *order);
int op_remove(struct order *order);
int op_rename(struct order *order);
/* tuning.c */
int op_resize(struct order *order);
int op_thin(struct order *order);
int op_set(struct order *order);
int op_protect(struct order *order);
int op_unprotect(struct order *order);
/* snapshot.c */
int op_snapshot(struct order *order);
int op_rollback(struct order *order);
int op_clone(struct order *order);
/* copy.c */
int op_copy(struct order *order);
/* move.c */
int op_move(struct order *order);
int op_flatten(struct order *order);
/* send.c, receive.c */
int op_send(struct order *order);
int op_receive(struct order *order);

#endif /* RBDMA_LIB_ORDER_H */
