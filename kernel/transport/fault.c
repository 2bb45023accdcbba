// SPDX-License-Identifier: GPL-2.0
/* Keeps the cause of a failure apart from its effects, and puts it in words. */
#include <linux/err.h>
#include <linux/export.h>
#include <linux/kernel.h>
#include <linux/ktime.h>
#include <linux/spinlock.h>

#include "transport/fault.h"

/* How long a path or a listener that works again still shows its failure. */
#define RBDMA_FAULT_RECENT_SECONDS 600

/*
 * Failures are rare, so one lock guards all shared faults. No other lock is
 * taken under it.
 */
static DEFINE_SPINLOCK(rbdma_fault_lock);

const char *rbdma_queue_strerror(int err)
{
	switch (err) {
	case -ETIMEDOUT:
		return "the peer does not answer";
	case -ECONNREFUSED:
		return "nothing accepts connections at that address";
	case -ECONNABORTED:
		return "the connection was rejected";
	case -ECONNRESET:
		return "the connection was closed";
	case -EHOSTUNREACH:
		return "no RDMA device reaches that address";
	case -EADDRNOTAVAIL:
		return "the local address is on no RDMA device";
	case -ENETRESET:
		return "the local address has moved to another port";
	case -EADDRINUSE:
		return "the address is in use";
	case -ENODEV:
		return "the RDMA device is absent";
	case -EOPNOTSUPP:
		return "the card lacks MEM_MGT_EXTENSIONS; update its firmware";
	case -EMEDIUMTYPE:
		return "the card does not support this kernel's page size";
	case -E2BIG:
		return "the handshake passed and a full frame did not; check the MTU";
	case -EPROTO:
		return "the peer broke the protocol";
	case -ENOMEM:
		return "out of memory";
	case -EIO:
		return "the RDMA device reported an error";
	/* Only TCP has these. */
	case -ENETUNREACH:
		return "the network does not reach that address";
	case -ENXIO:
		return "no interface has the local address";
	case -EPROTOTYPE:
		return "one end is set to encrypted TCP and the other to plain";
	case -ENOPKG:
		return "this kernel cannot encrypt a socket";
	case -EBADMSG:
		return "encrypted data was changed on its way";
	case -EKEYEXPIRED:
		return "it connects anew, for fresh encryption keys";
	case -ENOTSOCK:
		return "the socket reported an error";
	default:
		return "the RDMA transport failed";
	}
}
EXPORT_SYMBOL_GPL(rbdma_queue_strerror);

/* Fills in a fault that happened just now, and returns @err. */
int rbdma_fault_set(struct rbdma_fault *fault, int err, const char *fmt, ...)
{
	va_list args;

	fault->err = err;
	fault->at = ktime_get_seconds();
	va_start(args, fmt);
	vsnprintf(fault->detail, sizeof(fault->detail), fmt, args);
	va_end(args);
	return err;
}
EXPORT_SYMBOL_GPL(rbdma_fault_set);

/* Whether it came from this machine's card or memory, and not from the peer. */
bool rbdma_fault_is_local(const struct rbdma_fault *fault)
{
	return fault->err == -EIO || fault->err == -ENOMEM ||
	       fault->err == -EOPNOTSUPP || fault->err == -EMEDIUMTYPE ||
	       fault->err == -ECOMM || fault->err == -ENOPKG;
}
EXPORT_SYMBOL_GPL(rbdma_fault_is_local);

/*
 * The first failure is the cause, and the later ones are its effects. There is
 * one exception. When a card fails a queue pair, the flushed receives or the
 * peer's disconnect can overtake the completion or event that says why. So a
 * closed connection gives way to whatever is reported next.
 */
void rbdma_fault_merge(struct rbdma_fault *shared,
		       const struct rbdma_fault *fault)
{
	unsigned long flags;

	spin_lock_irqsave(&rbdma_fault_lock, flags);
	if (!shared->err ||
	    (shared->err == -ECONNRESET && fault->err != -ECONNRESET))
		*shared = *fault;
	spin_unlock_irqrestore(&rbdma_fault_lock, flags);
}
EXPORT_SYMBOL_GPL(rbdma_fault_merge);

/*
 * Changes the class of a fault and keeps its detail. An owner calls this when
 * it knows more about the cause than the transport does.
 */
void rbdma_fault_reclassify(struct rbdma_fault *shared, int err)
{
	unsigned long flags;

	spin_lock_irqsave(&rbdma_fault_lock, flags);
	shared->err = err;
	spin_unlock_irqrestore(&rbdma_fault_lock, flags);
}
EXPORT_SYMBOL_GPL(rbdma_fault_reclassify);

void rbdma_fault_read(struct rbdma_fault *fault,
		      const struct rbdma_fault *shared)
{
	unsigned long flags;

	spin_lock_irqsave(&rbdma_fault_lock, flags);
	*fault = *shared;
	spin_unlock_irqrestore(&rbdma_fault_lock, flags);
}
EXPORT_SYMBOL_GPL(rbdma_fault_read);

const char *rbdma_fault_describe(const struct rbdma_fault *fault,
				 const char *prefix, char *text)
{
	const char *class = rbdma_queue_strerror(fault->err);

	if (fault->detail[0])
		snprintf(text, RBDMA_FAULT_TEXT_SIZE, "%s%s (%s)", prefix,
			 class, fault->detail);
	else
		snprintf(text, RBDMA_FAULT_TEXT_SIZE, "%s%s", prefix, class);
	return text;
}
EXPORT_SYMBOL_GPL(rbdma_fault_describe);

/*
 * A path reconnects in a tenth of a second, which is too soon for anyone to see
 * why it was down. The text is empty unless @fault is recent.
 */
const char *rbdma_fault_describe_recent(const struct rbdma_fault *fault,
					char *text)
{
	text[0] = '\0';
	if (!fault->err ||
	    ktime_get_seconds() - fault->at > RBDMA_FAULT_RECENT_SECONDS)
		return text;
	return rbdma_fault_describe(fault, "a queue failed recently: ", text);
}
EXPORT_SYMBOL_GPL(rbdma_fault_describe_recent);
