// SPDX-License-Identifier: GPL-2.0
/* The frame codec. It also compiles in userspace. */
#include <linux/errno.h>
#include <linux/kernel.h>
#include <linux/string.h>

#include "proto/decode.h"
#include "proto/frame.h"

/* Counts one more capsule, unless the frame has no room for it. */
bool rbdma_frame_plan_add(struct rbdma_frame_plan *plan, u32 payload_length)
{
	size_t payloads = plan->payload_bytes +
			  ALIGN((size_t)payload_length, RBDMA_PAYLOAD_ALIGN);
	size_t capsules =
		(plan->nr_capsules + 1) * sizeof(struct rbdma_wire_capsule);

	if (payloads + capsules + sizeof(struct rbdma_wire_footer) >
	    RBDMA_FRAME_SIZE)
		return false;
	plan->payload_bytes = payloads;
	plan->nr_capsules++;
	return true;
}

void rbdma_frame_begin(struct rbdma_frame_writer *writer, void *buf,
		       const struct rbdma_frame_plan *plan)
{
	writer->buf = buf;
	writer->capsules_offset = plan->payload_bytes;
	writer->next_payload = 0;
	writer->nr_capsules = 0;
}

static u32 rbdma_frame_end(const struct rbdma_frame_writer *writer)
{
	return writer->capsules_offset +
	       writer->nr_capsules * sizeof(struct rbdma_wire_capsule);
}

/* Adds the next planned capsule, and returns where its payload goes. */
void *rbdma_frame_add(struct rbdma_frame_writer *writer,
		      const struct rbdma_capsule *cap)
{
	const struct rbdma_wire_capsule wire = {
		.type = cap->type,
		.flags = cap->flags,
		.status = cpu_to_le16(cap->status),
		.disk = cpu_to_le32(cap->disk),
		.tag = cpu_to_le32(cap->tag),
		.handle = cpu_to_le32(cap->handle),
		.generation = cpu_to_le64(cap->generation),
		.offset = cpu_to_le64(cap->offset),
		.length = cpu_to_le32(cap->length),
		.rkey = cpu_to_le32(cap->rkey),
		.addr = cpu_to_le64(cap->addr),
		.payload_offset = cpu_to_le32(writer->next_payload),
		.payload_length = cpu_to_le32(cap->payload_length),
	};
	void *payload = writer->buf + writer->next_payload;

	memcpy(writer->buf + rbdma_frame_end(writer), &wire, sizeof(wire));
	writer->nr_capsules++;
	writer->next_payload += ALIGN(cap->payload_length, RBDMA_PAYLOAD_ALIGN);
	return payload;
}

/* Returns the frame's length. */
u32 rbdma_frame_finish(struct rbdma_frame_writer *writer, u32 credits)
{
	const struct rbdma_wire_footer footer = {
		.capsules_offset = cpu_to_le32(writer->capsules_offset),
		.nr_capsules = cpu_to_le16(writer->nr_capsules),
		.capsule_size = cpu_to_le16(sizeof(struct rbdma_wire_capsule)),
		.credits = cpu_to_le16(credits),
		.magic = cpu_to_le32(RBDMA_MAGIC),
	};
	u32 end = rbdma_frame_end(writer);

	memcpy(writer->buf + end, &footer, sizeof(footer));
	return end + sizeof(footer);
}

int rbdma_frame_parse(struct rbdma_frame_reader *reader, const void *buf,
		      u32 length)
{
	struct rbdma_wire_footer footer;

	if (length < sizeof(footer) || length > RBDMA_FRAME_SIZE)
		return -EPROTO;
	length -= sizeof(footer);
	reader->buf = buf;
	memcpy(&footer, reader->buf + length, sizeof(footer));
	reader->capsules_offset = le32_to_cpu(footer.capsules_offset);
	reader->nr_capsules = le16_to_cpu(footer.nr_capsules);
	reader->capsule_size = le16_to_cpu(footer.capsule_size);
	reader->credits = le16_to_cpu(footer.credits);

	if (le32_to_cpu(footer.magic) != RBDMA_MAGIC ||
	    reader->credits > RBDMA_MAX_CREDITS ||
	    reader->capsule_size < RBDMA_CAPSULE_MIN ||
	    reader->capsules_offset > length ||
	    reader->nr_capsules * reader->capsule_size >
		    length - reader->capsules_offset)
		return -EPROTO;
	return 0;
}

int rbdma_frame_capsule(const struct rbdma_frame_reader *reader, u32 index,
			struct rbdma_capsule *cap)
{
	u32 start = reader->capsules_offset + index * reader->capsule_size;
	struct rbdma_wire_capsule wire;
	u32 offset;

	if (!rbdma_decode(&wire, sizeof(wire), RBDMA_CAPSULE_MIN,
			  reader->buf + start, reader->capsule_size))
		return -EPROTO;
	cap->type = wire.type;
	cap->flags = wire.flags;
	cap->status = le16_to_cpu(wire.status);
	cap->disk = le32_to_cpu(wire.disk);
	cap->tag = le32_to_cpu(wire.tag);
	cap->handle = le32_to_cpu(wire.handle);
	cap->generation = le64_to_cpu(wire.generation);
	cap->offset = le64_to_cpu(wire.offset);
	cap->length = le32_to_cpu(wire.length);
	cap->rkey = le32_to_cpu(wire.rkey);
	cap->addr = le64_to_cpu(wire.addr);
	cap->payload_length = le32_to_cpu(wire.payload_length);

	offset = le32_to_cpu(wire.payload_offset);
	if (offset > reader->capsules_offset ||
	    cap->payload_length > reader->capsules_offset - offset)
		return -EPROTO;
	cap->payload = reader->buf + offset;
	return 0;
}
