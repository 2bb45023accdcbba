/* SPDX-License-Identifier: GPL-2.0 */
/*
 * One line: rbdma1/HOST/SERVER-ID/KEY/RDMA-ADDRESS,...[/tcp=ADDRESS,...]/CHECKSUM
 *
 * For a pair, a field /on=MACHINE,ADDRESS before the checksum tells of an address.
 *
 * A reader skips the fields ahead of the checksum that it does not know. So a host
 * from before TCP can use the token of a server that listens on both.
 */
#ifndef RBDMA_LIB_TOKEN_H
#define RBDMA_LIB_TOKEN_H

#include "lib/base/address.h"

struct token {
	char host[RBDMA_NAME_SIZE];
	struct id server_id;
	struct key key;
	struct endpoint endpoint[RBDMA_MAX_PATHS];
	struct machine machine[RBDMA_MAX_PATHS]; /* of each endpoint */
	size_t endpoint_count;
};

bool token_has_endpoint(const struct token *token,
			const struct endpoint *endpoint);
/*
 * Does nothing if the token has the endpoint already, or has no room for it. Nor
 * does it take plain TCP, which has to be the choice of the host's admin too.
 */
void token_add_endpoint(struct token *token, const struct endpoint *endpoint);
void token_set_machine(struct token *token, const union address *address,
		       const struct machine *machine);
char *token_text(const struct token *token);
/* No error quotes the text, since it may hold a key. */
int token_parse(const char *text, struct token *token);
int token_read(const char *path, struct token *token);
bool token_lookalike(const char *text);

#endif /* RBDMA_LIB_TOKEN_H */
