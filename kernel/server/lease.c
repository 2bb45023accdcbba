// SPDX-License-Identifier: GPL-2.0
/*
 * Decides whether a host is alive. A host that has fallen silent keeps its
 * rights for the length of its lease, since a cable or a switch may be all that
 * has failed. Only after that may another host, or another boot of the same
 * one, take its place.
 *
 * The safety of the data does not depend on this clock. A writer that is
 * replaced is drained and fenced first, whether it is alive or not.
 */
#include <linux/module.h>

#include "common/param.h"
#include "transport/queue.h"
#include "host.h"
#include "lease.h"
#include "server.h"

/*
 * A working host sends a frame in every tick of a queue, and the server notes
 * that in the following tick. The third tick is slack.
 */
#define RBDMA_PRESENT_WITHIN (3 * RBDMA_TICK)

/*
 * The time that a working host needs to resume its maps. It connects again
 * within 2 s, and then repeats an attach about twice a second.
 */
#define RBDMA_RESUME_WITHIN (5 * HZ)

static unsigned int rbdma_lease = 30;
module_param_cb(lease, &rbdma_range_ops, RBDMA_RANGE(rbdma_lease, 5, 3600),
		0644);
MODULE_PARM_DESC(lease, "Seconds of silence before a host can be replaced");

/* Since when hosts can have reached the server. rbdma_server_lock guards it. */
static unsigned long rbdma_reachable_since;

u32 rbdma_lease_silent_ms(const struct rbdma_host *host)
{
	return min_t(u64,
		     jiffies64_to_msecs(jiffies - READ_ONCE(host->last_heard)),
		     U32_MAX);
}

enum rbdma_presence rbdma_lease_host_presence(const struct rbdma_host *host)
{
	unsigned long silent = jiffies - READ_ONCE(host->last_heard);

	if (host->nr_queues && silent < RBDMA_PRESENT_WITHIN)
		return RBDMA_PRESENT;
	silent = min(silent, jiffies - rbdma_reachable_since);
	return silent < READ_ONCE(rbdma_lease) * HZ ? RBDMA_SILENT :
						      RBDMA_EXPIRED;
}

/*
 * Returns whether @instance has said goodbye, or another has taken its place.
 */
bool rbdma_lease_instance_ended(const struct rbdma_host *host, u64 instance)
{
	return host->session &&
	       (host->instance != instance || host->said_goodbye);
}

/* A writer whose host is removed, or whose instance has ended, has no lease. */
enum rbdma_presence rbdma_lease_presence(const struct rbdma_writer *writer)
{
	struct rbdma_host *host = rbdma_host_find(writer->host);

	if (!host || rbdma_lease_instance_ended(host, writer->instance))
		return RBDMA_EXPIRED;
	return rbdma_lease_host_presence(host);
}

/*
 * After the server has restarted, only the stored writer records tell which
 * instance of a host was running. That instance gets a lease to come back in,
 * before another is admitted.
 *
 * A record can also come back with a pool that another machine has served. The host
 * may have rebooted meanwhile, so what this machine remembers of it is out of date,
 * and would make the record's writer look like an instance that has ended. Only a
 * host that is connected now is known better than the record knows it.
 */
void rbdma_lease_assume_instance(struct rbdma_host *host, u64 instance)
{
	lockdep_assert_held(&rbdma_server_lock);
	if (host->nr_queues || host->instance == instance ||
	    (host->instance && !host->session))
		return;
	host->instance = instance;
	host->session = 0;
	host->said_goodbye = false;
}

/*
 * Starts every lease afresh. Silence counts against a host only for the time
 * in which it could have reached the server.
 */
void rbdma_lease_restart_all(void)
{
	lockdep_assert_held(&rbdma_server_lock);
	rbdma_reachable_since = jiffies;
}

/*
 * Returns whether every host has had a whole lease to connect, from @since on.
 */
bool rbdma_lease_elapsed_since(unsigned long since)
{
	lockdep_assert_held(&rbdma_server_lock);
	return min(jiffies - since, jiffies - rbdma_reachable_since) >=
	       READ_ONCE(rbdma_lease) * HZ;
}

/*
 * Returns whether a working host may still be on its way to resume a map of an
 * export that was @created in the kernel then, and has been available @since. No
 * host has a map of an export that was added while the server was listening.
 */
bool rbdma_lease_resumes_due(unsigned long created, unsigned long since)
{
	lockdep_assert_held(&rbdma_server_lock);
	return time_before_eq(created, rbdma_reachable_since) &&
	       min(jiffies - since, jiffies - rbdma_reachable_since) <
		       RBDMA_RESUME_WITHIN;
}
