// SPDX-License-Identifier: GPL-2.0
#include <signal.h>
#include <stdatomic.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/netlink/netlink.h"
#include "lib/base/spelling.h"
#include "lib/reconcile/lock.h"
#include "rbdma/catalog.h"

static atomic_int caught_signal;

/*
 * A signal only ends the present wait, so that the command can undo its work.
 * The alarm catches a wait that had yet to start.
 */
static void on_signal(int number)
{
	if (number != SIGALRM)
		caught_signal = number;
	if (caught_signal)
		alarm(1);
}

bool interrupted(void)
{
	return caught_signal;
}

static void catch_signals(void)
{
	static const int numbers[] = { SIGINT, SIGTERM, SIGHUP, 0 };
	struct sigaction action = { .sa_handler = on_signal }, old;

	sigaction(SIGALRM, &action, NULL);
	lock_wait_seconds = LOCK_WAIT_SECONDS;
	for (const int *number = numbers; *number; number++)
		if (!sigaction(*number, NULL, &old) &&
		    old.sa_handler != SIG_IGN)
			sigaction(*number, &action, NULL);
}

/* Or a command would take all that the kernel has for absent, and act on it. */
static int check_namespace(void)
{
	DECLARE_NETLINK(nl);

	if (!file_exists("/sys/module/" RBDMA_CORE_GENL_NAME))
		return 0;
	return netlink_open_if_loaded(&nl, RBDMA_CORE_GENL_NAME);
}

static int run(const struct command *command, int argc, char **argv)
{
	struct args args __cleanup(args_free) = {};
	int result = args_parse(&args, command, argc, argv);

	if (result) {
		error_hint("See 'rbdma %s --help'.", command->name);
		return result;
	}
	if (args.option[OPT_HELP]) {
		command_help(command);
		return 0;
	}
	if (!command->unprivileged) {
		if (geteuid())
			return fail(EPERM, "'rbdma %s' needs root",
				    command->name);
		catch_signals();
	}
	umask(022);
	dirs_find();
	result = check_namespace()			 ?:
			 args_add_server(&args, command) ?:
			 args_resolve(&args, command);
	return result ?: command->run(&args);
}

static int finish(int result)
{
	if (result >= 0 && (fflush(stdout) || ferror(stdout)))
		result = fail_errno("cannot write the output");
	if (result < 0)
		error_print();
	/* A shell stops its loop only if the command died of the signal. */
	if (result < 0 && caught_signal) {
		signal(caught_signal, SIG_DFL);
		raise(caught_signal);
	}
	return exit_status(result);
}

static bool asks_for_help(const char *word)
{
	return streq(word, "--help") || streq(word, "-h") ||
	       streq(word, "help");
}

/* The help lists only our word, but other programs have taught these. */
static const char *our_word(const char *word)
{
	static const char *const synonyms[][2] = {
		{ "list", "ls" },	    { "remove", "rm" },
		{ "delete", "rm" },	    { "del", "rm" },
		{ "listener", "listen" },   { "listeners", "listen" },
		{ "hosts", "host" },	    { "exports", "export" },
		{ "pools", "pool" },	    { "servers", "server" },
		{ "paths", "path" },	    { "volumes", "volume" },
		{ "version", "--version" }, {},
	};

	for (size_t i = 0; synonyms[i][0]; i++)
		if (streq(word, synonyms[i][0]))
			return synonyms[i][1];
	return word;
}

static const struct command *find_verb(const char *noun, const char *verb)
{
	char *name __autofree = format("%s%s", noun, verb);

	return catalog_find(name);
}

/* @noun is "export " for that noun's verbs, or "" for the first word. */
static int unknown_command(const char *noun, const char *word)
{
	const char *meant;
	DECLARE_WORDS(known);

	catalog_next_words(&known, noun);
	meant = spelling_closest(word, &known);
	error_set("unknown command '%s%s'", noun, word);
	if (!*noun &&
	    (streq(our_word(word), "ls") || starts_with(word, "disk")))
		error_hint("'rbdma status' lists the disks, and all else.");
	else if (!*noun && *word == '-')
		error_hint("Options go after the command. See 'rbdma --help'.");
	else if (meant)
		error_hint("Did you mean 'rbdma %s%s'?", noun, meant);
	else
		error_hint("See 'rbdma %s--help'.", noun);
	return -EINVAL;
}

int main(int argc, char **argv)
{
	char *noun __autofree = NULL;
	const struct command *command;
	bool help = argc >= 2 && asks_for_help(argv[1]);
	int last = 1 + help;

	if (argc <= last)
		return catalog_print("", help);
	if (streq(our_word(argv[last]), "--version")) {
		printf("rbdma %s\n", RBDMA_VERSION);
		return finish(0);
	}
	noun = format("%s ", our_word(argv[last]));
	if (catalog_has(noun)) {
		last++;
		if (last == argc || asks_for_help(argv[last]))
			return catalog_print(noun, help || last < argc);
	} else {
		*noun = '\0';
	}
	command = find_verb(noun, argv[last]) ?:
			  find_verb(noun, our_word(argv[last]));
	if (!command)
		return help ? catalog_print(noun, true) :
			      finish(unknown_command(noun, argv[last]));
	if (!help)
		return finish(run(command, argc - last, argv + last));
	command_help(command);
	return finish(0);
}
