// SPDX-License-Identifier: GPL-2.0
#include <arpa/inet.h>
#include <ctype.h>
#include <stdio.h>
#include <strings.h>
#include <unistd.h>

#include "lib/base/address.h"

/*
 * Splits @text in place into address and *@port. Returns the address, or NULL
 * if @text is malformed.
 */
static char *split_port(char *text, char **port)
{
	char *end = strchr(text, ']');

	*port = NULL;
	if (*text == '[') {
		if (!end || (end[1] && end[1] != ':'))
			return NULL;
		if (end[1])
			*port = end + 2;
		*end = '\0';
		return text + 1;
	}
	end = strchr(text, ':');
	if (end && end == strrchr(text, ':')) {
		*end = '\0';
		*port = end + 1;
	}
	return text;
}

/* An interface's address may carry its prefix length, as "ip" prints it. */
static int check_prefix(const char *text, const char *prefix,
			const union address *address)
{
	bool v6 = address->any.sa_family == AF_INET6;
	const uint8_t *bytes = v6 ? address->v6.sin6_addr.s6_addr :
				    (const uint8_t *)&address->v4.sin_addr;
	uint32_t bits = v6 ? 128 : 32, length;

	if (number_parse(prefix, bits, &length))
		return fail(EINVAL,
			    "the prefix length of %s is not from 0 to %u", text,
			    bits);
	/* A point-to-point subnet of two uses both of its addresses. */
	if (length >= bits - 1)
		return 0;
	for (uint32_t bit = length; bit < bits; bit++)
		if (bytes[bit / 8] & 0x80 >> bit % 8)
			return 0;
	error_set("%s is a network, not an address", text);
	error_hint("Give one that 'ip -brief address' lists.");
	return -EINVAL;
}

static int parse_with_port(const char *text, uint32_t port,
			   union address *address)
{
	char *copy __autofree = format("%s", text);
	char *port_text;
	char *prefix = split_port(copy, &port_text);
	const char *ip = strsep(&prefix, "/");

	memset(address, 0, sizeof(*address));
	if (ip && inet_pton(AF_INET, ip, &address->v4.sin_addr) == 1) {
		address->any.sa_family = AF_INET;
	} else if (ip && inet_pton(AF_INET6, ip, &address->v6.sin6_addr) == 1) {
		address->any.sa_family = AF_INET6;
	} else {
		error_set("'%s' is not an IP address", text);
		error_hint(
			"Write it as 192.0.2.1, 192.0.2.1:7471, 2001:db8::1 or [2001:db8::1]:7471.");
		if (ip && isalpha((unsigned char)*ip) && !strchr(ip, ':'))
			error_hint(
				"A file takes no host name, since storage starts before DNS. 'getent hosts NAME' prints the address.");
		return -EINVAL;
	}
	if (prefix && check_prefix(text, prefix, address))
		return -EINVAL;
	if (address_is_link_local(address))
		return fail(EINVAL, "%s is link-local, which is not supported",
			    text);
	if (port_text && !port)
		return fail(EINVAL, "the source address %s takes no port",
			    text);
	if (port_text && (number_parse(port_text, UINT16_MAX, &port) || !port))
		return fail(EINVAL, "the port of %s is not from 1 to 65535",
			    text);
	/* Both families keep the port in the same place. */
	address->v4.sin_port = htons(port);
	return 0;
}

struct text address_text(const union address *address)
{
	unsigned int port = ntohs(address->v4.sin_port);
	bool v6 = address->any.sa_family == AF_INET6;
	char ip[INET6_ADDRSTRLEN] = "";
	struct text text;

	if (v6)
		inet_ntop(AF_INET6, &address->v6.sin6_addr, ip, sizeof(ip));
	else
		inet_ntop(AF_INET, &address->v4.sin_addr, ip, sizeof(ip));
	if (port)
		sprintf(text.s, v6 ? "[%s]:%u" : "%s:%u", ip, port);
	else
		sprintf(text.s, "%s", ip);
	return text;
}

struct text address_host_text(const union address *address)
{
	union address bare = *address;

	bare.v4.sin_port = 0;
	return address_text(&bare);
}

socklen_t address_size(const union address *address)
{
	return address->any.sa_family == AF_INET6 ? sizeof(address->v6) :
						    sizeof(address->v4);
}

bool address_equal(const union address *a, const union address *b)
{
	return a->any.sa_family == b->any.sa_family &&
	       streq(address_text(a).s, address_text(b).s);
}

