// SPDX-License-Identifier: GPL-2.0
#include "lib/base/spelling.h"
#include "lib/config/volume_options.h"
#include "rbdma/command.h"

struct cli_option {
	const char *name, *value, *help;
	const struct export_setting *setting; /* only with OPT_SETTINGS */
	enum option_id id;
	bool opposite; /* it clears that setting */
};

static const struct {
	const char *name, *value, *help;
	bool repeats;
} options[OPT_COUNT] = {
	[OPT_ALL] = { "all", NULL, "every one, in place of a name", false },
	[OPT_DEVICE] = { "device", "PATH", "another backing device", false },
	[OPT_ALLOW] = { "allow", "LIST", "who may use it: HOST,HOST:ro,@GROUP",
			true },
	[OPT_ALLOW_ADD] = { "allow-add", "LIST", "add to that list", true },
	[OPT_ALLOW_RM] = { "allow-rm", "LIST", "remove from that list", true },
	[OPT_GROUP] = { "group", "LIST",
			"all of the host's groups; '' for none", true },
	[OPT_TOKEN_FILE] = { "token-file", "FILE",
			     "the token; - for standard input", false },
	[OPT_PATH] = { "path", "[SRC,]DST", "a path to use; may be repeated",
		       true },
	[OPT_PRIORITY] = { "priority", "N", "0, the default, is the best",
			   false },
	[OPT_NO_WAIT] = { "no-wait", NULL, "store it even if no path works",
			  false },
	[OPT_RO] = { "ro", NULL, "read-only", false },
	[OPT_HANDOVER] = { "handover", NULL,
			   "take over at the first write, for a migration",
			   false },
	[OPT_FAILOVER] = { "failover", NULL,
			   "take over only from a writer silent for its lease",
			   false },
	[OPT_PERSIST] = { "persist", NULL, "map it again after a reboot",
			  false },
	[OPT_HOST_USE] = { "host-use", NULL,
			   "scan partitions, LVM and RAID on it", false },
	[OPT_FAIL_AFTER] = { "fail-after", "SECONDS",
			     "fail I/O after this long an outage; 0 never",
			     false },
	[OPT_SOFT] = { "soft", "KIND",
		       "with no card there: roce, iwarp, or none", false },
	[OPT_ON] = { "on", "MACHINE",
		     "in a pair, the machine that has this address", false },
	[OPT_TOS] = { "tos", "N", "type of service, 0 to 255: 4 x DSCP + ECN",
		      false },
	[OPT_DRY_RUN] = { "dry-run", NULL, "only show what would change",
			  false },
	[OPT_SERVER_CONF] = { "server-conf", "FILE",
			      "with --dry-run: check FILE as server.conf",
			      false },
	[OPT_HOST_CONF] = { "host-conf", "FILE",
			    "with --dry-run: check FILE as host.conf", false },
	[OPT_BY_HOST] = { "by-host", NULL, "on a server, a line for each host",
			  false },
	[OPT_BY_PATH] = { "by-path", NULL, "on a host, a line for each path",
			  false },
	[OPT_INTERVAL] = { "interval", "SECONDS",
			   "between samples; 2 by default", false },
	[OPT_TIMES] = { "count", "N", "stop after so many; 0 never", false },
	[OPT_POOL] = { "pool", "NAME", "only this pool", false },
	[OPT_TO] = { "to", "POOL", "the pool for the copy; by default the same",
		     false },
	[OPT_FROM] = { "from", "SNAPSHOT",
		       "only what has changed since that one", false },
	[OPT_PROVISIONING] = { "provisioning", "MODE",
			       "reserve space: thick, thin or auto (until filled)",
			       false },
	[OPT_VOLBLOCKSIZE] = { "volblocksize", "BYTES",
			       "ZFS's block size; 16K by default", false },
	[OPT_COMPRESSION] = { "compression", "NAME",
			      "as in ZFS, such as off, lz4 or zstd", false },
	[OPT_SPARSE] = { "sparse", NULL,
			 "reserve no space; a copy onto it may not fit",
			 false },
	[OPT_REPLICA] = { "replica", "OLD=NEW",
			  "the dataset OLD is here as NEW; may be repeated",
			  true },
	[OPT_TERM] = { "term", "N", "refuse a state with a lower term", false },
	[OPT_FORCE] = { "force", NULL, "see above", false },
	[OPT_TIMEOUT] = { "timeout", "SECONDS", "how long to wait", false },
	[OPT_JSON] = { "json", NULL, "print JSON", false },
	[OPT_HELP] = { "help", NULL, "print this help", false },
};

#define MAX_OPTIONS (OPT_COUNT + 2 * MAX_EXPORT_SETTINGS)

static bool stands_for(enum option_id id, const struct export_setting *row)
{
	int which = volume_option_find(row->key);

	if (id == OPT_SETTINGS)
		return row->option;
	return id == OPT_BLOCK_SIZE ? which == VOLUME_BLOCK_SIZE :
				      which > VOLUME_BLOCK_SIZE;
}

static struct cli_option *list_settings(struct cli_option *next,
					enum option_id id)
{
	const struct export_setting *row;

