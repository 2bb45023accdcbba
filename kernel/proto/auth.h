/* SPDX-License-Identifier: GPL-2.0 */
#ifndef RBDMA_AUTH_H
#define RBDMA_AUTH_H

#include "common/key.h"
#include "proto/wire.h"

enum rbdma_side {
	RBDMA_SIDE_HOST,
	RBDMA_SIDE_SERVER,
};

#define RBDMA_SECRET_SIZE RBDMA_PROOF_SIZE

/*
 * Each proof and each secret covers both ends' nonces, so it is valid on one queue
 * only. Both arrays go by enum rbdma_side.
 */
struct rbdma_auth {
	struct rbdma_wire_offer offers[2];
	/* For encrypting what that side sends. They are wiped once in use. */
	u8 secrets[2][RBDMA_SECRET_SIZE];
};

struct rbdma_greeting {
	u8 proof[RBDMA_PROOF_SIZE];
	union {
		struct rbdma_wire_hello hello;
		struct rbdma_wire_welcome welcome;
		u8 body[RBDMA_GREETING_MAX - RBDMA_PROOF_SIZE];
	};
};

void rbdma_auth_offer(struct rbdma_auth *auth, enum rbdma_side side,
		      enum rbdma_transport_id transport);
int rbdma_auth_derive(struct rbdma_auth *auth, const u8 *key);
int rbdma_auth_sign(const struct rbdma_auth *auth, enum rbdma_side side,
		    const u8 *key, struct rbdma_greeting *greeting, u32 length);
bool rbdma_auth_verify(const struct rbdma_auth *auth, enum rbdma_side side,
		       const u8 *key, const struct rbdma_greeting *greeting,
		       u32 length);

int rbdma_auth_init(void);
void rbdma_auth_exit(void);

#endif
