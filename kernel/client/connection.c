// SPDX-License-Identifier: GPL-2.0
/* A connection to a server: its lifetime, and the choice among its paths. */
#include <linux/random.h>

#include "admin.h"
#include "connection.h"
#include "globals.h"
#include "sysfs.h"

#define RBDMA_GOODBYE_TIMEOUT (2 * HZ)

DEFINE_XARRAY_ALLOC(rbdma_connections);
/* This also counts removed connections that a path or a disk still holds. */
static atomic_t rbdma_nr_connections;

struct rbdma_connection *rbdma_connection_find(const char *name)
{
	struct rbdma_connection *conn;
	unsigned long i;

	lockdep_assert_held(&rbdma_lock);
	xa_for_each(&rbdma_connections, i, conn)
		if (!strcmp(conn->name, name))
			return conn;
	return NULL;
}

static void rbdma_connection_free(struct kref *ref)
{
	struct rbdma_connection *conn = container_of(ref, typeof(*conn), ref);
	int id;

	for (id = 0; id < RBDMA_MAX_PATHS; id++)
		free_percpu(conn->path_stats[id]);
	xa_destroy(&conn->disks);
	ida_destroy(&conn->path_ids);
	kfree_sensitive(conn);
	if (atomic_dec_and_test(&rbdma_nr_connections))
		wake_up_all(&rbdma_wait);
}

void rbdma_connection_put(struct rbdma_connection *conn)
{
	kref_put(&conn->ref, rbdma_connection_free);
}

struct rbdma_connection *
rbdma_connection_add(const char *name, const char *host, const u8 *server_id,
		     const struct rbdma_connection_ops *ops)
{
	struct rbdma_connection *conn = kzalloc(sizeof(*conn), GFP_KERNEL);
	int err;

	if (!conn)
		return ERR_PTR(-ENOMEM);
	atomic_inc(&rbdma_nr_connections);
	kref_init(&conn->ref);
	conn->ops = ops;
	strscpy(conn->name, name, sizeof(conn->name));
	strscpy(conn->host, host, sizeof(conn->host));
	memcpy(conn->server_id, server_id, sizeof(conn->server_id));
	INIT_LIST_HEAD(&conn->paths);
	ida_init(&conn->path_ids);
	xa_init_flags(&conn->disks, XA_FLAGS_ALLOC);
	spin_lock_init(&conn->lock);
	INIT_LIST_HEAD(&conn->admin_cmds);
	conn->max_pages = RBDMA_MAX_PAGES;
	conn->max_bytes = RBDMA_MAX_TRANSFER;
	conn->mr_page_size = PAGE_SIZE;

	/*
	 * The server tells one boot of a host from the next by the instance. So
	 * this waits until the random numbers are good, even early in a boot.
	 */
	err = get_random_bytes_wait(&conn->instance, sizeof(conn->instance));
	conn->instance |= 1;
	if (!err)
		err = xa_alloc(&rbdma_connections, &conn->index, conn,
			       XA_LIMIT(0, RBDMA_MAX_SERVERS - 1), GFP_KERNEL);
	if (!err)
		return conn;
	rbdma_connection_put(conn);
	return ERR_PTR(err == -EBUSY ? -ERANGE : err);
}

/* The new key is for later handshakes. Queues that are up stay up. */
void rbdma_connection_set_key(struct rbdma_connection *conn, const u8 *key)
{
	spin_lock_bh(&conn->lock);
	memcpy(conn->key, key, sizeof(conn->key));
	spin_unlock_bh(&conn->lock);
}

/*
 * Sends @admin by any path that is up, or returns -EHOSTUNREACH. When it is
 * done, @work is scheduled on rbdma_io_wq; if that is NULL, rbdma_wait is
 * woken.
 */
int rbdma_connection_send_admin(struct rbdma_connection *conn,
				struct rbdma_admin_cmd *admin,
				struct delayed_work *work)
{
	struct rbdma_client_queue *queue;

	admin->work = work;
	rcu_read_lock();
	/* This is never a queue of an extension, which may close at any time. */
	queue = rbdma_connection_pick(conn, raw_smp_processor_id() %
						    RBDMA_GROUP_QUEUES);
	if (queue)
		rbdma_admin_send_on(admin, queue);
	rcu_read_unlock();
	return queue ? 0 : -EHOSTUNREACH;
}

/*
 * Tells the server that this instance is over. It can then release our exports,
 * and admit this host's next instance, without waiting for the lease.
 */
static void rbdma_connection_goodbye(struct rbdma_connection *conn)
{
	struct rbdma_admin_cmd *admin =
		rbdma_admin_alloc(conn, RBDMA_GOODBYE, 0);

	if (!admin)
		return;
	if (!rbdma_connection_send_admin(conn, admin, NULL))
		wait_event_timeout(rbdma_wait, rbdma_admin_done(admin),
				   RBDMA_GOODBYE_TIMEOUT);
	rbdma_admin_drop(admin);
}

