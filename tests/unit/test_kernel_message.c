// SPDX-License-Identifier: GPL-2.0
/* The codec of the handshake, and of the payloads of admin commands. */
#include <ctype.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "proto/message.c"

/*
 * The samples are static, so that their padding is zero and whole structs can
 * be compared.
 */
static const struct rbdma_hello hello = {
	.instance = 0x0807060504030201,
	.flags = 9 << 24 | RBDMA_HELLO_CANDIDATE,
	.host = "pve1",
	.release = "1.2.3~rc1",
};

static const struct rbdma_welcome welcome = {
	.session = 0x0807060504030201,
	.term = 0x1817161514131211,
	.server_id = { 1, [15] = 2 },
	.credits = 0x0102,
	.max_queues = 0x0304,
	.release = "4.5.6+git7",
};

static const struct rbdma_attach attach = {
	.export = "vm100",
	.export_id = { 1, [15] = 2 },
	.map_id = 3ULL << 56 | 4,
	.epoch = 5ULL << 56 | 6,
	.cache_id = 7ULL << 56 | 8,
	.flags = 9 << 24 | 10,
};

static const struct rbdma_attach_rsp attach_rsp = {
	.export_id = { 1, [15] = 2 },
	.epoch = 3ULL << 56 | 4,
	.cache_id = 5ULL << 56 | 6,
	.size = 8ULL << 40,
	.handle = 7,
	.flags = RBDMA_EXPORT_F_ROTATIONAL,
	.logical_block_size = 1024,
	.physical_block_size = 4096,
	.io_min = 8192,
	.io_opt = 1 << 17,
	.max_transfer = 1 << 20,
	.max_discard = 1 << 30,
	.discard_granularity = 1 << 14,
	.max_write_zeroes = 1 << 25,
	.window_requests = 256,
	.window_inline = 1 << 21,
	.role = RBDMA_ROLE_SUCCESSOR,
	.cache = RBDMA_CACHE_NONE,
};

static const struct rbdma_entry entry = {
	.export = "vm100",
	.holder = "pve1",
	.export_id = { 1, [15] = 2 },
	.size = 3ULL << 56 | 4,
	.flags = 5 << 24 | 6,
	.state = 7 << 24 | 8,
	.holder_silent_ms = 9 << 24 | 10,
};

/*
 * Checks that the sample @name survives encoding and decoding at any alignment,
 * that a longer payload is accepted and one below @least bytes refused, and that
 * the encoder writes every byte.
 */
#define assert_codec(name, least)                                             \
	do {                                                                  \
		const struct rbdma_##name *sample = &(name);                  \
		struct rbdma_wire_##name wire, other;                         \
		u8 buf[1 + sizeof(wire) + 8];                                 \
		struct rbdma_##name got;                                      \
		memset(&wire, 0, sizeof(wire));                               \
		memset(&other, 0xff, sizeof(other));                          \
		rbdma_##name##_encode(&wire, sample);                         \
		rbdma_##name##_encode(&other, sample);                        \
		assert_memory_equal(&wire, &other, sizeof(wire));             \
		memset(buf, 0xff, sizeof(buf));                               \
		memcpy(buf + 1, &wire, sizeof(wire));                         \
		for (u32 n = 0; n < sizeof(buf); n++) {                       \
			memset(&got, 0, sizeof(got));                         \
			assert_int_equal(rbdma_##name##_decode(&got, buf + 1, \
							       n),            \
					 n < (least) ? -EPROTO : 0);          \
			if (n >= sizeof(wire))                                \
				assert_memory_equal(&got, sample,             \
						    sizeof(got));             \
		}                                                             \
	} while (0)

/* Decodes the sample @name, after @change has been made to "wire". */
#define decode_with(name, change)                                 \
	({                                                        \
		struct rbdma_wire_##name wire;                    \
		struct rbdma_##name got;                          \
		rbdma_##name##_encode(&wire, &(name));            \
		(change);                                         \
		rbdma_##name##_decode(&got, &wire, sizeof(wire)); \
	})

#define assert_taken(name, change) \
	assert_int_equal(decode_with(name, change), 0)
#define assert_refused(name, change) \
	assert_int_equal(decode_with(name, change), -EPROTO)
#define unterminate(array) memset(array, 'a', RBDMA_NAME_SIZE)

/* No structure has grown yet, so this test makes up a later release's hello. */
static void test_grown_structure_takes_every_size(void **state)
{
	u8 sent[RBDMA_HELLO_MIN + 24], got[RBDMA_HELLO_MIN + 16];

	memset(sent, 7, sizeof(sent));
	for (u32 n = 0; n <= sizeof(sent); n++) {
		memset(got, 0xff, sizeof(got));
		assert_int_equal(rbdma_decode(got, sizeof(got), RBDMA_HELLO_MIN,
					      sent, n),
				 n >= RBDMA_HELLO_MIN);
		for (u32 i = 0; n >= RBDMA_HELLO_MIN && i < sizeof(got); i++)
			assert_int_equal(got[i], i < n ? 7 : 0);
	}
}

