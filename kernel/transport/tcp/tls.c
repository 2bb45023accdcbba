// SPDX-License-Identifier: GPL-2.0
/*
 * Hands a socket to the kernel's TLS record layer: TLS 1.3 with AES-128-GCM. There
 * is no TLS handshake. The keys come from the host's key and the two offers, so
 * they are new for each socket, and a reconnect needs no program.
 */
#include <linux/module.h>
#include <linux/tcp.h>
#include <uapi/linux/tls.h>

#include "common/param.h"
#include "transport/tcp/tcp.h"

/*
 * GCM's margin of safety shrinks with the square of the data under one key. After
 * 16 TiB, the chance of telling the records from random bytes is 2^-49.
 */
#define RBDMA_MAX_KEY_MIB SZ_16M

static unsigned int rbdma_tcp_key_mib = RBDMA_MAX_KEY_MIB;
module_param_cb(tcp_key_mib, &rbdma_range_ops,
		RBDMA_RANGE(rbdma_tcp_key_mib, 16, RBDMA_MAX_KEY_MIB), 0644);
MODULE_PARM_DESC(tcp_key_mib,
		 "MiB after which an encrypted path reconnects, for new keys");

static int rbdma_tcp_tls_check(struct rbdma_tcp_queue *tq, const char *what,
			       int err)
{
	if (err == -ENOENT)
		return rbdma_queue_fail_with(tq->queue, -ENOPKG,
					     "cannot load %s", what);
	return rbdma_tcp_check(tq, "setting up TLS", err);
}

/* The socket has to be connected. It stays in the clear until it has keys. */
int rbdma_tcp_tls_attach(struct rbdma_tcp_queue *tq)
{
	static const char name[] = "tls";

	if (!tq->queue->transport->encrypts)
		return 0;
	return rbdma_tcp_tls_check(tq, "the module tls",
				   rbdma_tcp_set_option(tq->sock, SOL_TCP,
							TCP_ULP, name,
							sizeof(name)));
}

/*
 * From here on, all that @sender sends on the socket is in records. So the last
 * byte of its greeting must have been sent, or received, and none after it.
 */
int rbdma_tcp_tls_set_key(struct rbdma_tcp_queue *tq, enum rbdma_side sender)
{
	struct tls12_crypto_info_aes_gcm_128 info = {
		.info.version = TLS_1_3_VERSION,
		.info.cipher_type = TLS_CIPHER_AES_GCM_128,
	};
	u8 *secret = tq->queue->auth.secrets[sender];
	int err;

	static_assert(sizeof(info.key) + sizeof(info.salt) + sizeof(info.iv) <=
		      RBDMA_SECRET_SIZE);
	if (!tq->queue->transport->encrypts)
		return 0;

	memcpy(info.key, secret, sizeof(info.key));
	memcpy(info.salt, secret + sizeof(info.key), sizeof(info.salt));
	memcpy(info.iv, secret + sizeof(info.key) + sizeof(info.salt),
	       sizeof(info.iv));
	err = rbdma_tcp_set_option(tq->sock, SOL_TLS,
				   sender == tq->side ? TLS_TX : TLS_RX, &info,
				   sizeof(info));
	memzero_explicit(&info, sizeof(info));
	memzero_explicit(secret, RBDMA_SECRET_SIZE);
	return rbdma_tcp_tls_check(tq, "the cipher gcm(aes)", err);
}

/*
 * Most kernels cannot change the keys of a socket. So the host ends one whose keys
 * are worn, and its path connects again as after any failure.
 */
void rbdma_tcp_tls_check_wear(struct rbdma_tcp_queue *tq)
{
	u64 limit = (u64)READ_ONCE(rbdma_tcp_key_mib) * SZ_1M;

	if (unlikely(max(tq->tx.bytes, tq->rx.bytes) > limit) &&
	    rbdma_tcp_is_host(tq) && tq->queue->transport->encrypts)
		rbdma_queue_fail(tq->queue, -EKEYEXPIRED);
}
