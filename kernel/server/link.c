// SPDX-License-Identifier: GPL-2.0
/* Accepting a queue, its handshake, and its end. One work item does it all. */
#include <linux/sched/mm.h>
#include <linux/semaphore.h>
#include <linux/slab.h>
#include <net/ipv6.h>
#include <rdma/ib_cm.h>

#include "proto/message.h"
#include "proto/reject.h"
#include "host.h"
#include "link.h"
#include "listener.h"
#include "main.h"
#include "request.h"

/* Peers that have not proved a key. Silence closes each within 5 s. */
#define RBDMA_MAX_STRANGERS 128
/* So that one machine cannot keep the others out. A path has one at a time. */
#define RBDMA_MAX_ADDRESS_STRANGERS (2 * RBDMA_MAX_PATHS)
/* Twice what a host needs, as its old queues may not have timed out yet. */
#define RBDMA_MAX_HOST_LINKS \
	(2 * RBDMA_MAX_PATHS * (RBDMA_MAX_QUEUES + RBDMA_MAX_POLL_QUEUES))
/* How long a link that is no longer wanted stays, to deliver the reason. */
#define RBDMA_LAST_TICKS 2
/* Well within the 4 s for which a host waits for each step. */
#define RBDMA_RECLAIM_TURN_WAIT (HZ / 2)

static DEFINE_SPINLOCK(rbdma_links_lock);
static LIST_HEAD(rbdma_links);
static LIST_HEAD(rbdma_strangers);
static atomic_t rbdma_next_vector;
/* See rbdma_link_set_up(). Unlike a mutex, it can be waited for with a limit. */
static struct semaphore rbdma_reclaim_turn =
	__SEMAPHORE_INITIALIZER(rbdma_reclaim_turn, 1);

/* A dead host's many queues must not use up the turns of a card's errors. */
static DEFINE_RATELIMIT_STATE(rbdma_card_events, DEFAULT_RATELIMIT_INTERVAL,
			      DEFAULT_RATELIMIT_BURST);
static DEFINE_RATELIMIT_STATE(rbdma_peer_events, DEFAULT_RATELIMIT_INTERVAL,
			      DEFAULT_RATELIMIT_BURST);

static bool rbdma_link_same_peer(const struct rbdma_link *a,
				 const struct rbdma_link *b)
{
	const struct sockaddr_in6 *a6 = (void *)&a->peer;
	const struct sockaddr_in6 *b6 = (void *)&b->peer;
	const struct sockaddr_in *a4 = (void *)&a->peer, *b4 = (void *)&b->peer;

	if (a->peer.ss_family != b->peer.ss_family)
		return false;
	if (a->peer.ss_family == AF_INET)
		return a4->sin_addr.s_addr == b4->sin_addr.s_addr;
	return ipv6_addr_equal(&a6->sin6_addr, &b6->sin6_addr);
}

/* Lists a new link, unless there are too many strangers already. */
static bool rbdma_link_enlist(struct rbdma_link *link)
{
	unsigned int all = 0, same = 0;
	struct rbdma_link *other;
	bool room;

	spin_lock(&rbdma_links_lock);
	list_for_each_entry(other, &rbdma_strangers, stranger_node) {
		all++;
		same += rbdma_link_same_peer(link, other);
	}
	room = all < RBDMA_MAX_STRANGERS && same < RBDMA_MAX_ADDRESS_STRANGERS;
	if (room) {
		list_add_tail(&link->stranger_node, &rbdma_strangers);
		list_add_tail(&link->all_node, &rbdma_links);
	}
	spin_unlock(&rbdma_links_lock);
	return room;
}

static void rbdma_link_free(struct work_struct *work)
{
	struct rbdma_link *link =
		container_of(to_rcu_work(work), typeof(*link), free_work);

	cancel_work_sync(&link->outbox_work);
	cancel_delayed_work_sync(&link->work);
	if (link->host)
		rbdma_host_put(link->host);
	kfree(link);
}

static void rbdma_link_release(struct kref *ref)
{
	struct rbdma_link *link = container_of(ref, typeof(*link), ref);

	/* Whoever filled the outbox may still be queueing its work. */
	INIT_RCU_WORK(&link->free_work, rbdma_link_free);
	queue_rcu_work(rbdma_server_wq, &link->free_work);
}

