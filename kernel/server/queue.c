// SPDX-License-Identifier: GPL-2.0
/* Accepting a queue, its handshake, and its end. One work item does it all. */
#include <linux/sched/mm.h>
#include <linux/semaphore.h>
#include <linux/slab.h>

#include "common/netlink.h"
#include "proto/message.h"
#include "host.h"
#include "queue.h"
#include "listener.h"
#include "server.h"
#include "receive.h"
#include "request.h"
#include "session.h"

/*
 * The most queues that have yet to prove a key. Each gets 5 s for that. Every
 * transport has this many, so that a flood from a network that others use cannot
 * keep the hosts on a private fabric out.
 */
#define RBDMA_MAX_UNAUTHENTICATED 128
/*
 * The most unauthenticated queues from one address, so that one machine cannot
 * keep the others out. A path connects one queue at a time.
 */
#define RBDMA_MAX_ADDRESS_UNAUTHENTICATED (2 * RBDMA_MAX_PATHS)
/*
 * Twice what a host needs, as its old queues may not have timed out yet. A host
 * counts each further group of queues on a path as one more path.
 */
#define RBDMA_MAX_HOST_QUEUES \
	(2 * RBDMA_MAX_PATHS * (RBDMA_GROUP_QUEUES + RBDMA_MAX_POLL_QUEUES))
/*
 * The ticks for which a queue stays open after it was refused or its host was
 * removed, so that the host can learn the reason.
 */
#define RBDMA_LAST_TICKS 2
/* This is well within the 4 s for which a host waits for each step. */
#define RBDMA_RECLAIM_TURN_WAIT (HZ / 2)

static DEFINE_SPINLOCK(rbdma_queues_lock);
static LIST_HEAD(rbdma_queues);
static LIST_HEAD(rbdma_unauthenticated);
/*
 * Lets one queue at a time reclaim freely; see rbdma_server_queue_set_up(). It
 * is a semaphore because a wait for a mutex cannot time out.
 */
static struct semaphore rbdma_reclaim_turn =
	__SEMAPHORE_INITIALIZER(rbdma_reclaim_turn, 1);

/*
 * Local faults and those of peers have separate rate limits. Otherwise the many
 * queues of a dead host could hide an error of this server's card.
 */
static DEFINE_RATELIMIT_STATE(rbdma_card_events, DEFAULT_RATELIMIT_INTERVAL,
			      DEFAULT_RATELIMIT_BURST);
static DEFINE_RATELIMIT_STATE(rbdma_peer_events, DEFAULT_RATELIMIT_INTERVAL,
			      DEFAULT_RATELIMIT_BURST);

/* Only the queue's work item changes its state. */
static void rbdma_server_queue_move(struct rbdma_server_queue *queue,
				    enum rbdma_server_queue_state to)
{
	static const u8 allowed[] = {
		[RBDMA_SERVER_QUEUE_REQUESTED] =
			BIT(RBDMA_SERVER_QUEUE_GREETING) |
			BIT(RBDMA_SERVER_QUEUE_CLOSED),
		[RBDMA_SERVER_QUEUE_GREETING] =
			BIT(RBDMA_SERVER_QUEUE_OPEN) |
			BIT(RBDMA_SERVER_QUEUE_REFUSED) |
			BIT(RBDMA_SERVER_QUEUE_CLOSED),
		[RBDMA_SERVER_QUEUE_REFUSED] = BIT(RBDMA_SERVER_QUEUE_CLOSED),
		[RBDMA_SERVER_QUEUE_OPEN] = BIT(RBDMA_SERVER_QUEUE_CLOSED),
		[RBDMA_SERVER_QUEUE_CLOSED] = 0,
	};

	WARN_ON_ONCE(!(allowed[queue->state] & BIT(to)));
	queue->state = to;
}

/* Lists a new queue, unless too many are unauthenticated already. */
static bool rbdma_server_queue_enlist(struct rbdma_server_queue *queue)
{
	unsigned int all = 0, same = 0;
	struct rbdma_server_queue *other;
	bool room;

	spin_lock(&rbdma_queues_lock);
	list_for_each_entry(other, &rbdma_unauthenticated,
			    unauthenticated_node) {
		if (other->base.transport != queue->base.transport)
			continue;
		all++;
		same += rbdma_addr_same_ip(&queue->peer, &other->peer);
	}
	room = all < RBDMA_MAX_UNAUTHENTICATED &&
	       same < RBDMA_MAX_ADDRESS_UNAUTHENTICATED;
	if (room) {
		list_add_tail(&queue->unauthenticated_node,
			      &rbdma_unauthenticated);
		list_add_tail(&queue->all_node, &rbdma_queues);
	}
	spin_unlock(&rbdma_queues_lock);
	return room;
}

