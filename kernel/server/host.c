// SPDX-License-Identifier: GPL-2.0
/* Hosts: their keys, which instance of each is running, and their leases. */
#include <linux/module.h>
#include <linux/random.h>
#include <linux/slab.h>

#include "common/param.h"
#include "host.h"
#include "queue.h"
#include "main.h"
#include "nexus.h"

/* A host that works is heard in every tick, and noted in the next. */
#define RBDMA_PRESENT_WITHIN (3 * RBDMA_TICK)

static unsigned int rbdma_lease = 30;
module_param_cb(lease, &rbdma_range_ops, RBDMA_RANGE(rbdma_lease, 5, 3600),
		0644);
MODULE_PARM_DESC(lease, "Seconds of silence before a host can be replaced");

DEFINE_XARRAY_ALLOC(rbdma_hosts);

/* Both under rbdma_server_lock. */
static unsigned long rbdma_reachable_since;
static unsigned int rbdma_admitted_queues;

struct rbdma_host *rbdma_host_find(const char *name)
{
	struct rbdma_host *host;
	unsigned long i;

	lockdep_assert_held(&rbdma_server_lock);
	xa_for_each(&rbdma_hosts, i, host)
		if (!strcmp(host->name, name))
			return host;
	return NULL;
}

static void rbdma_host_free(struct kref *ref)
{
	struct rbdma_host *host = container_of(ref, typeof(*host), ref);

	xa_destroy(&host->nexuses);
	percpu_counter_destroy(&host->held);
	kfree_sensitive(host);
}

void rbdma_host_put(struct rbdma_host *host)
{
	kref_put(&host->ref, rbdma_host_free);
}

static void rbdma_host_close_queues(struct rbdma_host *host)
{
	struct rbdma_server_queue *queue;

	list_for_each_entry(queue, &host->queues, host_node)
		rbdma_queue_fail(&queue->base, -ECONNRESET);
}

static void rbdma_host_take_keys(struct rbdma_host *host, const u8 *key,
				 const u8 *old_key)
{
	memcpy(host->key, key, RBDMA_KEY_SIZE);
	memzero_explicit(host->old_key, RBDMA_KEY_SIZE);
	host->rekeying = old_key && !rbdma_key_equal(key, old_key);
	if (host->rekeying)
		memcpy(host->old_key, old_key, RBDMA_KEY_SIZE);
}

static void rbdma_host_change_keys(struct rbdma_host *host, const u8 *key,
				   const u8 *old_key)
{
	/* The first use of a new key ends the rotation. */
	const u8 *proved = host->rekeying ? host->old_key : host->key;

	/* An old key does not come back, whatever is still stored. */
	if (!host->rekeying && rbdma_key_equal(host->key, key))
		return;
	if (!rbdma_key_equal(proved, key) && !rbdma_key_equal(proved, old_key))
		rbdma_host_close_queues(host);
	rbdma_host_take_keys(host, key, old_key);
}

/* Returns the key that has made the proof of @base's greeting, or NULL. */
const u8 *rbdma_host_verify(struct rbdma_host *host, struct rbdma_queue *base,
			    u32 length)
{
	lockdep_assert_held(&rbdma_server_lock);
	if (rbdma_auth_verify(&base->auth, RBDMA_SIDE_HOST, host->key,
			      base->greeting_in, length))
		return host->key;
	if (host->rekeying &&
	    rbdma_auth_verify(&base->auth, RBDMA_SIDE_HOST, host->old_key,
			      base->greeting_in, length))
		return host->old_key;
	return NULL;
}

/* Only once it is admitted: a copy of the new token must not lock it out. */
void rbdma_host_used_key(struct rbdma_host *host, const u8 *key)
{
	lockdep_assert_held(&rbdma_server_lock);
	if (!host->rekeying || key != host->key)
		return;
	host->rekeying = false;
	memzero_explicit(host->old_key, RBDMA_KEY_SIZE);
	rbdma_event(RBDMA_NEWS("host-rekeyed", .host = host->name),
		    "%s has used its new key, and the old one is void",
		    host->name);
}

int rbdma_host_set(const char *name, const u8 *key, const u8 *old_key)
{
	struct rbdma_host *host = rbdma_host_find(name);
	int err;

	if (host) {
		rbdma_host_change_keys(host, key, old_key);
		return 0;
	}

	host = kzalloc(sizeof(*host), GFP_KERNEL);
	if (!host)
		return -ENOMEM;
	err = percpu_counter_init(&host->held, 0, GFP_KERNEL);
	if (err) {
		kfree(host);
		return err;
	}
	kref_init(&host->ref);
	ratelimit_default_init(&host->queue_events);
	strscpy(host->name, name, sizeof(host->name));
	rbdma_host_take_keys(host, key, old_key);
	xa_init(&host->nexuses);
	INIT_LIST_HEAD(&host->queues);
	host->last_heard = jiffies;
	err = xa_alloc(&rbdma_hosts, &host->index, host,
		       XA_LIMIT(0, RBDMA_MAX_HOSTS - 1), GFP_KERNEL);
	if (err)
		rbdma_host_put(host);
	return err == -EBUSY ? -ERANGE : err;
}

