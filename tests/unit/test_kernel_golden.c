// SPDX-License-Identifier: GPL-2.0
/*
 * The bytes of protocol version 1. Every release has to read them, and each
 * structure that it sends has to begin with them. Add to them, but never change
 * them.
 */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>

#include <cmocka.h>

#include "proto/frame.c"
#include "proto/message.c"
#include "proto/reject.c"
#include "proto/stream.c"

#define ID_HEX "a0a1a2a3a4a5a6a7a8a9aaabacadaeaf "
/* clang-format off */
#define ID_BYTES { 0xa0, 0xa1, 0xa2, 0xa3, 0xa4, 0xa5, 0xa6, 0xa7, \
		   0xa8, 0xa9, 0xaa, 0xab, 0xac, 0xad, 0xae, 0xaf }
/* clang-format on */

struct bytes {
	u8 at[1024];
	u32 length;
};

/*
 * Parses @text, in which a pair of hexadecimal digits is a byte and "+N" is N
 * zero bytes. The rest of the buffer is not zero, so that a decoder which reads
 * too far gets a wrong value.
 */
static struct bytes golden(const char *text)
{
	struct bytes bytes = {};
	char *end;

	while (*text) {
		if (*text == ' ') {
			text++;
		} else if (*text == '+') {
			bytes.length += strtoul(text + 1, &end, 10);
			text = end;
		} else {
			const char pair[3] = { text[0], text[1] };

			bytes.at[bytes.length++] = strtoul(pair, NULL, 16);
			text += 2;
		}
	}
	memset(bytes.at + bytes.length, 0xee, sizeof(bytes.at) - bytes.length);
	return bytes;
}

/* @value has to be static, so that its padding is zero and compares equal. */
#define assert_golden(name, value, text)                               \
	do {                                                           \
		const struct bytes bytes = golden(text);               \
		const typeof(value) *want = &(value);                  \
		struct rbdma_wire_##name wire;                         \
		struct rbdma_##name got;                               \
		rbdma_##name##_encode(&wire, want);                    \
		assert_true(sizeof(wire) >= bytes.length);             \
		assert_memory_equal(&wire, bytes.at, bytes.length);    \
		memset(&got, 0, sizeof(got));                          \
		assert_int_equal(rbdma_##name##_decode(&got, bytes.at, \
						       bytes.length),  \
				 0);                                   \
		assert_memory_equal(&got, want, sizeof(got));          \
	} while (0)

static void test_offer(void **state)
{
	const struct bytes bytes = golden("52444d41 0100 0000 " ID_HEX ID_HEX);
	struct rbdma_wire_offer wire;

	assert_int_equal(sizeof(wire), bytes.length);
	rbdma_offer_encode(&wire, RBDMA_TRANSPORT_RDMA, bytes.at + 8);
	wire.version = cpu_to_le16(1);
	assert_memory_equal(&wire, bytes.at, bytes.length);
	assert_int_equal(rbdma_offer_decode(&wire, bytes.at, bytes.length), 0);
}

static void test_hello(void **state)
{
	static const struct rbdma_hello hello = {
		.instance = 0x0102030405060708,
		.host = "pve1",
		.release = "1.0",
		.flags = RBDMA_HELLO_CANDIDATE,
	};

	assert_golden(
		hello, hello,
		"+8 0807060504030201 70766531 +124 312e30 +29 01000000 +4");
}

static void test_welcome(void **state)
{
	static const struct rbdma_welcome welcome = {
		.session = 0x0102030405060708,
		.server_id = ID_BYTES,
		.credits = 0x0110,
		.max_queues = 8,
		.release = "1.0",
	};
	static const struct rbdma_welcome refusal = {
		.status = RBDMA_DENIED_KEY,
	};

	assert_golden(welcome, welcome,
		      "+8 0807060504030201 " ID_HEX
		      "0000 1001 0800 +2 312e30 +29");
	assert_golden(welcome, refusal, "+32 8500 +38");
}