bool address_is_wildcard(const union address *address)
{
	if (address->any.sa_family == AF_INET6)
		return IN6_IS_ADDR_UNSPECIFIED(&address->v6.sin6_addr);
	return !address->v4.sin_addr.s_addr;
}

bool address_is_link_local(const union address *address)
{
	return address->any.sa_family == AF_INET6 &&
	       IN6_IS_ADDR_LINKLOCAL(&address->v6.sin6_addr);
}

static const struct {
	const char *name;
	uint32_t port;
} transports[] = {
	[RBDMA_TRANSPORT_RDMA] = { "rdma", RBDMA_DEFAULT_PORT },
	[RBDMA_TRANSPORT_TCP] = { "tcp", RBDMA_DEFAULT_TCP_PORT },
	[RBDMA_TRANSPORT_TCP_PLAIN] = { "tcp-plain",
					RBDMA_DEFAULT_TCP_PLAIN_PORT },
};

#define TRANSPORT_COUNT (sizeof(transports) / sizeof(*transports))
#define SCHEME_END "://"

/* The loaded module may be of a later release. */
const char *transport_name(enum rbdma_transport_id transport)
{
	return transport < TRANSPORT_COUNT ? transports[transport].name :
					     "unknown";
}

size_t scheme_length(const char *text)
{
	size_t length = strcspn(text, ":, ");

	return starts_with(text + length, SCHEME_END) ?
		       length + strlen(SCHEME_END) :
		       0;
}

int endpoint_parse_as(const char *text, enum rbdma_transport_id transport,
		      struct endpoint *endpoint)
{
	endpoint->transport = transport;
	return parse_with_port(text, transports[transport].port,
			       &endpoint->address);
}

int endpoint_parse(const char *text, struct endpoint *endpoint)
{
	char *name __autofree = format("%.*s", (int)strcspn(text, ":"), text);
	size_t length = scheme_length(text);

	if (!length)
		return endpoint_parse_as(text, RBDMA_TRANSPORT_RDMA, endpoint);
	for (size_t i = 0; i < TRANSPORT_COUNT; i++)
		if (!strcasecmp(name, transports[i].name))
			return endpoint_parse_as(text + length, i, endpoint);
	error_set("'%.40s' is not a transport", name);
	error_hint(
		"Write rdma://, tcp:// (encrypted) or tcp-plain:// (not encrypted).");
	return -EINVAL;
}

size_t endpoint_infer(const char *text, struct endpoint *endpoint,
		      endpoint_test_fn *has, const void *arg)
{
	struct endpoint each;
	size_t count = 0;

	if (scheme_length(text))
		return 1;
	for (size_t i = 0; i < TRANSPORT_COUNT; i++)
		if (!endpoint_parse_as(text, i, &each) && has(arg, &each) &&
		    !count++)
			*endpoint = each;
	return count;
}

int endpoint_is_ambiguous(const char *text)
{
	error_set("%s has more than one transport", text);
	error_hint(
		"Write rdma://, tcp:// or tcp-plain:// ahead of it, for the one that you mean.");
	return -EINVAL;
}

struct text endpoint_text(const struct endpoint *endpoint)
{
	struct text text = address_text(&endpoint->address);

	if (!endpoint_is_rdma(endpoint))
		sprintf(text.s, "%s" SCHEME_END "%.60s",
			transport_name(endpoint->transport),
			address_text(&endpoint->address).s);
	return text;
}

bool endpoint_equal(const struct endpoint *a, const struct endpoint *b)
{
	return a->transport == b->transport &&
	       address_equal(&a->address, &b->address);
}

int machine_parse(const char *text, struct machine *machine)
{
	size_t length = strcspn(text, ".");

	if (name_check(text) || length >= sizeof(machine->name) ||
	    !text[strspn(text, "0123456789.")])
		return fail(EINVAL, "'%s' is not the host name of a machine",
			    text);
	*machine = (struct machine){};
	for (size_t i = 0; i < length; i++)
		machine->name[i] = (char)tolower((unsigned char)text[i]);
	return 0;
}

struct machine this_machine(void)
{
	struct machine machine = {};

	gethostname(machine.name, sizeof(machine.name) - 1);
	machine.name[strcspn(machine.name, ".")] = '\0';
	for (char *c = machine.name; *c; c++)
		*c = (char)tolower((unsigned char)*c);
	return machine;
}

const char *path_destination_part(const char *text)
{
	const char *comma = strchr(text, ',');

	return comma ? comma + 1 : text;
}

