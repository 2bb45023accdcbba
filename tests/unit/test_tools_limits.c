// SPDX-License-Identifier: GPL-2.0
/* A config file may use all of each limit, and is refused with one more. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <unistd.h>

#include <cmocka.h>
#undef fail

#include "lib/base/file.h"
#include "lib/config/host_config.c"
#include "lib/config/server_config.h"

#define SERVER "[server]\nid = 11111111-1111-4111-8111-111111111111\n"

static int parse_server(const char *text)
{
	DECLARE_SERVER_CONFIG(config);

	return ini_parse(&config.ini, "f", text) ?:
						   server_config_parse(&config);
}

static int parse_host(const char *text)
{
	DECLARE_HOST_CONFIG(config);

	return ini_parse(&config.ini, "f", text) ?: host_config_parse(&config);
}

/* @item is a format, whose argument counts from 1. */
static void assert_limit(int (*parse)(const char *), const char *start,
			 const char *item, int most, const char *message)
{
	char *text __autofree = NULL;
	size_t size;
	FILE *out = must(open_memstream(&text, &size));

	fputs(start, out);
	for (int i = 1; i <= most; i++)
		fprintf(out, item, i);
	fflush(out);
	assert_int_equal(parse(text), 0);
	fprintf(out, item, most + 1);
	fclose(out);
	assert_int_equal(parse(text), -EBADMSG);
	assert_string_equal(error_text(), message);
}

static void test_server_conf(void **state)
{
	assert_limit(parse_server, SERVER, "listen = 192.0.2.1:%d\n", 64,
		     "f:67: at most 64 addresses");
	assert_limit(parse_server, SERVER, "[host h%d]\n", 128,
		     "f:131: at most 128 hosts");
	assert_limit(parse_server, SERVER,
		     "[export e%1$d]\nid = %1$032d\ndevice = /a\n", 4096,
		     "f:12291: at most 4096 exports");
}

static void test_host_conf(void **state)
{
	assert_limit(parse_host, "", "[server s%d]\n", 64,
		     "f:65: at most 64 servers");
	assert_limit(parse_host, "[server a]\n", "path = 192.0.2.1:%d\n", 16,
		     "f:18: a server has at most 16 paths");
	assert_limit(parse_host, "[server a]\n", "[map a/e%d]\n", 4096,
		     "f:4098: at most 4096 persistent maps");
}

static void test_no_file_is_written_that_cannot_be_read(void **state)
{
	char path[] = "/tmp/rbdma-XXXXXX";
	const size_t most = 16 << 20;
	struct stat st = {};
	char *text;

	close(mkstemp(path));
	text = must(calloc(most + 2, 1));
	memset(text, '#', most);
	assert_int_equal(file_write(path, text, 0600), 0);
	text[most] = '#';
	assert_int_equal(file_write(path, text, 0600), -EFBIG);
	assert_non_null(strstr(error_text(), "at most 16 MiB"));
	free(text);
	stat(path, &st);
	unlink(path);
	assert_int_equal(st.st_size, most);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_server_conf),
		cmocka_unit_test(test_host_conf),
		cmocka_unit_test(test_no_file_is_written_that_cannot_be_read),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
