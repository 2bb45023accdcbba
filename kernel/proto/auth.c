// SPDX-License-Identifier: GPL-2.0
/* Proofs that both ends of a queue hold the host's key, and secrets made from it. */
#include <crypto/algapi.h>
#include <crypto/hash.h>
#include <linux/mutex.h>
#include <linux/random.h>

#include "proto/auth.h"
#include "proto/message.h"

/*
 * The first byte under each MAC says what that is for, and the side is added to it.
 * So one side's proof cannot be sent back as the other's, nor serve as a secret.
 */
enum rbdma_auth_label {
	RBDMA_LABEL_PROOF = 0,
	RBDMA_LABEL_SECRET = 2,
};

/* It is allocated once, as a reconnect must not wait for memory or modprobe. */
static struct crypto_shash *rbdma_hmac;
static DEFINE_MUTEX(rbdma_hmac_lock);

/* Draws this side's nonce for a new queue. */
void rbdma_auth_offer(struct rbdma_auth *auth, enum rbdma_side side,
		      enum rbdma_transport_id transport)
{
	u8 nonce[RBDMA_NONCE_SIZE];

	wait_for_random_bytes();
	get_random_bytes(nonce, sizeof(nonce));
	rbdma_offer_encode(&auth->offers[side], transport, nonce);
}

static int rbdma_auth_mac(const struct rbdma_auth *auth, u8 label,
			  const u8 *key, const u8 *body, u32 length, u8 *mac)
{
	SHASH_DESC_ON_STACK(desc, rbdma_hmac);
	int err;

	desc->tfm = rbdma_hmac;
	mutex_lock(&rbdma_hmac_lock);
	err = crypto_shash_setkey(rbdma_hmac, key, RBDMA_KEY_SIZE);
	if (!err)
		err = crypto_shash_init(desc);
	if (!err)
		err = crypto_shash_update(desc, &label, sizeof(label));
	if (!err)
		err = crypto_shash_update(desc, (const u8 *)auth->offers,
					  sizeof(auth->offers));
	if (!err)
		err = crypto_shash_finup(desc, body, length, mac);
	mutex_unlock(&rbdma_hmac_lock);
	shash_desc_zero(desc);
	return err;
}

/* Here and below, @length is that of the greeting's body, without the proof. */
int rbdma_auth_sign(const struct rbdma_auth *auth, enum rbdma_side side,
		    const u8 *key, struct rbdma_greeting *greeting, u32 length)
{
	return rbdma_auth_mac(auth, RBDMA_LABEL_PROOF + side, key,
			      greeting->body, length, greeting->proof);
}
EXPORT_SYMBOL_GPL(rbdma_auth_sign);

bool rbdma_auth_verify(const struct rbdma_auth *auth, enum rbdma_side side,
		       const u8 *key, const struct rbdma_greeting *greeting,
		       u32 length)
{
	u8 mac[RBDMA_PROOF_SIZE];

	return !rbdma_auth_mac(auth, RBDMA_LABEL_PROOF + side, key,
			       greeting->body, length, mac) &&
	       !crypto_memneq(mac, greeting->proof, sizeof(mac));
}
EXPORT_SYMBOL_GPL(rbdma_auth_verify);

/* Sets both secrets. Only the two holders of @key can work them out. */
int rbdma_auth_derive(struct rbdma_auth *auth, const u8 *key)
{
	int side, err = 0;

	for (side = 0; !err && side < ARRAY_SIZE(auth->secrets); side++)
		err = rbdma_auth_mac(auth, RBDMA_LABEL_SECRET + side, key, NULL,
				     0, auth->secrets[side]);
	return err;
}

int rbdma_auth_init(void)
{
	rbdma_hmac = crypto_alloc_shash("hmac(sha256)", 0, 0);
	return PTR_ERR_OR_ZERO(rbdma_hmac);
}

void rbdma_auth_exit(void)
{
	crypto_free_shash(rbdma_hmac);
}
