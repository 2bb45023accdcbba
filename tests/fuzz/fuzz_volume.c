// SPDX-License-Identifier: GPL-2.0
/*
 * A volume command's worker, from its input to its reply. Checks stand in for all that
 * would run zfs: only a host with its key gets there, with tame names.
 */
#include <ctype.h>
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include "harness.h"
#include "lib/base/device.h"

/* libFuzzer needs the alarm for itself, to find an input that hangs. */
#define alarm(seconds) ((void)(seconds))
#define sigaction(...) ((void)on_alarm)
#include "lib/volume/connection.c"
#include "lib/volume/serve.c"

#define SERVER_ID "11111111111141118111111111111111"
#define A_KEY "0a1b2c3d0a1b2c3d0a1b2c3d0a1b2c3d0a1b2c3d0a1b2c3d0a1b2c3d00000001"
#define A_OLD_KEY \
	"0a1b2c3d0a1b2c3d0a1b2c3d0a1b2c3d0a1b2c3d0a1b2c3d0a1b2c3d00000002"
#define B_KEY "0a1b2c3d0a1b2c3d0a1b2c3d0a1b2c3d0a1b2c3d0a1b2c3d0a1b2c3d00000003"

unsigned int lock_wait_seconds;

/* The request has got as far as a pool. */
static bool carried_out;

static void check_name(const char *name, bool needed)
{
	expect(*name ? isalnum((unsigned char)*name) : !needed);
	expect(strlen(name) < RBDMA_NAME_SIZE);
	for (; *name; name++)
		expect(isalnum((unsigned char)*name) || strchr("._-", *name));
}

static void check_snapshot(const char *name, bool needed)
{
	expect(*name || !needed);
	for (; *name; name++)
		expect(isalnum((unsigned char)*name) || strchr("._-: ", *name));
}

static int check_change(const struct order *order, const char *op,
			enum needs needs)
{
	const struct request *request = &order->request;
	struct text key = key_text(&request->key);

	if (streq(request->host, "a"))
		expect(streq(key.s, A_KEY) || streq(key.s, A_OLD_KEY));
	else
		expect(streq(request->host, "b") && streq(key.s, B_KEY));
	expect(id_equal(&request->server_id, &order->config.id));
	expect(streq(request->op, op));
	check_name(request->pool, false);
	check_name(request->name, true);
	check_snapshot(request->snapshot, needs & SNAPSHOT);
	check_name(request->target, needs & TARGET);
	expect(request->size || !(needs & SIZE));
	expect(request->size <= MAX_VOLUME_SIZE);
	check_snapshot(request->base, false);
	check_name(request->to, needs & DESTINATION);
	expect(order->names.count <= MAX_SNAPSHOT_VOLUMES);
	for (size_t i = 0; i < order->names.count; i++)
		check_name(order->names.word[i], true);
	for (int i = 0; i < VOLUME_OPTIONS; i++)
		check_name(request->options.value[i].s, false);
	carried_out = true;
	return 0;
}

int pool_check_applied(const struct pool *pool __always_unused,
		       bool load __always_unused)
{
	return 0;
}

int order_prepare(struct order *order __always_unused)
{
	return 0;
}

int op_create(struct order *order)
{
	return check_change(order, "create", SIZE);
}

int op_remove(struct order *order)
{
	return check_change(order, "rm", 0);
}

int op_resize(struct order *order)
{
	return check_change(order, "resize", SIZE);
}

int op_thin(struct order *order)
{
	return check_change(order, "thin", 0);
}

int op_set(struct order *order)
{
	return check_change(order, "set", 0);
}

int op_protect(struct order *order)
{
	return check_change(order, "protect", 0);
}

int op_unprotect(struct order *order)
{
	return check_change(order, "unprotect", 0);
}

int op_snapshot(struct order *order)
{
	return check_change(order, "snapshot", SNAPSHOT);
}

int op_rollback(struct order *order)
{
	return check_change(order, "rollback", SNAPSHOT);
}

int op_clone(struct order *order)
{
	return check_change(order, "clone", SNAPSHOT | TARGET);
}

int op_rename(struct order *order)
{
	return check_change(order, "rename", TARGET);
}

int op_copy(struct order *order)
{
	return check_change(order, "copy", TARGET);
}

int op_move(struct order *order)
{
	return check_change(order, "move", DESTINATION);
}

int op_flatten(struct order *order)
{
	return check_change(order, "flatten", 0);
}

int op_send(struct order *order)
{
	return check_change(order, "send", SNAPSHOT);
}

/* The chunks of a stream follow the request. */
int op_receive(struct order *order)
{
	char *bytes __autofree = must(malloc(MAX_CHUNK_SIZE));
	ssize_t size;

	do
		size = chunk_receive(bytes);
	while (size > 0);
	return size ? (int)size : check_change(order, "receive", 0);
}

int pool_row(struct json_object *row __always_unused, const struct pool *pool)
{
	expect(streq(pool->name, "p"));
	carried_out = true;
	return 0;
}

int pool_row_reserved(struct json_object *row,
		      const struct order *order __always_unused,
		      const struct pool *pool)
{
	return pool_row(row, pool);
}

