// SPDX-License-Identifier: GPL-2.0
/*
 * A pin tells when the network stack has let go of pages that were sent without a
 * copy. Each packet that points to them holds a reference to the pin, whether it
 * waits for its ACK, is being retransmitted, or is in the ring of a NIC.
 *
 * A NIC that hangs can hold a packet for any length of time. So a pin may outlive
 * its queue, and then frees itself.
 */
#include <linux/skbuff.h>
#include <linux/slab.h>

#include "compat.h"
#include "transport/tcp/tcp.h"

struct rbdma_tcp_pin {
	struct ubuf_info ubuf;
	/*
	 * The queue that has put its own reference, and waits for the others. It
	 * will free the pin. rbdma_tcp_pin_lock guards these two.
	 */
	struct rbdma_tcp_queue *waiter;
	bool released;
};

/*
 * As a rule the packets are gone before the reply comes, and then nobody takes
 * this lock. So one serves all pins.
 */
static DEFINE_SPINLOCK(rbdma_tcp_pin_lock);
static DECLARE_WAIT_QUEUE_HEAD(rbdma_tcp_pin_wait);
/* The pins that no queue will free. The same lock guards this. */
static unsigned int rbdma_tcp_stray_pins;

/* The network stack calls this, from any context, to put a reference. */
static void rbdma_tcp_pin_complete(struct sk_buff *skb, struct ubuf_info *ubuf,
				   bool uncopied)
{
	struct rbdma_tcp_pin *pin = container_of(ubuf, typeof(*pin), ubuf);
	unsigned long flags;

	if (!refcount_dec_and_test(&ubuf->refcnt))
		return;

	spin_lock_irqsave(&rbdma_tcp_pin_lock, flags);
	if (pin->waiter) {
		WRITE_ONCE(pin->released, true);
		rbdma_tcp_schedule(pin->waiter);
	} else {
		kfree(pin);
		WRITE_ONCE(rbdma_tcp_stray_pins, rbdma_tcp_stray_pins - 1);
	}
	wake_up_all(&rbdma_tcp_pin_wait);
	spin_unlock_irqrestore(&rbdma_tcp_pin_lock, flags);
}

/* Returns NULL if memory is short. The caller then lets the socket copy. */
struct rbdma_tcp_pin *rbdma_tcp_pin_alloc(void)
{
	struct rbdma_tcp_pin *pin =
		kzalloc(sizeof(*pin), GFP_NOWAIT | __GFP_NOWARN);

	if (!pin)
		return NULL;
	rbdma_compat_set_ubuf_callback(&pin->ubuf, rbdma_tcp_pin_complete);
	pin->ubuf.flags = SKBFL_ZEROCOPY_FRAG | SKBFL_DONT_ORPHAN;
	refcount_set(&pin->ubuf.refcnt, 1);
	return pin;
}

/* Has the socket send @msg from its own pages, under @pin. */
void rbdma_tcp_pin_use(struct rbdma_tcp_pin *pin, struct msghdr *msg)
{
	msg->msg_flags |= MSG_ZEROCOPY;
	msg->msg_ubuf = &pin->ubuf;
}

/* Gives up a pin whose end is of no interest. */
void rbdma_tcp_pin_put(struct rbdma_tcp_pin *pin)
{
	spin_lock_irq(&rbdma_tcp_pin_lock);
	WRITE_ONCE(rbdma_tcp_stray_pins, rbdma_tcp_stray_pins + 1);
	spin_unlock_irq(&rbdma_tcp_pin_lock);
	rbdma_tcp_pin_complete(NULL, &pin->ubuf, true);
}

/*
 * Frees @pin and returns true, if no packet holds it. Otherwise @tq's work item
 * is scheduled when the last one has gone, and calls this again.
 */
bool rbdma_tcp_pin_end(struct rbdma_tcp_pin *pin, struct rbdma_tcp_queue *tq)
{
	bool released;

	if (!pin->waiter) {
		/* The decrement orders this before the last packet's look at it. */
		pin->waiter = tq;
		released = refcount_dec_and_test(&pin->ubuf.refcnt);
	} else {
		spin_lock_irq(&rbdma_tcp_pin_lock);
		released = pin->released;
		spin_unlock_irq(&rbdma_tcp_pin_lock);
	}
	if (released)
		kfree(pin);
	return released;
}

/* After rbdma_tcp_pin_end() has failed, waits for the pin until @deadline. */
void rbdma_tcp_pin_abandon(struct rbdma_tcp_pin *pin, unsigned long deadline)
{
	wait_event_idle_timeout(rbdma_tcp_pin_wait, READ_ONCE(pin->released),
				max_t(long, deadline - jiffies, 0));

	spin_lock_irq(&rbdma_tcp_pin_lock);
	if (pin->released) {
		kfree(pin);
	} else {
		pin->waiter = NULL;
		WRITE_ONCE(rbdma_tcp_stray_pins, rbdma_tcp_stray_pins + 1);
	}
	spin_unlock_irq(&rbdma_tcp_pin_lock);
}

/* A packet that holds a pin will call this module, which has to stay for that. */
void rbdma_tcp_pin_exit(void)
{
	wait_event_idle(rbdma_tcp_pin_wait, !READ_ONCE(rbdma_tcp_stray_pins));
	/* The last callback may still be running, with interrupts off. */
	synchronize_rcu();
}
