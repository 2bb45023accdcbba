// SPDX-License-Identifier: GPL-2.0
#include <ctype.h>
#include <stdio.h>

#include "lib/base/file.h"
#include "lib/config/token.h"

#define TOKEN_MAGIC "rbdma"
#define TOKEN_PREFIX TOKEN_MAGIC "1/"
#define TCP_LABEL "tcp="
#define MACHINE_LABEL "on="

bool token_has_endpoint(const struct token *token,
			const struct endpoint *endpoint)
{
	for (size_t i = 0; i < token->endpoint_count; i++)
		if (endpoint_equal(&token->endpoint[i], endpoint))
			return true;
	return false;
}

void token_add_endpoint(struct token *token, const struct endpoint *endpoint)
{
	size_t count = token->endpoint_count;

	if (count == RBDMA_MAX_PATHS ||
	    endpoint->transport == RBDMA_TRANSPORT_TCP_PLAIN ||
	    token_has_endpoint(token, endpoint))
		return;
	for (size_t i = 0; i < count; i++)
		if (address_equal(&token->endpoint[i].address,
				  &endpoint->address))
			token->machine[count] = token->machine[i];
	token->endpoint[token->endpoint_count++] = *endpoint;
}

void token_set_machine(struct token *token, const union address *address,
		       const struct machine *machine)
{
	for (size_t i = 0; i < token->endpoint_count; i++)
		if (address_equal(&token->endpoint[i].address, address))
			token->machine[i] = *machine;
}

/* Returns NULL if the token has no address of this transport. */
static char *join_addresses(const struct token *token,
			    enum rbdma_transport_id transport)
{
	char *text = NULL;

	for (size_t i = 0; i < token->endpoint_count; i++)
		if (token->endpoint[i].transport == transport)
			append(&text, "%s%s", text ? "," : "",
			       address_text(&token->endpoint[i].address).s);
	return text;
}

char *token_text(const struct token *token)
{
	char *rdma __autofree = join_addresses(token, RBDMA_TRANSPORT_RDMA);
	char *tcp __autofree = join_addresses(token, RBDMA_TRANSPORT_TCP);
	char *text = format(TOKEN_PREFIX "%s/%s/%s/%s", token->host,
			    id_text(&token->server_id).s,
			    key_text(&token->key).s, rdma ?: "");

	if (tcp)
		append(&text, "/" TCP_LABEL "%s", tcp);
	for (size_t i = 0; i < token->endpoint_count; i++)
		if (*token->machine[i].name)
			append(&text, "/" MACHINE_LABEL "%s,%s",
			       token->machine[i].name,
			       address_text(&token->endpoint[i].address).s);
	append(&text, "/%08x", checksum(text, strlen(text)));
	return text;
}

bool token_lookalike(const char *text)
{
	return starts_with(text, TOKEN_PREFIX) &&
	       strlen(text) > 2 * sizeof(struct key);
}

static bool checksum_matches(const char *text)
{
	const char *last = strrchr(text, '/');
	char expected[sizeof("/12345678")];

	sprintf(expected, "/%08x", checksum(text, last - text));
	return streq(last, expected);
}

static bool parse_addresses(const char *field,
			    enum rbdma_transport_id transport,
			    struct token *token)
{
	DECLARE_WORDS(addresses);

	words_split(&addresses, field, ",");
	for (size_t i = 0; i < addresses.count; i++) {
		struct endpoint endpoint;

		if (endpoint_parse_as(addresses.word[i], transport,
				      &endpoint) ||
		    address_is_wildcard(&endpoint.address))
			return false;
		token_add_endpoint(token, &endpoint);
	}
	return true;
}

static bool parse_machine(char *field, struct token *token)
{
	const char *name = strsep(&field, ",");
	struct endpoint endpoint;
	struct machine machine;

	if (!field || machine_parse(name, &machine) ||
	    endpoint_parse_as(field, RBDMA_TRANSPORT_RDMA, &endpoint))
		return false;
	token_set_machine(token, &endpoint.address, &machine);
	return true;
}

static bool parse_fields(char *rest, struct token *token)
{
	const char *host = strsep(&rest, "/");
	const char *id = strsep(&rest, "/");
	const char *key = strsep(&rest, "/");
	const char *rdma = strsep(&rest, "/");

	if (!rest || name_check(host) || id_parse(id, &token->server_id) ||
	    key_parse(key, &token->key))
		return false;
	snprintf(token->host, sizeof(token->host), "%s", host);
	if (!parse_addresses(rdma, RBDMA_TRANSPORT_RDMA, token))
		return false;
	/* The checksum is skipped here like a field of a later release. */
	while (rest) {
		char *field = strsep(&rest, "/");

		if (starts_with(field, MACHINE_LABEL) &&
		    !parse_machine(field + strlen(MACHINE_LABEL), token))
			return false;
		if (starts_with(field, TCP_LABEL) &&
		    !parse_addresses(field + strlen(TCP_LABEL),
				     RBDMA_TRANSPORT_TCP, token))
			return false;
	}
	return true;
}

int token_parse(const char *text, struct token *token)
{
	char *copy __autofree = format("%s", text);

	memset(token, 0, sizeof(*token));
	if (!starts_with(text, TOKEN_MAGIC) ||
	    !isdigit((unsigned char)text[strlen(TOKEN_MAGIC)]))
		error_set("this is not an rbdma token");
	else if (!starts_with(text, TOKEN_PREFIX))
		error_set(
			"the token is of a version that this rbdma cannot read");
	else if (!checksum_matches(text))
		error_set("the token is cut short or damaged");
	else if (!parse_fields(copy + strlen(TOKEN_PREFIX), token))
		error_set("the token is malformed");
	else
		return 0;
	error_hint(
		"Copy the whole line that 'rbdma host token HOST' prints on the server.");
	return -EBADMSG;
}

int token_read(const char *path, struct token *token)
{
	char *text __autofree = NULL;
	int err = file_read_word(path, &text);

	if (err)
		return err;
	err = token_parse(text, token);
	if (err)
		error_prefix("%s", streq(path, "-") ? "standard input" : path);
	return err;
}
