// SPDX-License-Identifier: GPL-2.0
/* Sends a snapshot to the host. It claims no name, so it holds up no command. */
#include <poll.h>
#include <unistd.h>

#include "lib/base/device.h"
#include "lib/volume/dataset.h"
#include "lib/volume/transfer.h"
#include "lib/volume/zfs.h"
#include "lib/volume/zstream.h"

#define TICK_MS 500

static int check_base(const struct zvol *zvol, const struct request *request)
{
	struct json_object *snapshot;

	if (!zvol_snapshot(zvol, request->base))
		return fail(ENOENT, "%s has no snapshot %s", zvol->name,
			    request->base);
	for_each_row(snapshot, row_get(zvol->row, "snapshots")) {
		if (streq(row_text(snapshot, "name"), request->snapshot))
			break;
		if (streq(row_text(snapshot, "name"), request->base))
			return 0;
	}
	return fail(EINVAL, "%s is not older than %s", request->base,
		    request->snapshot);
}

static int pass_on(int from, uint64_t total)
{
	char *bytes __autofree = must(malloc(MAX_CHUNK_SIZE));
	uint64_t done = 0;
	int err = 0;

	while (!err) {
		ssize_t got;

		err = order_progress(done, total);
		if (err ||
		    poll(&(struct pollfd){ from, POLLIN, 0 }, 1, TICK_MS) <= 0)
			continue;
		got = read(from, bytes, MAX_CHUNK_SIZE);
		if (got <= 0)
			return got ? fail_errno("cannot read the stream") : 0;
		done += got;
		err = chunk_send(bytes, got);
	}
	return err;
}

/* Blocks travel as they are stored, so a compressed volume makes a small stream. */
static int send_snapshot(const struct zvol *zvol, const struct request *request)
{
	int from __autoclose = -1;
	DECLARE_PROGRAM(zfs);
	DECLARE_WORDS(argv);
	uint64_t total;

	words_split(&argv, "zfs send -L -c", " ");
	if (*request->base) {
		words_add(&argv, "-i");
		words_addf(&argv, "@%s", request->base);
	}
	words_addf(&argv, "%s@%s", zvol->dataset, request->snapshot);
	total = transfer_estimate(&argv);
	from = program_pipe(&zfs, words_argv(&argv), STDOUT_FILENO);
	if (from < 0)
		return from;
	return pass_on(from, total) ?: zfs_wait(&zfs);
}

int op_send(struct order *order)
{
	char *trailer __autofree = NULL;
	const struct request *request = &order->request;
	DECLARE_ZVOL(zvol);
	int err = zvol_need_snapshot(&zvol, order) ?:
			  guard_owner(order, &zvol, request->snapshot);

	if (!err)
		err = pool_need_zfs(zvol.pool, "send a stream");
	if (!err && *request->base)
		err = check_base(&zvol, request);
	if (!err)
		err = dataset_check_unlocked(zvol.dataset) ?:
			      send_snapshot(&zvol, request);
	if (err)
		return err;
	trailer = zstream_trailer(zvol_export(&order->config, zvol.dataset,
					      zvol.guid),
				  *request->base);
	return *trailer ? chunk_send(trailer, strlen(trailer)) : 0;
}
