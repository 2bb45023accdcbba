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
static int plan(const struct args *args, const struct host_config *config,
		bool adding, const struct token *token, struct server *server,
		bool *pick)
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

static int wait_for_path(struct netlink *nl, const char *name,
			 uint32_t timeout_ms)
{
	struct nl_msg *msg = netlink_message(nl, RBDMA_CMD_SERVER_WAIT);
	int err;

	put_string(msg, RBDMA_A_SERVER, name);
	put_timeout(msg, timeout_ms ?: DEFAULT_TIMEOUT_MS);
	err = netlink_call(nl, msg, NULL);
	if (err == -EAGAIN)
		err = -EHOSTUNREACH;
	if (err) {
		connection_explain(nl, name, err);
		error_prefix("cannot connect to %s", name);
	}
	return err;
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
	if (!kept.path_count) {
		error_prefix("cannot connect to %s", server->name);
		return err;
	}
	for (size_t i = 0; pick && i < server->path_count; i++)
		if (trials[i].err)
			note("%s is left out: %s",
			     path_text(&server->path[i]).s,
			     trials[i].cause.text);
	if (pick)
		*server = kept;
	return 0;
}

/* Whether @token is the stored one, but for its key and its addresses. */
static bool is_rekey(const struct host_config *config, const char *name,
		     const struct token *token, struct token *stored)
{
	return config_server(config, name) &&
	       !server_token_load(name, stored) &&
	       streq(stored->host, token->host) &&
	       id_equal(&stored->server_id, &token->server_id) &&
	       memcmp(&stored->key, &token->key, sizeof(stored->key));
}

/*
 * The kernel tries the server out, unlocked, before anything is stored. While
 * there is an @old token its key stays in force, since a use of the new one
 * would void it.
 */
static int try_out(struct netlink *nl, const struct args *args,
		   struct host_edit *edit, struct server *server,
		   const struct token *token, const struct token *old,
		   bool pick)
{
	int err = apply_server(nl, server, old ?: token, false);
	struct error cause;
	int lock_err;

	if (err == -EEXIST)
		error_hint(
			"See 'rbdma server ls'. To give a name another server or host, remove it first.");
	host_edit_end(edit);
	if (!err && !old)
		err = wait_for_path(nl, server->name, args->timeout_ms);
	if (!err && (old || (pick && server->path_count > 1)))
		err = sift_paths(args, server, &token->key, pick);
	error_save(&cause);
	lock_err = host_edit_begin(edit);
	if (lock_err)
		return lock_err;
	error_restore(&cause);
	if (err)
		connection_undo(nl, &edit->config, server->name);
	return err;
}

static int put_locked(struct netlink *nl, const struct args *args,
		      struct host_edit *edit, const struct token *token,
		      bool adding)
{
	struct trial trials[RBDMA_MAX_PATHS];
	struct server server;
	struct token old;
	bool rekey = is_rekey(&edit->config, args->operand[0], token, &old);
	DECLARE_WORDS(made);
	bool pick;
	int err = plan(args, &edit->config, adding, token, &server, &pick) ?:
			  connection_soften(&server, &made);

	if (!err && !args->option[OPT_NO_WAIT]) {
		err = try_out(nl, args, edit, &server, token,
			      rekey ? &old : NULL, pick);
		/* Another command may have changed its paths meanwhile. */
		if (!err && !pick)
			err = plan(args, &edit->config, adding, token, &server,
				   &pick);
	}
	if (!err)
		err = connection_store(nl, edit, &server, token, false);
	connection_unsoften(err ? NULL : &server, &made);
	host_edit_end(edit);
	/* This ends the rotation. Failing that, the next reconnect does. */
	if (!err && rekey && !args->option[OPT_NO_WAIT])
		server_try_paths(&server, NULL, args->timeout_ms, trials);
	return err;
}

static int server_put(const struct args *args, bool adding)
{
	const char *name = args->operand[0];
	struct token token;
	DECLARE_HOST_EDIT(edit);
	DECLARE_NETLINK(nl);
	int err = name_check(name);

	/* Standard input may take its time, so it comes before the lock. */
	if (!err && args->option[OPT_TOKEN_FILE])
		err = take_token(args, &token);
	if (!err)
		err = netlink_open_loading(&nl, RBDMA_GENL_NAME) ?:
			      host_edit_begin(&edit);
	if (!err && !adding && !config_server(&edit.config, name))
		err = no_such_server(name);
	if (!err && !args->option[OPT_TOKEN_FILE])
		err = take_token(args, &token);
	return err ?: put_locked(&nl, args, &edit, &token, adding);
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