	for_each_export_setting(row) {
		if (!stands_for(id, row))
			continue;
		*next++ = (struct cli_option){ row->option,  row->placeholder,
					       row->help,    row,
					       OPT_SETTINGS, false };
		if (row->opposite)
			*next++ =
				(struct cli_option){ row->opposite,	 NULL,
						     row->opposite_help, row,
						     OPT_SETTINGS,	 true };
	}
	return next;
}

/* Fills in @list, which ends with an empty entry. */
static void list_options(uint64_t mask, struct cli_option list[MAX_OPTIONS])
{
	for (int id = 0; id < OPT_COUNT; id++) {
		if (!(mask & (1ULL << id)))
			continue;
		if (id >= OPT_SETTINGS && id <= OPT_TUNING)
			list = list_settings(list, id);
		else
			*list++ =
				(struct cli_option){ .name = options[id].name,
						     .value = options[id].value,
						     .help = options[id].help,
						     .id = id };
	}
	*list = (struct cli_option){};
}

void command_help(const struct command *command)
{
	struct cli_option list[MAX_OPTIONS];

	printf("Usage: rbdma %s%s%s [OPTIONS]\n\n%s.\n", command->name,
	       *command->operands ? " " : "", command->operands,
	       command->summary);
	if (command->details)
		printf("%s\n", command->details);
	printf("\n");
	list_options(command->options | OPT(HELP), list);
	for (const struct cli_option *option = list; option->name; option++) {
		char *usage __autofree =
			format("%s %s", option->name, option->value ?: "");

		printf("  --%-20s%s\n", usage, option->help);
	}
	printf("\nExample: rbdma %s%s%s\n", command->name,
	       command->example ? " " : "", command->example ?: "");
}

/* The config files' words for the same things, and the usual short options. */
static const char *const synonyms[][2] = {
	{ "--read-only", "ro" }, { "--read-write", "rw" },
	{ "--groups", "group" }, { "--persistent", "persist" },
	{ "-f", "force" },	 { "-j", "json" },
	{ "-h", "help" },	 {},
};

static bool spells_option(const char *word, const char *spelling)
{
	return strspn(word, "-") == strspn(spelling, "-") &&
	       (word[1] == '-' ? same_keyword(word, spelling) :
				 streq(word, spelling));
}

static bool names_option(const char *word, const char *name)
{
	char *spelling __autofree = format("--%s", name);

	for (size_t i = 0; synonyms[i][0]; i++)
		if (streq(synonyms[i][1], name) &&
		    spells_option(word, synonyms[i][0]))
			return true;
	return spells_option(word, spelling);
}

/* No abbreviations: a script's would break when an option is added. */
static int find_option(const struct command *command, const char *given,
		       struct cli_option *found)
{
	char *word __autofree = format("%.*s", (int)strcspn(given, "="), given);
	struct cli_option list[MAX_OPTIONS];
	const char *meant;
	DECLARE_WORDS(known);

	/* A script may pass --json to every command, also to silent ones. */
	list_options(command->options | OPT(HELP) | OPT(JSON), list);
	for (const struct cli_option *option = list; option->name; option++) {
		*found = *option;
		if (names_option(word, option->name))
			return 0;
		words_add(&known, option->name);
	}
	meant = spelling_closest(word + strspn(word, "-"), &known);
	if (meant)
		return fail(EINVAL, "unknown option %s; did you mean --%s?",
			    word, meant);
	return fail(EINVAL, "unknown option %s", word);
}

static int take_setting(struct args *args, const struct cli_option *option,
			const char *value)
{
	const struct export_setting *setting = option->setting;
	const char **given = &args->setting[setting - export_settings];

	if (!option->value)
		value = bool_text(!option->opposite);
	if (*given && option->value)
		return fail(EINVAL, "--%s is given twice", option->name);
	if (*given && !streq(*given, value))
		return fail(EINVAL, "--%s and --%s exclude each other",
			    setting->option, setting->opposite);
	*given = value;
	return 0;
}

const char *args_setting(const struct args *args,
			 const struct export_setting *setting)
{
	return args->setting[setting - export_settings];
}

static int take_value(struct args *args, const struct cli_option *option,
		      const char *value)
{
	char **given = &args->option[option->id];

	if (option->setting)
		return take_setting(args, option, value);
	if (*given && option->value && !options[option->id].repeats)
		return fail(EINVAL, "--%s is given twice", option->name);
	append(given, "%s%s", *given ? " " : "", value);
	return 0;
}

/* Returns how many words it used. */
static int take_option(struct args *args, const struct command *command,
		       char **word)
{
	const char *equals = strchr(word[0], '=');
	struct cli_option option = {};
	const char *value = "";
	int err = find_option(command, word[0], &option);

	if (err)
		return err;
	if (!option.value && equals)
		return fail(EINVAL, "--%s takes no value", option.name);
	if (option.value) {
		value = equals ? equals + 1 : word[1];
		if (!value || starts_with(value, "--"))
			return fail(EINVAL, "--%s needs a value", option.name);
	}
	return take_value(args, &option, value) ?:
		       option.value && !equals	? 2 :
						  1;
}

