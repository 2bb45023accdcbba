// SPDX-License-Identifier: GPL-2.0
/* The header and the trailer of a stream that a host sends to "volume receive". */
#include "harness.h"
#include "lib/volume/order.h"
#include "lib/volume/zstream.c"

static void check_header(const char *data, size_t size)
{
	struct zstream_header header;
	struct begin_record begin;

	if (zstream_parse_header(&header, data, size))
		return;
	expect(size >= sizeof(begin));
	memcpy(&begin, data, sizeof(begin));
	expect(begin.objset_type == OBJSET_ZVOL && !(begin.flags & FLAG_CLONE));
	expect((begin.version & KIND_MASK) == KIND_ONE_SNAPSHOT);
	expect(*header.snapshot && !strpbrk(header.snapshot, "/@%,\n"));
}

static void check_trailer(const char *data, size_t size)
{
	char *text __autofree = NULL;
	struct export_config first = {}, second = {};

	if (size > MAX_TRAILER_SIZE + 1 ||
	    zstream_parse_trailer(&first, data, size))
		return;
	text = zstream_trailer(&first, true);
	expect(strlen(text) <= MAX_TRAILER_SIZE);
	expect(!zstream_parse_trailer(&second, text, strlen(text)));
	expect(export_settings_equal(&first, &second));
}

void fuzz_one(const char *data, size_t size)
{
	check_header(data, size);
	check_trailer(data, size);
}

void fuzz_seeds(void)
{
	struct begin_record begin = { .magic = BEGIN_MAGIC,
				      .version = KIND_ONE_SNAPSHOT,
				      .objset_type = OBJSET_ZVOL,
				      .name = "tank/vm@monday" };

	seed(&begin, sizeof(begin));
	SEED(TRAILER_START "block-size=4096 exact-size=8392704\n");
	SEED(TRAILER_START "block-size=auto exact-size=0\n");
}
