// SPDX-License-Identifier: GPL-2.0
/* The frame codec, and the layout of every structure on the wire. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "proto/frame.c"

#define CAPSULE 56
#define FOOTER 16

static u8 frame[RBDMA_FRAME_SIZE + 1];

/* Once this is encoded, each byte holds its own offset in the capsule. */
static const struct rbdma_capsule sample = {
	.type = 0x00,
	.flags = 0x01,
	.status = 0x0302,
	.disk = 0x07060504,
	.tag = 0x0b0a0908,
	.handle = 0x0f0e0d0c,
	.generation = 0x1716151413121110,
	.offset = 0x1f1e1d1c1b1a1918,
	.length = 0x23222120,
	.rkey = 0x27262524,
	.addr = 0x2f2e2d2c2b2a2928,
};

static void put(u32 at, u32 size, u32 value)
{
	for (u32 i = 0; i < size; i++)
		frame[at + i] = value >> 8 * i;
}

/*
 * Builds a frame whose payload n is filled with n + 1, and returns its length.
 */
static u32 build(const u32 *lengths, u32 count, u32 credits)
{
	struct rbdma_frame_plan plan = {};
	struct rbdma_frame_writer writer;
	struct rbdma_capsule cap = sample;

	memset(frame, 0, sizeof(frame));
	for (u32 i = 0; i < count; i++)
		assert_true(rbdma_frame_plan_add(&plan, lengths[i]));
	rbdma_frame_begin(&writer, frame, &plan);
	for (u32 i = 0; i < count; i++) {
		cap.payload_length = lengths[i];
		memset(rbdma_frame_add(&writer, &cap), (u8)(i + 1), lengths[i]);
	}
	return rbdma_frame_finish(&writer, credits);
}

static void assert_is_sample(const struct rbdma_capsule *cap)
{
	assert_memory_equal(cap, &sample,
			    offsetof(typeof(*cap), payload_length));
}

static void assert_round_trip(const u32 *lengths, u32 count)
{
	u32 length = build(lengths, count, 5);
	struct rbdma_frame_reader reader = {};
	struct rbdma_capsule cap = { .payload = frame };

	assert_int_equal(rbdma_frame_parse(&reader, frame, length), 0);
	assert_int_equal(reader.nr_capsules, count);
	assert_int_equal(reader.credits, 5);
	for (u32 i = 0; i < reader.nr_capsules && i < count; i++) {
		assert_int_equal(rbdma_frame_capsule(&reader, i, &cap), 0);
		assert_is_sample(&cap);
		assert_int_equal(cap.payload_length, lengths[i]);
		assert_int_equal(((const u8 *)cap.payload - frame) % 64, 0);
		for (u32 at = 0; at < cap.payload_length; at++)
			assert_int_equal(((const u8 *)cap.payload)[at], i + 1);
	}
}

/*
 * Decodes the whole frame from a copy. The copy is at an odd address and has no
 * bytes to spare, so that the sanitizers catch an unaligned access or a read
 * past the end.
 */
static int receive(u32 length)
{
	struct rbdma_frame_reader reader;
	u8 *buf = malloc(length + 1);
	struct rbdma_capsule cap;
	int err;

	memcpy(buf + 1, frame, length);
	err = rbdma_frame_parse(&reader, buf + 1, length);
	for (u32 i = 0; !err && i < reader.nr_capsules; i++) {
		err = rbdma_frame_capsule(&reader, i, &cap);
		if (!err)
			assert_in_range((const u8 *)cap.payload - (buf + 1) +
						cap.payload_length,
					0, reader.capsules_offset);
	}
	free(buf);
	return err;
}

static void test_capsules_come_back(void **state)
{
	const u32 lengths[] = { 0, 1, 63, 64, 65, 0, 4096, RBDMA_MAX_INLINE };

	for (u32 count = 0; count <= ARRAY_SIZE(lengths); count++)
		assert_round_trip(lengths, count);
}

static void test_golden_bytes(void **state)
{
	const u8 footer[] = { 128, 0, 0, 0, 2,	 0,   56,  0,
			      2,   1, 0, 0, 'R', 'D', 'M', 'A' };
	const u32 lengths[] = { 3, 2 };
	u8 want[128 + 2 * CAPSULE + FOOTER] = { 1, 1, 1, [64] = 2, 2 };

	for (int i = 0; i < 48; i++) {
		want[128 + i] = i;
		want[128 + CAPSULE + i] = i;
	}
	want[128 + 52] = 3;
	want[128 + CAPSULE + 48] = 64;
	want[128 + CAPSULE + 52] = 2;
	memcpy(want + sizeof(want) - FOOTER, footer, FOOTER);
	assert_int_equal(build(lengths, 2, 0x102), sizeof(want));
	assert_memory_equal(frame, want, sizeof(want));
}

