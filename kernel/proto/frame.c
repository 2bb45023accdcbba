// SPDX-License-Identifier: GPL-2.0
/* The frame codec. It also compiles in userspace. */
#include <linux/errno.h>
#include <linux/kernel.h>
#include <linux/string.h>

#include "proto/decode.h"
#include "proto/frame.h"

/* Counts one more record, unless the frame has no room for it. */
bool rbdma_frame_plan_add(struct rbdma_frame_plan *plan, u32 payload_length)
{
	size_t payloads = plan->payload_bytes +
			  ALIGN((size_t)payload_length, RBDMA_PAYLOAD_ALIGN);
	size_t records =
		(plan->nr_records + 1) * sizeof(struct rbdma_wire_record);

	if (payloads + records + sizeof(struct rbdma_wire_footer) >
	    RBDMA_FRAME_SIZE)
		return false;
	plan->payload_bytes = payloads;
	plan->nr_records++;
	return true;
}

void rbdma_frame_begin(struct rbdma_frame_writer *writer, void *buf,
		       const struct rbdma_frame_plan *plan)
{
	writer->buf = buf;
	writer->records_offset = plan->payload_bytes;
	writer->next_payload = 0;
	writer->nr_records = 0;
}

static u32 rbdma_frame_end(const struct rbdma_frame_writer *writer)
{
	return writer->records_offset +
	       writer->nr_records * sizeof(struct rbdma_wire_record);
}

/* Adds the next planned record, and returns where its payload goes. */
void *rbdma_frame_add(struct rbdma_frame_writer *writer,
		      const struct rbdma_record *rec)
{
	const struct rbdma_wire_record wire = {
		.type = rec->type,
		.flags = rec->flags,
		.status = cpu_to_le16(rec->status),
		.disk = cpu_to_le32(rec->disk),
		.tag = cpu_to_le32(rec->tag),
		.handle = cpu_to_le32(rec->handle),
		.generation = cpu_to_le64(rec->generation),
		.offset = cpu_to_le64(rec->offset),
		.length = cpu_to_le32(rec->length),
		.rkey = cpu_to_le32(rec->rkey),
		.addr = cpu_to_le64(rec->addr),
		.payload_offset = cpu_to_le32(writer->next_payload),
		.payload_length = cpu_to_le32(rec->payload_length),
	};
	void *payload = writer->buf + writer->next_payload;

	memcpy(writer->buf + rbdma_frame_end(writer), &wire, sizeof(wire));
	writer->nr_records++;
	writer->next_payload += ALIGN(rec->payload_length, RBDMA_PAYLOAD_ALIGN);
	return payload;
}

/* Returns the frame's length. */
u32 rbdma_frame_finish(struct rbdma_frame_writer *writer, u32 credits)
{
	const struct rbdma_wire_footer footer = {
		.records_offset = cpu_to_le32(writer->records_offset),
		.nr_records = cpu_to_le16(writer->nr_records),
		.record_size = cpu_to_le16(sizeof(struct rbdma_wire_record)),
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
	reader->records_offset = le32_to_cpu(footer.records_offset);
	reader->nr_records = le16_to_cpu(footer.nr_records);
	reader->record_size = le16_to_cpu(footer.record_size);
	reader->credits = le16_to_cpu(footer.credits);

	if (le32_to_cpu(footer.magic) != RBDMA_MAGIC ||
	    reader->credits > RBDMA_MAX_CREDITS ||
	    reader->record_size < RBDMA_RECORD_MIN ||
	    reader->records_offset > length ||
	    reader->nr_records * reader->record_size >
		    length - reader->records_offset)
		return -EPROTO;
	return 0;
}

int rbdma_frame_record(const struct rbdma_frame_reader *reader, u32 index,
		       struct rbdma_record *rec)
{
	u32 start = reader->records_offset + index * reader->record_size;
	struct rbdma_wire_record wire;
	u32 offset;

	if (!rbdma_decode(&wire, sizeof(wire), RBDMA_RECORD_MIN,
			  reader->buf + start, reader->record_size))
		return -EPROTO;
	rec->type = wire.type;
	rec->flags = wire.flags;
	rec->status = le16_to_cpu(wire.status);
	rec->disk = le32_to_cpu(wire.disk);
	rec->tag = le32_to_cpu(wire.tag);
	rec->handle = le32_to_cpu(wire.handle);
	rec->generation = le64_to_cpu(wire.generation);
	rec->offset = le64_to_cpu(wire.offset);
	rec->length = le32_to_cpu(wire.length);
	rec->rkey = le32_to_cpu(wire.rkey);
	rec->addr = le64_to_cpu(wire.addr);
	rec->payload_length = le32_to_cpu(wire.payload_length);

	offset = le32_to_cpu(wire.payload_offset);
	if (offset > reader->records_offset ||
	    rec->payload_length > reader->records_offset - offset)
		return -EPROTO;
	rec->payload = reader->buf + offset;
	return 0;
}
