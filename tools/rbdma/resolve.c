// SPDX-License-Identifier: GPL-2.0
/*
 * Turns the host names on a command line into addresses. That happens once, and
 * only the address is stored, because storage has to come up before DNS.
 */
#include <arpa/inet.h>
#include <ctype.h>
#include <netdb.h>

#include "lib/base/address.h"
#include "rbdma/command.h"

/* getaddrinfo() would also take a mistyped address, such as "192.0.2". */
static bool is_host_name(const char *text)
{
	const char *dot = strrchr(text, '.');

	if (!isalnum((unsigned char)*text) ||
	    (dot && isdigit((unsigned char)dot[1])) ||
	    inet_aton(text, &(struct in_addr){}))
		return false;
	for (; *text; text++)
		if (!isalnum((unsigned char)*text) && !strchr("._-", *text))
			return false;
	return true;
}

/* Debian and its kin give a machine's own name the address 127.0.1.1. */
static bool reaches_others(const union address *address)
{
	if (address_is_wildcard(address) || address_is_link_local(address))
		return false;
	if (address->any.sa_family == AF_INET6)
		return !IN6_IS_ADDR_LOOPBACK(&address->v6.sin6_addr);
	return ntohl(address->v4.sin_addr.s_addr) >> 24 != IN_LOOPBACKNET;
}

static int look_up(const char *name, struct words *addresses)
{
	struct addrinfo hints = { .ai_socktype = SOCK_STREAM }, *found;
	int err = getaddrinfo(name, NULL, &hints, &found);

	if (err)
		return fail(
			EINVAL,
			"'%.40s' is neither an IP address nor a known host name: %s",
			name, gai_strerror(err));
	for (struct addrinfo *each = found; each; each = each->ai_next) {
		union address address = {};

		if (each->ai_addrlen > sizeof(address))
			continue;
		memcpy(&address, each->ai_addr, each->ai_addrlen);
		if (reaches_others(&address))
			words_add_once(addresses,
				       address_host_text(&address).s);
	}
	freeaddrinfo(found);
	if (!addresses->count)
		return fail(EINVAL,
			    "%s has only loopback or link-local addresses here",
			    name);
	return 0;
}

/* Appends @end, which is NAME, NAME:PORT or anything else, to @numeric. */
static int resolve_end(const char *end, char **numeric)
{
	char *name __autofree = format("%.*s", (int)strcspn(end, ":"), end);
	char *all __autofree = NULL;
	const char *port = end + strlen(name);
	DECLARE_WORDS(addresses);

	if (!is_host_name(name) || strchr(end, ':') != strrchr(end, ':')) {
		append(numeric, "%s", end);
		return 0;
	}
	if (look_up(name, &addresses)) {
		error_hint(
			"Give the address of the interface, as 'ip -brief address' prints it.");
		return -EINVAL;
	}
	all = words_join(&addresses, ", ");
	note("%s is %s%s", name, all,
	     addresses.count > 1 ? "; using the first" : "");
	append(numeric, strchr(addresses.word[0], ':') ? "[%s]%s" : "%s%s",
	       addresses.word[0], port);
	return 0;
}

int resolve_names(const char *text, char **numeric)
{
	for (;;) {
		char *end __autofree = NULL;
		int err, length = (int)scheme_length(text);

		append(numeric, "%.*s", length, text);
		text += length;
		length = (int)strcspn(text, ", ");
		end = format("%.*s", length, text);
		err = resolve_end(end, numeric);
		text += length;
		if (err || !*text)
			return err;
		append(numeric, "%c", *text++);
	}
}