static void test_frame_fills_to_its_last_byte(void **state)
{
	const u32 lengths[] = { RBDMA_FRAME_SIZE - 2 * CAPSULE - FOOTER, 0 };
	static const u32 bare[1170];
	struct rbdma_frame_plan plan = {};

	assert_int_equal(build(lengths, 2, 0), RBDMA_FRAME_SIZE);
	assert_round_trip(lengths, 2);
	assert_int_equal(build(bare, ARRAY_SIZE(bare), 0), RBDMA_FRAME_SIZE);
	assert_round_trip(bare, ARRAY_SIZE(bare));

	assert_false(rbdma_frame_plan_add(&plan, UINT32_MAX));
	assert_false(rbdma_frame_plan_add(&plan, lengths[0] + 1));
	assert_true(rbdma_frame_plan_add(&plan, lengths[0]));
	assert_false(rbdma_frame_plan_add(&plan, 1));
	assert_true(rbdma_frame_plan_add(&plan, 0));
	assert_false(rbdma_frame_plan_add(&plan, 0));
	assert_int_equal(plan.nr_capsules, 2);
	assert_int_equal(plan.payload_bytes, lengths[0]);
}

static void test_ping_fits(void **state)
{
	const u32 length = RBDMA_PING_SIZE;

	assert_round_trip(&length, 1);
}

static void test_bad_frame_lengths(void **state)
{
	const u32 lengths[] = { 100, 0 };
	u32 length = build(lengths, 2, 0);

	for (u32 cut = 0; cut < length; cut++)
		assert_int_equal(receive(cut), -EPROTO);

	build(NULL, 0, 0);
	memcpy(frame + RBDMA_FRAME_SIZE - FOOTER, frame, FOOTER);
	assert_int_equal(receive(RBDMA_FRAME_SIZE), 0);
	memcpy(frame + RBDMA_FRAME_SIZE + 1 - FOOTER, frame, FOOTER);
	assert_int_equal(receive(RBDMA_FRAME_SIZE + 1), -EPROTO);
}

#define IN_FOOTER(field) \
	(128 + 2 * CAPSULE + offsetof(struct rbdma_wire_footer, field))
#define IN_CAPSULE(field) \
	(128 + CAPSULE + offsetof(struct rbdma_wire_capsule, field))

static int receive_with(u32 at, u32 size, u32 value)
{
	const u32 lengths[] = { 64, 64 };
	u32 length = build(lengths, 2, 0);

	put(at, size, value);
	return receive(length);
}

static void test_bad_footers(void **state)
{
	assert_int_equal(receive_with(IN_FOOTER(magic), 4, 0), -EPROTO);
	assert_int_equal(receive_with(IN_FOOTER(reserved), 2, 0xffff), 0);
	assert_int_equal(receive_with(IN_FOOTER(credits), 2, 1024), 0);
	assert_int_equal(receive_with(IN_FOOTER(credits), 2, 1025), -EPROTO);

	for (u32 value = 0; value <= UINT16_MAX; value++) {
		const u32 fields[] = { IN_FOOTER(nr_capsules),
				       IN_FOOTER(capsule_size),
				       IN_FOOTER(capsules_offset) };
		const bool good[] = { value <= 2, value == CAPSULE,
				      value <= 128 };
		struct rbdma_frame_reader reader;

		for (u32 i = 0; i < ARRAY_SIZE(fields); i++) {
			put(IN_FOOTER(credits), 2, 0);
			put(IN_FOOTER(nr_capsules), 2, 2);
			put(IN_FOOTER(capsule_size), 2, CAPSULE);
			put(IN_FOOTER(capsules_offset), 4, 128);
			put(fields[i], 2, value);
			assert_int_equal(
				rbdma_frame_parse(&reader, frame,
						  IN_FOOTER(magic) + 4),
				good[i] ? 0 : -EPROTO);
		}
	}
	assert_int_equal(receive_with(IN_FOOTER(capsules_offset), 4,
				      UINT32_MAX),
			 -EPROTO);
	/* The largest product of count and size. */
	assert_int_equal(receive_with(IN_FOOTER(nr_capsules), 4, UINT32_MAX),
			 -EPROTO);
}

static void test_bad_payloads(void **state)
{
	const u32 bad[] = { 65, 128, 129, 1U << 31, -64U, UINT32_MAX };

	assert_int_equal(receive_with(IN_CAPSULE(payload_offset), 4, 64), 0);
	assert_int_equal(receive_with(IN_CAPSULE(payload_length), 4, 64), 0);
	for (u32 i = 0; i < ARRAY_SIZE(bad); i++) {
		assert_int_equal(receive_with(IN_CAPSULE(payload_offset), 4,
					      bad[i]),
				 -EPROTO);
		assert_int_equal(receive_with(IN_CAPSULE(payload_length), 4,
					      bad[i]),
				 -EPROTO);
	}
}

