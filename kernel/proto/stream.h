/* SPDX-License-Identifier: GPL-2.0 */
/* The headers that cut a TCP stream into messages, as checked values. */
#ifndef RBDMA_STREAM_H
#define RBDMA_STREAM_H

#include "proto/wire.h"

/* One struct rbdma_wire_header, in the CPU's byte order. */
struct rbdma_header {
	u8 type;
	u8 flags;
	u32 length;
	u32 disk;
	u32 tag;
};

/* What a stream may bring next. */
enum rbdma_stream_phase {
	RBDMA_STREAM_OFFER,
	RBDMA_STREAM_GREETING,
	RBDMA_STREAM_FRAMES,
	RBDMA_STREAM_REJECTED, /* Nothing may follow. */
};

/**
 * struct rbdma_stream - what one direction of a socket has brought so far
 * @from_server: the peer is the server; the caller sets this and zeroes the rest
 * @phase: what may come next
 * @left: the bytes of a transfer that later DATA messages have to bring
 * @disk: the request that this transfer is for
 * @tag: likewise
 */
struct rbdma_stream {
	bool from_server;
	enum rbdma_stream_phase phase;
	u32 left;
	u32 disk;
	u32 tag;
};

void rbdma_header_encode(struct rbdma_wire_header *wire,
			 const struct rbdma_header *header);
u32 rbdma_header_body(const struct rbdma_header *header);
int rbdma_stream_next(struct rbdma_stream *stream,
		      const struct rbdma_wire_header *wire,
		      struct rbdma_header *header);

#endif
