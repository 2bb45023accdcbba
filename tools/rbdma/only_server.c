// SPDX-License-Identifier: GPL-2.0
/* A host with one server need not name it: "vm100" then means "nas/vm100". */
#include "lib/base/spelling.h"
#include "rbdma/command.h"
#include "rbdma/view.h"

static int check_one(const struct words *servers, const char *name)
{
	char *list __autofree = words_join(servers, ", ");

	if (servers->count == 1)
		return 0;
	if (!servers->count) {
		error_set("this host has no server");
		error_hint(
			"Add one with 'rbdma server add NAME --token-file FILE'.");
	} else {
		error_set("this host has several servers: %s", list);
		error_hint("Name one, as in '%s%s%s'.", servers->word[0],
			   name ? "/" : "", name ?: "");
	}
	return -EINVAL;
}

static bool is_disk(const struct host_view *view, const char *server,
		    const char *export)
{
	char *text __autofree = format("%s/%s", server, export);
	struct disk_name name;

	return !disk_name_parse(text, &name) &&
	       (replies_find_disk(&view->disks, &name) ||
		config_map(&view->config, &name));
}

/*
 * Whether @word, which has no slash, is the name of an export. "unmap" succeeds for a
 * disk that is not mapped, and must not do so for a word such as "rbdma0".
 */
static bool is_export(const struct host_view *view, const struct words *servers,
		      const char *placeholder, const char *word)
{
	if (starts_with(placeholder, "SERVER/"))
		return true;
	if (streq(placeholder, "SERVER[/NAME]"))
		return servers->count == 1 && !spelling_closest(word, servers);
	if (!strstr(placeholder, "DISK") && words_have(servers, word))
		return false;
	for (size_t i = 0; i < servers->count; i++)
		if (is_disk(view, servers->word[i], word))
			return true;
	return false;
}

static bool may_lack_server(const char *placeholder, const char *word)
{
	if (!word)
		return starts_with(placeholder, "SERVER");
	return (strchr(placeholder, '/') || strstr(placeholder, "DISK")) &&
	       *word && !strchr(word, '/');
}

int args_add_server(struct args *args, const struct command *command)
{
	char *placeholder __autofree =
		format("%.*s", (int)strcspn(command->operands, " "),
		       command->operands);
	const char *word = args->operand[0];
	DECLARE_HOST_VIEW(view);
	DECLARE_WORDS(servers);
	int err;

	if (!may_lack_server(placeholder, word))
		return 0;
	err = host_view_take(&view);
	server_names(&view, &servers);
	if (word && !is_export(&view, &servers, placeholder, word))
		return 0;
	if (!word && args->operand[1] && words_have(&servers, args->operand[1]))
		return fail(EINVAL, "%s is missing",
			    strchr(command->operands, ' ') + 1);
	/* A config that cannot be read may have more servers. */
	if (!err)
		err = check_one(&servers, word);
	if (err)
		return err;
	args->resolved[0] =
		format("%s%s%s", servers.word[0], word ? "/" : "", word ?: "");
	args->operand[0] = args->resolved[0];
	return 0;
}
