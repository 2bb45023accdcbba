// SPDX-License-Identifier: GPL-2.0
/*
 * Tells the kernel when ZFS has committed a zvol's writes. Hosts can then empty
 * their replay logs without a flush, which would write the data a second time.
 *
 * ZFS commits every few seconds by itself, so a patient request costs no I/O.
 * For an urgent one we run "zpool sync". That waits for three transaction groups,
 * so the pool's list of them usually gives the answer before it ends. This
 * thread never waits for a pool, and one that hangs holds up no other.
 */
#include "lib/base/program.h"
#include "lib/base/zfs_txg.h"
#include "rbdmad/daemon.h"

#define NSEC_PER_MSEC 1000000
/* This is twice the default of zfs_txg_timeout, and half of the kernel's wait. */
#define PATIENCE_MS 10000
#define FIRST_LOOK_MS 5
#define SLOWEST_LOOK_MS 500

struct request {
	char *export;
	uint64_t ticket;
	int64_t seen_ns;
	uint64_t txg; /* the newest that was listed after that, or 0 */
	bool urgent;
	bool before_sync; /* it came before the running "zpool sync" was started */
};

struct pool {
	char *name;
	struct request *request;
	size_t count;
	struct stream sync;
};

struct commits {
	struct pool *pool;
	size_t count;
	struct error last;
};

static struct channel channel;

static struct pool *get_pool(struct commits *commits, const char *name)
{
	for (size_t i = 0; i < commits->count; i++)
		if (streq(commits->pool[i].name, name))
			return &commits->pool[i];
	commits->pool =
		grow(commits->pool, commits->count, sizeof(*commits->pool));
	commits->pool[commits->count].name = format("%s", name);
	return &commits->pool[commits->count++];
}

/* The kernel repeats a ticket if that has become urgent, or may have got lost. */
static struct request *get_request(struct pool *pool, const char *export,
				   uint64_t ticket)
{
	for (size_t i = 0; i < pool->count; i++)
		if (pool->request[i].ticket == ticket &&
		    streq(pool->request[i].export, export))
			return &pool->request[i];
	pool->request =
		grow(pool->request, pool->count, sizeof(*pool->request));
	pool->request[pool->count] = (struct request){
		.export = format("%s", export),
		.ticket = ticket,
		.seen_ns = txg_clock_ns(),
	};
	return &pool->request[pool->count++];
}

static void take_requests(struct commits *commits)
{
	DECLARE_REPLIES(messages);

	netlink_collect(&channel.nl, RBDMA_SERVER_CMD_COMMIT, &messages);
	for (size_t i = 0; i < messages.count; i++) {
		const struct attrs *message = &messages.item[i];
		struct request *request = get_request(
			get_pool(commits, get_string(message, RBDMA_A_POOL)),
			get_string(message, RBDMA_A_EXPORT),
			get_u64(message, RBDMA_A_TICKET));

		request->urgent |= has(message, RBDMA_A_URGENT);
	}
}

/*
 * The request's writes are in its txg or an earlier one, unless the next one had
 * been opened and was not listed yet. The birth time of that one rules this out.
 */
static bool is_committed(const struct request *request, const struct txgs *txgs)
{
	if (!request->txg || txgs->committed < request->txg)
		return false;
	return txgs->committed > request->txg ||
	       txgs->next_birth_ns > request->seen_ns;
}

static void answer(const struct request *request)
{
	struct nl_msg *msg =
		netlink_message(&channel.nl, RBDMA_SERVER_CMD_COMMITTED);

	put_string(msg, RBDMA_A_EXPORT, request->export);
	put_u64(msg, RBDMA_A_TICKET, request->ticket);
	netlink_send(&channel.nl, msg);
}

/* @synced says that the "zpool sync" has just succeeded. */
static void answer_committed(struct pool *pool, bool synced)
{
	struct txgs txgs = txgs_read(pool->name);
	size_t kept = 0;

	for (size_t i = 0; i < pool->count; i++) {
		struct request *request = &pool->request[i];

		request->txg = request->txg ?: txgs.newest;
		if (is_committed(request, &txgs) ||
		    (synced && request->before_sync)) {
			answer(request);
			free(request->export);
		} else {
			pool->request[kept++] = *request;
		}
	}
	pool->count = kept;
}

