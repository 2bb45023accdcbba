// SPDX-License-Identifier: GPL-2.0
/* Addresses and tokens. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <unistd.h>

#include <cmocka.h>
#undef fail

#include "lib/base/file.h"
#include "lib/config/token.h"

#define KEY "000102030405060708090a0b0c0d0e0f101112131415161718191a1b1c1d1e1f"

/* Its checksum is from zlib. Tokens that people have must stay readable. */
static const char sample[] =
	"rbdma1/pve1/11111111-1111-4111-8111-111111111111/" KEY
	"/192.0.2.1:7471,[2001:db8::1]:99/6a0ee00f";

static void assert_path(const char *text, const char *expected)
{
	struct path path = {};

	assert_int_equal(path_parse(text, &path), 0);
	assert_string_equal(path_text(&path).s, expected);
}

static void test_paths_get_one_spelling(void **state)
{
	assert_path("192.0.2.1", "192.0.2.1:7471");
	assert_path("192.0.2.2,192.0.2.1:65535", "192.0.2.2,192.0.2.1:65535");
	assert_path("2001:DB8:0::1", "[2001:db8::1]:7471");
	assert_path("[2001:db8::2],[2001:db8::1]:1",
		    "2001:db8::2,[2001:db8::1]:1");
	assert_path("rdma://192.0.2.1", "192.0.2.1:7471");
	assert_path("TCP://192.0.2.1/24", "tcp://192.0.2.1:7472");
	assert_path("2001:db8::2,tcp-plain://2001:db8::1",
		    "2001:db8::2,tcp-plain://[2001:db8::1]:7473");
}

static void test_bad_paths_are_refused(void **state)
{
	static const char *const bad[] = {
		"",
		"nas",
		"192.0.2",
		"192.0.2.1:",
		"192.0.2.1:0",
		"192.0.2.1:65536",
		"192.0.2.1:-1",
		"[2001:db8::1",
		"[2001:db8::1]7",
		"fe80::1",
		"0.0.0.0",
		",192.0.2.1",
		"192.0.2.2:5,192.0.2.1",
		"2001:db8::2,192.0.2.1",
		"tcp://",
		"://192.0.2.1",
		"udp://192.0.2.1",
		"tcp:192.0.2.1",
		"tcp://tcp://192.0.2.1",
		"tcp://192.0.2.2,192.0.2.1",
		NULL,
	};
	struct path path;

	for (const char *const *text = bad; *text; text++)
		assert_int_equal(path_parse(*text, &path), -EINVAL);
}

static void test_token_reads_and_writes_back(void **state)
{
	char *text __autofree = NULL;
	struct token token = {};

	assert_int_equal(token_parse(sample, &token), 0);
	assert_string_equal(token.host, "pve1");
	assert_int_equal(token.key.bytes[31], 31);
	assert_int_equal(token.endpoint_count, 2);
	text = token_text(&token);
	assert_string_equal(text, sample);
}

static void test_token_keeps_tcp_apart_and_leaves_plain_tcp_out(void **state)
{
	static const char *const more[] = { "tcp-plain://192.0.2.1",
					    "tcp://192.0.2.1", NULL };
	char *text __autofree = NULL;
	struct endpoint endpoint;
	struct token token;

	assert_int_equal(token_parse(sample, &token), 0);
	for (const char *const *each = more; *each; each++) {
		assert_int_equal(endpoint_parse(*each, &endpoint), 0);
		token_add_endpoint(&token, &endpoint);
	}
	text = token_text(&token);
	assert_non_null(
		strstr(text, KEY
		       "/192.0.2.1:7471,[2001:db8::1]:99/tcp=192.0.2.1:7472/"));

	assert_int_equal(token_parse(text, &token), 0);
	assert_int_equal(token.endpoint_count, 3);
	assert_true(endpoint_equal(&token.endpoint[2], &endpoint));
}

static void
test_damaged_tokens_are_refused_without_showing_the_key(void **state)
{
	struct token token = {};

	for (int i = 0; sample[i]; i++) {
		char *cut __autofree = format("%.*s", i, sample);
		char *changed __autofree = format("%s", sample);

		changed[i] ^= 1;
		assert_int_equal(token_parse(cut, &token), -EBADMSG);
		assert_null(strstr(error_text(), "0001"));
		assert_int_equal(token_parse(changed, &token), -EBADMSG);
		assert_null(strstr(error_text(), "0001"));
	}
}

static void test_token_with_a_wildcard_is_refused(void **state)
{
	char *text __autofree = NULL;
	struct token token = { .host = "pve1", .endpoint_count = 1 };

	assert_int_equal(endpoint_parse("::", token.endpoint), 0);
	text = token_text(&token);
	assert_int_equal(token_parse(text, &token), -EBADMSG);
	assert_string_equal(error_text(), "the token is malformed");
}

static void test_token_names_the_machines_of_a_pair(void **state)
{
	char *text __autofree = NULL;
	struct token token, again;
	struct machine machine;

	assert_int_equal(token_parse(sample, &token), 0);
	assert_int_equal(machine_parse("NAS2.example.org", &machine), 0);
	token_set_machine(&token, &token.endpoint[1].address, &machine);
	text = token_text(&token);
	assert_non_null(strstr(text, ":99/on=nas2,[2001:db8::1]:99/"));
	assert_int_equal(token_parse(text, &again), 0);
	assert_string_equal(again.machine[0].name, "");
	assert_string_equal(again.machine[1].name, "nas2");
}

static void test_pasted_token_may_be_folded(void **state)
{
	char path[] = "/tmp/rbdma-token-XXXXXX";
	struct token token = {};
	int fd = mkstemp(path);
	int err;

	dprintf(fd, "\xef\xbb\xbf \xc2\xa0%.80s\r\n%s \r\n\r\n", sample,
		sample + 80);
	close(fd);
	err = token_read(path, &token);
	unlink(path);
	assert_int_equal(err, 0);
	assert_string_equal(key_text(&token.key).s, KEY);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_paths_get_one_spelling),
		cmocka_unit_test(test_bad_paths_are_refused),
		cmocka_unit_test(test_token_reads_and_writes_back),
		cmocka_unit_test(
			test_token_keeps_tcp_apart_and_leaves_plain_tcp_out),
		cmocka_unit_test(
			test_damaged_tokens_are_refused_without_showing_the_key),
		cmocka_unit_test(test_token_with_a_wildcard_is_refused),
		cmocka_unit_test(test_token_names_the_machines_of_a_pair),
		cmocka_unit_test(test_pasted_token_may_be_folded),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