void rbdma_link_put(struct rbdma_link *link)
{
	kref_put(&link->ref, rbdma_link_release);
}

/* The host can see neither our log nor our card, so it is told the reason. */
static void rbdma_link_reject(struct rdma_cm_id *id, const char *reason)
{
	struct rbdma_wire_reject wire;

	rbdma_reject_encode(&wire, reason);
	rdma_reject(id, &wire, sizeof(wire), IB_CM_REJ_CONSUMER_DEFINED);
}

static void rbdma_link_reject_for_fault(struct rbdma_link *link, int err)
{
	char text[RBDMA_FAULT_TEXT_SIZE];
	struct rbdma_fault fault;

	rbdma_queue_fail(&link->queue, err);
	rbdma_fault_read(&fault, &link->fault);
	rbdma_link_reject(link->queue.cm_id,
			  rbdma_fault_describe(&fault, "", text));
}

static int rbdma_link_accept(struct rbdma_link *link)
{
	struct rdma_cm_id *id = link->queue.cm_id;
	struct rdma_conn_param param;
	int err;

	rdma_lock_handler(id);
	err = rbdma_queue_open(&link->queue, IB_POLL_WORKQUEUE,
			       atomic_inc_return(&rbdma_next_vector),
			       RBDMA_LINK_TRANSFERS);
	if (err) {
		rbdma_link_reject_for_fault(link, err);
	} else {
		rbdma_queue_conn_param(&link->queue, RBDMA_SIDE_SERVER, &param);
		param.initiator_depth =
			min(param.initiator_depth, link->peer_reads);
		param.responder_resources = param.initiator_depth;
		WRITE_ONCE(link->queue.connected, true);
		err = rbdma_queue_check_cm_call(&link->queue, "rdma_accept",
						rdma_accept(id, &param));
	}
	rdma_unlock_handler(id);
	link->setup_failed = err;
	link->state = RBDMA_LINK_GREETING;
	return err;
}

static enum rbdma_status rbdma_link_admit(struct rbdma_link *link,
					  const struct rbdma_hello *hello,
					  u32 length, const u8 **key)
{
	struct rbdma_host *host = rbdma_host_find(hello->host);
	enum rbdma_status status;

	if (!host)
		return RBDMA_DENIED_HOST;
	*key = rbdma_host_verify(host, &link->queue, length);
	if (!*key)
		return RBDMA_DENIED_KEY;
	if (host->nr_links >= RBDMA_MAX_HOST_LINKS)
		return RBDMA_DENIED_LIMIT;
	status = rbdma_host_meet(host, hello->instance);
	if (status != RBDMA_OK)
		return status;

	if (!(hello->flags & RBDMA_HELLO_CANDIDATE))
		rbdma_host_used_key(host, *key);
	strscpy(host->release, hello->release, sizeof(host->release));
	link->instance = hello->instance;
	rbdma_host_add_link(host, link);
	spin_lock(&rbdma_links_lock);
	list_del_init(&link->stranger_node);
	spin_unlock(&rbdma_links_lock);
	return RBDMA_OK;
}

static const char *rbdma_link_refusal(enum rbdma_status status)
{
	switch (status) {
	case RBDMA_DENIED_HOST:
		return "no such host";
	case RBDMA_DENIED_KEY:
		return "wrong key";
	case RBDMA_DENIED_COPY:
		return "another machine uses its token";
	case RBDMA_WAIT_INSTANCE:
		return "its last boot still has a lease";
	default:
		return "too many queues";
	}
}

static int rbdma_link_start(struct rbdma_link *link)
{
	/* We may send once the host's first frame has granted credits. */
	int err = rbdma_queue_start(&link->queue, 0, 0);

	if (err)
		link->setup_failed = true;
	else
		rbdma_listener_queue_started(&link->listener);
	return err;
}