int path_parse(const char *text, struct path *path)
{
	char *source __autofree = format("%s", text);
	char *comma = strchr(source, ',');
	int err;

	memset(&path->source, 0, sizeof(path->source));
	err = endpoint_parse(path_destination_part(text), &path->destination);
	if (err)
		return err;
	if (address_is_wildcard(&path->destination.address))
		return fail(EINVAL, "path %s leads to no one machine", text);
	if (!comma)
		return 0;
	if (scheme_length(source))
		return fail(
			EINVAL,
			"in path %s, the transport belongs after the comma, with the destination",
			text);
	*comma = '\0';
	err = parse_with_port(source, 0, &path->source);
	if (!err && path->source.any.sa_family !=
			    path->destination.address.any.sa_family)
		return fail(EINVAL, "path %s mixes IPv4 and IPv6", text);
	return err;
}

struct text path_text(const struct path *path)
{
	struct text text = endpoint_text(&path->destination);

	if (path->source.any.sa_family)
		sprintf(text.s, "%.60s,%.80s", address_text(&path->source).s,
			endpoint_text(&path->destination).s);
	return text;
}

bool path_equal(const struct path *a, const struct path *b)
{
	return address_equal(&a->source, &b->source) &&
	       endpoint_equal(&a->destination, &b->destination);
}

static int check_soft(const struct endpoint *endpoint, enum soft soft)
{
	if (soft && !endpoint_is_rdma(endpoint))
		return fail(EINVAL, "%s needs no soft RDMA",
			    endpoint_text(endpoint).s);
	return 0;
}

int path_check(const struct path *path)
{
	return check_soft(&path->destination, path->soft);
}

/*
 * Takes the options off the end of a config line, and joins the words before
 * them into *@rest.
 */
static int line_split(const char *text, char **rest, enum soft *soft,
		      uint32_t *priority, struct machine *machine)
{
	DECLARE_WORDS(words);
	size_t count;
	int err = 0;

	words_split(&words, text, " \t=");
	for (count = words.count; !err && count > 2; count -= 2) {
		const char *key = words.word[count - 2];
		const char *value = words.word[count - 1];

		for (size_t later = count; later < words.count; later += 2)
			if (!strcasecmp(key, words.word[later]))
				return fail(EINVAL, "'%s' is given twice", key);
		if (priority && !strcasecmp(key, "priority"))
			err = number_parse(value, UINT32_MAX, priority);
		else if (!strcasecmp(key, "soft"))
			err = soft_parse(value, soft);
		else if (!strcasecmp(key, "on"))
			err = machine_parse(value, machine);
		else
			break;
	}
	*rest = format("%s", "");
	for (size_t i = 0; i < count; i++) {
		bool apart = i && *words.word[i] != ',' &&
			     (*rest)[strlen(*rest) - 1] != ',';

		append(rest, "%s%s", apart ? " " : "", words.word[i]);
	}
	return err;
}

static char *line_join(const char *addresses, enum soft soft, uint32_t priority,
		       const struct machine *machine)
{
	char *text = format("%s", addresses);

	if (priority)
		append(&text, " priority %u", priority);
	if (soft)
		append(&text, " soft %s", soft_name(soft));
	if (*machine->name)
		append(&text, " on %s", machine->name);
	return text;
}

int path_line_parse(const char *text, struct path *path)
{
	char *addresses __autofree = NULL;
	int err;

	*path = (struct path){};
	err = line_split(text, &addresses, &path->soft, &path->priority, &path->machine) ?:
		      path_parse(addresses, path);
	return err ?: path_check(path);
}

char *path_line(const struct path *path)
{
	return line_join(path_text(path).s, path->soft, path->priority,
			 &path->machine);
}

int listener_check(const struct listener *listener)
{
	if (listener->soft && address_is_wildcard(&listener->endpoint.address))
		return fail(EINVAL,
			    "soft RDMA needs the address of one interface");
	if (*listener->machine.name &&
	    address_is_wildcard(&listener->endpoint.address))
		return fail(EINVAL, "a wildcard address is on every machine");
	return check_soft(&listener->endpoint, listener->soft);
}

int listener_line_parse(const char *text, struct listener *listener)
{
	char *address __autofree = NULL;
	int err;

	*listener = (struct listener){};
	err = line_split(text, &address, &listener->soft, NULL, &listener->machine) ?:
		      endpoint_parse(address, &listener->endpoint);
	return err ?: listener_check(listener);
}

char *listener_line(const struct listener *listener)
{
	return line_join(endpoint_text(&listener->endpoint).s, listener->soft,
			 0, &listener->machine);
}
