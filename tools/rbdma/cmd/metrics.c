// SPDX-License-Identifier: GPL-2.0
#include "lib/reconcile/host_request.h"
#include "rbdma/prometheus.h"
#include "rbdma/stats.h"
#include "rbdma/cmd/status.h"

#define FAMILY(name, type, help) \
	(&(const struct family){ "rbdma_" name, type, help })
#define GAUGE(name, help) FAMILY(name, "gauge", help), ""
#define COUNTER(name, help) FAMILY(name, "counter", help), ""

static const char *const op_names[OPS] = { "read", "write", "flush", "other" };

/* The metric families of requests that succeeded. One with no name is left out. */
struct tally_families {
	struct family duration, bytes, backing, throttled, device;
};

/*
 * The metric families that describe the requests of a host, or those of a
 * server.
 */
struct request_families {
	struct family in_flight, stalled, failing, errors;
	struct tally_families tally;
	const char *peer_label;
	int peer;
};

static const struct request_families of_disks = {
	{ "rbdma_disk_requests_in_flight", "gauge",
	  "Requests that have yet to end." },
	{ "rbdma_disk_stalled_seconds", "gauge",
	  "How long the oldest request has waited." },
	{ "rbdma_disk_failing", "gauge",
	  "Whether the backing device fails requests." },
	{ "rbdma_disk_errors_total", "counter", "Requests that failed." },
	{
		.duration = { "rbdma_disk_request_duration_seconds",
			      "histogram", "From submission to success." },
		.bytes = { "rbdma_disk_bytes_total", "counter",
			   "Bytes of the requests that succeeded." },
		.backing = { "rbdma_disk_backing_seconds_total", "counter",
			     "The part of the durations spent in the server." },
		.throttled = { "rbdma_disk_throttled_seconds_total", "counter",
			       "Time in the server, waiting for the export's limits." },
		.device = { "rbdma_disk_device_seconds_total", "counter",
			    "Time in the server, in or waiting for the backing device." },
	},
	"server",
	RBDMA_A_SERVER,
};

static const struct request_families of_exports = {
	{ "rbdma_export_requests_in_flight", "gauge",
	  "Requests that have yet to end." },
	{ "rbdma_export_stalled_seconds", "gauge",
	  "How long the oldest request has waited." },
	{ "rbdma_export_failing", "gauge",
	  "Whether the backing device fails requests." },
	{ "rbdma_export_errors_total", "counter", "Requests that failed." },
	{
		.duration = { "rbdma_export_request_duration_seconds",
			      "histogram",
			      "Time in the backing device, or waiting for it or for the limits." },
		.bytes = { "rbdma_export_bytes_total", "counter",
			   "Bytes of the requests that succeeded." },
		.throttled = { "rbdma_export_throttled_seconds_total",
			       "counter",
			       "The part of the durations spent waiting for the limits." },
		.device = { "rbdma_export_device_seconds_total", "counter",
			    "The part of the durations spent in or waiting for the device." },
	},
	"host",
	RBDMA_A_HOST,
};

static const struct tally_families of_paths = {
	.duration = { "rbdma_path_request_duration_seconds", "histogram",
		      "From submission to success, without outages." },
	.bytes = { "rbdma_path_bytes_total", "counter",
		   "Bytes of the requests that succeeded." },
	.backing = { "rbdma_path_backing_seconds_total", "counter",
		     "The part of the durations spent in the server." },
};

static double number(struct json_object *row, const char *key)
{
	return json_object_get_double(row_get(row, key));
}

static void add_histogram(struct json_object *all, const struct family *family,
			  const char *const *labels, const struct tally *tally)
{
	uint64_t seen = 0;

	for (int i = 0; i < RBDMA_BUCKETS; i++) {
		char *bound __autofree =
			format("%.9g", (double)bucket_ns(i) / 1e9);

		seen += tally->buckets[i];
		row_string(sample_add(all, family, "_bucket", labels,
				      (double)seen),
			   "le", i < RBDMA_BUCKETS - 1 ? bound : "+Inf");
	}
	sample_add(all, family, "_sum", labels, (double)tally->ns / 1e9);
	sample_add(all, family, "_count", labels, (double)seen);
}

static void add_seconds(struct json_object *all, const struct family *family,
			const char *const *labels, uint64_t ns)
{
	if (family->name)
		sample_add(all, family, "", labels, (double)ns / 1e9);
}

