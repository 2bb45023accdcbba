// SPDX-License-Identifier: GPL-2.0
#include "lib/base/program.h"
#include "lib/reconcile/host_request.h"
#include "lib/volume/order.h"
#include "lib/volume/ssh.h"
#include "lib/volume/ticket.h"

#define CALL_TIMEOUT_MS 180000
/* sshd drops connections once ten are logging in, from all hosts together. */
#define CALLS_AT_ONCE 3
#define FIRST_POLL_MS 100
#define LAST_POLL_MS 3200
#define TRIES 3
#define SSH_FAILED 255

/* Waits for one of the CALLS_AT_ONCE slots, and returns its lock. */
static int take_slot(const char *server, bool changes, int64_t deadline)
{
	unsigned int pause_ms = FIRST_POLL_MS;

	for (;;) {
		int64_t left = deadline - now_ms();

		/* Listings have their own slots, so no change holds them up. */
		for (int i = 0; i < (changes ? 1 : CALLS_AT_ONCE - 1); i++) {
			char *name __autofree = format("ssh-%s-%d", server,
						       changes ? 0 : i + 1);
			int lock = lock_take(name, false);

			if (lock != -EBUSY)
				return lock;
		}
		if (left <= 0)
			return fail(EAGAIN, "other commands for %s are ahead",
				    server);
		if (sleep_ms(left < pause_ms ? left : pause_ms))
			return -EINTR;
		/* Many commands that poll fast would slow the one that runs. */
		if (pause_ms < LAST_POLL_MS)
			pause_ms *= 2;
	}
}

/*
 * Lists the addresses at which to try sshd: the configured one, or else those of
 * the server's paths, with the paths that are up first.
 */
static void destinations(struct words *hosts, const struct attrs *live,
			 struct server server, const struct token *token)
{
	struct attrs nest;
	struct path path;

	if (server.ssh) {
		words_add(hosts, server.ssh);
		return;
	}
	for (int i = 0; get_path(live, i, &nest, &path); i++)
		if (has(&nest, RBDMA_A_UP))
			words_add_once(
				hosts,
				address_host_text(&path.destination.address).s);
	server_fill_paths(&server, token);
	for (size_t i = 0; i < server.path_count; i++)
		words_add_once(
			hosts,
			address_host_text(&server.path[i].destination.address)
				.s);
}

static int run_ssh(struct program *ssh, const struct server *server,
		   const char *host)
{
	char *hosts __autofree = ticket_path(server->name, "hosts");
	char *known __autofree = format("-oUserKnownHostsFile=\"%s\"", hosts);
	char *key __autofree = ticket_path(server->name, "key");
	static const char alias[] = "-oHostKeyAlias=" SSH_ALIAS;

	if (!file_exists(key)) {
		error_set("volumes are not set up for %s", server->name);
		error_hint(
			"Pass what 'rbdma pool add' prints there to 'rbdma volume setup %s --ticket-file -'.",
			server->name);
		return -ENOENT;
	}
	return program_run(
		ssh, ARGV("ssh", "-T", "-F/dev/null", "-i", key, known, alias,
			  "-oGlobalKnownHostsFile=/dev/null",
			  "-oStrictHostKeyChecking=yes", "-oUpdateHostKeys=no",
			  "-oBatchMode=yes", "-oIdentitiesOnly=yes",
			  "-oLogLevel=ERROR", "-oConnectTimeout=15",
			  "-oServerAliveInterval=10", "-lroot", "-p",
			  number_text(server->ssh_port ?: 22).s, "--", host));
}

static bool says(const struct program *ssh, const char *text)
{
	return strstr(ssh->errors, text);
}

/*
 * A broken connection is tried again. But a request that @destroys is sent only
 * once: by the second time, the name may be another volume's.
 */
static int exchange(struct program *ssh, const struct server *server,
		    const struct words *hosts, bool destroys, int64_t deadline)
{
	int err = fail(EHOSTUNREACH, "it has no path, and no 'ssh' address");

	for (size_t i = 0; hosts->count && i < TRIES && err == -EHOSTUNREACH;
	     i++) {
		int64_t left = deadline - now_ms();

		if (i && (left < 1000 || sleep_ms(1000)))
			break;
		ssh->timeout_ms = left < 1000 ? 1000 : left;
		err = run_ssh(ssh, server, hosts->word[i % hosts->count]) ?:
			      program_check(ssh, "ssh");
		if (err != -EIO || ssh->status != SSH_FAILED)
			continue;
		err = -EHOSTUNREACH;
		if (says(ssh, "Permission denied") ||
		    says(ssh, "verification failed")) {
			error_hint(
				"sshd there has to let root in by key. After a change of its keys, run 'rbdma volume setup' again.");
			return -EACCES;
		}
		if (destroys && !says(ssh, "connect to host") &&
		    !says(ssh, "exchange")) {
			error_hint(
				"It may or may not have been done. Run it again.");
			break;
		}
	}
	return err;
}

static int take_reply(const struct program *ssh, struct json_object **reply)
{
	/* Root's shell may print before it runs the command. */
	*reply = json_tokener_parse(strstr(ssh->output, "{\"rows\"") ?: "");
	if (!json_object_is_type(row_get(*reply, "rows"), json_type_array))
		return fail(EPROTO, "its answer is not rbdma's");
	fputs(ssh->errors, stderr);
	return 0;
}

int ssh_call(const struct server *server, const struct attrs *live,
	     struct json_object *request, uint32_t timeout_ms,
	     struct json_object **reply)
{
	int slot __autoclose = -1;
	int64_t deadline = now_ms() + (timeout_ms ?: CALL_TIMEOUT_MS);
	const char *op = row_text(request, "op");
	struct token token;
	DECLARE_PROGRAM(ssh);
	DECLARE_WORDS(hosts);
	int err = server_token_load(server->name, &token);

	if (err)
		return err;
	row_number(request, "protocol", VOLUME_PROTOCOL);
	row_string(request, "host", token.host);
	row_string(request, "key", key_text(&token.key).s);
	ssh.input = json_object_to_json_string(request);
	destinations(&hosts, live, *server, &token);
	slot = take_slot(server->name, !streq(op, "ls") && !streq(op, "pools"),
			 deadline);
	/* The wait for a turn does not count, unless the caller set the limit. */
	if (!timeout_ms)
		deadline = now_ms() + CALL_TIMEOUT_MS;
	if (slot < 0)
		return slot;
	err = exchange(&ssh, server, &hosts,
		       streq(op, "rm") || streq(op, "rollback"), deadline);
	if (!err)
		err = take_reply(&ssh, reply);
	if (err)
		error_prefix("%s", server->name);
	return err;
}
