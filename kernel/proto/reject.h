/* SPDX-License-Identifier: GPL-2.0 */
#ifndef RBDMA_REJECT_H
#define RBDMA_REJECT_H

#include <linux/types.h>

#define RBDMA_REJECT_TEXT_SIZE 144

/*
 * The private data with which a server rejects a connect. It fills the 148
 * bytes that InfiniBand has there. It is not authenticated, so the host shows
 * the text and never acts on it.
 */
struct rbdma_wire_reject {
	__le32 magic;
	char text[RBDMA_REJECT_TEXT_SIZE];
};

void rbdma_reject_encode(struct rbdma_wire_reject *wire, const char *text);
bool rbdma_reject_decode(char *text, const void *buf, u32 length);

#endif
