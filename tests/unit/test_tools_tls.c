// SPDX-License-Identifier: GPL-2.0
/* The TLS of volume commands, between the two ends of a socket pair. */
#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cmocka.h>
#undef fail

#include "lib/base/file.h"
#include "lib/config/keys.h"
#include "lib/volume/tls.h"

#define WAIT_MS 60000

static const struct key present = { { 1 } }, old = { { 2 } }, other = { { 3 } };

struct pair {
	struct tls host, server;
	int accepted;
};

static void pair_free(struct pair *pair)
{
	tls_close(&pair->host);
	tls_close(&pair->server);
}

#define DECLARE_PAIR(name) struct pair name __cleanup(pair_free) = {}

static void *run_server(void *arg)
{
	struct pair *pair = arg;

	pair->accepted = tls_accept(&pair->server);
	return NULL;
}

static void join(struct pair *pair)
{
	int ends[2];

	assert_int_equal(
		socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends), 0);
	pair->host.fd = ends[0];
	pair->server.fd = ends[1];
	pair->host.deadline = now_ms() + WAIT_MS;
	pair->server.deadline = pair->host.deadline;
}

static int shake_hands(struct pair *pair, const char *name,
		       const struct key *key)
{
	pthread_t thread;
	int err;

	join(pair);
	snprintf(pair->host.host, sizeof(pair->host.host), "%s", name);
	pair->host.key = *key;
	assert_int_equal(pthread_create(&thread, NULL, run_server, pair), 0);
	err = tls_connect(&pair->host);
	pthread_join(thread, NULL);
	assert_int_equal(pair->accepted, err);
	return err;
}

static void test_both_keys_of_a_rotation_work(void **state)
{
	const struct key *keys[] = { &present, &old };

	for (int i = 0; i < 2; i++) {
		char bytes[TLS_RECORD_SIZE];
		DECLARE_PAIR(pair);

		assert_int_equal(shake_hands(&pair, "pve1", keys[i]), 0);
		assert_string_equal(pair.server.host, "pve1");
		assert_memory_equal(&pair.server.key, keys[i], sizeof(present));
		assert_int_equal(tls_write(&pair.host, "hello", 5), 0);
		assert_int_equal(tls_read(&pair.server, bytes, sizeof(bytes)),
				 5);
		assert_memory_equal(bytes, "hello", 5);
	}
}

static void test_other_keys_and_names_are_refused(void **state)
{
	static const struct {
		const char *name;
		const struct key *key;
	} strangers[] = {
		{ "pve1", &other },
		{ "pve2", &present },
		{ "../hosts/pve1", &present },
	};

	for (size_t i = 0; i < sizeof(strangers) / sizeof(*strangers); i++) {
		DECLARE_PAIR(pair);

		assert_int_equal(shake_hands(&pair, strangers[i].name,
					     strangers[i].key),
				 -EACCES);
	}
}

static void test_a_changed_record_is_not_delivered(void **state)
{
	char bytes[TLS_RECORD_SIZE];
	DECLARE_PAIR(pair);
	ssize_t size;

	assert_int_equal(shake_hands(&pair, "pve1", &present), 0);
	assert_int_equal(tls_write(&pair.host, "secret", 6), 0);
	size = read(pair.server.fd, bytes, sizeof(bytes));
	assert_true(size > 6);
	assert_null(memmem(bytes, size, "secret", 6));
	bytes[size - 1] ^= 1;
	assert_int_equal(write(pair.host.fd, bytes, size), size);
	assert_int_equal(tls_read(&pair.server, bytes, sizeof(bytes)),
			 -ECONNRESET);
}

/* A host waits for a server that is busy, but not for one that refuses it. */
static void test_silence_and_a_close_are_no_refusals(void **state)
{
	DECLARE_PAIR(silent);
	DECLARE_PAIR(closed);

	join(&silent);
	silent.server.deadline = now_ms() + 10;
	assert_int_equal(tls_accept(&silent.server), -EAGAIN);
	join(&closed);
	shutdown(closed.server.fd, SHUT_WR);
	assert_int_equal(tls_connect(&closed.host), -ECONNRESET);
}

static char *dir;

static int store_keys(void **state)
{
	dir = format("/tmp/rbdma-test-XXXXXX");
	dirs_set(must(mkdtemp(dir)));
	return host_key_store("pve1", KEY_PRESENT, &present) ?:
		       host_key_store("pve1", KEY_OLD, &old) ?:
							       tls_load();
}

static int remove_keys(void **state)
{
	char *hosts __autofree = format("%s/hosts", dir);

	return host_key_forget("pve1") ?: rmdir(hosts) ?: rmdir(dir);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_both_keys_of_a_rotation_work),
		cmocka_unit_test(test_other_keys_and_names_are_refused),
		cmocka_unit_test(test_a_changed_record_is_not_delivered),
		cmocka_unit_test(test_silence_and_a_close_are_no_refusals),
	};

	return cmocka_run_group_tests(tests, store_keys, remove_keys);
}
