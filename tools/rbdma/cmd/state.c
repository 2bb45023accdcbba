// SPDX-License-Identifier: GPL-2.0
/* Puts a server's state on its storage, and brings the server back from there. */
#include "lib/base/device.h"
#include "lib/base/interface.h"
#include "lib/base/stack.h"
#include "lib/config/state_dir.h"
#include "lib/config/term.h"
#include "lib/volume/port.h"
#include "lib/volume/promote.h"
#include "lib/volume/zfs.h"
#include "rbdma/output.h"
#include "rbdma/restart.h"

static const struct column promotion_columns[] = {
	{ .title = "EXPORT", .key = "name" },
	{ .title = "STATE", .key = "state" },
	{ .title = "AGE", .key = "age", .unit = UNIT_AGE },
	{ .title = "SNAPSHOT", .key = "snapshot" },
	{ .title = "DATASET", .key = "dataset" },
	{},
};

static int begin(struct restart *restart, const struct args *args, char **dir)
{
	int err = state_dir_resolve(args->operand[0], dir) ?:
			  restart_begin(restart, args);

	if (!err && is_in_pair()) {
		error_set("this machine is one of a failover pair");
		error_hint("See 'rbdma pair leave --help'.");
		return -EBUSY;
	}
	return err ?: state_dir_check_safe(*dir) ?: restart_need_daemon();
}

static bool is_in_use(const char *dir)
{
	char *present __autofree = realpath(config_dir, NULL);

	return present && streq(present, dir) && streq(config_dir, state_dir);
}

static int raise_term(const char *dir)
{
	DECLARE_TERM(term);

	return term_load(&term, dir) ?: term_leap(&term, dir);
}

/* The link is what counts. If the command dies after it, running it again does the rest. */
static int serve_from(struct restart *restart, const char *dir)
{
	int err = raise_term(dir) ?: link_write(ADOPTED_LINK, dir);

	return err ?: state_dir_finish(dir) ?: restart_finish(restart);
}

/* It may be the directory of "rbdmad --dir", which has no term yet. */
static int finish_move(struct restart *restart, const char *dir)
{
	if (server_role == ROLE_ADOPTED)
		return state_dir_finish(dir);
	return state_dir_check_finished(dir) ?:
		       restart_stop(restart) ?:
					       serve_from(restart, dir);
}

static int state_move(const struct args *args)
{
	char *dir __autofree = NULL;
	DECLARE_SERVER_CONFIG(config);
	DECLARE_RESTART(restart);
	int err = begin(&restart, args, &dir)  ?:
			  dirs_check_present() ?:
						 server_config_load(&config);

	if (err)
		return err;
	if (!config.has_id)
		return fail(ENOENT, "this machine is no server yet");
	err = term_check_dir(state_dir);
	if (err)
		return err;
	if (is_in_use(dir))
		return finish_move(&restart, dir);
	if (streq(dir, config_dir) || streq(dir, state_dir))
		return fail(EINVAL, "%s has a part of the state already", dir);
	err = state_dir_check_free(dir, &config.id) ?: restart_stop(&restart);
	return err				       ?:
		       state_dir_fill(dir, &config.id) ?:
		       serve_from(&restart, dir);
}

static int check_no_other_state(const char *dir)
{
	char *conf __autofree = server_config_path();

	if (is_in_use(dir) || !file_exists(conf))
		return 0;
	error_set("this machine is a server already, with the config in %s",
		  conf);
	error_hint("A machine can be only one server at a time.");
	return -EEXIST;
}

/* Its hosts would leave it for this machine, and after a promotion lose their disks. */
static int check_old_server_gone(const struct server_config *config)
{
	struct text interface;

	for (size_t i = 0; i < config_all_listeners(config); i++) {
		const struct endpoint *endpoint = &config->listener[i].endpoint;

		if (address_is_wildcard(&endpoint->address) ||
		    !interface_of_address(&endpoint->address, &interface) ||
		    endpoint_probe(endpoint))
			continue;
		error_set("a server still answers at %s",
			  address_host_text(&endpoint->address).s);
		error_hint(
			"Turn it off first. With --force, its hosts leave it for this machine.");
		return -EBUSY;
	}
	return 0;
}

static void note_missing_addresses(const struct server_config *config)
{
	struct text interface;

	if (!config->listener_count)
		note("no listener is for this machine; see 'rbdma listen add --help'");
	for (size_t i = 0; i < config->listener_count; i++) {
		const union address *address =
			&config->listener[i].endpoint.address;

		if (!address_is_wildcard(address) &&
		    interface_of_address(address, &interface))
			note("hosts expect the server at %s; give this machine that address",
			     address_host_text(address).s);
	}
}

static int state_adopt(const struct args *args)
{
	char *dir __autofree = NULL;
	DECLARE_SERVER_CONFIG(config);
	DECLARE_RESTART(restart);
	int err = begin(&restart, args, &dir) ?: state_dir_read(&config, dir);

	if (!err)
		err = term_check_dir(dir) ?: check_no_other_state(dir);
	if (!err && !args->option[OPT_FORCE])
		err = check_old_server_gone(&config);
	if (err)
		return err;
	note_missing_addresses(&config);
	err = restart_stop(&restart);
	if (!err && !is_in_use(dir))
		err = restart_take_over(&config);
	return err ?: serve_from(&restart, dir);
}

