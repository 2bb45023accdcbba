// SPDX-License-Identifier: GPL-2.0
#include "lib/volume/usage.h"

#define REPLAY_WAIT_MS 20000
#define POLL_MS 50

static int exports_take(struct replies *exports)
{
	DECLARE_NETLINK(nl);

	return netlink_open_loading(&nl, RBDMA_SERVER_GENL_NAME) ?:
		       netlink_dump(&nl, RBDMA_SERVER_CMD_EXPORT_GET, exports);
}

/* Returns the first host on the export's list that has @flag, or NULL. */
static const char *host_with(const struct attrs *export, int flag)
{
	struct attrs entry;

	for (int i = 0; get_nest(export, RBDMA_A_ALLOW, i, &entry); i++)
		if (has(&entry, flag))
			return get_string(&entry, RBDMA_A_HOST);
	return NULL;
}

static const char *first_writer(const struct attrs *export)
{
	struct attrs record, writer;

	get_nest(export, RBDMA_A_RECORD, 0, &record);
	if (!get_nest(&record, RBDMA_A_WRITER, 0, &writer))
		return NULL;
	return get_string(&writer, RBDMA_A_HOST);
}

int export_check_unmapped(const char *name)
{
	DECLARE_REPLIES(exports);
	int err = exports_take(&exports);
	const struct attrs *export =
		replies_find(&exports, RBDMA_A_EXPORT, name);
	const char *host = first_writer(export);

	if (!host)
		host = host_with(export, RBDMA_A_MAPPED) ?:
			       host_with(export, RBDMA_A_RECORD_LOST);
	if (err || !host)
		return err;
	error_set("%s is mapped on %s", name, host);
	error_hint("Unmap it there. If that host is dead, %s.",
		   has(export, RBDMA_A_SHARED) ?
			   "run 'rbdma fence' on the server" :
			   "map it here with --failover, and unmap it");
	return -EBUSY;
}

/* Returns a host that may have writes to replay, or NULL. */
static const char *unreplayed_host(const struct attrs *export)
{
	const char *lost = host_with(export, RBDMA_A_RECORD_LOST);

	/* The export is not in the kernel yet, so its writer is unknown. */
	if (!export)
		return "a host";
	if (lost || has(export, RBDMA_A_REPLAYED))
		return lost;
	return first_writer(export);
}

/* Until the replay, writes that the server has lost are only in a host's log. */
int export_await_replay(const char *name)
{
	int64_t deadline = now_ms() + REPLAY_WAIT_MS;
	DECLARE_REPLIES(exports);
	const char *host;

	do {
		int err = exports_take(&exports);

		host = unreplayed_host(
			replies_find(&exports, RBDMA_A_EXPORT, name));
		if (err || !host)
			return err;
	} while (now_ms() < deadline && !sleep_ms(POLL_MS));
	error_set("%s may hold writes to %s that the server has lost", host,
		  name);
	error_hint(
		"Try again once it has reconnected, or use --force to do without them.");
	return -EAGAIN;
}
