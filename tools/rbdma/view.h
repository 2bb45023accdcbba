/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What the kernel has, beside what is stored. Taking a view needs no privilege
 * and loads no module. What is stored but not in the kernel is "unloaded".
 */
#ifndef RBDMA_VIEW_H
#define RBDMA_VIEW_H

#include "lib/config/host_config.h"
#include "lib/reconcile/server_view.h"
#include "rbdma/output.h"

struct host_view {
	struct host_config config;
	struct replies servers, disks;
};

#define DECLARE_HOST_VIEW(name) \
	struct host_view name __cleanup(host_view_free) = {}

/* After a mistake in the config, this fails but still has the kernel's part. */
int host_view_take(struct host_view *view);
void host_view_free(struct host_view *view);

struct json_object *status_take(void);
struct json_object *listener_rows(const struct server_view *view);
struct json_object *host_rows(const struct server_view *view);
struct json_object *export_rows(const struct server_view *view);
struct json_object *server_rows(const struct host_view *view);
/* Appends the paths of one server. */
void path_rows(const struct host_view *view, const char *server,
	       struct json_object *rows);
/* Whether no path is up to the machine of @path, while one is to another machine. */
bool leads_to_standby(const struct server *server, const struct attrs *live,
		      const struct path *path);
struct json_object *disk_rows(const struct host_view *view);
/* One of @live and @stored may be NULL. */
void disk_row(struct json_object *row, const struct attrs *live,
	      const struct map *stored);

extern const struct column listener_columns[], host_columns[], export_columns[],
	server_columns[], path_columns[], disk_columns[];

/* @list may be NULL. */
void row_access(struct json_object *row, const char *key,
		const struct access_list *list);
/*
 * Whether the export's device was closed with no flush, while a host could
 * write.
 */
bool export_lacks_writes(const struct attrs *export);
const char *export_state_name(const struct attrs *export);
/*
 * Adds the names of the stored servers, and of any others that the kernel has.
 */
void server_names(const struct host_view *view, struct words *names);
/* Adds the names in @replies that @names lacks. */
void add_names(struct words *names, const struct replies *replies, int type);

#endif /* RBDMA_VIEW_H */