/* Only a welcome that admits has a proof, and it alone names the server. */
static int rbdma_link_welcome(struct rbdma_link *link)
{
	struct rbdma_queue *queue = &link->queue;
	u32 length = queue->greeting_length;
	struct rbdma_greeting *out = queue->greeting_out;
	struct rbdma_welcome welcome = {};
	struct rbdma_hello hello;
	const u8 *key = NULL;
	int err;

	err = rbdma_hello_decode(&hello, queue->greeting_in->body, length);
	if (err)
		return err;

	mutex_lock(&rbdma_server_lock);
	welcome.status = rbdma_link_admit(link, &hello, length, &key);
	if (link->host) {
		welcome.session = link->host->session;
		welcome.credits = RBDMA_RECV_KEPT;
		welcome.max_queues =
			min(num_online_cpus(), RBDMA_MAX_QUEUES + 0U);
		memcpy(welcome.server_id, rbdma_server_id, RBDMA_ID_SIZE);
		strscpy(welcome.release, RBDMA_VERSION, RBDMA_RELEASE_SIZE);
	}
	rbdma_welcome_encode(&out->welcome, &welcome);
	if (link->host)
		err = rbdma_auth_sign(&queue->auth, RBDMA_SIDE_SERVER, key, out,
				      sizeof(out->welcome));
	mutex_unlock(&rbdma_server_lock);

	link->state = link->host ? RBDMA_LINK_OPEN : RBDMA_LINK_REFUSED;
	if (!link->host)
		rbdma_event_ratelimited(
			RBDMA_TROUBLE("host-refused", .host = hello.host),
			"refused %s at %pISc: %s", hello.host, &link->peer,
			rbdma_link_refusal(welcome.status));
	else if (!err)
		err = rbdma_link_start(link);
	return err ?: rbdma_queue_greet(queue, sizeof(out->welcome));
}

/*
 * Runs a step that allocates a queue's memory. A card takes up to 256 KiB of it
 * in one piece, and on a fragmented server that needs compaction and the
 * shrinkers, which NOIO forbids. Yet reclaim may wait for this very link, if
 * this machine is its own host, or the host of its host.
 *
 * So only one link at a time may reclaim freely. Should that one get stuck, its
 * host connects again, and the new link goes ahead under NOIO.
 */
static int rbdma_link_set_up(struct rbdma_link *link,
			     int (*step)(struct rbdma_link *link))
{
	unsigned int noio;
	int err;

	if (!down_timeout(&rbdma_reclaim_turn, RBDMA_RECLAIM_TURN_WAIT)) {
		err = step(link);
		up(&rbdma_reclaim_turn);
		return err;
	}
	noio = memalloc_noio_save();
	err = step(link);
	memalloc_noio_restore(noio);
	return err;
}

static void rbdma_link_tick(struct rbdma_link *link)
{
	struct rbdma_host *host = link->host;

	link->next_tick = jiffies + RBDMA_TICK;
	if (host && READ_ONCE(link->queue.heard))
		WRITE_ONCE(host->last_heard, jiffies);
	rbdma_queue_tick(&link->queue);
	if ((link->state == RBDMA_LINK_REFUSED ||
	     (host && READ_ONCE(host->removed))) &&
	    ++link->last_ticks >= RBDMA_LAST_TICKS)
		rbdma_queue_fail(&link->queue, -ECONNRESET);
}

/* After the drain, which can bring the completion that names the cause. */
static void rbdma_link_report(struct rbdma_link *link)
{
	const char *host = link->host ? link->host->name : NULL;
	char text[RBDMA_FAULT_TEXT_SIZE];
	struct rbdma_fault fault;
	bool local;

	rbdma_fault_read(&fault, &link->fault);
	if (fault.err == -ECONNRESET)
		return;
	local = rbdma_fault_is_local(&fault);
	/* What a stranger does to its queue says nothing about our card. */
	if (local && (host || link->setup_failed))
		rbdma_listener_queue_failed(&link->listener, &fault,
					    link->setup_failed);

	rbdma_fault_describe(&fault, "", text);
	if (fault.err == -EPROTO)
		rbdma_event_ratelimited(RBDMA_TROUBLE("bad-frame"),
					"closed a queue from %pISc: %s",
					&link->peer, text);
	else if (__ratelimit(local ? &rbdma_card_events : &rbdma_peer_events))
		rbdma_event(RBDMA_TROUBLE("queue-failed", .host = host),
			    "a queue from %s at %pISc failed: %s",
			    host ?: "a peer", &link->peer, text);
}

