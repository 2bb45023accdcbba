// SPDX-License-Identifier: GPL-2.0
/* A machine of a failover pair serves only between its cluster's start and stop. */
#include "lib/config/state_dir.h"
#include "lib/config/term.h"
#include "lib/reconcile/server_view.h"
#include "rbdma/restart.h"

#define POLL_MS 200

static int check_joined(void)
{
	if (is_in_pair())
		return 0;
	error_set("this machine is not one of a failover pair");
	error_hint("Run 'rbdma pair join' on it.");
	return -EPERM;
}

/* It compares names alone, since the directory of an active server may have gone. */
static bool names_dir(const char *given, const char *dir)
{
	return starts_with(given, dir) &&
	       !given[strlen(dir) + strspn(given + strlen(dir), "/")];
}

static bool is_active_for(const char *given)
{
	return server_role == ROLE_ACTIVE && names_dir(given, state_dir);
}

/* A server that is running goes on, as the active one. */
static int pair_join(const struct args *args)
{
	char *conf __autofree = server_config_path();
	DECLARE_RESTART(restart);
	int err = restart_begin(&restart, args);

	if (err || is_in_pair())
		return err ?: file_remove(ADOPTED_LINK);
	if (server_role == ROLE_PLAIN && file_exists(conf)) {
		error_set(
			"this server's state is in %s, and could not fail over",
			config_dir);
		error_hint("See 'rbdma state move --help'.");
		return -EEXIST;
	}
	if (state_dir_check_finished(state_dir))
		return -EBUSY;
	if (file_exists(conf))
		return link_write(ACTIVE_LINK, state_dir)      ?:
			       file_write(PAIR_FILE, "", 0644) ?:
			       file_remove(ADOPTED_LINK);
	err = restart_stop(&restart) ?: file_remove(ACTIVE_LINK);
	if (!err)
		err = file_write(PAIR_FILE, "", 0644) ?:
							file_remove(ADOPTED_LINK);
	return err ?: restart_finish(&restart);
}

static int pair_leave(const struct args *args)
{
	char *conf __autofree = format("%s/server.conf", host_config_dir);
	DECLARE_RESTART(restart);
	int err = restart_begin(&restart, args);

	if (err || !is_in_pair())
		return err;
	if (server_role == ROLE_ACTIVE)
		return link_write(ADOPTED_LINK, state_dir) ?:
			       file_remove(PAIR_FILE)	   ?:
			       file_remove(ACTIVE_LINK);
	if (file_exists(conf))
		return fail(
			EEXIST,
			"this machine would serve from %s; remove that first",
			conf);
	err = restart_stop(&restart) ?: file_remove(ADOPTED_LINK);
	return err ?: file_remove(PAIR_FILE) ?: restart_finish(&restart);
}

static int check_term(const struct args *args, const struct term *term,
		      const char *dir)
{
	const char *text = args->option[OPT_TERM] ?: "0";

	if (!*text || text[strspn(text, "0123456789")])
		return fail(EINVAL, "--term takes a number, and not '%s'",
			    text);
	if (!term->number) {
		error_set("%s has no term", dir);
		error_hint("It has to be made by 'rbdma state move'.");
		return -ENOENT;
	}
	if (term->number >= strtoull(text, NULL, 10))
		return term_check_original(term, dir);
	error_set(
		"%s is out of date: it has the term %ju, and the cluster has seen %s",
		dir, (uintmax_t)term->number, text);
	error_hint(
		"Bring back the newer state. If that is lost, see 'rbdma state promote --help'.");
	return -ESTALE;
}

static int check_can_listen(const struct server_config *config)
{
	if (config->listener_count)
		return 0;
	error_set("no listener is for %s", this_machine().name);
	error_hint(
		"Add one on the other machine, with 'rbdma listen add ADDR --on %s'.",
		this_machine().name);
	return -EADDRNOTAVAIL;
}

/* "doctor" finds in these files the hosts that have yet to reach a machine. */
static void note_hosts(const struct replies *hosts)
{
	for (size_t i = 0; i < hosts->count; i++) {
		char *path __autofree =
			format("%s/seen/%s/%s", state_dir, this_machine().name,
			       get_string(&hosts->item[i], RBDMA_A_HOST));

		if (get_u32(&hosts->item[i], RBDMA_A_QUEUES) &&
		    !file_exists(path))
			file_write(path, "", 0644);
	}
}