static void rbdma_server_queue_free(struct work_struct *work)
{
	struct rbdma_server_queue *queue =
		container_of(to_rcu_work(work), typeof(*queue), free_work);

	cancel_work_sync(&queue->reply_work);
	cancel_delayed_work_sync(&queue->work);
	if (queue->host) {
		atomic_dec(&queue->host->nr_closed_queues);
		rbdma_host_put(queue->host);
	}
	kfree(queue);
}

static void rbdma_server_queue_release(struct kref *ref)
{
	struct rbdma_server_queue *queue =
		container_of(ref, typeof(*queue), ref);

	/*
	 * Whoever added the last request to the reply list may still be
	 * queueing reply_work, inside an RCU section. So that work item is
	 * cancelled only after a grace period.
	 */
	INIT_RCU_WORK(&queue->free_work, rbdma_server_queue_free);
	queue_rcu_work(rbdma_server_wq, &queue->free_work);
}

void rbdma_server_queue_put(struct rbdma_server_queue *queue)
{
	kref_put(&queue->ref, rbdma_server_queue_release);
}

static int rbdma_server_queue_accept(struct rbdma_server_queue *queue)
{
	int err = rbdma_queue_accept(&queue->base);

	queue->setup_failed = err;
	if (!err)
		rbdma_server_queue_move(queue, RBDMA_SERVER_QUEUE_GREETING);
	return err;
}

static enum rbdma_status
rbdma_server_queue_admit(struct rbdma_server_queue *queue,
			 const struct rbdma_hello *hello, u32 length,
			 const u8 **key)
{
	struct rbdma_host *host = rbdma_host_find(hello->host);
	enum rbdma_status status;

	if (!host)
		return RBDMA_DENIED_HOST;
	*key = rbdma_host_verify(host, &queue->base, length);
	if (!*key)
		return RBDMA_DENIED_KEY;
	if (host->nr_queues >= RBDMA_MAX_HOST_QUEUES)
		return RBDMA_DENIED_LIMIT;
	status = rbdma_session_admit(host, hello->instance);
	if (status != RBDMA_OK)
		return status;

	if (!(hello->flags & RBDMA_HELLO_CANDIDATE))
		rbdma_host_used_key(host, *key);
	strscpy(host->release, hello->release, sizeof(host->release));
	queue->instance = hello->instance;
	rbdma_session_add_queue(host, queue);
	spin_lock(&rbdma_queues_lock);
	list_del_init(&queue->unauthenticated_node);
	spin_unlock(&rbdma_queues_lock);
	return RBDMA_OK;
}

static const char *rbdma_server_queue_refusal(enum rbdma_status status)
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

static int rbdma_server_queue_start(struct rbdma_server_queue *queue)
{
	/* We may send once the host's first frame has granted credits. */
	int err = rbdma_queue_start(&queue->base, 0, 0);

	if (err)
		queue->setup_failed = true;
	else
		rbdma_listener_queue_started(&queue->listener);
	return err;
}

/* Answers the hello. A refusal carries no proof, and does not name the server. */
static int rbdma_server_queue_welcome(struct rbdma_server_queue *queue)
{
	struct rbdma_queue *base = &queue->base;
	u32 length = base->greeting_length;
	struct rbdma_greeting *out = base->greeting_out;
	struct rbdma_welcome welcome = {};
	struct rbdma_hello hello;
	const u8 *key = NULL;
	int err;

	err = rbdma_hello_decode(&hello, base->greeting_in->body, length);
	if (err)
		return err;

	mutex_lock(&rbdma_server_lock);
	welcome.status = rbdma_server_queue_admit(queue, &hello, length, &key);
	if (queue->host) {
		base->features = hello.features & RBDMA_FEATURES_KNOWN;
		welcome.features = RBDMA_FEATURES_KNOWN;
		welcome.session = queue->host->session;
		welcome.term = rbdma_server_term;
		welcome.credits = RBDMA_RECV_KEPT;
		welcome.max_queues =
			min(num_online_cpus(), RBDMA_MAX_QUEUES + 0U);
		memcpy(welcome.server_id, rbdma_server_id, RBDMA_ID_SIZE);
		strscpy(welcome.release, RBDMA_VERSION, RBDMA_RELEASE_SIZE);
	}
	rbdma_welcome_encode(&out->welcome, &welcome);
	if (queue->host) {
		err = rbdma_auth_sign(&base->auth, RBDMA_SIDE_SERVER, key, out,
				      sizeof(out->welcome));
		if (!err)
			err = rbdma_queue_derive_secrets(base, key);
	}
	mutex_unlock(&rbdma_server_lock);

	rbdma_server_queue_move(queue, queue->host ?
					       RBDMA_SERVER_QUEUE_OPEN :
					       RBDMA_SERVER_QUEUE_REFUSED);
	if (!queue->host)
		rbdma_event_ratelimited(
			RBDMA_TROUBLE("host-refused", .host = hello.host),
			"refused %s at %pISc: %s", hello.host, &queue->peer,
			rbdma_server_queue_refusal(welcome.status));
	else if (!err)
		err = rbdma_server_queue_start(queue);
	return err ?: rbdma_queue_greet(base, sizeof(out->welcome));
}