/*
 * Removes a connection that has no mapped disks. This drops rbdma_lock while it
 * waits for the answer to the goodbye, which has to be sent while the paths are
 * still up.
 */
void rbdma_connection_del(struct rbdma_connection *conn)
	__must_hold(&rbdma_lock)
{
	struct rbdma_path *path;

	xa_erase(&rbdma_connections, conn->index);
	WRITE_ONCE(conn->deleted, true);
	/*
	 * A new connection may take the name as soon as the lock is dropped, so
	 * the paths' entries in sysfs, which contain it, must go first.
	 */
	list_for_each_entry(path, &conn->paths, node)
		rbdma_sysfs_del_path(path);
	mutex_unlock(&rbdma_lock);
	rbdma_connection_goodbye(conn);
	mutex_lock(&rbdma_lock);

	while (!list_empty(&conn->paths))
		rbdma_path_del(list_first_entry(&conn->paths, struct rbdma_path,
						node));
	conn->ops->deleted(conn);
	rbdma_connection_put(conn);
}

/*
 * Removes all connections, for an unload of the module, and waits until they
 * are freed. Then every path and disk is freed too, as each holds its
 * connection. A disk can still exist here: at a last close, the block layer
 * puts the module before it puts the gendisk.
 */
void rbdma_connection_del_all(void)
{
	struct rbdma_connection *conn;
	unsigned long i;

	mutex_lock(&rbdma_lock);
	xa_for_each(&rbdma_connections, i, conn)
		rbdma_connection_del(conn);
	mutex_unlock(&rbdma_lock);
	wait_event_idle(rbdma_wait, !atomic_read(&rbdma_nr_connections));
}

/*
 * Returns the queue for a request, or NULL if no path is up. Among the paths
 * that are up and have the lowest rank, this picks the one whose queue has the
 * fewest bytes in flight.
 */
struct rbdma_client_queue *rbdma_connection_pick(struct rbdma_connection *conn,
						 unsigned int index)
{
	struct rbdma_client_queue *queue, *best = NULL;
	u64 rank, best_rank = U64_MAX;
	struct rbdma_path *path;

	list_for_each_entry_rcu(path, &conn->paths, node) {
		queue = rbdma_path_queue(path, index);
		rank = rbdma_path_rank(path);
		if (!queue || rank > best_rank)
			continue;
		if (!best || rank < best_rank ||
		    atomic_long_read(&queue->load) <
			    atomic_long_read(&best->load)) {
			best = queue;
			best_rank = rank;
		}
	}
	return best;
}

/* Has the queue of @index on each path send what was pushed to it. */
void rbdma_connection_kick(struct rbdma_connection *conn, unsigned int index)
{
	struct rbdma_client_queue *queue;
	struct rbdma_path *path;

	list_for_each_entry_rcu(path, &conn->paths, node) {
		queue = rbdma_path_queue(path, index);
		if (queue)
			rbdma_queue_kick(&queue->base);
	}
}

int rbdma_connection_poll(struct rbdma_connection *conn, unsigned int index)
{
	struct rbdma_client_queue *queue;
	struct rbdma_path *path;
	int found = 0;

	list_for_each_entry_rcu(path, &conn->paths, node) {
		queue = rbdma_path_queue(path, index);
		if (queue)
			found += rbdma_queue_poll(&queue->base);
	}
	return found;
}

/* Returns the NUMA node of the card that a request would take now. */
int rbdma_connection_node(struct rbdma_connection *conn, unsigned int index)
{
	struct rbdma_client_queue *queue = rbdma_connection_pick(conn, index);

	return queue ? queue->base.node : NUMA_NO_NODE;
}

bool rbdma_connection_up(struct rbdma_connection *conn)
{
	bool up;

	rcu_read_lock();
	up = rbdma_connection_pick(conn, 0);
	rcu_read_unlock();
	return up;
}

/*
 * Makes each path that is down connect at once. A command should neither wait
 * for a backoff, nor report the refusal of an earlier try.
 */
void rbdma_connection_retry(struct rbdma_connection *conn)
{
	struct rbdma_path *path;

	rcu_read_lock();
	list_for_each_entry_rcu(path, &conn->paths, node)
		rbdma_path_retry(path);
	rcu_read_unlock();
}

/*
 * Tells why no path is up. An answer from the server says more than a path that
 * cannot reach it, so the first such answer is preferred.
 */
struct rbdma_diagnosis rbdma_connection_diagnose(struct rbdma_connection *conn)
{
	struct rbdma_diagnosis diagnosis = { .reason = RBDMA_REASON_NO_PATH };
	struct rbdma_path *path;

