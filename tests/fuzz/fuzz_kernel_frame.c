// SPDX-License-Identifier: GPL-2.0
/*
 * Checks that the capsules of an accepted frame lie within it, and that they
 * are unchanged after being encoded into another frame and decoded again.
 */
#include "proto/frame.h"
#include "harness.h"

#define MAX_CAPSULES (RBDMA_FRAME_SIZE / sizeof(struct rbdma_wire_capsule))

/* Encodes as many capsules as fit, and returns the frame's length. */
static u32 encode(u8 *frame, const struct rbdma_capsule *capsules, u32 *count,
		  u32 credits)
{
	struct rbdma_frame_plan plan = {};
	struct rbdma_frame_writer writer;

	for (u32 i = 0; i < *count; i++)
		if (!rbdma_frame_plan_add(&plan, capsules[i].payload_length))
			*count = i;
	rbdma_frame_begin(&writer, frame, &plan);
	for (u32 i = 0; i < *count; i++)
		memcpy(rbdma_frame_add(&writer, &capsules[i]),
		       capsules[i].payload, capsules[i].payload_length);
	return rbdma_frame_finish(&writer, credits);
}

static bool same_capsule(const struct rbdma_capsule *a,
			 const struct rbdma_capsule *b)
{
	return a->type == b->type && a->flags == b->flags &&
	       a->status == b->status && a->disk == b->disk &&
	       a->tag == b->tag && a->handle == b->handle &&
	       a->generation == b->generation && a->offset == b->offset &&
	       a->length == b->length && a->rkey == b->rkey &&
	       a->addr == b->addr && a->payload_length == b->payload_length &&
	       same(a->payload, b->payload, a->payload_length);
}

static void check_resent(const struct rbdma_capsule *capsules, u32 count,
			 u32 credits)
{
	static u8 frame[RBDMA_FRAME_SIZE];
	u32 length = encode(frame, capsules, &count, credits);
	struct rbdma_frame_reader reader;
	struct rbdma_capsule cap;

	expect(!rbdma_frame_parse(&reader, frame, length));
	expect(reader.nr_capsules == count && reader.credits == credits);
	for (u32 i = 0; i < count; i++) {
		expect(!rbdma_frame_capsule(&reader, i, &cap));
		expect(same_capsule(&cap, &capsules[i]));
		expect(((u8 *)cap.payload - frame) % RBDMA_PAYLOAD_ALIGN == 0);
	}
}

void fuzz_one(const char *data, size_t size)
{
	static struct rbdma_capsule capsules[MAX_CAPSULES];
	struct rbdma_frame_reader reader;
	u32 count = 0;
	u64 end;

	if (rbdma_frame_parse(&reader, data, size))
		return;
	end = reader.capsules_offset +
	      (u64)reader.nr_capsules * reader.capsule_size;
	expect(end + sizeof(struct rbdma_wire_footer) <= size);
	expect(size <= RBDMA_FRAME_SIZE && reader.credits <= RBDMA_MAX_CREDITS);
	expect(reader.capsule_size >= sizeof(struct rbdma_wire_capsule));

	for (u32 i = 0; i < reader.nr_capsules; i++) {
		struct rbdma_capsule *cap = &capsules[count];
		const char *payload;

		if (rbdma_frame_capsule(&reader, i, cap))
			continue;
		payload = cap->payload;
		expect(payload >= data);
		expect(payload - data + cap->payload_length <=
		       reader.capsules_offset);
		count++;
	}
	check_resent(capsules, count, reader.credits);
}

/* Seeds a frame whose last payload reaches one byte into the capsules. */
static void seed_overrun(u8 *frame, u32 length)
{
	u8 *last = frame + length - sizeof(struct rbdma_wire_footer) -
		   sizeof(struct rbdma_wire_capsule);

	last[offsetof(struct rbdma_wire_capsule, payload_length)]++;
	seed(frame, length);
}

void fuzz_seeds(void)
{
	static u8 frame[RBDMA_FRAME_SIZE], block[RBDMA_PING_SIZE];
	const struct rbdma_capsule capsules[] = {
		{ .type = RBDMA_FLUSH, .tag = 1, .payload = "" },
		{ .type = RBDMA_REPLY, .payload = "odd", .payload_length = 3 },
		{ .type = RBDMA_WRITE, .payload = block, .payload_length = 64 },
	};
	const struct rbdma_capsule ping = { .type = RBDMA_PING,
					    .payload = block,
					    .payload_length = sizeof(block) };
	u32 one = 1, all = 3;

	for (u32 count = 0; count <= all; count++)
		seed(frame, encode(frame, capsules, &count, count));
	seed_overrun(frame, encode(frame, capsules, &all, 0));
	seed(frame, encode(frame, &ping, &one, RBDMA_MAX_CREDITS));
}
