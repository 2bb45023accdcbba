// SPDX-License-Identifier: GPL-2.0
/* Attributes: putting them into requests, and getting them out of replies. */
#include <netlink/genl/genl.h>
#include <stdio.h>

#include "lib/netlink/netlink.h"

static void __noreturn too_large(void)
{
	note("a request does not fit into a netlink message");
	exit(EXIT_FAILURE);
}

void put_bytes(struct nl_msg *msg, int type, const void *bytes, size_t size)
{
	if (nla_put(msg, type, (int)size, bytes))
		too_large();
}

void put_string(struct nl_msg *msg, int type, const char *text)
{
	put_bytes(msg, type, text, strlen(text) + 1);
}

void put_flag(struct nl_msg *msg, int type, bool set)
{
	if (set)
		put_bytes(msg, type, NULL, 0);
}

void put_u32(struct nl_msg *msg, int type, uint32_t value)
{
	put_bytes(msg, type, &value, sizeof(value));
}

void put_u64(struct nl_msg *msg, int type, uint64_t value)
{
	put_bytes(msg, type, &value, sizeof(value));
}

void put_address(struct nl_msg *msg, int type, const union address *address)
{
	if (address->any.sa_family)
		put_bytes(msg, type, address, address_size(address));
}

/* RDMA goes unsaid, since the loaded module may be from before the attribute. */
void put_endpoint(struct nl_msg *msg, const struct endpoint *endpoint)
{
	put_address(msg, RBDMA_A_ADDR, &endpoint->address);
	if (!endpoint_is_rdma(endpoint))
		put_u32(msg, RBDMA_A_TRANSPORT, endpoint->transport);
}

void put_timeout(struct nl_msg *msg, uint32_t ms)
{
	if (ms)
		put_u32(msg, RBDMA_A_TIMEOUT_MS, ms);
}

struct nlattr *put_nest(struct nl_msg *msg, int type)
{
	struct nlattr *nest = nla_nest_start(msg, type | NLA_F_NESTED);

	if (!nest)
		too_large();
	return nest;
}

bool has(const struct attrs *attrs, int type)
{
	return attrs && attrs->a[type];
}

static void get_bytes(const struct attrs *attrs, int type, void *bytes,
		      int size)
{
	memset(bytes, 0, size);
	if (has(attrs, type))
		nla_memcpy(bytes, attrs->a[type], size);
}

const char *get_string(const struct attrs *attrs, int type)
{
	const char *text;

	if (!has(attrs, type))
		return "";
	text = nla_data(attrs->a[type]);
	return memchr(text, '\0', nla_len(attrs->a[type])) ? text : "";
}

uint32_t get_u32(const struct attrs *attrs, int type)
{
	uint32_t value;

	get_bytes(attrs, type, &value, sizeof(value));
	return value;
}

uint64_t get_u64(const struct attrs *attrs, int type)
{
	uint64_t value;

	get_bytes(attrs, type, &value, sizeof(value));
	return value;
}

struct id get_id(const struct attrs *attrs, int type)
{
	struct id id;

	get_bytes(attrs, type, &id, sizeof(id));
	return id;
}

union address get_address(const struct attrs *attrs, int type)
{
	union address address;

	get_bytes(attrs, type, &address, sizeof(address));
	return address;
}

struct endpoint get_endpoint(const struct attrs *attrs)
{
	return (struct endpoint){ get_u32(attrs, RBDMA_A_TRANSPORT),
				  get_address(attrs, RBDMA_A_ADDR) };
}

static void attrs_parse(struct attrs *attrs, struct nlattr *first, int length)
{
	attrs->first = first;
	attrs->length = length;
	nla_parse(attrs->a, RBDMA_A_MAX, first, length, NULL);
}

bool get_nest(const struct attrs *attrs, int type, int n, struct attrs *nest)
{
	struct nlattr *attr;
	int left;

	memset(nest, 0, sizeof(*nest));
	if (!attrs)
		return false;
	nla_for_each_attr(attr, attrs->first, attrs->length, left) {
		if (nla_type(attr) == type && !n--) {
			attrs_parse(nest, nla_data(attr), nla_len(attr));
			return true;
		}
	}
	return false;
}

static struct text export_key(const char *server, const char *export)
{
	struct text key;

	snprintf(key.s, sizeof(key.s), "%s/%s", server, export);
	return key;
}

void replies_add(struct replies *replies, const struct nlmsghdr *header)
{
	struct nlmsghdr *copy = must(malloc(header->nlmsg_len));
	size_t i = replies->count++;
	const char *server, *export;

	memcpy(copy, header, header->nlmsg_len);
	replies->message = grow(replies->message, i, sizeof(struct nlmsghdr *));
	replies->item = grow(replies->item, i, sizeof(*replies->item));
	replies->message[i] = copy;
	attrs_parse(&replies->item[i], nlmsg_attrdata(copy, GENL_HDRLEN),
		    nlmsg_attrlen(copy, GENL_HDRLEN));
	server = get_string(&replies->item[i], RBDMA_A_SERVER);
	export = get_string(&replies->item[i], RBDMA_A_EXPORT);
	if (!*export)
		return;
	lookup_add(&replies->exports, export_key("", export).s, (int64_t)i);
	if (*server)
		lookup_add(&replies->exports, export_key(server, export).s,
			   (int64_t)i);
}

void replies_free(struct replies *replies)
{
	for (size_t i = 0; i < replies->count; i++)
		free(replies->message[i]);
	free(replies->message);
	free(replies->item);
	lookup_free(&replies->exports);
	*replies = (struct replies){};
}

/* There can be thousands of exports and disks, but few of anything else. */
static const struct attrs *find_export(const struct replies *replies,
				       const char *server, const char *export)
{
	int64_t at =
		lookup_find(&replies->exports, export_key(server, export).s);

	return at < 0 ? NULL : &replies->item[at];
}

const struct attrs *replies_find(const struct replies *replies, int type,
				 const char *name)
{
	if (type == RBDMA_A_EXPORT)
		return find_export(replies, "", name);
	for (size_t i = 0; i < replies->count; i++)
		if (streq(get_string(&replies->item[i], type), name))
			return &replies->item[i];
	return NULL;
}

const struct attrs *replies_find_endpoint(const struct replies *replies,
					  const struct endpoint *endpoint)
{
	for (size_t i = 0; i < replies->count; i++) {
		struct endpoint other = get_endpoint(&replies->item[i]);

		if (endpoint_equal(&other, endpoint))
			return &replies->item[i];
	}
	return NULL;
}

const struct attrs *replies_find_disk(const struct replies *replies,
				      const struct disk_name *name)
{
	return find_export(replies, name->server, name->export);
}
