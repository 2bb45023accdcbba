// SPDX-License-Identifier: GPL-2.0
#include "lib/config/record.h"
#include "lib/base/spelling.h"
#include "rbdma/change.h"

int no_such_host(const char *name)
{
	bool is_group = false;
	const char *meant;
	DECLARE_SERVER_CONFIG(config);
	DECLARE_WORDS(hosts);

	server_config_load(&config);
	for (size_t i = 0; i < config.host_count; i++) {
		words_add(&hosts, config.host[i].name);
		is_group |= words_have(&config.host[i].groups, name);
	}
	meant = spelling_closest(name, &hosts);
	error_set("there is no host %s", name);
	if (is_group)
		error_hint(
			"That is a group. In a list of who is allowed, write @%s.",
			name);
	else if (meant)
		error_hint(
			"Did you mean %s? If %s is new, add it with 'rbdma host add %s'.",
			meant, name, name);
	else
		error_hint("Add it with 'rbdma host add %s'.", name);
	return -ENOENT;
}

int check_hosts_exist(const struct server_config *config,
		      const struct access_list *list)
{
	for (size_t i = 0; i < list->count; i++) {
		const char *name = list->entry[i].name;

		if (*name != '@' && !config_host(config, name))
			return no_such_host(name);
	}
	return 0;
}

int no_such_export(const char *name)
{
	const char *slash = strrchr(name, '/'), *meant;
	DECLARE_SERVER_CONFIG(config);
	DECLARE_WORDS(exports);

	server_config_load(&config);
	for (size_t i = 0; i < config.export_count; i++)
		words_add(&exports, config.export[i].name);
	/* Hosts write nas/vm100, and ZFS writes flash/vm100. */
	meant = spelling_closest(slash ? slash + 1 : name, &exports);
	error_set("there is no export %s", name);
	if (meant)
		error_hint("Did you mean %s? 'rbdma export ls' lists them.",
			   meant);
	else if (!exports.count)
		error_hint(
			"This machine exports nothing. On a host, 'rbdma discover' lists the servers' exports.");
	else
		error_hint("'rbdma export ls' lists them.");
	return -ENOENT;
}

static void change_free(struct change *change)
{
	server_config_free(&change->old);
	server_config_free(&change->next);
}

/* The kernel has an id already if an earlier first command failed. */
static int draw_server_id(struct change *change)
{
	struct netlink *nl = change->apply.nl;
	DECLARE_REPLIES(module);
	struct id id;
	int err = netlink_call(nl, netlink_message(nl, RBDMA_SERVER_CMD_GET),
			       &module);

	if (err)
		return err;
	id = get_id(module.item, RBDMA_A_SERVER_ID);
	if (!has(module.item, RBDMA_A_SERVER_ID))
		id_draw(&id);
	ini_set(change->ini, ini_section(change->ini, "server", ""), "id",
		id_text(&id).s);
	return 0;
}

/* Removes the keys and records of what @from has and @to lacks. */
static void forget(const struct server_config *from,
		   const struct server_config *to)
{
	for (size_t i = 0; i < from->host_count; i++)
		if (!config_host(to, from->host[i].name))
			host_key_forget(from->host[i].name);
	for (size_t i = 0; i < from->export_count; i++) {
		const struct export_config *kept =
			config_export(to, from->export[i].name);

		if (kept && id_equal(&kept->id, &from->export[i].id))
			continue;
		record_remove(&from->export[i].id);
		contents_remove(&from->export[i].id);
	}
}

/* Puts the kernel back to what is stored now, and keeps the pending error. */
static void undo(const struct change *change)
{
	DECLARE_SERVER_CONFIG(stored);
	struct apply apply = {
		.nl = change->apply.nl,
		.config = &stored,
		.timeout_ms = LOCKED_WAIT_MS,
		.undoing = true,
	};
	struct error cause;

	error_save(&cause);
	if (server_config_load(&stored) ||
	    apply_change(&apply, &change->next, NULL))
		note("not all could be undone: %s", error_text());
	else
		forget(&change->next, &stored);
	error_restore(&cause);
}

/* After a reboot or a reload the kernel may lack what is stored. */
static int restore(const struct change *change)
{
	struct apply apply = {
		.nl = change->apply.nl,
		.config = &change->old,
		.timeout_ms = LOCKED_WAIT_MS,
	};

	return apply_objects(&apply) ?: apply_listeners(&apply);
}

static int prepare(struct change *change, int (*edit)(struct change *),
		   bool first)
{
	int err = server_config_load(&change->old);

	/* On a later try, what is missing is what this command has removed. */
	if (!err && first)
		err = restore(change);
	if (err)
		return err;
	change->ini = &change->next.ini;
	change->apply.config = &change->next;
	ini_copy(change->ini, &change->old.ini);
	if (!change->old.has_id)
		err = draw_server_id(change);
	return err ?: edit(change) ?: server_config_parse(&change->next);
}

/*
 * A request that waits for a slow device must not hold up all other commands.
 * So it goes on with the lock released. Then this returns -ERESTART, and the
 * change is made again from the start, now with nothing left to wait for.
 */
static int attempt(struct change *change, int (*edit)(struct change *),
		   int64_t deadline, bool first)
{
	int lock __autoclose = config_lock("server");
	int64_t left = deadline - now_ms();
	DECLARE_STAGED(file);
	int err;

	if (lock < 0)
		return lock;
	err = prepare(change, edit, first);
	if (err)
		return err;
	err = ini_stage(change->ini, &change->old.ini, &file);
	if (!err)
		err = apply_change(&change->apply, &change->old, change->export) ?:
			      file_commit(&file);
	file_discard(&file);
	if (err == -EAGAIN && (first || left > 0)) {
		close_fd(&lock);
		change->apply.unlocked = true;
		change->apply.timeout_ms =
			left > LOCKED_WAIT_MS ? left : LOCKED_WAIT_MS;
		err = apply_change(&change->apply, &change->old,
				   change->export);
		if (!err)
			return -ERESTART;
		lock = config_lock("server");
	}
	if (!err)
		forget(&change->old, &change->next);
	else if (lock >= 0)
		undo(change);
	return err;
}

int change_run(const struct args *args, int (*edit)(struct change *change))
{
	int64_t deadline = now_ms() + (args->timeout_ms ?: CHANGE_TIMEOUT_MS);
	DECLARE_NETLINK(nl);
	int err = netlink_open_loading(&nl, RBDMA_SERVER_GENL_NAME);

	if (err)
		return err;
	for (bool first = true; first || err == -ERESTART; first = false) {
		struct change change __cleanup(change_free) = {
			.args = args,
			.apply.nl = &nl,
			.apply.force = args->option[OPT_FORCE],
			.apply.timeout_ms = LOCKED_WAIT_MS,
		};

		err = attempt(&change, edit, deadline, first);
	}
	return err;
}