/*
 * Runs a step that allocates a queue's memory. A card takes up to 256 KiB of it
 * in one piece, and on a fragmented server that needs compaction and the
 * shrinkers, which NOIO forbids. Yet reclaim may wait for this very queue, if
 * this machine has mapped one of its own exports, or if two machines have
 * mapped each other's.
 *
 * So only one queue at a time may reclaim freely. Should that one get stuck,
 * its host connects again, and the new queue goes ahead under NOIO.
 */
static int
rbdma_server_queue_set_up(struct rbdma_server_queue *queue,
			  int (*step)(struct rbdma_server_queue *queue))
{
	unsigned int noio;
	int err;

	if (!down_timeout(&rbdma_reclaim_turn, RBDMA_RECLAIM_TURN_WAIT)) {
		err = step(queue);
		up(&rbdma_reclaim_turn);
		return err;
	}
	noio = memalloc_noio_save();
	err = step(queue);
	memalloc_noio_restore(noio);
	return err;
}

static void rbdma_server_queue_tick(struct rbdma_server_queue *queue)
{
	struct rbdma_host *host = queue->host;

	queue->next_tick = jiffies + RBDMA_TICK;
	if (host && READ_ONCE(queue->base.heard))
		WRITE_ONCE(host->last_heard, jiffies);
	rbdma_queue_tick(&queue->base);
	if ((queue->state == RBDMA_SERVER_QUEUE_REFUSED ||
	     (host && READ_ONCE(host->removed))) &&
	    ++queue->last_ticks >= RBDMA_LAST_TICKS)
		rbdma_queue_fail(&queue->base, -ECONNRESET);
}

/*
 * Sends an event that says why the queue has failed. Call it after the queue is
 * stopped, because the completion that names the cause may come only during the
 * stop.
 */
static void rbdma_server_queue_report(struct rbdma_server_queue *queue)
{
	const char *host = queue->host ? queue->host->name : NULL;
	char text[RBDMA_FAULT_TEXT_SIZE];
	struct rbdma_fault fault;
	bool local;

	rbdma_fault_read(&fault, &queue->fault);
	if (fault.err == -ECONNRESET)
		return;
	local = rbdma_fault_is_local(&fault);
	/* What an unauthenticated peer does says nothing about our card. */
	if (local && (host || queue->setup_failed))
		rbdma_listener_queue_failed(&queue->listener, &fault,
					    queue->setup_failed);

	rbdma_fault_describe(&fault, "", text);
	if (fault.err == -EPROTO)
		rbdma_event_ratelimited(RBDMA_TROUBLE("bad-frame"),
					"closed a queue from %pISc: %s",
					&queue->peer, text);
	else if (__ratelimit(local ? &rbdma_card_events : &rbdma_peer_events))
		rbdma_event(RBDMA_TROUBLE("queue-failed", .host = host),
			    "a queue from %s at %pISc failed: %s",
			    host ?: "a peer", &queue->peer, text);
}

