// SPDX-License-Identifier: GPL-2.0
/* A disk stays live, and an export ready, while their device hangs or fails. */
#include "rbdma/stats.h"
#include "rbdma/cmd/status.h"

/* Well before a guest gives up: Linux's SCSI disks do so after 30 s. */
#define STUCK_MS 10000

static unsigned int stuck_seconds(const struct attrs *entry)
{
	uint32_t ms = get_u32(entry, RBDMA_A_STALLED_MS);

	return ms < STUCK_MS ? 0 : ms / 1000;
}

static bool in_trouble(const struct attrs *entry)
{
	return stuck_seconds(entry) || has(entry, RBDMA_A_LAST_ERROR);
}

static const char *failed_requests(const struct attrs *entry)
{
	switch (get_u32(entry, RBDMA_A_OP)) {
	case RBDMA_OP_READ:
		return "reads";
	case RBDMA_OP_WRITE:
		return "writes";
	case RBDMA_OP_FLUSH:
		return "flushes";
	default:
		return "discards or write-zeroes";
	}
}

/* What the backing device does, as the end of a sentence about it. */
static const char *failure_cause(const struct attrs *entry)
{
	switch (get_u32(entry, RBDMA_A_LAST_ERROR)) {
	case ENOSPC:
		return "has no space left; its pool is full, or a quota is reached";
	case ENODATA:
		return "reports a medium error";
	case ETIMEDOUT:
		return "times out";
	default:
		return "reports an I/O error";
	}
}

static struct json_object *find_row(struct json_object *rows, const char *name)
{
	struct json_object *row;

	for_each_row(row, rows)
		if (streq(row_text(row, "name"), name))
			break;
	return row;
}

static void check_disk(struct json_object *status, const struct attrs *entry)
{
	char *name __autofree = format("%s/%s",
				       get_string(entry, RBDMA_A_SERVER),
				       get_string(entry, RBDMA_A_EXPORT));
	const char *server = get_string(entry, RBDMA_A_SERVER);
	struct json_object *row = find_row(row_get(status, "disks"), name);

	/* Any other state is a problem already, and has a better reason. */
	if (!row || !row_in_state(row, "live"))
		return;
	if (stuck_seconds(entry))
		status_problem(
			status,
			"disk %s is stuck: %s is connected, but has not answered a request for %u s; its backing device hangs or is overloaded, see 'rbdma status' there",
			name, server, stuck_seconds(entry));
	if (has(entry, RBDMA_A_LAST_ERROR))
		status_problem(status,
			       "disk %s fails %s: its backing device on %s %s",
			       name, failed_requests(entry), server,
			       failure_cause(entry));
}

static void check_export(struct json_object *status, const struct attrs *entry)
{
	const char *name = get_string(entry, RBDMA_A_EXPORT);
	const char *host = get_string(entry, RBDMA_A_HOST);
	struct json_object *row = find_row(row_get(status, "exports"), name);

	if (!row || row_in_state(row, "stopped"))
		return;
	if (stuck_seconds(entry))
		status_problem(
			status,
			"export %s is stuck: a request of %s has waited %u s for the backing device %s%s",
			name, host, stuck_seconds(entry),
			row_text(row, "device"),
			row_get(row, "iops") || row_get(row, "bandwidth") ?
				", or for the export's limits" :
				"");
	if (has(entry, RBDMA_A_LAST_ERROR))
		status_problem(
			status,
			"export %s fails %s of %s: the backing device %s %s",
			name, failed_requests(entry), host,
			row_text(row, "device"), failure_cause(entry));
}

void status_check_io(struct json_object *status)
{
	DECLARE_STATS(stats);

	if (stats_take(&stats))
		status_problem(status, "%s", error_text());
	for (size_t i = 0; i < stats.exports.count; i++)
		if (in_trouble(&stats.exports.item[i]))
			check_export(status, &stats.exports.item[i]);
	for (size_t i = 0; i < stats.disks.count; i++)
		if (in_trouble(&stats.disks.item[i]))
			check_disk(status, &stats.disks.item[i]);
}
