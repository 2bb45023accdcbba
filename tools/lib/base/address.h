/* SPDX-License-Identifier: GPL-2.0 */
/* Numeric IP addresses. Only rbdma/resolve.c looks names up. */
#ifndef RBDMA_LIB_ADDRESS_H
#define RBDMA_LIB_ADDRESS_H

#include <netinet/in.h>

#include "lib/base/value.h"

/* Unused bytes are zero. The family is AF_UNSPEC where there is no address. */
union address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

struct path {
	union address source;
	union address destination;
	uint32_t priority;
	enum soft soft;
};

struct listener {
	union address address;
	enum soft soft;
};

/*
 * Parses ADDR, ADDR:PORT or [ADDR]:PORT. ADDR may end in a prefix length, such
 * as /24.
 */
int address_parse(const char *text, union address *address);
/* The text has no port if the port is 0. */
struct text address_text(const union address *address);
struct text address_host_text(const union address *address);
socklen_t address_size(const union address *address);
bool address_equal(const union address *a, const union address *b);
bool address_is_wildcard(const union address *address);
bool address_is_link_local(const union address *address);

/*
 * Parses [SRC,]DST, the two addresses that identify a path. Its other fields
 * are left alone.
 */
int path_parse(const char *text, struct path *path);
struct text path_text(const struct path *path);
bool path_equal(const struct path *a, const struct path *b);

/*
 * These two read and write a config file's [SRC,]DST [priority N] [soft KIND].
 */
int path_line_parse(const char *text, struct path *path);
char *path_line(const struct path *path);
/* These two read and write a config file's ADDR [soft KIND]. */
int listener_line_parse(const char *text, struct listener *listener);
char *listener_line(const struct listener *listener);
int listener_check(const struct listener *listener);

#endif /* RBDMA_LIB_ADDRESS_H */
