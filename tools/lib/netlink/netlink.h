/* SPDX-License-Identifier: GPL-2.0 */
/* Requests to the two generic netlink families, and their replies. */
#ifndef RBDMA_LIB_NETLINK_H
#define RBDMA_LIB_NETLINK_H

#include <netlink/attr.h>
#include <netlink/msg.h>

#include "lib/base/address.h"
#include "lib/base/lookup.h"

struct netlink {
	struct nl_sock *socket;
	int family; /* a module that is loaded again gets another number */
	int group;
};

struct attrs {
	struct nlattr *a[RBDMA_A_MAX + 1];
	struct nlattr *first; /* for attributes that repeat */
	int length;
};

struct replies {
	struct attrs *item;
	size_t count;
	struct nlmsghdr **message; /* what the items point into */
	struct lookup exports; /* the items that name one, by SERVER/EXPORT */
};

#define DECLARE_NETLINK(name) struct netlink name __cleanup(netlink_close) = {}
#define DECLARE_REPLIES(name) struct replies name __cleanup(replies_free) = {}

/*
 * A family has its module's name. Fails with ENOPKG if that is not loaded, and
 * with EPERM in a network namespace other than the first.
 */
int netlink_open(struct netlink *nl, const char *family);
int netlink_open_loading(struct netlink *nl, const char *family);
/* Succeeds with @nl closed if the module is not loaded. */
int netlink_open_if_loaded(struct netlink *nl, const char *family);
/* For another protocol than generic netlink. Its replies have only ->message. */
int netlink_open_protocol(struct netlink *nl, int protocol);
/*
 * Subscribes @nl to the kernel's events. Call it now and then, since a
 * subscription ends when the module is unloaded.
 */
int netlink_follow_events(struct netlink *nl);
void netlink_close(struct netlink *nl);

struct nl_msg *netlink_message(const struct netlink *nl, int cmd);
/* These two free @msg. @replies may be NULL. The error is the kernel's own. */
int netlink_call(struct netlink *nl, struct nl_msg *msg,
		 struct replies *replies);
int netlink_send(struct netlink *nl, struct nl_msg *msg);
/* As netlink_call(), for a @msg that has been given @endpoint. */
int netlink_call_endpoint(struct netlink *nl, struct nl_msg *msg,
			  const struct endpoint *endpoint);
/* Sends a KEY_CHECK that lacks only @key, and frees it. */
int netlink_check_key(struct netlink *nl, struct nl_msg *msg,
		      const struct key *key, bool *same);
/* A socket that is not open dumps nothing. */
int netlink_dump(struct netlink *nl, int cmd, struct replies *replies);
/*
 * Takes the @cmd messages that the kernel has sent unasked, without waiting.
 * Returns false if there were more than the socket could hold.
 */
bool netlink_collect(struct netlink *nl, int cmd, struct replies *replies);

const struct attrs *replies_find(const struct replies *replies, int type,
				 const char *name);
const struct attrs *replies_find_endpoint(const struct replies *replies,
					  const struct endpoint *endpoint);
const struct attrs *replies_find_disk(const struct replies *replies,
				      const struct disk_name *name);
void replies_add(struct replies *replies, const struct nlmsghdr *header);
void replies_free(struct replies *replies);

void put_bytes(struct nl_msg *msg, int type, const void *bytes, size_t size);
void put_string(struct nl_msg *msg, int type, const char *text);
void put_flag(struct nl_msg *msg, int type, bool set);
void put_u32(struct nl_msg *msg, int type, uint32_t value);
void put_u64(struct nl_msg *msg, int type, uint64_t value);
void put_address(struct nl_msg *msg, int type, const union address *address);
void put_endpoint(struct nl_msg *msg, const struct endpoint *endpoint);
/* 0 leaves the wait to the kernel's default. */
void put_timeout(struct nl_msg *msg, uint32_t ms);
struct nlattr *put_nest(struct nl_msg *msg, int type);

/* What is absent reads as zero or empty, and so does all of a NULL @attrs. */
bool has(const struct attrs *attrs, int type);
const char *get_string(const struct attrs *attrs, int type);
uint32_t get_u32(const struct attrs *attrs, int type);
uint64_t get_u64(const struct attrs *attrs, int type);
struct id get_id(const struct attrs *attrs, int type);
union address get_address(const struct attrs *attrs, int type);
struct endpoint get_endpoint(const struct attrs *attrs);
/* Fills @nest from the @n-th attribute of this type, if there are so many. */
bool get_nest(const struct attrs *attrs, int type, int n, struct attrs *nest);

#endif /* RBDMA_LIB_NETLINK_H */
