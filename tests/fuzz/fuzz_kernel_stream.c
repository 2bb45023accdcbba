// SPDX-License-Identifier: GPL-2.0
/*
 * Reads the input as the headers of a TCP stream, after a byte that says who sends
 * it. Checks that the receiver has room for the body of each one that is accepted,
 * and that no transfer brings more or less than its first header has said.
 */
#include "proto/reject.h"
#include "proto/stream.h"

#include "harness.h"

struct transfer {
	struct rbdma_header first;
	u64 received;
};

static void check_handshake(const struct rbdma_header *header, size_t index,
			    bool from_server)
{
	u32 body = rbdma_header_body(header);

	if (index)
		expect(header->type == RBDMA_MSG_GREETING &&
		       body <= RBDMA_GREETING_MAX);
	else if (header->type == RBDMA_MSG_REJECT)
		expect(from_server && body == sizeof(struct rbdma_wire_reject));
	else
		expect(header->type == RBDMA_MSG_OFFER &&
		       body == sizeof(struct rbdma_wire_offer));
	expect(body);
}

static void check_data(const struct rbdma_header *header,
		       struct transfer *transfer)
{
	u32 body = rbdma_header_body(header);

	if (transfer->received == transfer->first.length)
		*transfer = (struct transfer){ .first = *header };
	transfer->received += body;
	expect(body && body <= RBDMA_DATA_CHUNK);
	expect(transfer->received <= transfer->first.length);
	expect(header->disk == transfer->first.disk &&
	       header->tag == transfer->first.tag);
}

static void check_traffic(const struct rbdma_header *header, bool from_server,
			  struct transfer *transfer)
{
	u32 body = rbdma_header_body(header);

	if (header->type == RBDMA_MSG_DATA)
		check_data(header, transfer);
	else if (header->type == RBDMA_MSG_FRAME)
		expect(body && body <= RBDMA_FRAME_SIZE);
	else
		expect(from_server && !body &&
		       (header->type == RBDMA_MSG_FETCH ||
			header->type == RBDMA_MSG_ACK));
}

void fuzz_one(const char *data, size_t size)
{
	struct rbdma_stream stream = { .from_server = size && (*data & 1) };
	struct rbdma_wire_header wire, again;
	struct transfer transfer = {};
	struct rbdma_header header;
	bool rejected = false;

	for (size_t i = 0; 1 + (i + 1) * sizeof(wire) <= size; i++) {
		memcpy(&wire, data + 1 + i * sizeof(wire), sizeof(wire));
		if (rbdma_stream_next(&stream, &wire, &header))
			return;
		expect(!rejected);
		rejected = header.type == RBDMA_MSG_REJECT;
		if (i < 2)
			check_handshake(&header, i, stream.from_server);
		else
			check_traffic(&header, stream.from_server, &transfer);
		expect(stream.left ==
		       transfer.first.length - transfer.received);

		rbdma_header_encode(&again, &header);
		again.reserved = wire.reserved;
		expect(same(&wire, &again, sizeof(wire)));
	}
}

#define NR_SEEDED 8

void fuzz_seeds(void)
{
	static const struct rbdma_header headers[NR_SEEDED] = {
		{ .type = RBDMA_MSG_OFFER, .length = RBDMA_OFFER_SIZE },
		{ .type = RBDMA_MSG_GREETING, .length = RBDMA_GREETING_MAX },
		{ .type = RBDMA_MSG_DATA, .length = 2 * RBDMA_DATA_CHUNK + 1 },
		{ .type = RBDMA_MSG_FRAME, .length = RBDMA_FRAME_SIZE },
		{ .type = RBDMA_MSG_DATA, .length = RBDMA_DATA_CHUNK + 1 },
		{ .type = RBDMA_MSG_DATA, .length = 1 },
		{ .type = RBDMA_MSG_FETCH, .length = 512, .tag = 1 },
		{ .type = RBDMA_MSG_ACK },
	};
	const struct rbdma_header reject = {
		.type = RBDMA_MSG_REJECT,
		.length = sizeof(struct rbdma_wire_reject),
	};
	struct rbdma_wire_header wire[NR_SEEDED];
	char input[1 + sizeof(wire)];

	for (int i = 0; i < NR_SEEDED; i++)
		rbdma_header_encode(&wire[i], &headers[i]);
	memcpy(input + 1, wire, sizeof(wire));
	for (*input = 0; *input < 2; ++*input)
		seed(input, sizeof(input));

	rbdma_header_encode(wire, &reject);
	memcpy(input + 1, wire, sizeof(wire));
	*input = 1;
	seed(input, sizeof(input));
}