int zvol_rows(struct json_object *rows, const struct order *order,
	      const struct pool *pool)
{
	check_name(order->request.name, false);
	return pool_row(rows, pool);
}

/* Only the stand-ins above would ask ZFS. */
char *dataset_property(const char *dataset __always_unused,
		       const char *name __always_unused)
{
	abort();
}

const struct driver *driver_of(const char *dataset __always_unused)
{
	abort();
}

static void put_key(const char *host, enum key_age age, const char *key)
{
	char *path __autofree = host_key_path(host, age);

	expect(!file_write(path, key, 0600));
}

/* Host c was removed, and its key was left behind. */
static void configure(void)
{
	char *path __autofree = server_config_path();

	if (file_exists(path))
		return;
	put_text(path, "[server]\nid = " SERVER_ID "\n"
		       "[host a]\n[host b]\n"
		       "[pool p]\ndataset = tank/p\nallow = a, b:ro\n"
		       "[pool q]\ndataset = tank/q\n");
	put_key("a", KEY_PRESENT, A_KEY);
	put_key("a", KEY_OLD, A_OLD_KEY);
	put_key("b", KEY_PRESENT, B_KEY);
	put_key("c", KEY_PRESENT, A_KEY);
}

static void redirect(int stream, const char *path, int flags)
{
	int fd __autoclose = open(path, flags, 0600);

	expect(fd >= 0 && dup2(fd, stream) == stream);
}

static char *answer(const char *data, size_t size)
{
	char *request __autofree = format("%s/request", config_dir);
	char *reply __autofree = format("%s/reply", config_dir);
	char *text;

	configure();
	put_file(request, data, size);
	put_text(reply, "");
	expect(freopen(request, "r", stdin));
	redirect(STDOUT_FILENO, reply, O_WRONLY);
	carried_out = false;
	volume_serve();
	expect(!file_read(reply, &text));
	return text;
}

void fuzz_one(const char *data, size_t size)
{
	char *text __autofree = answer(data, size);
	const char *last = strstr(text, "{\"rows\"");
	DECLARE_JSON(reply, json_tokener_parse(last ?: ""));
	bool refused = json_object_get_int(row_get(reply, "status"));

	/* The reply is one line, and the last. */
	expect(reply && strchr(last, '\n') == text + strlen(text) - 1);
	expect(refused != carried_out);
	expect(refused == (*row_text(reply, "error") != '\0'));
}

#define REQUEST(host, key, op, rest)                             \
	host " " key "\n{\"protocol\":1,\"server\":\"" SERVER_ID \
	     "\",\"op\":\"" op "\"" rest "}\n"
#define NAMED(key, name) ",\"" key "\":\"" name "\""
#define VM NAMED("name", "vm-1.a")

void fuzz_seeds(void)
{
	SEED(REQUEST("b", B_KEY, "pools", ",\"pool\":null"));
	SEED(REQUEST("b", B_KEY, "ls", NAMED("pool", "p") VM));
	SEED(REQUEST("a", A_KEY, "create", VM ",\"size\":1125899906842624"));
	SEED(REQUEST("a", A_OLD_KEY, "resize", VM ",\"size\":1"));
	SEED(REQUEST("a", A_KEY, "rm", VM ",\"force\":true"));
	SEED(REQUEST("a", A_KEY, "snapshot", VM NAMED("snapshot", "0:1")));
	SEED(REQUEST("a", A_KEY, "thin", VM));
	SEED(REQUEST("a", A_KEY, "rollback", VM NAMED("snapshot", "\\u0073")));
	SEED(REQUEST("a", A_KEY, "rename", VM NAMED("target", "t")));
	SEED(REQUEST("a", A_KEY, "clone",
		     VM NAMED("snapshot", "s") NAMED("target", "t")));
	SEED(REQUEST("b", B_KEY, "snapshot",
		     VM NAMED("snapshot", "s") ",\"others\":[\"b\",\"c\"]"));
	SEED(REQUEST(
		"a", A_KEY, "set",
		VM
		",\"options\":{\"iops\":\"5k\",\"compression\":\"ZSTD-3\"}"));
	SEED(REQUEST("a", A_KEY, "move", VM NAMED("to", "q")));
	SEED(REQUEST("a", A_KEY, "copy", VM NAMED("target", "t")));
	SEED(REQUEST("b", B_KEY, "send",
		     VM NAMED("snapshot", "s") NAMED("base", "r")));
	SEED(REQUEST("a", A_KEY, "receive",
		     VM) "{\"data\":3}\nabc{\"data\":0}\n");
	/* These are refused. */
	SEED(REQUEST("a", B_KEY, "rm", VM));
	SEED(REQUEST("c", A_KEY, "rm", VM NAMED("host", "a")));
	SEED(REQUEST("c", A_KEY, "rm", VM));
	SEED(REQUEST("a", A_KEY, "rm", NAMED("name", "a\\u0000/b")));
	SEED(REQUEST("a", A_KEY, "resize", VM ",\"size\":9223372036854775807"));
}
