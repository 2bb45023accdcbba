// SPDX-License-Identifier: GPL-2.0
/*
 * Watches the devices that exports have open. When one is rolled back, or changes
 * whether it ignores flushes, this has the kernel release it. The export then
 * waits, and the server's thread decides as for any other whether it may have it
 * back, and on what terms.
 */
#include <poll.h>
#include <unistd.h>

#include "lib/reconcile/export.h"
#include "lib/base/program.h"
#include "lib/reconcile/seal.h"
#include "rbdmad/daemon.h"

/* Settings in sysfs change with no event, so they are read this often. */
#define SYSFS_CHECK_MS 5000
#define BURST_MS 100
#define READ_SIZE 4096

struct watched {
	char *name;
	struct id id;
	dev_t number;
	struct stack stack;
	bool known; /* Otherwise @needs_flushes is a guess. */
	bool needs_flushes;
	bool has_commits; /* The kernel makes each flush wait for a commit. */
};

/* The fields of one of ZFS's events that matter here. */
struct zfs_event {
	char *action, *dataset, *detail;
	uint64_t txg;
};

struct watch {
	struct watched *export;
	size_t count;
	struct lookup names; /* of those exports */
	struct netlink events;
	struct stat config, settings;
	struct error last;
	int64_t next_sysfs_check;
	/* Work that is due. */
	bool list, read_stacks, read_history, check_sync;

	struct stream zpool; /* "zpool events" */
	char *unread; /* the start of its next line */
	struct zfs_event event;
	struct history history;
};

static void release(struct watch *watch, const struct watched *export,
		    bool distrust)
{
	struct error cause;
	struct nl_msg *msg;
	DECLARE_NETLINK(nl);
	int err;

	error_save(&cause);
	err = netlink_open(&nl, RBDMA_SERVER_GENL_NAME);
	if (!err) {
		msg = netlink_message(&nl, RBDMA_SERVER_CMD_EXPORT_RELEASE);
		put_string(msg, RBDMA_A_EXPORT, export->name);
		put_flag(msg, RBDMA_A_FORCE, distrust);
		err = netlink_call(&nl, msg, NULL);
	}
	error_set("export %s %s: %s", export->name,
		  err ? "cannot be made to wait" : "waits", cause.text);
	report_once(&watch->last);
}

/* I/O reaches the wrong contents until this has run, so it starts no program. */
static void check_rollbacks(struct watch *watch)
{
	bool any = false;

	for (size_t i = 0; i < watch->count; i++) {
		const struct watched *export = &watch->export[i];
		const struct words *datasets = &export->stack.datasets;
		DECLARE_CONTENTS(contents);
		uint64_t txg;

		if (!datasets->count)
			continue;
		txg = history_last_swap(&watch->history, datasets->word[0]);
		if (!txg || contents_load(&contents, &export->id) ||
		    !contents.stored || txg <= contents.txg)
			continue;
		error_set("%s was rolled back, or received into",
			  datasets->word[0]);
		release(watch, export, true);
		any = true;
	}
	/* An old event may be of another dataset that had this name. */
	if (any)
		history_free(&watch->history);
}

static void check_disks(struct watch *watch, const struct watched *export)
{
	if (export->needs_flushes &&
	    stack_check_disks(&export->stack) == -EMEDIUMTYPE)
		release(watch, export, false);
}

static void check_flushes(struct watch *watch, const struct watched *export)
{
	bool needs_commits = false;
	int err =
		export->needs_flushes ?
			stack_check_durability(&export->stack, &needs_commits) :
			0;

	if (err == -EMEDIUMTYPE) {
		release(watch, export, false);
	} else if (!err && export->known &&
		   needs_commits != export->has_commits) {
		error_set(
			"it is opened again, since its flushes %s wait for ZFS's commits",
			needs_commits ? "have to" : "no longer have to");
		release(watch, export, false);
	}
}

static void zfs_event_end(struct watch *watch)
{
	struct zfs_event *event = &watch->event;
	const char *action = event->action ?: "";

	if (streq(action, "clone swap") && event->dataset) {
		history_add(&watch->history, event->dataset, event->txg);
		check_rollbacks(watch);
	} else if (streq(action, "rename")) {
		history_free(&watch->history);
		watch->read_stacks = true;
	} else if (event->detail && starts_with(event->detail, "sync=")) {
		watch->check_sync = true;
	}
	free(event->action);
	free(event->dataset);
	free(event->detail);
	*event = (struct zfs_event){};
}

