// SPDX-License-Identifier: GPL-2.0
#include <sys/ioctl.h>
#include <unistd.h>

#include "lib/reconcile/host_request.h"
#include "rbdma/output.h"
#include "rbdma/stats.h"

#define CLEAR_SCREEN "\033[H\033[J"

static const struct column top_columns[] = {
	{ .title = "NAME", .key = "name" },
	{ .title = "READS/s", .key = "read_iops" },
	{ .title = "WRITES/s", .key = "write_iops" },
	{ .title = "READ", .key = "read_bandwidth", .unit = UNIT_BYTE_RATE },
	{ .title = "WRITE", .key = "write_bandwidth", .unit = UNIT_BYTE_RATE },
	{ .title = "DEPTH", .key = "depth" },
	{ .title = "LATENCY", .key = "latency_us", .unit = UNIT_US },
	{ .title = "NETWORK",
	  .key = "network_us",
	  .unit = UNIT_US,
	  .optional = true },
	{ .title = "THROTTLED", .key = "throttled_us", .unit = UNIT_US },
	{ .title = "DEVICE", .key = "device_us", .unit = UNIT_US },
	{ .title = "P99", .key = "p99_us", .unit = UNIT_US },
	{},
};

/* What one disk, path, export or host has done between two samples. */
struct line {
	struct text name;
	const char *kind;
	struct tally ops[OPS], all;
	uint32_t in_flight;
};

struct screen {
	struct line *line;
	size_t count;
	double seconds;
};

static struct line *screen_line(struct screen *screen, const char *kind,
				const char *name)
{
	struct line *line;

	for (size_t i = 0; i < screen->count; i++)
		if (streq(screen->line[i].kind, kind) &&
		    streq(screen->line[i].name.s, name))
			return &screen->line[i];
	screen->line = grow(screen->line, screen->count, sizeof(*line));
	line = &screen->line[screen->count++];
	snprintf(line->name.s, sizeof(line->name.s), "%s", name);
	line->kind = kind;
	return line;
}

static const struct attrs *find_same(const struct replies *earlier,
				     const struct attrs *entry, int peer)
{
	for (size_t i = 0; i < earlier->count; i++) {
		const struct attrs *other = &earlier->item[i];

		if (streq(get_string(other, RBDMA_A_EXPORT),
			  get_string(entry, RBDMA_A_EXPORT)) &&
		    streq(get_string(other, peer), get_string(entry, peer)))
			return other;
	}
	return NULL;
}

static void line_add(struct line *line, const struct attrs *now,
		     const struct attrs *before)
{
	line->in_flight += get_u32(now, RBDMA_A_IN_FLIGHT);
	for (int op = 0; op < OPS; op++) {
		struct tally change = tally_get(now, op);
		struct tally old = tally_get(before, op);
		/* A disk or path that was added again counts from the start. */
		bool same = change.bytes >= old.bytes && change.ns >= old.ns;

		for (int i = 0; i < RBDMA_BUCKETS; i++)
			same = same && change.buckets[i] >= old.buckets[i];
		if (same)
			tally_add(&change, &old, -1);
		tally_add(&line->ops[op], &change, 1);
		tally_add(&line->all, &change, 1);
	}
}

static const struct attrs *find_path(const struct attrs *server,
				     const struct path *wanted,
				     struct attrs *nest)
{
	struct path path;

	for (int i = 0; get_path(server, i, nest, &path); i++)
		if (path_equal(&path, wanted))
			return nest;
	return NULL;
}

static void screen_add_paths(struct screen *screen, const struct attrs *now,
			     const struct stats *before)
{
	const char *server = get_string(now, RBDMA_A_SERVER);
	const struct attrs *earlier =
		replies_find(&before->servers, RBDMA_A_SERVER, server);
	struct attrs nest, old;
	struct path path;

	for (int i = 0; get_path(now, i, &nest, &path); i++) {
		char *name __autofree =
			format("%s %s", server, path_text(&path).s);

		line_add(screen_line(screen, "path", name), &nest,
			 find_path(earlier, &path, &old));
	}
}

static void screen_add_disks(struct screen *screen, const struct stats *now,
			     const struct stats *before)
{
	for (size_t i = 0; i < now->disks.count; i++) {
		char *name __autofree = NULL;
		const struct attrs *disk = &now->disks.item[i];

		name = format("%s/%s", get_string(disk, RBDMA_A_SERVER),
			      get_string(disk, RBDMA_A_EXPORT));
		line_add(screen_line(screen, "disk", name), disk,
			 find_same(&before->disks, disk, RBDMA_A_SERVER));
	}
}

static void screen_fill(struct screen *screen, const struct stats *now,
			const struct stats *before, const struct args *args)
{
	bool by_host = args->option[OPT_BY_HOST];

	if (args->option[OPT_BY_PATH])
		for (size_t i = 0; i < now->servers.count; i++)
			screen_add_paths(screen, &now->servers.item[i], before);
	else
		screen_add_disks(screen, now, before);
	for (size_t i = 0; i < now->exports.count; i++) {
		const struct attrs *nexus = &now->exports.item[i];
		const char *name = get_string(nexus, by_host ? RBDMA_A_HOST :
							       RBDMA_A_EXPORT);

		line_add(screen_line(screen, by_host ? "host" : "export", name),
			 nexus,
			 find_same(&before->exports, nexus, RBDMA_A_HOST));
	}
}