static void rbdma_server_queue_close(struct rbdma_server_queue *queue)
{
	/*
	 * This machine may have mapped one of its own exports. Reclaim must
	 * then not start writeback, which could wait for this very queue.
	 */
	unsigned int noio = memalloc_noio_save();
	struct rbdma_host *host = queue->host;

	rbdma_server_queue_move(queue, RBDMA_SERVER_QUEUE_CLOSED);
	if (host) {
		mutex_lock(&rbdma_server_lock);
		rbdma_session_del_queue(queue);
		mutex_unlock(&rbdma_server_lock);
		atomic_inc(&host->nr_closed_queues);
	}

	rbdma_reply_close(queue);
	rbdma_queue_stop(&queue->base);
	rbdma_server_queue_report(queue);
	rbdma_queue_close(&queue->base);
	/* On a dead card, only the close is sure to end the completion handler. */
	rbdma_request_free_kept(queue);
	rbdma_memory_empty_cache(&queue->chunk_cache, true);
	rbdma_queue_destroy(&queue->base);

	/* An unauthenticated queue counts until its resources are freed. */
	spin_lock(&rbdma_queues_lock);
	list_del(&queue->unauthenticated_node);
	list_del(&queue->all_node);
	spin_unlock(&rbdma_queues_lock);
	wake_up_all(&rbdma_server_wait);
	rbdma_server_queue_put(queue);
	memalloc_noio_restore(noio);
}

static void rbdma_server_queue_work(struct work_struct *work)
{
	struct rbdma_server_queue *queue =
		container_of(work, typeof(*queue), work.work);
	int length = rbdma_queue_greeting_length(&queue->base);
	int err = 0;

	if (queue->state == RBDMA_SERVER_QUEUE_CLOSED)
		return;
	if (queue->state == RBDMA_SERVER_QUEUE_REQUESTED)
		err = rbdma_server_queue_set_up(queue,
						rbdma_server_queue_accept);
	else if (queue->state == RBDMA_SERVER_QUEUE_GREETING && length >= 0)
		err = rbdma_server_queue_set_up(queue,
						rbdma_server_queue_welcome);
	if (err)
		rbdma_queue_fail(&queue->base, err);
	if (time_after_eq(jiffies, queue->next_tick))
		rbdma_server_queue_tick(queue);

	if (READ_ONCE(queue->base.error))
		rbdma_server_queue_close(queue);
	else
		queue_delayed_work(rbdma_server_wq, &queue->work,
				   max_t(long, queue->next_tick - jiffies, 1));
}

static void rbdma_server_queue_event(struct rbdma_queue *base)
{
	struct rbdma_server_queue *queue =
		container_of(base, typeof(*queue), base);

	mod_delayed_work(rbdma_server_wq, &queue->work, 0);
}

static const struct rbdma_queue_ops rbdma_server_queue_ops = {
	.capsule = rbdma_receive_capsule,
	.frame_end = rbdma_receive_frame_end,
	.event = rbdma_server_queue_event,
	.for_each_page = rbdma_reply_pages,
};

/* This is the ->new_queue of every listener's acceptor. */
struct rbdma_queue *
rbdma_server_queue_create(struct rbdma_acceptor *acceptor,
			  const struct sockaddr_storage *peer, int node,
			  const char **why)
{
	struct rbdma_server_queue *queue;

	queue = kzalloc_node(sizeof(*queue), GFP_NOIO, node);
	if (!queue) {
		*why = rbdma_queue_strerror(-ENOMEM);
		return NULL;
	}
	rbdma_queue_init(&queue->base, acceptor->endpoint.transport,
			 &rbdma_server_queue_ops, &queue->fault);
	rbdma_reply_init(queue);
	rbdma_memory_init_cache(&queue->chunk_cache);
	kref_init(&queue->ref);
	INIT_DELAYED_WORK(&queue->work, rbdma_server_queue_work);
	queue->peer = *peer;
	queue->listener = acceptor->endpoint;
	queue->next_tick = jiffies + RBDMA_TICK;
	if (rbdma_server_queue_enlist(queue))
		return &queue->base;

	rbdma_event_ratelimited(
		RBDMA_TROUBLE("host-refused"),
		"refused a queue from %pISc: too many have yet to prove a key",
		peer);
	*why = "too many queues have yet to prove a key";
	kfree(queue);
	return NULL;
}

/* The listeners must be gone, so that no queue is still being made. */
void rbdma_server_queue_close_all(void)
{
	struct rbdma_server_queue *queue;

	spin_lock(&rbdma_queues_lock);
	list_for_each_entry(queue, &rbdma_queues, all_node)
		rbdma_queue_fail(&queue->base, -ECONNRESET);
	spin_unlock(&rbdma_queues_lock);
	wait_event_idle(rbdma_server_wait, list_empty(&rbdma_queues));
}