/* Takes the value from a line such as: history_dsname = "tank/vm" */
static void take_field(char **field, const char *line, const char *prefix)
{
	if (*field || !starts_with(line, prefix))
		return;
	line += strlen(prefix);
	*field = format("%.*s", (int)strcspn(line, "\""), line);
}

static void zfs_event_line(struct watch *watch, const char *line)
{
	struct zfs_event *event = &watch->event;

	line += strspn(line, " ");
	take_field(&event->action, line, "history_internal_name = \"");
	take_field(&event->detail, line, "history_internal_str = \"");
	take_field(&event->dataset, line, "history_dsname = \"");
	if (starts_with(line, "history_txg = "))
		event->txg = strtoull(strchr(line, '=') + 1, NULL, 0);
	if (starts_with(line, "dropped "))
		watch->read_history = true;
	if (!*line)
		zfs_event_end(watch);
}

static void read_zfs_events(struct watch *watch)
{
	char chunk[READ_SIZE], *line, *end;
	ssize_t got = read(fileno(watch->zpool.output), chunk, sizeof(chunk));

	if (got <= 0) {
		stream_end(&watch->zpool);
		error_set("'zpool events' has ended, and is started again");
		report_once(&watch->last);
		sleep_ms(TICK_MS);
		return;
	}
	append(&watch->unread, "%.*s", (int)got, chunk);
	for (line = watch->unread; (end = strchr(line, '\n')); line = end + 1) {
		*end = '\0';
		zfs_event_line(watch, line);
	}
	memmove(watch->unread, line, strlen(line) + 1);
}

/* It keeps ZFS's module loaded, so it runs only while an export needs it. */
static void follow_zfs(struct watch *watch)
{
	bool needed = false;

	for (size_t i = 0; i < watch->count; i++)
		needed |= watch->export[i].stack.datasets.count;
	if (!needed) {
		stream_end(&watch->zpool);
		history_free(&watch->history);
	}
	if (!needed || watch->zpool.output)
		return;
	if (stream_start(&watch->zpool, ARGV("zpool", "events", "-Hfv"))) {
		report_once(&watch->last);
		return;
	}
	free(watch->unread);
	watch->unread = NULL;
	/* ZFS keeps only its latest events, and nobody was listening. */
	watch->read_history = true;
}

static void read_history(struct watch *watch)
{
	history_free(&watch->history);
	for (size_t i = 0; i < watch->count; i++) {
		const struct words *datasets = &watch->export[i].stack.datasets;

		if (datasets->count &&
		    history_read(&watch->history, datasets->word[0]))
			report_once(&watch->last);
	}
	check_rollbacks(watch);
}

/* Keeps the stack that is known for @export, if it has the same device still. */
static bool take_known_stack(struct watch *watch, struct watched *export)
{
	int64_t at = lookup_find(&watch->names, export->name);
	struct watched *old = at < 0 ? NULL : &watch->export[at];

	if (!old || watch->read_stacks || !old->stack.count ||
	    old->number != export->number || !id_equal(&old->id, &export->id) ||
	    old->needs_flushes != export->needs_flushes ||
	    old->has_commits != export->has_commits)
		return false;
	export->stack = old->stack;
	old->stack = (struct stack){};
	return true;
}

/*
 * This opens the device for a moment, which would make a "zfs destroy" fail that
 * follows "export rm" or "export stop". Those two wait for the lock before they
 * return, and once they have, the device is left alone.
 */
static void inspect(struct watch *watch, struct watched *export)
{
	char *dir __autofree =
		format("/sys/class/rbdma_export/%s", export->name);
	int lock __autoclose = contents_lock(&export->id);

	if (!file_exists(dir) || seal_noted_closed(&export->id))
		return;
	if (!export->stack.count)
		stack_read(&export->stack, export->number);
	if (lock < 0 ||
	    (!contents_adopted(&export->id) &&
	     contents_adopt(&export->id, export->number, &export->stack)))
		report_once(&watch->last);
}