static int check_operands(const struct args *args,
			  const struct command *command, size_t given)
{
	bool all = args->option[OPT_ALL];
	DECLARE_WORDS(operands);

	words_split(&operands, command->operands, " ");
	if (given > operands.count && !ends_with(command->operands, "...]"))
		return fail(EINVAL, "too many arguments");
	if (all && given)
		return fail(EINVAL, "--all takes the place of a name");
	if (!all && given < operands.count) {
		const char *missing = operands.word[given];

		if (*missing != '[' || missing[strlen(missing) - 1] != ']')
			return fail(EINVAL, "%s is missing", missing);
	}
	return 0;
}

static int check_exclusive(const struct args *args, enum option_id a,
			   enum option_id b)
{
	if (args->option[a] && args->option[b])
		return fail(EINVAL, "--%s and --%s exclude each other",
			    options[a].name, options[b].name);
	return 0;
}

static int check_options(struct args *args)
{
	uint32_t seconds = 0;
	int err = args_number(args, OPT_TIMEOUT, MAX_SECONDS, &seconds);

	if (err)
		return err;
	if (args->option[OPT_TIMEOUT] && !seconds)
		return fail(EINVAL, "--timeout must be at least 1");
	args->timeout_ms = seconds * 1000;
	if (check_exclusive(args, OPT_FAILOVER, OPT_HANDOVER) ||
	    check_exclusive(args, OPT_FAILOVER, OPT_RO) ||
	    check_exclusive(args, OPT_HANDOVER, OPT_PERSIST) ||
	    check_exclusive(args, OPT_HANDOVER, OPT_RO) ||
	    check_exclusive(args, OPT_SPARSE, OPT_PROVISIONING))
		return -EINVAL;
	return 0;
}

/* Where the server is an operand of its own, args_add_server() can supply it. */
static bool leaves_server_out(const struct command *command, size_t given)
{
	DECLARE_WORDS(operands);

	words_split(&operands, command->operands, " ");
	return given + 1 == operands.count &&
	       (streq(operands.word[0], "SERVER") ||
		streq(operands.word[0], "SERVER[/NAME]"));
}

int args_parse(struct args *args, const struct command *command, int argc,
	       char **argv)
{
	size_t given = 0;

	for (int i = 1, used; i < argc; i += used) {
		used = 1;
		if (*argv[i] == '-') {
			used = take_option(args, command, &argv[i]);
		} else {
			words_add(&args->operands, argv[i]);
			if (given++ < MAX_OPERANDS)
				args->operand[given - 1] = argv[i];
		}
		if (used < 0)
			return used;
	}
	if (args->option[OPT_HELP])
		return 0;
	if (leaves_server_out(command, given)) {
		args->operand[1] = args->operand[0];
		args->operand[0] = NULL;
		given++;
	}
	return check_operands(args, command, given) ?: check_options(args);
}

/* The placeholders of the help say which operands are addresses. */
int args_resolve(struct args *args, const struct command *command)
{
	char *paths __autofree = args->option[OPT_PATH];
	DECLARE_WORDS(placeholders);
	int err;

	args->option[OPT_PATH] = NULL;
	err = paths ? resolve_names(paths, &args->option[OPT_PATH]) : 0;
	words_split(&placeholders, command->operands, " ");
	for (size_t i = 0; !err && i < placeholders.count; i++) {
		if (!streq(placeholders.word[i], "ADDR[:PORT]") &&
		    !streq(placeholders.word[i], "[SRC,]DST"))
			continue;
		err = resolve_names(args->operand[i], &args->resolved[i]);
		args->operand[i] = args->resolved[i];
	}
	return err;
}

void args_free(struct args *args)
{
	for (int id = 0; id < OPT_COUNT; id++)
		free(args->option[id]);
	for (int i = 0; i < MAX_OPERANDS; i++)
		free(args->resolved[i]);
	words_free(&args->operands);
}

int args_number(const struct args *args, enum option_id id, uint32_t max,
		uint32_t *number)
{
	const char *text = args->option[id];
	int err;

	if (!text)
		return 0;
	if (streq(options[id].value, "SECONDS"))
		err = seconds_parse(text, max, number);
	else if (id == OPT_TOS)
		err = tos_parse(text, number);
	else
		err = number_parse(text, max, number);
	if (err)
		error_prefix("--%s", options[id].name);
	return err;
}

int args_machine(const struct args *args, struct machine *machine)
{
	const char *text = args->option[OPT_ON];

	return text ? machine_parse(text, machine) : 0;
}

int args_soft(const struct args *args, enum soft *soft)
{
	return args->option[OPT_SOFT] ?
		       soft_parse(args->option[OPT_SOFT], soft) :
		       0;
}

void failures_add(struct failures *failures, int err)
{
	struct error next;

	if (!err)
		return;
	error_save(&next);
	if (failures_end(failures))
		error_print();
	failures->err = err;
	failures->last = next;
}

int failures_end(const struct failures *failures)
{
	error_restore(&failures->last);
	return failures->err;
}