static void rbdma_link_close(struct rbdma_link *link)
{
	/* This machine may be its own host, and writing back through us. */
	unsigned int noio = memalloc_noio_save();
	struct rbdma_host *host = link->host;

	link->state = RBDMA_LINK_CLOSED;
	if (host) {
		mutex_lock(&rbdma_server_lock);
		rbdma_host_del_link(link);
		mutex_unlock(&rbdma_server_lock);
	}

	rbdma_reply_close(link);
	rbdma_queue_stop(&link->queue);
	rbdma_link_report(link);
	rbdma_queue_close(&link->queue);
	rbdma_queue_destroy(&link->queue);

	/* A stranger counts until its queue pair is freed. */
	spin_lock(&rbdma_links_lock);
	list_del(&link->stranger_node);
	list_del(&link->all_node);
	spin_unlock(&rbdma_links_lock);
	wake_up_all(&rbdma_server_wait);
	rbdma_link_put(link);
	memalloc_noio_restore(noio);
}

static void rbdma_link_work(struct work_struct *work)
{
	struct rbdma_link *link = container_of(work, typeof(*link), work.work);
	/* Pairs with the release in rbdma_queue_greeted(). */
	int length = smp_load_acquire(&link->queue.greeting_length);
	int err = 0;

	if (link->state == RBDMA_LINK_CLOSED)
		return;
	if (link->state == RBDMA_LINK_REQUESTED)
		err = rbdma_link_set_up(link, rbdma_link_accept);
	else if (link->state == RBDMA_LINK_GREETING && length >= 0)
		err = rbdma_link_set_up(link, rbdma_link_welcome);
	if (err)
		rbdma_queue_fail(&link->queue, err);
	if (time_after_eq(jiffies, link->next_tick))
		rbdma_link_tick(link);

	if (READ_ONCE(link->queue.error))
		rbdma_link_close(link);
	else
		queue_delayed_work(rbdma_server_wq, &link->work,
				   max_t(long, link->next_tick - jiffies, 1));
}

static void rbdma_link_event(struct rbdma_queue *queue)
{
	struct rbdma_link *link = container_of(queue, typeof(*link), queue);

	mod_delayed_work(rbdma_server_wq, &link->work, 0);
}

static const struct rbdma_queue_ops rbdma_link_ops = {
	.record = rbdma_request_receive,
	.event = rbdma_link_event,
};

/* From a listener's handler. An error makes the caller free @id. */
int rbdma_link_request(struct rdma_cm_id *id, struct rdma_cm_event *event,
		       const struct sockaddr_storage *listener)
{
	const struct rdma_conn_param *param = &event->param.conn;
	int node = ibdev_to_node(id->device);
	struct rbdma_wire_offer offer;
	struct rbdma_link *link;

	if (rbdma_offer_decode(&offer, param->private_data,
			       param->private_data_len)) {
		rbdma_link_reject(id, "the connect has no valid offer");
		return -EPROTO;
	}
	link = kzalloc_node(sizeof(*link), GFP_NOIO, node);
	if (!link) {
		rbdma_link_reject(id, rbdma_queue_strerror(-ENOMEM));
		return -ENOMEM;
	}

	rbdma_queue_init(&link->queue, &rbdma_link_ops, &link->fault);
	rbdma_reply_init(link);
	kref_init(&link->ref);
	INIT_DELAYED_WORK(&link->work, rbdma_link_work);
	link->queue.auth.offers[RBDMA_SIDE_HOST] = offer;
	link->node = node;
	link->queue.cm_id = id;
	link->peer = id->route.addr.dst_addr;
	link->listener = *listener;
	link->peer_reads =
		min(param->initiator_depth, param->responder_resources);
	link->next_tick = jiffies + RBDMA_TICK;
	if (!rbdma_link_enlist(link)) {
		rbdma_event_ratelimited(
			RBDMA_TROUBLE("host-refused"),
			"refused a queue from %pISc: too many have yet to prove a key",
			&link->peer);
		rbdma_link_reject(id,
				  "too many queues have yet to prove a key");
		kfree(link);
		return -EBUSY;
	}

	id->context = &link->queue;
	id->event_handler = rbdma_queue_cm_handler;
	rbdma_link_event(&link->queue);
	return 0;
}

void rbdma_link_close_all(void)
{
	struct rbdma_link *link;

	spin_lock(&rbdma_links_lock);
	list_for_each_entry(link, &rbdma_links, all_node)
		rbdma_queue_fail(&link->queue, -ECONNRESET);
	spin_unlock(&rbdma_links_lock);
	wait_event_idle(rbdma_server_wait, list_empty(&rbdma_links));
}