static void watch_export(struct watch *watch, struct watched *export,
			 const struct attrs *live,
			 const struct server_config *config)
{
	DECLARE_IN_FORCE(now);

	in_force_read(&now, live, config);
	export->name = format("%s", get_string(live, RBDMA_A_EXPORT));
	export->id = get_id(live, RBDMA_A_EXPORT_ID);
	export->number = get_u32(live, RBDMA_A_DEVICE);
	export->known = now.known;
	export->has_commits = has(live, RBDMA_A_IGNORES_FLUSHES);
	export->needs_flushes = now.known && !now.export.read_only &&
				!now.export.unsafe_sync;
	if (take_known_stack(watch, export))
		return;
	inspect(watch, export);
	check_flushes(watch, export);
}

static int list_exports(struct watch *watch)
{
	DECLARE_SERVER_CONFIG(config);
	struct watched *next = NULL;
	DECLARE_REPLIES(live);
	DECLARE_NETLINK(nl);
	size_t count = 0;
	int err = netlink_open_if_loaded(&nl, RBDMA_SERVER_GENL_NAME) ?:
			  netlink_dump(&nl, RBDMA_SERVER_CMD_EXPORT_GET, &live);

	if (err)
		return err;
	/* The server's thread reports a mistake in the file. */
	server_config_load(&config);
	for (size_t i = 0; i < live.count; i++) {
		const struct attrs *export = &live.item[i];

		if (get_u32(export, RBDMA_A_EXPORT_STATE) != RBDMA_EXPORT_READY)
			continue;
		next = grow(next, count, sizeof(*next));
		watch_export(watch, &next[count++], export, &config);
	}
	for (size_t i = 0; i < watch->count; i++) {
		free(watch->export[i].name);
		stack_free(&watch->export[i].stack);
	}
	free(watch->export);
	watch->export = next;
	watch->count = count;
	lookup_free(&watch->names);
	for (size_t i = 0; i < count; i++)
		lookup_add(&watch->names, next[i].name, (int64_t)i);
	watch->list = false;
	watch->read_stacks = false;
	check_rollbacks(watch);
	return 0;
}

static void read_kernel_events(struct watch *watch)
{
	DECLARE_REPLIES(events);
	bool changed =
		!netlink_collect(&watch->events, RBDMA_CORE_CMD_EVENT, &events);

	for (size_t i = 0; i < events.count; i++)
		changed |= starts_with(
			get_string(&events.item[i], RBDMA_A_EVENT), "export-");
	watch->list |= changed;
	if (changed)
		server_look();
}

static void do_what_is_due(struct watch *watch)
{
	char *path __autofree = server_config_path();
	int family = watch->events.family;

	if (netlink_follow_events(&watch->events))
		report_once(&watch->last);
	watch->list |= watch->events.family != family;
	watch->list |= file_changed(path, &watch->config);
	watch->list |= file_changed(IN_FORCE_DIR, &watch->settings);
	if ((watch->list || watch->read_stacks) && list_exports(watch))
		report_once(&watch->last);
	follow_zfs(watch);
	if (watch->read_history)
		read_history(watch);
	if (watch->read_history || watch->check_sync) {
		for (size_t i = 0; i < watch->count; i++)
			check_flushes(watch, &watch->export[i]);
	} else if (now_ms() >= watch->next_sysfs_check) {
		for (size_t i = 0; i < watch->count; i++) {
			check_disks(watch, &watch->export[i]);
			if (!contents_adopted(&watch->export[i].id))
				inspect(watch, &watch->export[i]);
		}
		watch->next_sysfs_check = now_ms() + SYSFS_CHECK_MS;
	}
	watch->read_history = false;
	watch->check_sync = false;
}

/* Returns whether there was any event to read. */
static bool read_events(struct watch *watch, int timeout_ms)
{
	const struct nl_sock *socket = watch->events.socket;
	FILE *zpool = watch->zpool.output;
	struct pollfd fds[] = {
		{ zpool ? fileno(zpool) : -1, POLLIN, 0 },
		{ socket ? nl_socket_get_fd(socket) : -1, POLLIN, 0 },
	};

	if (poll(fds, 2, timeout_ms) <= 0)
		return false;
	if (zpool && fds[0].revents)
		read_zfs_events(watch);
	if (fds[1].revents)
		read_kernel_events(watch);
	return true;
}

void *watch_thread(void *unused)
{
	struct watch watch = {};

	for (;;) {
		int64_t deadline;

		do_what_is_due(&watch);
		/* Events come in bursts, and the slower work waits for their end. */
		read_events(&watch, TICK_MS);
		deadline = now_ms() + TICK_MS;
		while (read_events(&watch, BURST_MS) && now_ms() < deadline)
			;
	}
	return unused;
}