/* Its links linger for a moment, so that its disks can learn of it. */
void rbdma_host_del(struct rbdma_host *host)
{
	struct rbdma_nexus *nexus;
	unsigned long i;

	lockdep_assert_held(&rbdma_server_lock);
	WRITE_ONCE(host->removed, true);
	xa_for_each(&host->nexuses, i, nexus)
		rbdma_nexus_set_access(nexus, RBDMA_ACCESS_NONE);
	xa_erase(&rbdma_hosts, host->index);
	rbdma_host_put(host);
}

void rbdma_host_del_all(void)
{
	struct rbdma_host *host;
	unsigned long i;

	mutex_lock(&rbdma_server_lock);
	xa_for_each(&rbdma_hosts, i, host)
		rbdma_host_del(host);
	mutex_unlock(&rbdma_server_lock);
	xa_destroy(&rbdma_hosts);
}

u32 rbdma_host_silent_ms(const struct rbdma_host *host)
{
	return min_t(u64,
		     jiffies64_to_msecs(jiffies - READ_ONCE(host->last_heard)),
		     U32_MAX);
}

static enum rbdma_presence __rbdma_host_presence(const struct rbdma_host *host)
{
	unsigned long silent = jiffies - READ_ONCE(host->last_heard);

	if (host->nr_queues && silent < RBDMA_PRESENT_WITHIN)
		return RBDMA_PRESENT;
	silent = min(silent, jiffies - rbdma_reachable_since);
	return silent < READ_ONCE(rbdma_lease) * HZ ? RBDMA_SILENT :
						      RBDMA_EXPIRED;
}

/* Whether @instance of the host is known to be over. */
bool rbdma_host_outlived(const struct rbdma_host *host, u64 instance)
{
	return host->session && (host->instance != instance || host->left);
}

enum rbdma_presence rbdma_host_presence(const struct rbdma_writer *writer)
{
	struct rbdma_host *host = rbdma_host_find(writer->host);

	if (!host || rbdma_host_outlived(host, writer->instance))
		return RBDMA_EXPIRED;
	return __rbdma_host_presence(host);
}

/* After a restart, a writer from the stored records gets its lease. */
void rbdma_host_expect(struct rbdma_host *host, u64 instance)
{
	lockdep_assert_held(&rbdma_server_lock);
	if (!host->instance)
		host->instance = instance;
}

static void rbdma_host_vacate(struct rbdma_host *host)
{
	struct rbdma_nexus *nexus;
	unsigned long i;

	xa_for_each(&host->nexuses, i, nexus)
		rbdma_nexus_vacate(nexus);
}

/* Admits an instance that has proved the host's key, or says why not. */
enum rbdma_status rbdma_host_meet(struct rbdma_host *host, u64 instance)
{
	lockdep_assert_held(&rbdma_server_lock);
	if (host->instance && host->instance != instance && !host->left) {
		switch (__rbdma_host_presence(host)) {
		case RBDMA_PRESENT:
			return RBDMA_DENIED_COPY;
		case RBDMA_SILENT:
			return RBDMA_WAIT_INSTANCE;
		default:
			rbdma_event(RBDMA_NEWS("host-restarted",
					       .host = host->name),
				    "%s has restarted", host->name);
		}
	}
	if (host->instance != instance || !host->session) {
		host->instance = instance;
		host->session = get_random_u64() | 1;
		host->left = false;
		rbdma_host_close_queues(host);
		rbdma_host_vacate(host);
	}
	WRITE_ONCE(host->last_heard, jiffies);
	return RBDMA_OK;
}

void rbdma_host_leave(struct rbdma_host *host)
{
	lockdep_assert_held(&rbdma_server_lock);
	host->left = true;
	rbdma_host_vacate(host);
}

/* Silence counts against a host only while the server could be reached. */
void rbdma_host_restart_leases(void)
{
	lockdep_assert_held(&rbdma_server_lock);
	rbdma_reachable_since = jiffies;
}

/* Whether every live host has had a whole lease to call, from @since on. */
bool rbdma_host_all_back(unsigned long since)
{
	lockdep_assert_held(&rbdma_server_lock);
	return min(jiffies - since, jiffies - rbdma_reachable_since) >=
	       READ_ONCE(rbdma_lease) * HZ;
}

void rbdma_host_add_queue(struct rbdma_host *host,
			  struct rbdma_server_queue *queue)
{
	/* The fabric may have been down, and the other hosts are on their way. */
	if (!rbdma_admitted_queues++)
		rbdma_host_restart_leases();
	kref_get(&host->ref);
	queue->host = host;
	list_add_tail(&queue->host_node, &host->queues);
	if (!host->nr_queues++ && __ratelimit(&host->queue_events))
		rbdma_event(RBDMA_NEWS("host-connected", .host = host->name),
			    "%s connected from %pISc", host->name,
			    &queue->peer);
}

/* The link keeps its reference, for the requests that it leaves behind. */
void rbdma_host_del_queue(struct rbdma_server_queue *queue)
{
	lockdep_assert_held(&rbdma_server_lock);
	rbdma_admitted_queues--;
	list_del(&queue->host_node);
	if (!--queue->host->nr_queues &&
	    __ratelimit(&queue->host->queue_events))
		rbdma_event(RBDMA_NEWS("host-disconnected",
				       .host = queue->host->name),
			    "%s disconnected: %s", queue->host->name,
			    rbdma_queue_strerror(queue->base.error));
}
