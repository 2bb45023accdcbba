// SPDX-License-Identifier: GPL-2.0
/* The table of hosts that may connect, and their keys. */
#include <linux/hashtable.h>
#include <linux/slab.h>

#include "transport/queue.h"
#include "host.h"
#include "server.h"

DEFINE_XARRAY_ALLOC(rbdma_hosts);
/* The same hosts by name. */
static DEFINE_HASHTABLE(rbdma_host_names, ilog2(RBDMA_MAX_HOSTS));

struct rbdma_host *rbdma_host_find(const char *name)
{
	struct rbdma_host *host;

	lockdep_assert_held(&rbdma_server_lock);
	hash_for_each_possible(rbdma_host_names, host, name_node,
			       rbdma_name_hash(name))
		if (!strcmp(host->name, name))
			return host;
	return NULL;
}

static void rbdma_host_free(struct kref *ref)
{
	struct rbdma_host *host = container_of(ref, typeof(*host), ref);

	xa_destroy(&host->nexuses);
	percpu_counter_destroy(&host->pinned);
	kfree_sensitive(host);
}

void rbdma_host_put(struct rbdma_host *host)
{
	kref_put(&host->ref, rbdma_host_free);
}

static void rbdma_host_set_keys(struct rbdma_host *host, const u8 *key,
				const u8 *old_key)
{
	memcpy(host->key, key, RBDMA_KEY_SIZE);
	memzero_explicit(host->old_key, RBDMA_KEY_SIZE);
	host->rekeying = old_key && !rbdma_key_equal(key, old_key);
	if (host->rekeying)
		memcpy(host->old_key, old_key, RBDMA_KEY_SIZE);
}

/*
 * Returns true if the key that the host's open queues have proved is no longer
 * valid. The caller then has to close them.
 */
bool rbdma_host_change_keys(struct rbdma_host *host, const u8 *key,
			    const u8 *old_key)
{
	/* While a rotation lasts, the host has used only its old key. */
	const u8 *proved = host->rekeying ? host->old_key : host->key;
	bool revoked;

	lockdep_assert_held(&rbdma_server_lock);
	/*
	 * The stored config may still name the old key of a rotation that has
	 * ended. Applying that config must not make the old key valid again.
	 */
	if (!host->rekeying && rbdma_key_equal(host->key, key))
		return false;
	revoked = !rbdma_key_equal(proved, key) &&
		  !rbdma_key_equal(proved, old_key);
	rbdma_host_set_keys(host, key, old_key);
	return revoked;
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

/*
 * Ends a rotation if @key, from rbdma_host_verify(), is the new key. This is
 * called only for a queue that has been admitted. Otherwise a second machine
 * with a copy of the new token, although refused, would lock the real host out.
 */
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

/*
 * Adds a host whose name is not in use. Returns -ERANGE if the table is full.
 */
int rbdma_host_add(const char *name, const u8 *key, const u8 *old_key)
{
	struct rbdma_host *host;
	int err;

	lockdep_assert_held(&rbdma_server_lock);
	host = kzalloc(sizeof(*host), GFP_KERNEL);
	if (!host)
		return -ENOMEM;
	err = percpu_counter_init(&host->pinned, 0, GFP_KERNEL);
	if (err) {
		kfree(host);
		return err;
	}
	kref_init(&host->ref);
	ratelimit_default_init(&host->queue_events);
	strscpy(host->name, name, sizeof(host->name));
	rbdma_host_set_keys(host, key, old_key);
	xa_init(&host->nexuses);
	INIT_LIST_HEAD(&host->queues);
	host->last_heard = jiffies;
	err = xa_alloc(&rbdma_hosts, &host->index, host,
		       XA_LIMIT(0, RBDMA_MAX_HOSTS - 1), GFP_KERNEL);
	if (err) {
		rbdma_host_put(host);
		return err == -EBUSY ? -ERANGE : err;
	}
	hash_add(rbdma_host_names, &host->name_node,
		 rbdma_name_hash(host->name));
	return 0;
}

/*
 * Removes a host that has no access to any export. Its queues stay open for a
 * moment longer, so that its disks are told and fail, instead of waiting.
 */
void rbdma_host_del(struct rbdma_host *host)
{
	lockdep_assert_held(&rbdma_server_lock);
	WRITE_ONCE(host->removed, true);
	hash_del(&host->name_node);
	xa_erase(&rbdma_hosts, host->index);
	rbdma_host_put(host);
}

/* Every export must have been removed. */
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
