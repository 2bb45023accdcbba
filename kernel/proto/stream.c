// SPDX-License-Identifier: GPL-2.0
/* The parser of a TCP stream's headers. It also compiles in userspace. */
#include <linux/errno.h>
#include <linux/kernel.h>

#include "proto/reject.h"
#include "proto/stream.h"

void rbdma_header_encode(struct rbdma_wire_header *wire,
			 const struct rbdma_header *header)
{
	*wire = (struct rbdma_wire_header){
		.type = header->type,
		.flags = header->flags,
		.length = cpu_to_le32(header->length),
		.disk = cpu_to_le32(header->disk),
		.tag = cpu_to_le32(header->tag),
	};
}

/* Returns how many bytes follow @header, before the next one. */
u32 rbdma_header_body(const struct rbdma_header *header)
{
	switch (header->type) {
	case RBDMA_MSG_FETCH:
	case RBDMA_MSG_ACK:
		return 0;
	case RBDMA_MSG_DATA:
		return header->length < RBDMA_DATA_CHUNK ? header->length :
							   RBDMA_DATA_CHUNK;
	default:
		return header->length;
	}
}

/* Other messages may come between the chunks of a transfer, but no other data. */
static bool rbdma_stream_take_data(struct rbdma_stream *stream,
				   const struct rbdma_header *header)
{
	if (!header->length)
		return false;
	if (stream->left &&
	    (header->length != stream->left || header->disk != stream->disk ||
	     header->tag != stream->tag))
		return false;
	stream->left = header->length - rbdma_header_body(header);
	stream->disk = header->disk;
	stream->tag = header->tag;
	return true;
}

static bool rbdma_stream_take_traffic(struct rbdma_stream *stream,
				      const struct rbdma_header *header)
{
	switch (header->type) {
	case RBDMA_MSG_FRAME:
		return header->length >= sizeof(struct rbdma_wire_footer) &&
		       header->length <= RBDMA_FRAME_SIZE;
	case RBDMA_MSG_DATA:
		return rbdma_stream_take_data(stream, header);
	case RBDMA_MSG_FETCH:
	case RBDMA_MSG_ACK:
		return stream->from_server;
	default:
		return false;
	}
}

static bool rbdma_stream_take(struct rbdma_stream *stream,
			      const struct rbdma_header *header)
{
	switch (stream->phase) {
	case RBDMA_STREAM_OFFER:
		if (header->type == RBDMA_MSG_REJECT && stream->from_server) {
			stream->phase = RBDMA_STREAM_REJECTED;
			return header->length ==
			       sizeof(struct rbdma_wire_reject);
		}
		stream->phase = RBDMA_STREAM_GREETING;
		return header->type == RBDMA_MSG_OFFER &&
		       header->length == RBDMA_OFFER_SIZE;
	case RBDMA_STREAM_GREETING:
		stream->phase = RBDMA_STREAM_FRAMES;
		return header->type == RBDMA_MSG_GREETING &&
		       header->length >= RBDMA_PROOF_SIZE &&
		       header->length <= RBDMA_GREETING_MAX;
	case RBDMA_STREAM_FRAMES:
		return rbdma_stream_take_traffic(stream, header);
	default:
		return false;
	}
}

/**
 * rbdma_stream_next() - check the next header of a stream
 * @stream: the stream
 * @wire: what the peer has sent
 * @header: is filled in
 *
 * After a success the message is one that this peer may send now, and its body
 * fits the buffer for its type. Only the caller can know whether the request that
 * a FETCH or a DATA names exists, and has that length.
 *
 * Return: 0, or -EPROTO. After that the stream cannot be read any further.
 */
int rbdma_stream_next(struct rbdma_stream *stream,
		      const struct rbdma_wire_header *wire,
		      struct rbdma_header *header)
{
	*header = (struct rbdma_header){
		.type = wire->type,
		.flags = wire->flags,
		.length = le32_to_cpu(wire->length),
		.disk = le32_to_cpu(wire->disk),
		.tag = le32_to_cpu(wire->tag),
	};
	return rbdma_stream_take(stream, header) ? 0 : -EPROTO;
}