static void test_names(void **state)
{
	const char *first =
		"abcdefghijklmnopqrstuvwxyz0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ";
	char name[RBDMA_NAME_SIZE];

	assert_false(rbdma_name_valid(""));
	for (int c = 1; c < 256; c++) {
		const char alone[] = { (char)c, 0 };
		const char later[] = { 'a', (char)c, 0 };

		assert_int_equal(rbdma_name_valid(alone), !!strchr(first, c));
		assert_int_equal(rbdma_name_valid(later),
				 strchr(first, c) || strchr("._-", c));
	}
	unterminate(name);
	assert_false(rbdma_name_valid(name));
	name[RBDMA_NAME_SIZE - 1] = '\0';
	assert_true(rbdma_name_valid(name));
}

static void test_offer(void **state)
{
	const u8 nonce[RBDMA_NONCE_SIZE] = { 7, [31] = 9 };
	/* InfiniBand pads private data. */
	u8 buf[56] = { 'R', 'D', 'M', 'A', 1, 0, 0, 0, 7, [39] = 9 };
	struct rbdma_wire_offer wire;

	rbdma_offer_encode(&wire, RBDMA_TRANSPORT_RDMA, nonce);
	assert_memory_equal(&wire, buf, sizeof(wire));
	for (u32 n = 0; n <= sizeof(buf); n++)
		assert_int_equal(rbdma_offer_decode(&wire, buf, n),
				 n < sizeof(wire) ? -EPROTO : 0);
	assert_int_equal(rbdma_offer_decode(&wire, NULL, 0), -EPROTO);

	/* A newer peer's bytes are kept, since its proof covers them. */
	buf[4] = 2;
	buf[6] = 3;
	assert_int_equal(rbdma_offer_decode(&wire, buf, sizeof(buf)), 0);
	assert_memory_equal(&wire, buf, sizeof(wire));
	buf[4] = 0;
	assert_int_equal(rbdma_offer_decode(&wire, buf, sizeof(buf)), -EPROTO);
	buf[4] = 1;
	buf[0] = 'r';
	assert_int_equal(rbdma_offer_decode(&wire, buf, sizeof(buf)), -EPROTO);
}

static void test_hello(void **state)
{
	assert_codec(hello, 184);
	assert_taken(hello, wire.features = UINT64_MAX);
	assert_taken(hello, wire.flags = UINT32_MAX);
	assert_taken(hello, wire.reserved = UINT32_MAX);
	assert_refused(hello, wire.instance = 0);
	assert_refused(hello, wire.host[1] = '/');
	assert_refused(hello, unterminate(wire.host));
}

static void test_welcome(void **state)
{
	assert_codec(welcome, 72);
	assert_taken(welcome, wire.features = UINT64_MAX);
	assert_refused(welcome, wire.credits = cpu_to_le16(1));
	assert_taken(welcome, wire.credits = cpu_to_le16(2));
	assert_taken(welcome, wire.credits = cpu_to_le16(1024));
	assert_refused(welcome, wire.credits = cpu_to_le16(1025));
	assert_refused(welcome, wire.max_queues = 0);
}

/*
 * Puts @sent in the release field on the wire, and expects @shown once it is
 * decoded.
 */
static void assert_release(const char *sent, const char *shown)
{
	struct rbdma_wire_welcome wire_welcome;
	struct rbdma_wire_hello wire_hello;
	struct rbdma_welcome got_welcome;
	struct rbdma_hello got_hello;

	rbdma_hello_encode(&wire_hello, &hello);
	memcpy(wire_hello.release, sent, RBDMA_RELEASE_SIZE);
	memset(&got_hello, 0xff, sizeof(got_hello));
	assert_int_equal(rbdma_hello_decode(&got_hello, &wire_hello,
					    sizeof(wire_hello)),
			 0);
	assert_memory_equal(got_hello.release, shown, RBDMA_RELEASE_SIZE);

	rbdma_welcome_encode(&wire_welcome, &welcome);
	memcpy(wire_welcome.release, sent, RBDMA_RELEASE_SIZE);
	memset(&got_welcome, 0xff, sizeof(got_welcome));
	assert_int_equal(rbdma_welcome_decode(&got_welcome, &wire_welcome,
					      sizeof(wire_welcome)),
			 0);
	assert_memory_equal(got_welcome.release, shown, RBDMA_RELEASE_SIZE);
}

