/* SPDX-License-Identifier: GPL-2.0 */
/* The one rule by which a structure of wire.h is read from another release. */
#ifndef RBDMA_DECODE_H
#define RBDMA_DECODE_H

#include <linux/string.h>
#include <linux/types.h>

/**
 * rbdma_decode() - copy a structure that a peer has sent
 * @wire: where to
 * @size: its size in this release; what the peer sent beyond that is ignored
 * @least: its size in the first release; later fields read as zero if absent
 * @buf: the peer's bytes, at any alignment
 * @length: how many it sent
 *
 * Return: false if that is less than @least.
 */
static inline bool rbdma_decode(void *wire, size_t size, size_t least,
				const void *buf, size_t length)
{
	if (length < least)
		return false;
	memset(wire, 0, size);
	memcpy(wire, buf, length < size ? length : size);
	return true;
}

#endif