static void test_attach(void **state)
{
	static const struct rbdma_attach attach = {
		.export = "vm100",
		.export_id = ID_BYTES,
		.map_id = 0x0102030405060708,
		.epoch = 0x1112131415161718,
		.cache_id = 0x2122232425262728,
		.flags = RBDMA_ATTACH_WRITE | RBDMA_ATTACH_CLEAN,
	};

	assert_golden(
		attach, attach,
		"766d313030 +123 " ID_HEX
		"0807060504030201 1817161514131211 2827262524232221 11000000 +4");
}

#define ATTACH_RSP_HEX \
	"0807060504030201 1817161514131211 0020262524232221 34333231 04000000 "
#define LIMITS_HEX \
	"00020000 00100000 00200000 00400000 00001000 00000040 00800000 00000002 "
#define WINDOW_HEX "00040000 00004000 01 02 +6"

static void test_attach_rsp(void **state)
{
	static const struct rbdma_attach_rsp attach_rsp = {
		.export_id = ID_BYTES,
		.epoch = 0x0102030405060708,
		.cache_id = 0x1112131415161718,
		.size = 0x2122232425262000,
		.handle = 0x31323334,
		.flags = RBDMA_EXPORT_F_ROTATIONAL,
		.logical_block_size = 0x200,
		.physical_block_size = 0x1000,
		.io_min = 0x2000,
		.io_opt = 0x4000,
		.max_transfer = 0x100000,
		.max_discard = 0x40000000,
		.discard_granularity = 0x8000,
		.max_write_zeroes = 0x2000000,
		.window_requests = 0x400,
		.window_inline = 0x400000,
		.role = RBDMA_ROLE_HOLDER,
		.cache = RBDMA_CACHE_DETECT,
	};

	assert_golden(attach_rsp, attach_rsp,
		      ID_HEX ATTACH_RSP_HEX LIMITS_HEX WINDOW_HEX);
	assert_true(rbdma_attach_rsp_usable(&attach_rsp));
}

static void test_entry(void **state)
{
	static const struct rbdma_entry entry = {
		.export = "vm100",
		.holder = "pve1",
		.export_id = ID_BYTES,
		.size = 0x0102030405060708,
		.flags = RBDMA_EXPORT_F_READ_ONLY,
		.state = RBDMA_EXPORT_STOPPED,
		.holder_silent_ms = 0x11121314,
	};

	assert_golden(entry, entry,
		      "766d313030 +123 70766531 +124 " ID_HEX
		      "0807060504030201 01000000 02000000 14131211 +4");
}

#define PAYLOADS_HEX "616263 +61 6465 +62 "
#define WRITE_HEX                                                 \
	"02 01 0000 04030201 14131211 24232221 3837363534333231 " \
	"4847464544434241 03000000 54535251 6867666564636261 00000000 03000000 "
#define REPLY_HEX "80 00 4200 +44 40000000 02000000 "

static const struct rbdma_capsule capsules[] = {
	{
		.type = RBDMA_WRITE,
		.flags = RBDMA_F_FUA,
		.disk = 0x01020304,
		.tag = 0x11121314,
		.handle = 0x21222324,
		.generation = 0x3132333435363738,
		.offset = 0x4142434445464748,
		.length = 3,
		.rkey = 0x51525354,
		.addr = 0x6162636465666768,
		.payload_length = 3,
		.payload = "abc",
	},
	{
		.type = RBDMA_REPLY,
		.status = RBDMA_WAIT_EPOCH,
		.payload_length = 2,
		.payload = "de",
	},
};

static void assert_frame_reads(const char *text)
{
	const struct bytes bytes = golden(text);
	struct rbdma_frame_reader reader = {};
	struct rbdma_capsule got;

	assert_int_equal(rbdma_frame_parse(&reader, bytes.at, bytes.length), 0);
	assert_int_equal(reader.credits, 0x0102);
	assert_int_equal(reader.nr_capsules, ARRAY_SIZE(capsules));
	for (u32 i = 0; i < ARRAY_SIZE(capsules); i++) {
		memset(&got, 0, sizeof(got));
		assert_int_equal(rbdma_frame_capsule(&reader, i, &got), 0);
		assert_memory_equal(got.payload, capsules[i].payload,
				    capsules[i].payload_length);
		got.payload = capsules[i].payload;
		assert_memory_equal(&got, &capsules[i], sizeof(got));
	}
}