/* Stuck requests come first, since nothing else shows them. */
static int busiest_first(const void *left, const void *right)
{
	const struct line *a = left, *b = right;
	bool a_stuck = a->in_flight && !a->all.requests;
	bool b_stuck = b->in_flight && !b->all.requests;

	if (a_stuck != b_stuck)
		return a_stuck ? -1 : 1;
	if (a->all.requests != b->all.requests)
		return a->all.requests > b->all.requests ? -1 : 1;
	return strverscmp(a->name.s, b->name.s);
}

static uint64_t p99_ns(const struct tally *tally)
{
	uint64_t seen = 0;
	int i;

	for (i = 0; i < RBDMA_BUCKETS - 1; i++) {
		seen += tally->buckets[i];
		if (100 * seen >= 99 * tally->requests)
			break;
	}
	return bucket_ns(i);
}

static void row_time(struct json_object *row, const char *key, uint64_t ns,
		     uint64_t requests)
{
	if (requests)
		row_real(row, key, (double)ns / 1000 / (double)requests);
	else
		row_set(row, key, NULL);
}

static void row_rate(struct json_object *row, const char *key, uint64_t count,
		     double seconds)
{
	row_number(row, key, (uint64_t)((double)count / seconds + 0.5));
}

/* The sums are not read at one instant, so a part may exceed its whole. */
static uint64_t part_of(uint64_t whole, uint64_t part)
{
	return part < whole ? part : whole;
}

static void line_row(struct json_object *row, const struct line *line,
		     double seconds)
{
	bool on_host = streq(line->kind, "disk") || streq(line->kind, "path");
	const struct tally *all = &line->all;
	uint64_t backing_ns = part_of(all->ns, all->backing_ns);
	uint64_t throttled_ns = part_of(backing_ns, all->throttled_ns);

	row_string(row, "name", line->name.s);
	row_string(row, "kind", line->kind);
	row_rate(row, "read_iops", line->ops[RBDMA_OP_READ].requests, seconds);
	row_rate(row, "write_iops", line->ops[RBDMA_OP_WRITE].requests,
		 seconds);
	row_rate(row, "read_bandwidth", line->ops[RBDMA_OP_READ].bytes,
		 seconds);
	row_rate(row, "write_bandwidth", line->ops[RBDMA_OP_WRITE].bytes,
		 seconds);
	row_real(row, "depth",
		 all->requests ? (double)all->ns / 1e9 / seconds :
				 line->in_flight);
	row_time(row, "latency_us", all->ns, all->requests);
	row_time(row, "network_us", all->ns - backing_ns,
		 on_host ? all->requests : 0);
	row_time(row, "backing_us", backing_ns, all->requests);
	row_time(row, "throttled_us", throttled_ns, all->requests);
	row_time(row, "device_us", backing_ns - throttled_ns, all->requests);
	row_time(row, "p99_us", p99_ns(all), !!all->requests);
}

static void screen_print(const struct args *args, struct screen *screen)
{
	struct winsize window = {};
	DECLARE_JSON(rows, rows_new());
	size_t count = screen->count;

	if (!args->option[OPT_JSON] &&
	    !ioctl(STDOUT_FILENO, TIOCGWINSZ, &window)) {
		fputs(CLEAR_SCREEN, stdout);
		if (window.ws_row > 2 && count > window.ws_row - 2U)
			count = window.ws_row - 2U;
	}
	if (count)
		qsort(screen->line, screen->count, sizeof(*screen->line),
		      busiest_first);
	for (size_t i = 0; i < count; i++)
		line_row(rows_add(rows), &screen->line[i], screen->seconds);
	if (args->option[OPT_JSON])
		print_json_line(rows);
	else if (count)
		print_table(rows, top_columns);
	else
		puts("There are no disks, and no exports that a host has used.");
	fflush(stdout);
}

static int show_next(const struct args *args, struct stats *last,
		     int64_t *taken)
{
	struct screen screen = { .seconds =
					 (double)(now_ms() - *taken) / 1000 };
	struct stats now = {};
	int err;

	*taken = now_ms();
	err = stats_take(&now);
	if (!err) {
		screen_fill(&screen, &now, last, args);
		screen_print(args, &screen);
	}
	free(screen.line);
	stats_free(last);
	*last = now;
	return err;
}

static int show_top(const struct args *args)
{
	uint32_t interval = 2, wanted = !isatty(STDOUT_FILENO);
	int64_t taken = now_ms();
	DECLARE_STATS(last);
	int err = args_number(args, OPT_INTERVAL, MAX_SECONDS, &interval) ?:
			  args_number(args, OPT_TIMES, UINT32_MAX, &wanted);

	if (!err && !interval)
		return fail(EINVAL, "--interval must be at least 1");
	if (!err)
		err = stats_take(&last);
	for (uint32_t i = 0; !err && !ferror(stdout) && (!wanted || i < wanted);
	     i++)
		err = sleep_ms(1000 * interval) ?:
						  show_next(args, &last, &taken);
	return err;
}

const struct command top_commands[] = {
	{
		.name = "top",
		.operands = "",
		.example = "--by-host",
		.summary =
			"Show the load and latency of each disk, path or export",
		.details =
			"On a terminal it goes on until it is interrupted; elsewhere it prints once.",
		.options = OPT(BY_HOST) | OPT(BY_PATH) | OPT(INTERVAL) |
			   OPT(TIMES) | OPT(JSON),
		.unprivileged = true,
		.run = show_top,
	},
	{},
};
