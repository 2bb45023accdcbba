// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <unistd.h>

#include "lib/base/spelling.h"
#include "lib/reconcile/host_node.h"
#include "lib/reconcile/host_request.h"
#include "lib/volume/call.h"
#include "lib/volume/order.h"
#include "rbdma/connection.h"
#include "rbdma/progress.h"
#include "rbdma/view.h"
#include "rbdma/volume_request.h"

#define EXPLAIN_MS 5000

const char *args_volume_option(const struct args *args,
			       enum volume_option which)
{
	switch (which) {
	case VOLUME_PROVISIONING:
		return args->option[OPT_SPARSE] ?
			       "thin" :
			       args->option[OPT_PROVISIONING];
	case VOLUME_VOLBLOCKSIZE:
		return args->option[OPT_VOLBLOCKSIZE];
	case VOLUME_COMPRESSION:
		return args->option[OPT_COMPRESSION];
	default:
		return args_setting(
			args, export_setting_find(volume_option_keys[which]));
	}
}

int request_for_server(struct volume_request *request, const struct args *args,
		       const char *op)
{
	struct volume_options options = {};
	struct json_object *json = row_new(), *given;

	request->args = args;
	request->json = json;
	row_string(json, "op", op);
	row_string(json, "pool", args->option[OPT_POOL]);
	row_bool(json, "read_only", args->option[OPT_RO]);
	row_bool(json, "force", args->option[OPT_FORCE]);
	given = row_set(json, "options", row_new());
	for (int i = 0; i < VOLUME_OPTIONS; i++) {
		const char *text = args_volume_option(args, i);

		if (!text)
			continue;
		if (volume_option_parse(&options, i, text))
			return -EINVAL;
		row_string(given, volume_option_keys[i], options.value[i].s);
	}
	return 0;
}

int request_for_volume(struct volume_request *request, const struct args *args,
		       const char *op, enum snapshot_use use)
{
	char *text __autofree = format("%s", args->operand[0]);
	char *at = strchr(text, '@');

	if (request_for_server(request, args, op))
		return -EINVAL;
	if (use == SNAPSHOT_ALWAYS && !at)
		return fail(EINVAL, "give a snapshot, as in %s@NAME", text);
	if (at && use != SNAPSHOT_NEVER) {
		*at++ = '\0';
		if (snapshot_name_check(at))
			return -EINVAL;
		row_string(request->json, "snapshot", at);
	}
	if (disk_name_parse(text, &request->name))
		return -EINVAL;
	row_string(request->json, "name", request->name.export);
	return 0;
}

const char *request_strip_server(const struct volume_request *request,
				 const char *operand)
{
	size_t length = strlen(request->name.server);

	if (starts_with(operand, request->name.server) &&
	    operand[length] == '/')
		return operand + length + 1;
	return operand;
}

int request_take_target(struct volume_request *request)
{
	const char *name =
		request_strip_server(request, request->args->operand[1]);

	row_string(request->json, "target", name);
	return name_check(name);
}

static int send_once(struct volume_request *request)
{
	const char *name = *request->name.server ? request->name.server :
						   request->args->operand[0];
	const struct server *server;
	DECLARE_JSON(reply, NULL);
	DECLARE_HOST_VIEW(view);
	int err = name_check(name) ?: host_view_take(&view);

	server = config_server(&view.config, name);
	if (err || !server)
		return err ?: no_such_server(name);
	err = call_server(server,
			  replies_find(&view.servers, RBDMA_A_SERVER, name),
			  request->json, request->args->timeout_ms,
			  progress_show, &reply);
	progress_clear();
	if (err)
		return err;
	request->rows = json_object_get(row_get(reply, "rows"));
	error_set("%s: %s", name, row_text(reply, "error"));
	error_hint("%s", row_text(reply, "hint"));
	return exit_status_error(json_object_get_int(row_get(reply, "status")));
}

static void find_snapshots(struct words *names,
			   const struct volume_request *request)
{
	struct json_object *snapshot;
	DECLARE_VOLUME_REQUEST(listing);

	if (request_for_server(&listing, request->args, "ls"))
		return;
	listing.name = request->name;
	row_string(listing.json, "name", request->name.export);
	if (send_once(&listing) || !rows_at(listing.rows, 0))
		return;
	for_each_row(snapshot, row_get(rows_at(listing.rows, 0), "snapshots"))
		words_add(names, row_text(snapshot, "name"));
}

/* A snapshot may name several volumes, and the server reports the first it lacks. */
static const char *first_unknown(const struct volume_request *request,
				 const struct words *known)
{
	struct json_object *others = row_get(request->json, "others"), *other;

	if (others && words_have(known, request->name.export))
		for_each_row(other, others)
			if (!words_have(known, json_object_get_string(other)))
				return json_object_get_string(other);
	return request->name.export;
}

/* The kernel lists the names at once, while a listing of the pools may take long. */
int request_explain_missing(const struct volume_request *request)
{
	char *prefix __autofree = format("%s/", request->name.server);
	const char *snapshot = row_text(request->json, "snapshot");
	const struct disk_name *name = &request->name;
	DECLARE_REPLIES(exports);
	DECLARE_WORDS(snapshots);
	DECLARE_WORDS(names);
	DECLARE_NETLINK(nl);
	struct error cause;

	error_save(&cause);
	if (*name->server && !netlink_open(&nl, RBDMA_GENL_NAME))
		server_discover(&nl, name->server, EXPLAIN_MS, &exports);
	add_names(&names, &exports, RBDMA_A_EXPORT);
	if (*snapshot && words_have(&names, name->export))
		find_snapshots(&snapshots, request);
	error_restore(&cause);
	spelling_hint(first_unknown(request, &names), &names, prefix);
	if (words_have(&snapshots, snapshot))
		spelling_hint(row_text(request->json, "base"), &snapshots, "");
	append(&prefix, "%s@", name->export);
	spelling_hint(snapshot, &snapshots, prefix);
	return -ENOENT;
}

int request_send(struct volume_request *request)
{
	int err = send_once(request);
	const char *op = row_text(request->json, "op");

	/* These two make the volume that they name. */
	if (err != -ENOENT || streq(op, "create") || streq(op, "receive"))
		return err;
	return request_explain_missing(request);
}

void request_free(struct volume_request *request)
{
	json_object_put(request->json);
	json_object_put(request->rows);
}

/* Returns the path of the volume's disk on this host, or "". */
static struct text local_disk(const struct disk_name *name)
{
	const struct attrs *disk;
	DECLARE_HOST_VIEW(view);

	host_view_take(&view);
	disk = replies_find_disk(&view.disks, name);
	if (!disk || get_u32(disk, RBDMA_A_DISK_STATE) != RBDMA_DISK_LIVE)
		return (struct text){ "" };
	return node_path(disk);
}

/* A snapshot is to include what programs here have left in the page cache. */
int local_disk_flush(const struct disk_name *name)
{
	int fd __autoclose = -1;
	struct text path = local_disk(name);

	if (*path.s)
		fd = open(path.s, O_RDONLY | O_CLOEXEC);
	return fd >= 0 && fsync(fd) ? fail_errno("cannot flush %s", path.s) : 0;
}

/* Other hosts hear of the new size within a second or two. */
int local_disk_rescan(const struct disk_name *name)
{
	DECLARE_NETLINK(nl);
	int err;

	if (!*local_disk(name).s)
		return 0;
	err = netlink_open(&nl, RBDMA_GENL_NAME) ?:
		      disk_rescan(&nl, name, false, 0);
	if (err)
		error_prefix("cannot rescan %s", disk_name_text(name).s);
	return err;
}
