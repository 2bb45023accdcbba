// SPDX-License-Identifier: GPL-2.0
/* A host with one server need not name it: "vm100" then means "nas/vm100". */
#include <fnmatch.h>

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

/* Where SERVER may stand alone, as in "wait nas", a word is the server's name. */
static bool may_lack_server(const char *placeholder, const char *word)
{
	if (!word)
		return starts_with(placeholder, "SERVER");
	if (!*word || strchr(word, '/'))
		return false;
	/* "unmap" succeeds for what is not mapped, and must not do so for "rbdma0". */
	if (strstr(placeholder, "DISK"))
		return fnmatch("rbdma[0-9]*", word, 0);
	return starts_with(placeholder, "SERVER/");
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
	/* The export's name is what was forgotten, and the command says so. */
	if (word && words_have(&servers, word))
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