/* The kernel then falls back to a flush, or asks again in a second. */
static void give_up(struct commits *commits, struct pool *pool)
{
	error_prefix("cannot make pool %s commit", pool->name);
	report_once(&commits->last);
	while (pool->count)
		free(pool->request[--pool->count].export);
}

static int64_t waited_ms(const struct request *request)
{
	return (txg_clock_ns() - request->seen_ns) / NSEC_PER_MSEC;
}

static int start_sync_if_due(struct pool *pool)
{
	bool due = false;

	if (pool->sync.output)
		return 0;
	for (size_t i = 0; i < pool->count; i++)
		due |= pool->request[i].urgent ||
		       waited_ms(&pool->request[i]) >= PATIENCE_MS;
	for (size_t i = 0; i < pool->count; i++)
		pool->request[i].before_sync = due;
	return due ? stream_start(&pool->sync,
				  ARGV("zpool", "sync", pool->name)) :
		     0;
}

static void advance(struct commits *commits, struct pool *pool, bool sync_ended)
{
	bool synced = sync_ended && stream_succeeded(&pool->sync);

	if (sync_ended)
		stream_end(&pool->sync);
	if (pool->count)
		answer_committed(pool, synced);
	if (sync_ended && !synced) {
		error_set("'zpool sync' has failed");
		give_up(commits, pool);
	} else if (start_sync_if_due(pool)) {
		give_up(commits, pool);
	}
}

/*
 * Returns the time until the next look at the txgs, or -1 if none is needed. An
 * urgent request is answered at most a quarter later than it could be.
 */
static int next_look_ms(const struct commits *commits)
{
	int64_t soonest = -1;

	for (size_t p = 0; p < commits->count; p++) {
		const struct pool *pool = &commits->pool[p];

		for (size_t i = 0; i < pool->count; i++) {
			int64_t ms = FIRST_LOOK_MS +
				     waited_ms(&pool->request[i]) / 4;

			if (!pool->request[i].urgent || ms > SLOWEST_LOOK_MS)
				ms = SLOWEST_LOOK_MS;
			if (soonest < 0 || ms < soonest)
				soonest = ms;
		}
	}
	return (int)soonest;
}

static void wait_and_advance(struct commits *commits)
{
	size_t known = commits->count;
	struct pollfd *fds __autofree =
		must(calloc(CHANNEL_FDS + known, sizeof(*fds)));
	struct pollfd *syncs = fds + CHANNEL_FDS;

	channel_watch(&channel, fds);
	for (size_t i = 0; i < known; i++) {
		FILE *output = commits->pool[i].sync.output;

		/* With no event asked for, poll() reports only the pipe's end. */
		syncs[i].fd = output ? fileno(output) : -1;
	}
	poll(fds, CHANNEL_FDS + known, next_look_ms(commits));
	if (fds[CHANNEL_REQUESTS].revents)
		take_requests(commits);
	if (fds[CHANNEL_SOCKET].revents)
		channel_take_socket(&channel);
	for (size_t i = 0; i < commits->count; i++)
		advance(commits, &commits->pool[i],
			i < known && syncs[i].revents);
}

static void *commits_thread(void *unused)
{
	struct commits commits = {};

	for (;;)
		wait_and_advance(&commits);
	return unused;
}

int commits_start(void)
{
	int err = channel_init(&channel);

	if (!err)
		thread_start(commits_thread, NULL);
	return err;
}

int commits_attach(void)
{
	int err = channel_attach(&channel, RBDMA_SERVER_CMD_COMMIT_ATTACH);

	/* An upgrade leaves the loaded module alone, and that may ask for none. */
	if (!err || err == -EOPNOTSUPP)
		return 0;
	error_prefix("cannot report ZFS's commits");
	return err;
}
