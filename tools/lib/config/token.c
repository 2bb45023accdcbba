// SPDX-License-Identifier: GPL-2.0
#include <ctype.h>
#include <stdio.h>

#include "lib/base/file.h"
#include "lib/config/token.h"

#define TOKEN_MAGIC "rbdma"
#define TOKEN_PREFIX TOKEN_MAGIC "1/"

void token_add_address(struct token *token, const union address *address)
{
	for (size_t i = 0; i < token->address_count; i++)
		if (address_equal(&token->address[i], address))
			return;
	if (token->address_count < RBDMA_MAX_PATHS)
		token->address[token->address_count++] = *address;
}

char *token_text(const struct token *token)
{
	char *text = format(TOKEN_PREFIX "%s/%s/%s/", token->host,
			    id_text(&token->server_id).s,
			    key_text(&token->key).s);

	for (size_t i = 0; i < token->address_count; i++)
		append(&text, "%s%s", i ? "," : "",
		       address_text(&token->address[i]).s);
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

static bool parse_fields(char *rest, struct token *token)
{
	const char *host = strsep(&rest, "/");
	const char *id = strsep(&rest, "/");
	const char *key = strsep(&rest, "/");
	DECLARE_WORDS(addresses);

	words_split(&addresses, strsep(&rest, "/"), ",");
	if (!rest || name_check(host) || id_parse(id, &token->server_id) ||
	    key_parse(key, &token->key))
		return false;
	snprintf(token->host, sizeof(token->host), "%s", host);
	for (size_t i = 0; i < addresses.count; i++) {
		union address address;

		if (address_parse(addresses.word[i], &address) ||
		    address_is_wildcard(&address))
			return false;
		token_add_address(token, &address);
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
