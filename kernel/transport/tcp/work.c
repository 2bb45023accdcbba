// SPDX-License-Identifier: GPL-2.0
/* The work item that serves a socket, and what makes it run. */
#include <linux/poll.h>
#include <linux/sched/mm.h>
#include <net/sock.h>

#include "compat.h"
#include "transport/tcp/tcp.h"

#define RBDMA_TCP_RETRY (HZ / 20)

/*
 * It has the same pool of threads as the server's workers, so passing a request
 * from one to the other is no task switch.
 */
static struct workqueue_struct *rbdma_tcp_wq;

/* This may be called from any context. */
void rbdma_tcp_schedule(struct rbdma_tcp_queue *tq)
{
	int cpu = READ_ONCE(tq->cpu);

	queue_work_on(cpu_online(cpu) ? cpu : WORK_CPU_UNBOUND, rbdma_tcp_wq,
		      &tq->work);
}

/* There is something new to send. */
void rbdma_tcp_kick(struct rbdma_tcp_queue *tq)
{
	/* The work item ends with sending, so it will find this by itself. */
	if (current_work() == &tq->work)
		return;
	/* A request's data and its submitter's wakeup then stay on one CPU. */
	if (rbdma_tcp_is_host(tq))
		WRITE_ONCE(tq->cpu, raw_smp_processor_id());
	rbdma_tcp_schedule(tq);
}

/*
 * A socket that is full wakes us when it has room again. One that could not
 * allocate memory gives the same error, but no wakeup. The record layer may hide that
 * error, and then keeps the record until the next send, at worst a keepalive.
 */
void rbdma_tcp_retry_soon(struct rbdma_tcp_queue *tq)
{
	if (!timer_pending(&tq->retry))
		mod_timer(&tq->retry, jiffies + RBDMA_TCP_RETRY);
}

static void rbdma_tcp_retry(struct timer_list *timer)
{
	rbdma_tcp_schedule(container_of(timer, struct rbdma_tcp_queue, retry));
}

/* Has the work item see whether there is something to receive. */
void rbdma_tcp_look(struct rbdma_tcp_queue *tq)
{
	/* This pairs with the exchange in rbdma_tcp_read(). */
	atomic_set_release(&tq->readable, true);
	rbdma_tcp_schedule(tq);
}

/*
 * We wait on the socket as poll() does. The record layer replaces the socket's own
 * callbacks, and it wakes the same wait queue once a record is whole.
 */
static int rbdma_tcp_wake(struct wait_queue_entry *wait, unsigned int mode,
			  int sync, void *key)
{
	struct rbdma_tcp_queue *tq = container_of(wait, typeof(*tq), wait);

	if (key_to_poll(key) & EPOLLOUT)
		rbdma_tcp_schedule(tq);
	else
		rbdma_tcp_look(tq);
	return 0;
}

/* Each half does a bounded share, so that a busy socket lets others have the CPU. */
static void rbdma_tcp_work(struct work_struct *work)
{
	struct rbdma_tcp_queue *tq = container_of(work, typeof(*tq), work);
	unsigned int noio;
	bool more;

	if (READ_ONCE(tq->queue->error))
		return;

	noio = memalloc_noio_save();
	more = rbdma_tcp_receive(tq);
	/* This pairs with the release in rbdma_tcp_let_frames_flow(). */
	if (smp_load_acquire(&tq->open)) {
		rbdma_tcp_region_reap(tq);
		more |= rbdma_tcp_send(tq);
		rbdma_tcp_tls_check_wear(tq);
	}
	memalloc_noio_restore(noio);
	if (more)
		rbdma_tcp_schedule(tq);
}

void rbdma_tcp_init_work(struct rbdma_tcp_queue *tq)
{
	static atomic_t next_cpu;

	INIT_WORK(&tq->work, rbdma_tcp_work);
	timer_setup(&tq->retry, rbdma_tcp_retry, 0);
	init_waitqueue_func_entry(&tq->wait, rbdma_tcp_wake);
	INIT_LIST_HEAD(&tq->wait.entry);
	/*
	 * A NIC may have one interrupt for all sockets, and one CPU could not
	 * encrypt for them all.
	 */
	tq->cpu = cpumask_local_spread(atomic_inc_return(&next_cpu),
				       NUMA_NO_NODE);
}

/* From here on the work item receives. */
void rbdma_tcp_watch(struct rbdma_tcp_queue *tq)
{
	add_wait_queue(&tq->sock->wq.wait, &tq->wait);
	rbdma_tcp_look(tq);
}

/* The queue has an error, so the work item does nothing if it runs again. */
void rbdma_tcp_unwatch(struct rbdma_tcp_queue *tq)
{
	if (!list_empty(&tq->wait.entry))
		remove_wait_queue(&tq->sock->wq.wait, &tq->wait);
	INIT_LIST_HEAD(&tq->wait.entry);
	cancel_work_sync(&tq->work);
	timer_delete_sync(&tq->retry);
}

int rbdma_tcp_init(void)
{
	rbdma_tcp_wq = alloc_workqueue("rbdma_tcp",
				       WQ_PERCPU | WQ_HIGHPRI | WQ_MEM_RECLAIM,
				       WQ_MAX_ACTIVE);
	return rbdma_tcp_wq ? 0 : -ENOMEM;
}

void rbdma_tcp_exit(void)
{
	rbdma_tcp_pin_exit();
	destroy_workqueue(rbdma_tcp_wq);
}
