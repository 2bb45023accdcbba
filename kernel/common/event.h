/* SPDX-License-Identifier: GPL-2.0 */
/* What changes for the operator: one line in the log, and a netlink event. */
#ifndef RBDMA_EVENT_H
#define RBDMA_EVENT_H

#include <linux/ratelimit.h>

/* The kind is for programs, and Documentation/monitoring.rst lists them all. */
struct rbdma_event {
	const char *kind;
	bool trouble;
	const char *server, *host, *export; /* those that it is about */
};

__printf(3, 4) void rbdma_event_send(const struct rbdma_event *event,
				     const char *module, const char *fmt, ...);

/* Any context but NMI. @event is made by one of the next two. */
#define rbdma_event(event, ...) \
	rbdma_event_send(event, KBUILD_MODNAME, __VA_ARGS__)
#define RBDMA_NEWS(kind, ...) \
	(&(const struct rbdma_event){ kind, false, __VA_ARGS__ })
#define RBDMA_TROUBLE(kind, ...) \
	(&(const struct rbdma_event){ kind, true, __VA_ARGS__ })

/* For what a peer or a device can cause at will. */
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