static void test_frame_is_read(void **state)
{
	assert_frame_reads(PAYLOADS_HEX WRITE_HEX REPLY_HEX
			   "80000000 0200 3800 0201 0000 52444d41");
}

/*
 * A later release may send longer capsules, put bytes before the footer, and
 * use the footer's reserved field.
 */
static void test_frame_of_a_later_release_is_read(void **state)
{
	assert_frame_reads(
		PAYLOADS_HEX WRITE_HEX
		"+64 eeee " REPLY_HEX
		"+64 eeee eeeeee 80000000 0200 7a00 0201 eeee 52444d41");
}

static void assert_next(const u8 **at, u32 size, const char *text)
{
	const struct bytes bytes = golden(text);

	assert_memory_equal(*at, bytes.at, bytes.length);
	*at += size;
}

static void test_frame_is_written(void **state)
{
	const u32 size = sizeof(struct rbdma_wire_capsule);
	struct rbdma_frame_writer writer;
	struct rbdma_frame_plan plan = {};
	u8 frame[1024] = {};
	const u8 *at = frame;

	for (u32 i = 0; i < ARRAY_SIZE(capsules); i++)
		rbdma_frame_plan_add(&plan, capsules[i].payload_length);
	rbdma_frame_begin(&writer, frame, &plan);
	for (u32 i = 0; i < ARRAY_SIZE(capsules); i++)
		memcpy(rbdma_frame_add(&writer, &capsules[i]),
		       capsules[i].payload, capsules[i].payload_length);
	assert_int_equal(rbdma_frame_finish(&writer, 0x0102),
			 128 + 2 * size + 16);
	assert_next(&at, 128, PAYLOADS_HEX);
	assert_next(&at, size, WRITE_HEX);
	assert_next(&at, size, REPLY_HEX);
	assert_next(&at, 6, "80000000 0200");
	assert_int_equal(at[0] | at[1] << 8, size);
	at += 2;
	assert_next(&at, 8, "0201 0000 52444d41");
}

/* Release 0.2.0 has added all that follows. */

static void test_offer_names_its_transport(void **state)
{
	const struct bytes tcp = golden("52444d41 0100 0100 " ID_HEX ID_HEX);
	const struct bytes plain = golden("52444d41 0100 0200 " ID_HEX ID_HEX);
	struct rbdma_wire_offer wire;

	rbdma_offer_encode(&wire, RBDMA_TRANSPORT_TCP, tcp.at + 8);
	wire.version = cpu_to_le16(1);
	assert_memory_equal(&wire, tcp.at, tcp.length);
	rbdma_offer_encode(&wire, RBDMA_TRANSPORT_TCP_PLAIN, plain.at + 8);
	wire.version = cpu_to_le16(1);
	assert_memory_equal(&wire, plain.at, plain.length);
	assert_int_equal(rbdma_offer_decode(&wire, tcp.at, tcp.length), 0);
	assert_int_equal(le16_to_cpu(wire.transport), RBDMA_TRANSPORT_TCP);
}

static void test_welcome_with_a_feature_and_a_term(void **state)
{
	static const struct rbdma_welcome welcome = {
		.features = RBDMA_FEATURE_FAILOVER,
		.session = 0x0102030405060708,
		.server_id = ID_BYTES,
		.credits = 0x0110,
		.max_queues = 64,
		.release = "0.2.0",
		.term = 0x1112131415161718,
	};

	assert_golden(welcome, welcome,
		      "01 +7 0807060504030201 " ID_HEX
		      "0000 1001 4000 +2 302e322e30 +27 1817161514131211");
}

static void test_attach_for_a_failover(void **state)
{
	static const struct rbdma_attach attach = {
		.export = "vm100",
		.map_id = 1,
		.flags = RBDMA_ATTACH_WRITE | RBDMA_ATTACH_CLAIM |
			 RBDMA_ATTACH_HANDOVER,
		.options = RBDMA_ATTACH_OPT_FAILOVER,
	};

	assert_golden(attach, attach,
		      "766d313030 +123 +16 01 +23 07000000 01000000");
}

