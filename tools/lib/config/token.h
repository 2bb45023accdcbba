/* SPDX-License-Identifier: GPL-2.0 */
/* One line: rbdma1/HOST/SERVER-ID/KEY/ADDRESS,.../CHECKSUM */
#ifndef RBDMA_LIB_TOKEN_H
#define RBDMA_LIB_TOKEN_H

#include "lib/base/address.h"

struct token {
	char host[RBDMA_NAME_SIZE];
	struct id server_id;
	struct key key;
	union address address[RBDMA_MAX_PATHS];
	size_t address_count;
};

/* Does nothing if the token has the address already, or has no room for it. */
void token_add_address(struct token *token, const union address *address);
char *token_text(const struct token *token);
/* No error quotes the text, since it may hold a key. */
int token_parse(const char *text, struct token *token);
int token_read(const char *path, struct token *token);
bool token_lookalike(const char *text);

#endif /* RBDMA_LIB_TOKEN_H */
