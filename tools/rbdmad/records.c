// SPDX-License-Identifier: GPL-2.0
/* Stores writer records. Every map and unmap waits for this thread. */
#include "lib/config/state.h"
#include "rbdmad/daemon.h"

static struct channel channel;

static int store(struct netlink *nl, const struct attrs *request)
{
	const char *name = get_string(request, RBDMA_A_EXPORT);
	struct id id = get_id(request, RBDMA_A_EXPORT_ID);
	struct record record;
	struct nl_msg *msg;
	int err;

	record_get(request, RBDMA_A_PENDING_RECORD, &record);
	err = state_store_record(&id, &record, get_u64(request, RBDMA_A_EPOCH));
	if (err) {
		error_prefix("export %s cannot change its writer", name);
		state_publish_error();
		return err;
	}
	msg = netlink_message(nl, RBDMA_SERVER_CMD_RECORD_STORED);
	put_string(msg, RBDMA_A_EXPORT, name);
	put_bytes(msg, RBDMA_A_EXPORT_ID, &id, sizeof(id));
	put_u64(msg, RBDMA_A_EPOCH, record.epoch);
	return netlink_send(nl, msg);
}

/* The kernel repeats its requests, so a slow disk must not store each copy. */
static bool superseded(const struct replies *requests, size_t i)
{
	struct id id = get_id(&requests->item[i], RBDMA_A_EXPORT_ID);

	while (++i < requests->count) {
		struct id later = get_id(&requests->item[i], RBDMA_A_EXPORT_ID);

		if (id_equal(&id, &later))
			return true;
	}
	return false;
}

static void store_pending(struct netlink *nl, struct error *last)
{
	DECLARE_REPLIES(requests);

	netlink_collect(nl, RBDMA_SERVER_CMD_RECORD_STORE, &requests);
	for (size_t i = 0; i < requests.count; i++) {
		if (superseded(&requests, i))
			continue;
		if (store(nl, &requests.item[i]))
			report_once(last);
		else
			*last->text = '\0';
	}
}

static void *records_thread(void *unused)
{
	struct error last = {};

	for (;;) {
		struct pollfd fds[CHANNEL_FDS];

		channel_watch(&channel, fds);
		poll(fds, CHANNEL_FDS, -1);
		if (fds[CHANNEL_REQUESTS].revents)
			store_pending(&channel.nl, &last);
		if (fds[CHANNEL_SOCKET].revents) {
			channel_take_socket(&channel);
			if (state_copy_records())
				report_once(&last);
		}
	}
	return unused;
}

int records_start(void)
{
	int err = channel_init(&channel);

	if (!err)
		thread_start(records_thread, NULL);
	return err;
}

int records_attach(void)
{
	int err = channel_attach(&channel, RBDMA_SERVER_CMD_DAEMON_ATTACH);

	if (err)
		error_prefix("cannot store writer records");
	return err;
}
