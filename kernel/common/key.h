/* SPDX-License-Identifier: GPL-2.0 */
#ifndef RBDMA_KEY_H
#define RBDMA_KEY_H

#include <crypto/algapi.h>
#include <uapi/rbdma.h>

/* Compares two hosts' keys in constant time. @b may be NULL, for no key. */
static inline bool rbdma_key_equal(const u8 *a, const u8 *b)
{
	return b && !crypto_memneq(a, b, RBDMA_KEY_SIZE);
}

#endif
