// SPDX-License-Identifier: GPL-2.0
/* The commands that give a server its token and paths, and try them out. */
#include "lib/base/interface.h"
#include "rbdma/connection.h"

static int take_token(const struct args *args, struct token *token)
{
	const char *file = args->option[OPT_TOKEN_FILE];

	if (!file)
		return server_token_load(args->operand[0], token);
	if (token_lookalike(file))
		return fail(
			EINVAL,
			"--token-file takes a file that holds the token, or -");
	return token_read(file, token);
}

/* A path that @old has keeps its priority. */
static int take_paths(const struct args *args, const struct server *old,
		      struct server *server)
{
	DECLARE_WORDS(words);
	int err = 0;

	words_split(&words, args->option[OPT_PATH], " ");
	if (args->option[OPT_PATH] && !words.count)
		return fail(EINVAL, "--path is empty");
	for (size_t i = 0; !err && i < words.count; i++) {
		const struct path *known;
		struct path path = {};

		err = path_parse(words.word[i], &path);
		known = old ? server_path(old, &path) : NULL;
		if (!err)
			err = server_set_path(server, known ?: &path);
	}
	return err;
}

static int check_same(const struct server *old, const struct server *server,
		      const struct token *token)
{
	struct token stored;
	bool same = old->tos == server->tos;

	/* One host.conf may serve a cluster, with each token added later. */
	if (same && !server_token_load(old->name, &stored))
		same = streq(stored.host, token->host) &&
		       id_equal(&stored.server_id, &token->server_id) &&
		       !memcmp(&stored.key, &token->key, sizeof(stored.key));
	for (size_t i = 0; same && i < server->path_count; i++)
		same = server_path(old, &server->path[i]);
	if (same)
		return 0;
	error_set("server %s exists, with another token or other settings",
		  old->name);
	error_hint("Change it with 'rbdma server set %s'.", old->name);
	return -EEXIST;
}

/* Not beside a card, whose place it would take when the driver is late. */
static int take_soft(const struct args *args, struct server *server)
{
	enum soft soft = SOFT_NONE;
	int err = args_soft(args, &soft);

	for (size_t i = 0;
	     !err && args->option[OPT_SOFT] && i < server->path_count; i++)
		server->path[i].soft =
			soft_is_needless(&server->path[i]) ? SOFT_NONE : soft;
	return err;
}

/* Works out what the server is to be. With *@pick, its paths are candidates. */
static int describe(const struct args *args, const struct host_config *config,
		    bool adding, const struct token *token,
		    struct server *server, bool *pick)
{
	const struct server *old = config_server(config, args->operand[0]);
	int err;

	*server = (struct server){ .tos = old ? old->tos : 0 };
	err = take_paths(args, old, server) ?:
		      args_number(args, OPT_TOS, UINT8_MAX, &server->tos);
	if (!err && !old)
		err = room_check(config->server_count, RBDMA_MAX_SERVERS,
				 "servers");
	if (!err && old && adding)
		err = check_same(old, server, token);
	if (err)
		return err;
	server->name = args->operand[0];
	server->own_paths = server->path_count;
	if (old && old->path_count && (adding || !server->own_paths)) {
		memcpy(server->path, old->path, sizeof(old->path));
		server->path_count = old->path_count;
		server->own_paths = true;
	}
	if (old && old->own_paths && !server->own_paths &&
	    !args->option[OPT_TOKEN_FILE]) {
		error_set("server %s has no path", old->name);
		error_hint("Give one with --path.");
		return -EINVAL;
	}
	/* A section that names no path may be a cluster's, and stays so. */
	*pick = !server->own_paths &&
		(!old || old->own_paths || args->option[OPT_SOFT]);
	server_fill_paths(server, token);
	server->own_paths |= *pick;
	if (server->path_count)
		return take_soft(args, server);
	error_set("the token holds no address");
	error_hint(
		"Give one with --path, or run 'rbdma listen add' and 'rbdma host token' on the server.");
	return -EINVAL;
}

/* Fails unless one works. With @pick, it drops those that do not. */
static int sift_paths(const struct args *args, struct server *server,
		      const struct key *key, bool pick)
{
	struct trial trials[RBDMA_MAX_PATHS];
	struct server kept = *server;
	int err = server_try_paths(server, key, args->timeout_ms, trials);

	if (err)
		return err;
	kept.path_count = 0;
	for (size_t i = 0; i < server->path_count; i++) {
		if (!trials[i].err) {
			server_set_path(&kept, &server->path[i]);
		} else if (!err || err == -EHOSTUNREACH) {
			err = trials[i].err;
			error_restore(&trials[i].cause);
		}
	}
	if (!kept.path_count)
		return err;
	for (size_t i = 0; pick && i < server->path_count; i++)
		if (trials[i].err)
			note("%s is left out: %s",
			     path_text(&server->path[i]).s,
			     trials[i].cause.text);
	if (pick)
		*server = kept;
	return 0;
}

/* One run of "server add" or "server set". */
struct putting {
	const struct args *args;
	bool adding;
	struct token token;
	struct server server;
	bool pick; /* the paths are candidates, and those that fail are dropped */
	bool fresh; /* the kernel lacked the server, and has it only for the trial */
	bool same_key, same_paths; /* as the kernel has */
};

static bool has_same_paths(const struct server *server,
			   const struct attrs *live)
{
	struct server old = get_paths(live);

	for (size_t i = 0; i < old.path_count; i++)
		if (!server_path(server, &old.path[i]))
			return false;
	return old.path_count == server->path_count;
}