static int take_names(struct promotion *promotion, const struct args *args)
{
	DECLARE_WORDS(pairs);

	words_split(&pairs, args->option[OPT_REPLICA], " ,");
	for (size_t i = 0; i < pairs.count; i++) {
		char *replica = pairs.word[i];
		const char *old = strsep(&replica, "=");

		if (!replica)
			return fail(EINVAL,
				    "--replica takes OLD=NEW, and not '%s'",
				    old);
		if (dataset_check(old) || dataset_check(replica))
			return -EINVAL;
		if (!dataset_exists(replica))
			return fail(ENOENT, "there is no dataset %s", replica);
		words_add(&promotion->names, old);
		words_add(&promotion->names, replica);
	}
	return 0;
}

/* Only the admin can know that the very same devices have gone back in time. */
static int plan_promotion(struct promotion *promotion, const struct args *args,
			  const char *dir, const char *dataset)
{
	DECLARE_TERM(term);
	int err = term_load(&term, dir) ?: take_names(promotion, args);

	if (err)
		return err;
	if (*term.dataset && dataset)
		promotion_learn(promotion, term.dataset, dataset);
	err = term_check_original(&term, dir);
	if (err)
		return err == -ESTALE ? 0 : err;
	promotion->all = args->option[OPT_FORCE];
	promotion->again = args->option[OPT_REPLICA] && is_in_use(dir);
	if (promotion->all || promotion->again || !term.number)
		return 0;
	error_set("%s is the original of a server's state, and no replica",
		  dir);
	error_hint(
		"Use 'rbdma state adopt'. If its devices have lost writes, --force fails every disk.");
	return -EEXIST;
}

static int run_promotion(struct promotion *promotion, const char *dir,
			 bool dry_run)
{
	int err;

	json_free(&promotion->rows);
	promotion->rows = rows_new();
	promotion->dry_run = dry_run;
	dirs_set(dir);
	err = promotion_run(promotion);
	dirs_find();
	return err;
}

static bool any_is_missing(struct json_object *rows)
{
	struct json_object *row;

	for_each_row(row, rows)
		if (row_in_state(row, "missing"))
			return true;
	return false;
}

/* Until its term is raised, the directory is a copy, and nothing serves from it. */
static int promote(struct promotion *promotion, struct restart *restart,
		   const struct server_config *config, const char *dir,
		   const char *dataset)
{
	int err = restart_stop(restart);

	if (!err && !is_in_use(dir))
		err = restart_take_over(config);
	if (!err && dataset && !dataset_has(dataset, "readonly", "off"))
		err = zfs_run(ARGV("zfs", "set", "readonly=off", dataset));
	return err					    ?:
		       run_promotion(promotion, dir, false) ?:
		       serve_from(restart, dir);
}

static int state_promote(const struct args *args)
{
	char *dir __autofree = NULL, *dataset __autofree = NULL;
	struct promotion promotion __cleanup(promotion_free) = {};
	bool dry_run = args->option[OPT_DRY_RUN];
	DECLARE_SERVER_CONFIG(config);
	DECLARE_RESTART(restart);
	int err = begin(&restart, args, &dir) ?: state_dir_read(&config, dir);

	if (err)
		return err;
	dataset = file_is_on_zfs(dir) ? file_dataset(dir) : NULL;
	err = check_no_other_state(dir) ?:
		      plan_promotion(&promotion, args, dir, dataset);
	if (!err && !dry_run && !args->option[OPT_FORCE])
		err = check_old_server_gone(&config);
	/* Whatever is refused is refused before the first change. */
	if (!err)
		err = run_promotion(&promotion, dir, true);
	if (!err && !dry_run)
		err = promote(&promotion, &restart, &config, dir, dataset);
	if (err)
		return err;
	print_rows(args, promotion.rows, promotion_columns);
	note_missing_addresses(&config);
	if (!any_is_missing(promotion.rows))
		return 0;
	note("the missing exports wait; to name their replicas, run this again with --replica");
	return DEGRADED;
}

const struct command state_commands[] = {
	{
		.name = "state move",
		.operands = "DIR",
		.example = "/tank/rbdma",
		.summary = "Keep the server's config and state on its storage",
		.details =
			"It moves them all into DIR, keys included, so that another machine can serve\n"
			"from there. Hosts wait for a moment, and volume commands are interrupted.",
		.options = OPT(TIMEOUT),
		.run = state_move,
	},
	{
		.name = "state adopt",
		.operands = "DIR",
		.example = "/tank/rbdma",
		.summary = "Become the server whose state is in a directory",
		.details =
			"It serves from DIR, now and at every boot, and the hosts go on with nothing\n"
			"lost. While the old machine still answers, it needs --force.",
		.options = OPT(FORCE) | OPT(TIMEOUT),
		.run = state_adopt,
	},
	{
		.name = "state promote",
		.operands = "DIR",
		.example = "/backup/rbdma --dry-run",
		.summary =
			"Become the server from replicas of its state and zvols",
		.details =
			"Replicas are older than what the hosts have written, so their disks fail, and\n"
			"have to be mapped again. It prints the age of each. Stop the replication first.\n"
			"While the old machine still answers, it needs --force.",
		.options = OPT(DRY_RUN) | OPT(REPLICA) | OPT(FORCE) |
			   OPT(TIMEOUT) | OPT(JSON),
		.run = state_promote,
	},
	{},
};