	rcu_read_lock();
	list_for_each_entry_rcu(path, &conn->paths, node) {
		diagnosis = rbdma_path_diagnose(path);
		if (rbdma_reason_errno(diagnosis.reason) != -EHOSTUNREACH)
			break;
	}
	rcu_read_unlock();
	return diagnosis;
}

/* Whether no path is up, and waiting for one is of no use. */
bool rbdma_connection_refused(struct rbdma_connection *conn)
{
	int err = rbdma_reason_errno(rbdma_connection_diagnose(conn).reason);

	return !rbdma_connection_up(conn) &&
	       (READ_ONCE(conn->deleted) || err == -EKEYREJECTED ||
		err == -EUSERS);
}

/*
 * Checks the limits of a path's card. A request may be sent again by any path,
 * so it has to fit one registration on all of them. Until the first disk is
 * made, each card lowers the connection's limits to its own. After that they
 * are fixed, and a card that cannot meet them gets -EMSGSIZE.
 */
int rbdma_connection_admit_card(struct rbdma_path *path,
				const struct rbdma_region_limits *limits)
{
	struct rbdma_connection *conn = path->conn;
	int err = 0;

	spin_lock_bh(&conn->lock);
	if (conn->sized) {
		if (limits->segments < conn->max_pages ||
		    limits->bytes < conn->max_bytes ||
		    limits->page_size > conn->mr_page_size)
			err = -EMSGSIZE;
	} else if (!path->trial) {
		conn->max_pages = min(conn->max_pages, limits->segments);
		conn->max_bytes = min(conn->max_bytes, limits->bytes);
		path->mr_page_size = limits->page_size;
	}
	spin_unlock_bh(&conn->lock);
	return err;
}

/*
 * Returns the largest page size that any path registers memory in. A path whose
 * card is not known yet counts with the kernel's page size.
 */
static unsigned int rbdma_connection_page_size(struct rbdma_connection *conn)
{
	struct rbdma_path *path;
	unsigned int size = 0;

	lockdep_assert_held(&conn->lock);
	rcu_read_lock();
	list_for_each_entry_rcu(path, &conn->paths, node)
		size = max(size, path->mr_page_size);
	rcu_read_unlock();
	return size ?: PAGE_SIZE;
}

/* Sets a new disk's limits, so that each request fits in one registration. */
void rbdma_connection_set_limits(struct rbdma_connection *conn,
				 u32 max_transfer, struct queue_limits *lim)
{
	spin_lock_bh(&conn->lock);
	if (!conn->sized)
		conn->mr_page_size = rbdma_connection_page_size(conn);
	conn->sized = true;
	/* A registration has no gaps, and a segment stays within one page. */
	lim->virt_boundary_mask = conn->mr_page_size - 1;
	lim->seg_boundary_mask = PAGE_SIZE - 1;
	lim->max_segments = conn->max_pages;
	lim->max_hw_sectors = min(max_transfer, conn->max_bytes) >>
			      SECTOR_SHIFT;
	spin_unlock_bh(&conn->lock);
}

/*
 * Admits a queue whose welcome has named @term, or returns why not.
 *
 * When a server's state has passed to another machine, the first one may still be
 * running, or may have been frozen and come back. It has lost its storage, but
 * would answer from what it remembers. So it gets -ESTALE from then on. The new
 * machine gets -EALREADY until each path to the old one has noticed, and has taken
 * back its requests. No disk ever talks to both.
 */
int rbdma_connection_enter_term(struct rbdma_path *path, u64 term)
{
	struct rbdma_connection *conn = path->conn;
	int err = 0;

	if (!term)
		return 0;
	spin_lock_bh(&conn->lock);
	if (term < conn->term) {
		err = -ESTALE;
	} else if (!path->trial && path->term != term) {
		WRITE_ONCE(conn->term, term);
		if (conn->nr_term_paths && conn->term_in_use != term) {
			err = -EALREADY;
		} else {
			conn->term_in_use = term;
			conn->nr_term_paths++;
			path->term = term;
		}
	}
	spin_unlock_bh(&conn->lock);
	return err;
}

/* The path is down, and nothing is in flight on it. */
void rbdma_connection_leave_term(struct rbdma_path *path)
{
	struct rbdma_connection *conn = path->conn;

	spin_lock_bh(&conn->lock);
	if (path->term)
		conn->nr_term_paths--;
	path->term = 0;
	spin_unlock_bh(&conn->lock);
}

/* Notes what a path's handshake has told. Returns whether the session is new. */
bool rbdma_connection_set_session(struct rbdma_connection *conn,
				  const struct rbdma_welcome *welcome)
{
	bool changed;

	spin_lock_bh(&conn->lock);
	changed = conn->session != welcome->session;
	conn->session = welcome->session;
	strscpy(conn->release, welcome->release, sizeof(conn->release));
	spin_unlock_bh(&conn->lock);
	return changed;
}
