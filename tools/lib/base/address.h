/* SPDX-License-Identifier: GPL-2.0 */
/* Numeric IP addresses. Only rbdma/resolve.c looks names up. */
#ifndef RBDMA_LIB_ADDRESS_H
#define RBDMA_LIB_ADDRESS_H

#include <limits.h>
#include <netinet/in.h>

#include "lib/base/value.h"

/* Unused bytes are zero. The family is AF_UNSPEC where there is no address. */
union address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

/* Where a server listens, and so where a path leads. */
struct endpoint {
	enum rbdma_transport_id transport;
	union address address;
};

/*
 * In a failover pair, the host name of the machine that has an address. It is "" for
 * the addresses of the first machine, and for a server that is only one machine.
 */
struct machine {
	char name[HOST_NAME_MAX + 1];
};

struct path {
	union address source;
	struct endpoint destination;
	uint32_t priority;
	enum soft soft;
	struct machine machine;
};

struct listener {
	struct endpoint endpoint;
	enum soft soft;
	struct machine machine;
};

/* The text has no port if the port is 0. */
struct text address_text(const union address *address);
struct text address_host_text(const union address *address);
socklen_t address_size(const union address *address);
bool address_equal(const union address *a, const union address *b);
bool address_is_wildcard(const union address *address);
bool address_is_link_local(const union address *address);

/* It drops the domain, and makes the letters small. */
int machine_parse(const char *text, struct machine *machine);
struct machine this_machine(void);

static inline bool machine_equal(const struct machine *a,
				 const struct machine *b)
{
	return streq(a->name, b->name);
}

/* Returns "rdma", "tcp" or "tcp-plain". */
const char *transport_name(enum rbdma_transport_id transport);

/* Returns the length of the TRANSPORT:// that @text begins with, or 0. */
size_t scheme_length(const char *text);
/*
 * Parses ADDR, ADDR:PORT or [ADDR]:PORT, which may follow a TRANSPORT://. Without
 * that the transport is RDMA. ADDR may end in a prefix length, such as /24.
 */
int endpoint_parse(const char *text, struct endpoint *endpoint);
/* Likewise, but @text has no TRANSPORT://. */
int endpoint_parse_as(const char *text, enum rbdma_transport_id transport,
		      struct endpoint *endpoint);
typedef bool endpoint_test_fn(const void *arg, const struct endpoint *endpoint);

/*
 * For a @text that names no transport, counts those for which @has is true, and sets
 * @endpoint to the first. A @text that names one counts as 1, and changes nothing.
 */
size_t endpoint_infer(const char *text, struct endpoint *endpoint,
		      endpoint_test_fn *has, const void *arg);
/* Sets the error for a @text that has counted as several. */
int endpoint_is_ambiguous(const char *text);
struct text endpoint_text(const struct endpoint *endpoint);
bool endpoint_equal(const struct endpoint *a, const struct endpoint *b);

static inline bool endpoint_is_rdma(const struct endpoint *endpoint)
{
	return endpoint->transport == RBDMA_TRANSPORT_RDMA;
}

/*
 * Parses [SRC,]DST, the two addresses that identify a path. Its other fields
 * are left alone.
 */
int path_parse(const char *text, struct path *path);
/* Returns the DST of such a text. */
const char *path_destination_part(const char *text);
struct text path_text(const struct path *path);
bool path_equal(const struct path *a, const struct path *b);
int path_check(const struct path *path);

/*
 * These two read and write a config file's [SRC,]DST [priority N] [soft KIND]
 * [on MACHINE].
 */
int path_line_parse(const char *text, struct path *path);
char *path_line(const struct path *path);
/* These two read and write a config file's ADDR [soft KIND] [on MACHINE]. */
int listener_line_parse(const char *text, struct listener *listener);
char *listener_line(const struct listener *listener);
int listener_check(const struct listener *listener);

#endif /* RBDMA_LIB_ADDRESS_H */
