// SPDX-License-Identifier: GPL-2.0
#include <poll.h>
#include <time.h>

#include "rbdma/output.h"

#define CHECK_MS 1000

/*
 * Returns the time as in RFC 3339, whose offset has a colon that strftime()
 * cannot give.
 */
static struct text time_text(void)
{
	time_t now = time(NULL);
	struct text text;
	struct tm parts;
	char *end;

	end = text.s + strftime(text.s, sizeof(text.s), "%FT%T%z",
				localtime_r(&now, &parts));
	memmove(end - 1, end - 2, sizeof("00"));
	end[-2] = ':';
	return text;
}

static void print_event(const struct args *args, const struct attrs *event,
			const char *kind, const char *text)
{
	DECLARE_JSON(row, row_new());

	row_string(row, "time", time_text().s);
	row_string(row, "event", kind);
	row_bool(row, "trouble", has(event, RBDMA_A_TROUBLE));
	row_string(row, "server", get_string(event, RBDMA_A_SERVER));
	row_string(row, "host", get_string(event, RBDMA_A_HOST));
	row_string(row, "export", get_string(event, RBDMA_A_EXPORT));
	row_string(row, "text", text);
	if (args->option[OPT_JSON])
		print_json_line(row);
	else
		printf("%s %-17s %s\n", row_text(row, "time"), kind, text);
	fflush(stdout);
}

/* Prints up to @most events, and returns how many it has printed. */
static uint32_t print_next(const struct args *args, struct netlink *nl,
			   uint32_t most)
{
	struct pollfd ready = { nl->socket ? nl_socket_get_fd(nl->socket) : -1,
				POLLIN, 0 };
	DECLARE_REPLIES(events);
	uint32_t count = 0;
	bool whole;

	if (poll(&ready, 1, CHECK_MS) <= 0)
		return 0;
	whole = netlink_collect(nl, RBDMA_CORE_CMD_EVENT, &events);
	for (; count < events.count && count < most; count++) {
		const struct attrs *event = &events.item[count];

		print_event(args, event, get_string(event, RBDMA_A_EVENT),
			    get_string(event, RBDMA_A_REASON));
	}
	if (!whole)
		print_event(args, NULL, "events-lost",
			    "some were missed; the kernel's log has them");
	return count;
}

static int show_events(const struct args *args)
{
	int64_t deadline = now_ms() + args->timeout_ms;
	uint32_t wanted = 0, seen = 0;
	DECLARE_NETLINK(nl);
	int err = args_number(args, OPT_TIMES, UINT32_MAX, &wanted);

	while (!err && !ferror(stdout) && (!wanted || seen < wanted)) {
		if (args->timeout_ms && now_ms() >= deadline)
			return wanted ?
				       fail(EAGAIN, "only %u of %u events came",
					    seen, wanted) :
				       0;
		err = netlink_follow_events(&nl);
		if (!err)
			seen += print_next(args, &nl,
					   wanted ? wanted - seen : UINT32_MAX);
	}
	return err;
}

const struct command events_commands[] = {
	{
		.name = "events",
		.operands = "",
		.example = "--json",
		.summary = "Print what happens, as it happens",
		.details = "For past events, see 'journalctl -k -g rbdma'.",
		.options = OPT(TIMES) | OPT(TIMEOUT) | OPT(JSON),
		.unprivileged = true,
		.run = show_events,
	},
	{},
};
