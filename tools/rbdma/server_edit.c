// SPDX-License-Identifier: GPL-2.0
#include "lib/base/spelling.h"
#include "lib/volume/save.h"
#include "rbdma/server_edit.h"

int no_such_host(const char *name)
{
	char *meant __autofree = NULL;
	bool is_group = false;
	DECLARE_SERVER_CONFIG(config);
	DECLARE_WORDS(hosts);

	server_config_load(&config);
	for (size_t i = 0; i < config.host_count; i++) {
		words_add(&hosts, config.host[i].name);
		is_group |= words_have(&config.host[i].groups, name);
	}
	meant = spelling_nearest(name, &hosts, "");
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
	char *meant __autofree = NULL;
	const char *slash = strrchr(name, '/');
	DECLARE_SERVER_CONFIG(config);
	DECLARE_WORDS(exports);

	server_config_load(&config);
	for (size_t i = 0; i < config.export_count; i++)
		words_add(&exports, config.export[i].name);
	/* Hosts write nas/vm100, and ZFS writes flash/vm100. */
	meant = spelling_nearest(slash ? slash + 1 : name, &exports, "");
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

void note_absent(const struct ini *ini, const char *type, const char *name)
{
	char *meant __autofree = NULL;
	DECLARE_WORDS(names);

	for (int i = 0; i < ini->count; i++)
		if (ini->line[i].kind == INI_SECTION &&
		    streq(ini->line[i].key, type))
			words_add(&names, ini->line[i].value);
	meant = spelling_nearest(name, &names, "");
	note("%s %s was not in the config%s%s", type, name,
	     meant ? ", which has " : "", meant ?: "");
}

int server_edit(const struct args *args, int (*make)(struct server_change *edit,
						     const struct args *args))
{
	DECLARE_SERVER_CHANGE(edit);
	int err;

	edit.arg = args;
	edit.change.force = args->option[OPT_FORCE];
	edit.change.timeout_ms = args->timeout_ms ?: CHANGE_TIMEOUT_MS;
	err = server_change_begin(&edit) ?: make(&edit, args);
	if (!err)
		err = server_change_commit(&edit);
	/* ZFS may hang, so it is not called under the server's lock. */
	close_fd(&edit.change.lock);
	if (!err && (edit.old.pool_count || edit.old.volumes.count))
		volumes_save(&edit.change.scope);
	return err;
}