static void add_tally(struct json_object *all, const struct tally_families *of,
		      const char *const *labels, const struct tally *tally)
{
	/*
	 * Series with no request are left out, since most hosts never use most
	 * exports.
	 */
	if (!tally->requests)
		return;
	add_histogram(all, &of->duration, labels, tally);
	sample_add(all, &of->bytes, "", labels, (double)tally->bytes);
	add_seconds(all, &of->backing, labels, tally->backing_ns);
	add_seconds(all, &of->throttled, labels, tally->throttled_ns);
	add_seconds(all, &of->device, labels,
		    tally->backing_ns - tally->throttled_ns);
}

static void add_requests(struct json_object *all,
			 const struct request_families *of,
			 const struct attrs *entry)
{
	const char *export = get_string(entry, RBDMA_A_EXPORT);
	const char *peer = get_string(entry, of->peer);
	const char *const *pair =
		LABELS(of->peer_label, peer, "export", export);

	sample_add(all, &of->in_flight, "", pair,
		   get_u32(entry, RBDMA_A_IN_FLIGHT));
	sample_add(all, &of->stalled, "", pair,
		   get_u32(entry, RBDMA_A_STALLED_MS) / 1e3);
	sample_add(all, &of->failing, "", pair, has(entry, RBDMA_A_LAST_ERROR));
	for (int op = 0; op < OPS; op++) {
		const char *const *labels = LABELS(of->peer_label, peer,
						   "export", export, "op",
						   op_names[op]);
		struct tally tally = tally_get(entry, op);

		sample_add(all, &of->errors, "", labels, (double)tally.errors);
		add_tally(all, &of->tally, labels, &tally);
	}
}

/* The labels are those of rbdma_path_up, so that a query can join the two. */
static void add_path_requests(struct json_object *all, const char *server,
			      const struct path *path,
			      const struct attrs *entry)
{
	struct text destination = endpoint_text(&path->destination);
	struct text source = {};

	if (path->source.any.sa_family)
		source = address_text(&path->source);
	for (int op = 0; op < OPS; op++) {
		struct tally tally = tally_get(entry, op);

		add_tally(all, &of_paths,
			  LABELS("server", server, "source", source.s,
				 "destination", destination.s, "op",
				 op_names[op]),
			  &tally);
	}
}

static void add_paths(struct json_object *all, const struct attrs *server)
{
	struct attrs nest;
	struct path path;

	for (int i = 0; get_path(server, i, &nest, &path); i++)
		add_path_requests(all, get_string(server, RBDMA_A_SERVER),
				  &path, &nest);
}

static void add_export(struct json_object *all, struct json_object *row)
{
	const char *name = row_text(row, "name");
	const char *const *labels = LABELS("export", name);
	struct json_object *writer;

	sample_add(all, GAUGE("export_up", "Whether it is ready."), labels,
		   row_in_state(row, "ready"));
	sample_add(all, GAUGE("export_stopped", "Whether it was stopped."),
		   labels, row_in_state(row, "stopped"));
	sample_add(all, GAUGE("export_size_bytes", "Its size."), labels,
		   number(row, "size"));
	for_each_row(writer, row_get(row, "writers"))
		sample_add(all, GAUGE("export_writer", "The host may write."),
			   LABELS("export", name, "host",
				  json_object_get_string(writer)),
			   1);
}

static void add_pool(struct json_object *all, struct json_object *row)
{
	const char *const *labels = LABELS("pool", row_text(row, "name"));
	bool up = !row_in_state(row, "down");

	sample_add(all, GAUGE("pool_up", "Whether ZFS reports its space."),
		   labels, up);
	/* Zeroes would pass for a pool that is full. */
	if (!up)
		return;
	sample_add(all,
		   GAUGE("pool_used_bytes", "Space that its dataset takes."),
		   labels, number(row, "used"));
	sample_add(all, GAUGE("pool_available_bytes", "Its free space."),
		   labels, number(row, "available"));
	sample_add(all,
		   GAUGE("pool_promised_bytes",
			 "The sum of the sizes of its volumes."),
		   labels, number(row, "promised"));
}

