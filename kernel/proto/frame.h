/* SPDX-License-Identifier: GPL-2.0 */
#ifndef RBDMA_FRAME_H
#define RBDMA_FRAME_H

#include "proto/opcode.h"
#include "proto/wire.h"

/* One request, reply or notice, in the CPU's byte order. See wire.h. */
struct rbdma_capsule {
	u8 type;
	u8 flags;
	u16 status;
	u32 disk;
	u32 tag;
	u32 handle;
	u64 generation;
	u64 offset;
	u32 length;
	u32 rkey;
	u64 addr;
	u32 payload_length;
	/* Only a received capsule has this, and only until its callback returns. */
	const void *payload;
};

/*
 * What a frame will hold. The capsules follow all payloads, so their sizes have to
 * be added up before the first capsule can be written.
 */
struct rbdma_frame_plan {
	u32 payload_bytes;
	u32 nr_capsules;
};

struct rbdma_frame_writer {
	u8 *buf;
	u32 capsules_offset;
	u32 next_payload;
	u32 nr_capsules;
};

struct rbdma_frame_reader {
	const u8 *buf;
	u32 capsules_offset;
	u32 capsule_size;
	u32 nr_capsules;
	u32 credits;
};

bool rbdma_frame_plan_add(struct rbdma_frame_plan *plan, u32 payload_length);
void rbdma_frame_begin(struct rbdma_frame_writer *writer, void *buf,
		       const struct rbdma_frame_plan *plan);
void *rbdma_frame_add(struct rbdma_frame_writer *writer,
		      const struct rbdma_capsule *cap);
u32 rbdma_frame_finish(struct rbdma_frame_writer *writer, u32 credits);

int rbdma_frame_parse(struct rbdma_frame_reader *reader, const void *buf,
		      u32 length);
int rbdma_frame_capsule(const struct rbdma_frame_reader *reader, u32 index,
			struct rbdma_capsule *cap);

#endif