static void test_release_shows_only_printable_bytes(void **state)
{
	for (int c = 1; c < 256; c++) {
		char sent[RBDMA_RELEASE_SIZE] = { '1', (char)c, '2' };
		char shown[RBDMA_RELEASE_SIZE] = "1?2";

		if (isgraph(c))
			shown[1] = (char)c;
		assert_release(sent, shown);
	}
}

static void test_release_always_ends(void **state)
{
	char sent[RBDMA_RELEASE_SIZE], shown[RBDMA_RELEASE_SIZE];

	for (int length = 0; length <= RBDMA_RELEASE_SIZE; length++) {
		memset(sent, '7', sizeof(sent));
		if (length < RBDMA_RELEASE_SIZE)
			sent[length] = '\0';
		memset(shown, 0, sizeof(shown));
		memset(shown, '7', length);
		shown[RBDMA_RELEASE_SIZE - 1] = '\0';
		assert_release(sent, shown);
	}
}

static void test_refusal_needs_no_credits(void **state)
{
	struct rbdma_welcome got = { .status = RBDMA_DENIED_KEY };
	struct rbdma_wire_welcome wire;

	rbdma_welcome_encode(&wire, &got);
	got.status = RBDMA_OK;
	assert_int_equal(rbdma_welcome_decode(&got, &wire, sizeof(wire)), 0);
	assert_int_equal(got.status, RBDMA_DENIED_KEY);
}

static void test_attach(void **state)
{
	assert_codec(attach, 176);
	assert_refused(attach, wire.map_id = 0);
	assert_refused(attach, wire.export[0] = '\0');
	assert_refused(attach, unterminate(wire.export));
}

static void test_attach_rsp(void **state)
{
	assert_codec(attach_rsp, 96);
	assert_refused(attach_rsp, wire.role++);
	assert_refused(attach_rsp, wire.cache++);
}

static void test_entry(void **state)
{
	assert_codec(entry, 296);
	assert_taken(entry, wire.holder[0] = '\0');
	assert_refused(entry, wire.export[0] = '\0');
	assert_refused(entry, wire.holder[1] = '\n');
	assert_refused(entry, unterminate(wire.export));
	assert_refused(entry, unterminate(wire.holder));
}

#define usable_with(change)                             \
	({                                              \
		struct rbdma_attach_rsp t = attach_rsp; \
		(change);                               \
		rbdma_attach_rsp_usable(&t);            \
	})

static void test_usable_block_sizes(void **state)
{
	for (u32 size = 0; size <= 16384; size++) {
		bool big = size == 1024 || size == 2048 || size == 4096;

		assert_int_equal(usable_with(t.logical_block_size = size),
				 big || size == 512);
		assert_int_equal(usable_with(t.physical_block_size = size),
				 big);
	}
}

static void test_usable_limits(void **state)
{
	const u32 flaws[] = { 1, 512, 1U << 31 };

	for (u32 i = 0; i < ARRAY_SIZE(flaws); i++) {
		assert_false(usable_with(t.io_min |= flaws[i]));
		assert_false(usable_with(t.io_opt |= flaws[i]));
		assert_false(usable_with(t.max_transfer |= flaws[i]));
		assert_false(usable_with(t.max_discard |= flaws[i]));
		assert_false(usable_with(t.discard_granularity |= flaws[i]));
		assert_false(usable_with(t.max_write_zeroes |= flaws[i]));
	}
	assert_false(usable_with(t.size |= 512));
	assert_false(usable_with(t.size = 1ULL << 63));
	assert_true(usable_with(t.size = 0));
	assert_true(usable_with(t.max_transfer = 65536));
	assert_false(usable_with(t.max_transfer = 65536 - 1024));
	assert_false(usable_with(t.window_requests = 0));
	assert_true(usable_with(t.window_inline = 0));
	assert_true(usable_with(t.max_discard = 0));
	assert_false(usable_with(t.discard_granularity = 0));
	assert_true(usable_with(t.max_discard = t.discard_granularity));
	assert_false(usable_with(t.max_discard = t.discard_granularity / 2));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_grown_structure_takes_every_size),
		cmocka_unit_test(test_names),
		cmocka_unit_test(test_offer),
		cmocka_unit_test(test_hello),
		cmocka_unit_test(test_welcome),
		cmocka_unit_test(test_release_shows_only_printable_bytes),
		cmocka_unit_test(test_release_always_ends),
		cmocka_unit_test(test_refusal_needs_no_credits),
		cmocka_unit_test(test_attach),
		cmocka_unit_test(test_attach_rsp),
		cmocka_unit_test(test_entry),
		cmocka_unit_test(test_usable_block_sizes),
		cmocka_unit_test(test_usable_limits),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