/* A server that the kernel has already is not touched until the change is stored. */
static int prepare_trial(struct netlink *nl, struct putting *job)
{
	const char *name = job->server.name;
	const struct attrs *live;
	DECLARE_REPLIES(servers);
	int err = netlink_dump(nl, RBDMA_CMD_SERVER_GET, &servers);

	if (err)
		return err;
	live = replies_find(&servers, RBDMA_A_SERVER, name);
	job->fresh = !live;
	job->same_key = true;
	job->same_paths = !live || has_same_paths(&job->server, live);
	if (!live)
		err = server_send(nl, &job->server, &job->token);
	else if (server_has_identity(live, &job->token))
		err = server_has_key(nl, name, &job->token.key, &job->same_key);
	else
		err = fail(EEXIST,
			   "server %s: that name is in use with another token",
			   name);
	if (err == -EEXIST)
		error_hint(
			"See 'rbdma server ls'. To give a name another server or host, remove it first.");
	return err;
}

/*
 * If the kernel connects as it is to, a path that comes up is proof enough. Other
 * paths, or another key, are tried beside those in force. The old key stays in
 * force for now, because the first real use of the new one voids it.
 */
static int run_trial(struct netlink *nl, struct putting *job)
{
	const struct args *args = job->args;
	bool in_force = job->same_key && job->same_paths;
	struct server *server = &job->server;
	int err = 0;

	if (in_force) {
		err = server_wait(nl, server->name,
				  args->timeout_ms ?: DEFAULT_TIMEOUT_MS);
		connection_explain(nl, server->name, err);
	}
	if (!err && (!in_force || (job->pick && server->path_count > 1)))
		err = sift_paths(args, server, &job->token.key, job->pick);
	if (err)
		error_prefix("cannot connect to %s", server->name);
	return err;
}

/* The trial runs without the lock, so other commands may change the server meanwhile. */
static int try_unlocked(struct netlink *nl, struct putting *job,
			struct change *change)
{
	DECLARE_HOST_CONFIG(config);
	int err;

	change_end(change);
	err = run_trial(nl, job) ?: host_begin(change, &config);
	if (err || job->pick)
		return err;
	return describe(job->args, &config, job->adding, &job->token,
			&job->server, &job->pick);
}

/* The change is stored by now, and a path that fails here is retried by the kernel. */
static void settle(struct netlink *nl, const struct putting *job)
{
	uint32_t timeout_ms = job->args->timeout_ms ?: DEFAULT_TIMEOUT_MS;
	struct trial trials[RBDMA_MAX_PATHS];

	/* This makes the server forget the old key. */
	if (!job->same_key)
		server_try_paths(&job->server, NULL, timeout_ms, trials);
	if (!job->same_paths)
		server_wait(nl, job->server.name, timeout_ms);
}

static int put_locked(struct putting *job, struct change *change)
{
	bool wait = !job->args->option[OPT_NO_WAIT];
	DECLARE_GUARD(guard);
	DECLARE_NETLINK(nl);
	DECLARE_WORDS(made);
	int err = netlink_open(&nl, RBDMA_GENL_NAME) ?:
			  connection_soften(&job->server, &made);

	if (!err)
		err = guard_server(&guard, change, job->server.name) ?:
			      prepare_trial(&nl, job);
	if (!err && wait)
		err = try_unlocked(&nl, job, change);
	if (!err)
		err = host_store_server(change, &job->server, &job->token);
	change_end(change);
	if (err && job->fresh)
		guard_undo(&guard);
	else
		scope_remove_file(&guard);
	connection_unsoften(err ? NULL : &job->server, &made);
	if (!err && wait)
		settle(&nl, job);
	return err;
}

static int server_put(const struct args *args, bool adding)
{
	struct putting job = { .args = args, .adding = adding };
	const char *name = args->operand[0];
	DECLARE_CHANGE(change, &host_side);
	DECLARE_HOST_CONFIG(config);
	int err = name_check(name);

	/* Standard input may take its time, so it comes before the lock. */
	if (!err && args->option[OPT_TOKEN_FILE])
		err = take_token(args, &job.token);
	if (!err)
		err = host_begin(&change, &config);
	if (!err && !adding && !config_server(&config, name))
		err = no_such_server(name);
	if (!err && !args->option[OPT_TOKEN_FILE])
		err = take_token(args, &job.token);
	if (!err)
		err = describe(args, &config, adding, &job.token, &job.server,
			       &job.pick);
	return err ?: put_locked(&job, &change);
}

static int server_add(const struct args *args)
{
	if (!args->option[OPT_TOKEN_FILE])
		return fail(EINVAL, "--token-file is missing");
	return server_put(args, true);
}

static int server_set(const struct args *args)
{
	if (!args->option[OPT_TOKEN_FILE] && !args->option[OPT_PATH] &&
	    !args->option[OPT_SOFT] && !args->option[OPT_TOS])
		return fail(
			EINVAL,
			"nothing to set: give --token-file, --path, --soft or --tos");
	return server_put(args, false);
}

const struct command server_add_commands[] = {
	{
		.name = "server add",
		.operands = "NAME",
		.summary = "Connect this host to a server",
		.details =
			"Without --path it keeps those of the token's addresses that it can reach.\n"
			"It fails unless a path works.",
		.options = OPT(TOKEN_FILE) | OPT(PATH) | OPT(SOFT) | OPT(TOS) |
			   OPT(NO_WAIT) | OPT(TIMEOUT),
		.run = server_add,
	},
	{
		.name = "server set",
		.operands = "NAME",
		.summary = "Change a server's token, paths or ToS",
		.options = OPT(TOKEN_FILE) | OPT(PATH) | OPT(SOFT) | OPT(TOS) |
			   OPT(NO_WAIT) | OPT(TIMEOUT),
		.run = server_set,
	},
	{},
};