static void add_server_side(struct json_object *all, struct json_object *status)
{
	struct json_object *row;

	if (row_get(status, "server_id")) {
		sample_add(all,
			   GAUGE("daemon_up",
				 "Whether writer records can be stored."),
			   NO_LABELS, number(status, "daemon"));
		sample_add(
			all,
			GAUGE("state_writable",
			      "Whether the state directory can take a record."),
			NO_LABELS, !state_dir_check());
	}
	for_each_row(row, row_get(status, "listeners"))
		if (!row_in_state(row, "standby"))
			sample_add(all,
				   GAUGE("listener_up",
					 "Whether it accepts hosts."),
				   LABELS("address", row_text(row, "address")),
				   row_in_state(row, "up"));
	for_each_row(row, row_get(status, "hosts"))
		sample_add(all,
			   GAUGE("host_connected", "Whether it has a queue."),
			   LABELS("host", row_text(row, "name")),
			   row_in_state(row, "connected"));
	for_each_row(row, row_get(status, "pools"))
		add_pool(all, row);
	for_each_row(row, row_get(status, "exports"))
		add_export(all, row);
}

static double disk_counter(struct json_object *row, const char *name)
{
	return (double)file_number("/sys/block/%s/rbdma/%s",
				   basename(row_text(row, "device")), name);
}

static void add_disk(struct json_object *all, struct json_object *row)
{
	const char *const *labels = LABELS("server", row_text(row, "server"),
					   "export", row_text(row, "export"));

	sample_add(all, GAUGE("disk_up", "Whether it is live."), labels,
		   row_in_state(row, "live"));
	sample_add(all, GAUGE("disk_failed", "Whether it has failed for good."),
		   labels, row_in_state(row, "failed"));
	sample_add(all, GAUGE("disk_size_bytes", "Its size."), labels,
		   number(row, "size"));
	sample_add(all,
		   GAUGE("disk_unflushed_bytes",
			 "Acknowledged, and not yet durable."),
		   labels, number(row, "unflushed_bytes"));
	sample_add(all, GAUGE("disk_log_bytes", "Memory of the replay log."),
		   labels, number(row, "log_bytes"));
	sample_add(all,
		   COUNTER("disk_retries_total",
			   "Requests that had to go again."),
		   labels, disk_counter(row, "retries"));
	sample_add(all,
		   COUNTER("disk_replayed_writes_total",
			   "Writes that the server lost and got again."),
		   labels, disk_counter(row, "replayed_writes"));
}

static void add_server(struct json_object *all, struct json_object *row)
{
	const char *name = row_text(row, "name");
	struct json_object *path;

	sample_add(all, GAUGE("server_up", "Whether any path works."),
		   LABELS("server", name), row_in_state(row, "up"));
	for_each_row(path, row_get(row, "paths")) {
		const char *const *labels = LABELS(
			"server", name, "source", row_text(path, "source"),
			"destination", row_text(path, "destination"));

		if (!row_in_state(path, "unused"))
			sample_add(all, GAUGE("path_up", "Whether it works."),
				   labels, number(path, "queues") > 0);
	}
}

static void add_status(struct json_object *all)
{
	DECLARE_JSON(status, status_take());
	struct json_object *row, *modules = row_get(status, "modules");

	sample_add(
		all, GAUGE("problems", "How many 'rbdma status' lists."),
		NO_LABELS,
		(double)json_object_array_length(row_get(status, "problems")));
	sample_add(
		all,
		GAUGE("version_info",
		      "The installed version, and those of the loaded modules."),
		LABELS("version", RBDMA_VERSION, "host_module",
		       row_text(modules, RBDMA_GENL_NAME), "server_module",
		       row_text(modules, RBDMA_SERVER_GENL_NAME)),
		1);
	add_server_side(all, status);
	for_each_row(row, row_get(status, "servers"))
		add_server(all, row);
	for_each_row(row, row_get(status, "disks"))
		add_disk(all, row);
}

static int show_metrics(const struct args *args)
{
	DECLARE_JSON(all, row_new());
	DECLARE_STATS(stats);
	int err = stats_take(&stats);

	if (err)
		return err;
	add_status(all);
	for (size_t i = 0; i < stats.disks.count; i++)
		add_requests(all, &of_disks, &stats.disks.item[i]);
	for (size_t i = 0; i < stats.servers.count; i++)
		add_paths(all, &stats.servers.item[i]);
	for (size_t i = 0; i < stats.exports.count; i++)
		add_requests(all, &of_exports, &stats.exports.item[i]);
	if (args->option[OPT_JSON])
		print_json(all);
	else
		print_prometheus(all);
	return 0;
}

const struct command metrics_commands[] = {
	{
		.name = "metrics",
		.operands = "",
		.example = ">rbdma.prom",
		.summary =
			"Print states, counters and latencies for Prometheus",
		.options = OPT(JSON),
		.unprivileged = true,
		.run = show_metrics,
	},
	{},
};
