/* SPDX-License-Identifier: GPL-2.0 */
/*
 * An event tells the operator of a change, by one line in the log and a netlink
 * message.
 */
#ifndef RBDMA_EVENT_H
#define RBDMA_EVENT_H

#include <linux/ratelimit.h>

/* The kind is for programs, and Documentation/monitoring.rst lists them all. */
struct rbdma_event {
	const char *kind;
	bool trouble;
	/* What the event is about. Each may be NULL. */
	const char *server, *host, *export;
};

__printf(3, 4) void rbdma_event_send(const struct rbdma_event *event,
				     const char *module, const char *fmt, ...);

/*
 * Sends an event, from any context but NMI. @event is made by RBDMA_NEWS(), or
 * by RBDMA_TROUBLE() if something is wrong.
 */
#define rbdma_event(event, ...) \
	rbdma_event_send(event, KBUILD_MODNAME, __VA_ARGS__)
#define RBDMA_NEWS(kind, ...) \
	(&(const struct rbdma_event){ kind, false, __VA_ARGS__ })
#define RBDMA_TROUBLE(kind, ...) \
	(&(const struct rbdma_event){ kind, true, __VA_ARGS__ })

/* Use this for an event that a peer or a device can cause at will. */
#define rbdma_event_ratelimited(...)                                      \
	do {                                                              \
		static DEFINE_RATELIMIT_STATE(state,                      \
					      DEFAULT_RATELIMIT_INTERVAL, \
					      DEFAULT_RATELIMIT_BURST);   \
		if (__ratelimit(&state))                                  \
			rbdma_event(__VA_ARGS__);                         \
	} while (0)

int rbdma_event_init(void);
void rbdma_event_exit(void);

#endif