static void test_longer_capsules_of_a_newer_peer(void **state)
{
	const u32 lengths[] = { 64, 7 }, more = 9, end = 128 + 2 * CAPSULE;
	u32 length = build(lengths, 2, 0) + 2 * more;
	struct rbdma_frame_reader reader = {};
	struct rbdma_capsule cap = {};

	put(IN_FOOTER(capsule_size), 2, CAPSULE + more);
	for (u32 at = end; at > 128; at -= CAPSULE) {
		memmove(frame + at + more, frame + at, length - at);
		memset(frame + at, 0xff, more);
	}
	assert_int_equal(receive(length), 0);
	assert_int_equal(rbdma_frame_parse(&reader, frame, length), 0);
	for (size_t i = 0; i < 2; i++) {
		assert_int_equal(rbdma_frame_capsule(&reader, i, &cap), 0);
		assert_is_sample(&cap);
		assert_ptr_equal(cap.payload, frame + 64 * i);
		assert_int_equal(cap.payload_length, lengths[i]);
	}
}

#define assert_size(name, size) \
	assert_int_equal(sizeof(struct rbdma_wire_##name), size)
#define assert_at(name, field, at) \
	assert_int_equal(offsetof(struct rbdma_wire_##name, field), at)

static void test_layout_of_handshake(void **state)
{
	assert_size(offer, 40);
	assert_at(offer, magic, 0);
	assert_at(offer, version, 4);
	assert_at(offer, nonce, 8);

	assert_size(hello, 184);
	assert_at(hello, features, 0);
	assert_at(hello, instance, 8);
	assert_at(hello, host, 16);
	assert_at(hello, release, 144);
	assert_at(hello, flags, 176);

	assert_size(welcome, 80);
	assert_at(welcome, features, 0);
	assert_at(welcome, session, 8);
	assert_at(welcome, server_id, 16);
	assert_at(welcome, status, 32);
	assert_at(welcome, credits, 34);
	assert_at(welcome, max_queues, 36);
	assert_at(welcome, release, 40);
	assert_at(welcome, term, 72);
}

static void test_layout_of_frames(void **state)
{
	assert_size(footer, FOOTER);
	assert_at(footer, capsules_offset, 0);
	assert_at(footer, nr_capsules, 4);
	assert_at(footer, capsule_size, 6);
	assert_at(footer, credits, 8);
	assert_at(footer, magic, 12);

	assert_size(capsule, CAPSULE);
	assert_at(capsule, type, 0);
	assert_at(capsule, flags, 1);
	assert_at(capsule, status, 2);
	assert_at(capsule, disk, 4);
	assert_at(capsule, tag, 8);
	assert_at(capsule, handle, 12);
	assert_at(capsule, generation, 16);
	assert_at(capsule, offset, 24);
	assert_at(capsule, length, 32);
	assert_at(capsule, rkey, 36);
	assert_at(capsule, addr, 40);
	assert_at(capsule, payload_offset, 48);
	assert_at(capsule, payload_length, 52);
}

static void test_layout_of_control_payloads(void **state)
{
	assert_size(attach, 176);
	assert_at(attach, export, 0);
	assert_at(attach, export_id, 128);
	assert_at(attach, map_id, 144);
	assert_at(attach, epoch, 152);
	assert_at(attach, cache_id, 160);
	assert_at(attach, flags, 168);

	assert_size(attach_rsp, 96);
	assert_at(attach_rsp, export_id, 0);
	assert_at(attach_rsp, epoch, 16);
	assert_at(attach_rsp, cache_id, 24);
	assert_at(attach_rsp, size, 32);
	assert_at(attach_rsp, handle, 40);
	assert_at(attach_rsp, flags, 44);
	assert_at(attach_rsp, logical_block_size, 48);
	assert_at(attach_rsp, physical_block_size, 52);
	assert_at(attach_rsp, io_min, 56);
	assert_at(attach_rsp, io_opt, 60);
	assert_at(attach_rsp, max_transfer, 64);
	assert_at(attach_rsp, max_discard, 68);
	assert_at(attach_rsp, discard_granularity, 72);
	assert_at(attach_rsp, max_write_zeroes, 76);
	assert_at(attach_rsp, window_requests, 80);
	assert_at(attach_rsp, window_inline, 84);
	assert_at(attach_rsp, role, 88);
	assert_at(attach_rsp, cache, 89);

	assert_size(entry, 296);
	assert_at(entry, export, 0);
	assert_at(entry, holder, 128);
	assert_at(entry, export_id, 256);
	assert_at(entry, size, 272);
	assert_at(entry, flags, 280);
	assert_at(entry, state, 284);
	assert_at(entry, holder_silent_ms, 288);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_capsules_come_back),
		cmocka_unit_test(test_golden_bytes),
		cmocka_unit_test(test_frame_fills_to_its_last_byte),
		cmocka_unit_test(test_ping_fits),
		cmocka_unit_test(test_bad_frame_lengths),
		cmocka_unit_test(test_bad_footers),
		cmocka_unit_test(test_bad_payloads),
		cmocka_unit_test(test_longer_capsules_of_a_newer_peer),
		cmocka_unit_test(test_layout_of_handshake),
		cmocka_unit_test(test_layout_of_frames),
		cmocka_unit_test(test_layout_of_control_payloads),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