static void test_reject(void **state)
{
	const struct bytes bytes = golden("52444d41 62757379 +140");
	char text[RBDMA_REJECT_TEXT_SIZE];
	struct rbdma_wire_reject wire;

	assert_int_equal(sizeof(wire), bytes.length);
	rbdma_reject_encode(&wire, "busy");
	assert_memory_equal(&wire, bytes.at, bytes.length);
	assert_true(rbdma_reject_decode(text, bytes.at, bytes.length));
	assert_string_equal(text, "busy");
}

/* @stream has to accept @text as its next header, with @body bytes after it. */
static void assert_header(struct rbdma_stream *stream, const char *text,
			  struct rbdma_header want, u32 body)
{
	const struct bytes bytes = golden(text);
	struct rbdma_wire_header wire;
	struct rbdma_header got;

	assert_int_equal(sizeof(wire), bytes.length);
	rbdma_header_encode(&wire, &want);
	assert_memory_equal(&wire, bytes.at, bytes.length);
	assert_int_equal(rbdma_stream_next(stream, &wire, &got), 0);
	assert_int_equal(rbdma_header_body(&got), body);
	rbdma_header_encode(&wire, &got);
	assert_memory_equal(&wire, bytes.at, bytes.length);
}

#define HEADER(name, ...) \
	((struct rbdma_header){ .type = RBDMA_MSG_##name, __VA_ARGS__ })
#define REQUEST .disk = 0x01020304, .tag = 0x11121314
#define REQUEST_HEX "04030201 14131211"

static void test_tcp_stream_of_a_host(void **state)
{
	struct rbdma_stream stream = {};

	assert_header(&stream, "01 +3 28000000 +8", HEADER(OFFER, .length = 40),
		      40);
	assert_header(&stream, "03 +3 d8000000 +8",
		      HEADER(GREETING, .length = 216), 216);
	assert_header(&stream, "06 +3 00100100 " REQUEST_HEX,
		      HEADER(DATA, .length = 69632, REQUEST), 65536);
	assert_header(&stream, "04 01 +2 48000000 +8",
		      HEADER(FRAME, .flags = RBDMA_MSG_F_ACK, .length = 72),
		      72);
	assert_header(&stream, "06 +3 00100000 " REQUEST_HEX,
		      HEADER(DATA, .length = 4096, REQUEST), 4096);
}

static void test_tcp_stream_of_a_server(void **state)
{
	struct rbdma_stream stream = { .from_server = true };
	struct rbdma_stream refusal = { .from_server = true };

	assert_header(&stream, "01 +3 28000000 +8", HEADER(OFFER, .length = 40),
		      40);
	assert_header(&stream, "03 +3 70000000 +8",
		      HEADER(GREETING, .length = 112), 112);
	assert_header(&stream, "04 +3 00000100 +8",
		      HEADER(FRAME, .length = 65536), 65536);
	assert_header(&stream, "05 +3 00100100 " REQUEST_HEX,
		      HEADER(FETCH, .length = 69632, REQUEST), 0);
	assert_header(&stream, "07 +15", HEADER(ACK), 0);
	assert_header(&refusal, "02 +3 94000000 +8",
		      HEADER(REJECT, .length = 148), 148);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_offer),
		cmocka_unit_test(test_hello),
		cmocka_unit_test(test_welcome),
		cmocka_unit_test(test_attach),
		cmocka_unit_test(test_attach_rsp),
		cmocka_unit_test(test_entry),
		cmocka_unit_test(test_frame_is_read),
		cmocka_unit_test(test_frame_of_a_later_release_is_read),
		cmocka_unit_test(test_frame_is_written),
		cmocka_unit_test(test_offer_names_its_transport),
		cmocka_unit_test(test_welcome_with_a_feature_and_a_term),
		cmocka_unit_test(test_attach_for_a_failover),
		cmocka_unit_test(test_reject),
		cmocka_unit_test(test_tcp_stream_of_a_host),
		cmocka_unit_test(test_tcp_stream_of_a_server),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