static int check_listening(void)
{
	DECLARE_SERVER_VIEW(view);
	DECLARE_NETLINK(nl);
	int err = netlink_open_if_loaded(&nl, RBDMA_SERVER_GENL_NAME) ?:
			  server_view_dump(&view, &nl);

	if (err)
		return err;
	note_hosts(&view.hosts);
	for (size_t i = 0; i < view.listeners.count; i++)
		if (has(&view.listeners.item[i], RBDMA_A_UP))
			return 0;
	return fail(EAGAIN, "no listener is up");
}

/* An address or a soft RDMA device may be a moment late. */
static int await_listener(uint32_t timeout_ms)
{
	int64_t deadline = now_ms() + timeout_ms;
	int err;

	while ((err = check_listening()) == -EAGAIN && now_ms() < deadline)
		if (sleep_ms(POLL_MS))
			return -EINTR;
	return err;
}

static int pair_start(const struct args *args)
{
	char *dir __autofree = NULL;
	DECLARE_SERVER_CONFIG(config);
	DECLARE_RESTART(restart);
	DECLARE_TERM(term);
	int err = restart_begin(&restart, args) ?: check_joined();

	if (!err)
		err = state_dir_resolve(args->operand[0], &dir) ?:
			      state_dir_read(&config, dir);
	if (!err)
		err = term_load(&term, dir)		   ?:
			      check_term(args, &term, dir) ?:
			      check_can_listen(&config);
	if (err)
		return err;
	if (!names_dir(args->operand[0], dir))
		return fail(EINVAL, "name the directory as %s", dir);
	if (server_role == ROLE_ACTIVE && !is_active_for(dir))
		return fail(EBUSY, "this machine is the server of %s already",
			    state_dir);
	if (server_role == ROLE_STANDBY || !server_is_loaded()) {
		err = restart_need_daemon() ?: restart_stop(&restart);
		if (!err && server_role == ROLE_STANDBY)
			err = restart_take_over(&config);
		if (!err)
			err = term_raise(&term, dir) ?:
				      link_write(ACTIVE_LINK, dir);
		if (!err)
			err = restart_finish(&restart);
	}
	if (!err)
		err = await_listener(restart.timeout_ms);
	if (!err)
		printf("%ju\n", (uintmax_t)term.number);
	return err;
}

/* The new term tells this state from every snapshot that was taken while it was served. */
static void end_term(void)
{
	DECLARE_TERM(term);

	if (term_load(&term, state_dir) || !term.number ||
	    term_check_original(&term, state_dir) ||
	    term_raise(&term, state_dir))
		return;
	printf("%ju\n", (uintmax_t)term.number);
}

static int pair_stop(const struct args *args)
{
	DECLARE_RESTART(restart);
	int err = restart_begin(&restart, args);

	if (err || !is_active_for(args->operand[0]))
		return err;
	err = restart_stop(&restart);
	if (err)
		return err;
	end_term();
	return file_remove(ACTIVE_LINK) ?: restart_finish(&restart);
}

/* A mistake in the config is no reason to fail over: the other machine would meet it too. */
static int pair_check(const struct args *args)
{
	if (!is_active_for(args->operand[0]))
		return fail(ENOENT,
			    "this machine is not the active server of %s",
			    args->operand[0]);
	if (dirs_check_present())
		return -EIO;
	return check_listening() ? -EIO : 0;
}

const struct command pair_commands[] = {
	{
		.name = "pair join",
		.operands = "",
		.summary = "Leave it to Pacemaker when this machine serves",
		.details =
			"Run it on both machines. One that is serving goes on, as the active one.\n"
			"From then on, each is on standby after a boot.",
		.options = OPT(TIMEOUT),
		.run = pair_join,
	},
	{
		.name = "pair leave",
		.operands = "",
		.summary = "Undo that",
		.details =
			"The active machine goes on serving, and does so at every boot.",
		.options = OPT(TIMEOUT),
		.run = pair_leave,
	},
	{
		.name = "pair start",
		.operands = "DIR",
		.example = "/tank/rbdma",
		.summary = "For the resource agent: become the active server",
		.details =
			"The other machine must have stopped, or be fenced. It prints the new term.",
		.options = OPT(TERM) | OPT(TIMEOUT),
		.run = pair_start,
	},
	{
		.name = "pair stop",
		.operands = "DIR",
		.example = "/tank/rbdma",
		.summary = "For the resource agent: go on standby",
		.details =
			"It closes every device, and lets go of DIR. It prints the new term.",
		.options = OPT(TIMEOUT),
		.run = pair_stop,
	},
	{
		.name = "pair check",
		.operands = "DIR",
		.example = "/tank/rbdma",
		.summary = "For the resource agent: see that the server works",
		.details = "The exit status is 3 on standby.",
		.run = pair_check,
	},
	{},
};
