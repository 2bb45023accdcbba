// SPDX-License-Identifier: GPL-2.0
#include <unistd.h>

#include "lib/reconcile/contents.h"
#include "lib/reconcile/seal.h"

static char *contents_path(const struct id *export)
{
	return format("%s/contents/%s", state_dir, id_text(export).s);
}

/*
 * This file exists while the export's flushes wait for ZFS's commits. After a
 * crash it shows that sync=disabled has lost no flushed write.
 */
static char *commits_path(const struct id *export)
{
	return format("%s/contents/%s.commits", state_dir, id_text(export).s);
}

static char *contents_text(const struct contents *contents)
{
	return format(
		"rbdma-contents 1\nidentity %s\ntag %u\ntxg %ju\nat-risk %s\n",
		*contents->identity ? contents->identity : "none",
		contents->tag, (uintmax_t)contents->txg,
		bool_text(contents->at_risk));
}

static void set_identity(struct contents *contents, const char *identity)
{
	free(contents->identity);
	contents->identity = format("%s", identity);
}

static void parse_field(struct contents *contents, const char *key,
			const char *value)
{
	if (streq(key, "identity") && !streq(value, "none"))
		set_identity(contents, value);
	else if (streq(key, "tag"))
		contents->tag = strtoul(value, NULL, 10) & RBDMA_MAX_CONTENTS;
	else if (streq(key, "txg"))
		contents->txg = strtoull(value, NULL, 10);
	else if (streq(key, "at-risk"))
		contents->at_risk = streq(value, "yes");
}

int contents_load(struct contents *contents, const struct id *export)
{
	char *path __autofree = contents_path(export);
	char *expected __autofree = NULL;
	char *text __autofree = NULL;
	DECLARE_WORDS(words);

	set_identity(contents, "");
	if (!file_exists(path))
		return 0;
	if (file_read(path, &text))
		return -EIO;
	words_split(&words, text, "\n ");
	for (size_t i = 0; i + 1 < words.count; i += 2)
		parse_field(contents, words.word[i], words.word[i + 1]);
	expected = contents_text(contents);
	contents->stored = streq(text, expected);
	if (contents->stored)
		return 0;
	set_identity(contents, "");
	error_set("%s is corrupt, or of an unknown version", path);
	error_hint("If the device is as its hosts left it, delete that file.");
	return -EBADMSG;
}

static int contents_store(const struct contents *contents,
			  const struct id *export)
{
	char *text __autofree = contents_text(contents);
	char *path __autofree = contents_path(export);

	return file_write(path, text, 0644);
}

void contents_free(struct contents *contents)
{
	free(contents->identity);
}

void contents_remove(const struct id *export)
{
	char *commits __autofree = commits_path(export);
	char *path __autofree = contents_path(export);
	int lock = contents_lock(export);

	unlink(commits);
	unlink(path);
	seal_remove(export);
	close_fd(&lock);
}

char *export_identity(const struct export_config *export)
{
	DECLARE_CONTENTS(contents);

	if (*export->identity)
		return format("%s", export->identity);
	contents_load(&contents, &export->id);
	return format("%s", contents.identity);
}

/* An upgrade leaves the loaded module alone, and that may know no commits. */
static bool module_knows_commits(void)
{
	DECLARE_REPLIES(module);
	DECLARE_NETLINK(nl);

	return netlink_open(&nl, RBDMA_SERVER_GENL_NAME) ||
	       netlink_call(&nl, netlink_message(&nl, RBDMA_SERVER_CMD_GET),
			    &module) ||
	       has(module.item, RBDMA_A_COMMITS);
}

/* @no_commits is NULL, or says what has to be done before commits can be had. */
static int check_flushes(const struct export_config *export,
			 const struct stack *stack, const char *no_commits,
			 bool *needs_commits)
{
	struct error cause;
	int err;

	*needs_commits = false;
	if (export->read_only || export->unsafe_sync)
		return 0;
	err = stack_check_durability(stack, needs_commits);
	if (err != -EMEDIUMTYPE && !(*needs_commits && no_commits))
		return err;
	error_save(&cause);
	error_set("%s, so a power cut could lose flushed writes", cause.text);
	error_hint(
		"Mend it: %s%s. Or accept that risk for this export with --unsafe-sync.",
		cause.hint, *needs_commits ? no_commits : "");
	return -EMEDIUMTYPE;
}

/* Returns NULL unless the module keeps a zvol from getting commits. */
static const char *old_module(const struct stack *stack)
{
	return !stack_zvol(stack) || module_knows_commits() ?
		       NULL :
		       "; or load the new modules";
}

int export_check_flushes(const struct export_config *export,
			 const struct device *device, const struct attrs *live)
{
	const char *no_commits;
	DECLARE_STACK(stack);
	bool needs_commits;

	stack_read(&stack, device->number);
	no_commits = old_module(&stack);
	/* The kernel learns that flushes are ignored only as it opens the device. */
	if (!no_commits && has(live, RBDMA_A_DEVICE) &&
	    !has(live, RBDMA_A_IGNORES_FLUSHES))
		no_commits =
			"; or stop the export, and start it after this change";
	return check_flushes(export, &stack, no_commits, &needs_commits);
}

int contents_lock(const struct id *export)
{
	char *name __autofree = format("export-%s", id_text(export).s);

	return lock_take(name, true);
}

/* Describes contents that are seen for the first time. */
static int describe(struct contents *contents, const char *identity,
		    const struct stack *stack, struct history *history)
{
	set_identity(contents, identity);
	contents->txg = 0;
	contents->at_risk = false;
	if (!stack->datasets.count)
		return 0;
	return history_mark(history, stack->datasets.word[0], &contents->txg);
}

/* Sets *@how if the contents are not what the export's hosts left there. */
static int find_change(const struct id *export, const struct contents *contents,
		       const struct device *device, const struct stack *stack,
		       struct history *history, const char **how)
{
	const char *dataset = stack->datasets.count ? stack->datasets.word[0] :
						      NULL;
	int err = dataset ? history_read(history, dataset) : 0;

	if (err)
		return err;
	if (*contents->identity && !streq(contents->identity, device->identity))
		*how = "is another device";
	else if (dataset && history_last_swap(history, dataset) > contents->txg)
		*how = "was rolled back, or received into";
	else if (contents->at_risk && !seal_broken_since_boot(export))
		*how = "was ignoring flushes when this server went down";
	else if (seal_shows_writes(export, device))
		*how = "was changed while the export had it closed";
	return 0;
}

int contents_check_unchanged(const struct export_config *export)
{
	const char *how = NULL;
	DECLARE_CONTENTS(contents);
	DECLARE_HISTORY(history);
	DECLARE_DEVICE(device);
	DECLARE_STACK(stack);
	int err = contents_load(&contents, &export->id);

	if (err || !contents.stored)
		return err;
	err = device_open(&device, export->device);
	if (err)
		return err;
	stack_read(&stack, device.number);
	err = find_change(&export->id, &contents, &device, &stack, &history,
			  &how);
	return err || !how ? err : fail(EAGAIN, "%s %s", export->device, how);
}

/* The seal stays, so the new zvol has to show the same sample blocks. */
int contents_follow(const struct id *export, uint64_t old_guid,
		    uint64_t new_guid, const char *dataset)
{
	char *before __autofree =
		format(ZVOL_IDENTITY "%ju", (uintmax_t)old_guid);
	char *after __autofree =
		format(ZVOL_IDENTITY "%ju", (uintmax_t)new_guid);
	int lock __autoclose = contents_lock(export);
	DECLARE_CONTENTS(contents);
	DECLARE_HISTORY(history);
	int err = lock < 0 ? lock : contents_load(&contents, export);

	if (err || !streq(contents.identity, before))
		return err;
	set_identity(&contents, after);
	return history_mark(&history, dataset, &contents.txg) ?:
		       contents_store(&contents, export);
}

static bool has_disks(const struct attrs *live)
{
	struct attrs record, entry;

	for (int i = 0; get_nest(live, RBDMA_A_ALLOW, i, &entry); i++)
		if (has(&entry, RBDMA_A_MAPPED))
			return true;
	get_nest(live, RBDMA_A_RECORD, 0, &record);
	return has(&record, RBDMA_A_WRITER);
}

static int replace(const struct export_config *export,
		   struct contents *contents, const struct attrs *live,
		   const char *how)
{
	uint32_t old = contents->tag;
	int err;

	/* An upgrade leaves the loaded module alone, and that may take no tag. */
	if (live && !has(live, RBDMA_A_CONTENTS)) {
		if (!has_disks(live))
			return contents_store(contents, &export->id);
		error_set("%s %s, and is still mapped", export->device, how);
		error_hint(
			"Unmap it, or load the new modules: rbdma unload; rbdma apply");
		return -EBUSY;
	}
	while (!contents->tag || contents->tag == old) {
		random_fill(&contents->tag, sizeof(contents->tag));
		contents->tag &= RBDMA_MAX_CONTENTS;
	}
	err = contents_store(contents, &export->id);
	if (!err)
		note("export %s: %s %s; disks that were mapped before will fail",
		     export->name, export->device, how);
	return err;
}

/* A full state directory must not keep an export that is unchanged waiting. */
static void store_if_possible(const struct contents *contents,
			      const struct id *export)
{
	if (contents_store(contents, export))
		note("%s", error_text());
}

static int seal_device(const struct id *export, const struct device *device,
		       const struct stack *stack, const struct attrs *live)
{
	int err = seal_note_closed(export, device) ?:
			  stack_sync(stack, device->fd);

	return err ?: seal_take(export, device, live);
}

bool contents_unsettled(const struct id *export)
{
	char *commits __autofree = commits_path(export);
	DECLARE_CONTENTS(contents);

	return !contents_load(&contents, export) && contents.stored &&
	       !contents.at_risk && !seal_exists(export) &&
	       access(commits, F_OK);
}

/*
 * The device may have begun to ignore flushes while hosts wrote to it. If that
 * was in this boot, their writes are still there, and can be made durable now.
 * Otherwise the doubt is stored, since the setting may be gone by the time
 * that the device is next looked at.
 */
static void settle(const struct id *export, struct contents *contents,
		   const struct device *device, const struct stack *stack,
		   const struct attrs *live)
{
	struct error cause;

	error_save(&cause);
	if (contents_unsettled(export) &&
	    (!has(live, RBDMA_A_FLUSHED) ||
	     seal_device(export, device, stack, live))) {
		contents->at_risk = true;
		store_if_possible(contents, export);
	}
	error_restore(&cause);
}

static int bring_up_to_date(const struct export_config *export,
			    struct contents *contents,
			    const struct device *device,
			    const struct stack *stack, const struct attrs *live,
			    struct history *history)
{
	const char *how = NULL;
	int err = contents->stored ? find_change(&export->id, contents, device,
						 stack, history, &how) :
				     0;

	if (err)
		return err;
	if (!how && contents->at_risk) {
		err = stack_sync(stack, device->fd);
		contents->at_risk = false;
		if (err && !export->unsafe_sync)
			return err;
		return contents_store(contents, &export->id);
	}
	if (!how && contents->stored &&
	    streq(contents->identity, device->identity))
		return 0;
	err = describe(contents, device->identity, stack, history);
	if (err || how)
		return err ?: replace(export, contents, live, how);
	store_if_possible(contents, &export->id);
	return 0;
}

/*
 * If the file cannot be written, a crash will fail the export's disks for no
 * reason. That is better than keeping them waiting now.
 */
static int note_commits(const struct id *export, bool needs_commits)
{
	char *path __autofree = commits_path(export);

	if (!needs_commits)
		return file_remove(path);
	if (file_write(path, "", 0644))
		note("%s", error_text());
	return 0;
}

int contents_admit(const struct export_config *export,
		   const struct device *device, const struct attrs *live,
		   struct history *history, struct admission *admission)
{
	const char *no_commits;
	DECLARE_CONTENTS(contents);
	DECLARE_STACK(stack);
	int err = contents_load(&contents, &export->id);

	if (err)
		return err;
	stack_read(&stack, device->number);
	no_commits = old_module(&stack);
	if (stack_zvol(&stack) && !no_commits)
		admission->pool = dataset_pool(stack_zvol(&stack));
	err = check_flushes(export, &stack, no_commits,
			    &admission->needs_commits);
	if (err == -EMEDIUMTYPE || admission->needs_commits)
		settle(&export->id, &contents, device, &stack, live);
	if (!err)
		err = bring_up_to_date(export, &contents, device, &stack, live,
				       history);
	if (!err)
		err = note_commits(&export->id, admission->needs_commits);
	admission->tag = contents.tag;
	return err ?: seal_break(&export->id, device);
}

bool contents_adopted(const struct id *export)
{
	return contents_known(export) && seal_broken_since_boot(export) &&
	       !seal_exists(export);
}

int contents_adopt(const struct id *export, dev_t number,
		   const struct stack *stack)
{
	char *node __autofree = device_node(number);
	DECLARE_CONTENTS(contents);
	DECLARE_HISTORY(history);
	DECLARE_DEVICE(device);
	int err = contents_load(&contents, export) ?:
						     device_open(&device, node);

	if (!err)
		err = seal_break(export, &device);
	if (err || contents.stored)
		return err;
	return describe(&contents, device.identity, stack, &history) ?:
		       contents_store(&contents, export);
}

bool contents_need_seal(const struct id *export)
{
	return seal_broken_since_boot(export) && !seal_noted_closed(export);
}

static int seal_export(const struct export_config *export,
		       const struct attrs *live)
{
	char *identity __autofree = export_identity(export);
	int lock __autoclose = contents_lock(&export->id);
	DECLARE_DEVICE(device);
	DECLARE_STACK(stack);
	int err = lock < 0 ? lock : 0;

	if (err || !contents_need_seal(&export->id))
		return err;
	err = device_open_known(&device, export->device, identity);
	if (err)
		return err;
	/* Another command may have given it back to the kernel meanwhile. */
	err = device_check_free(&device, export->device);
	if (err)
		return err;
	if (has(live, RBDMA_A_FLUSH_FAILED))
		return seal_note_closed(&export->id, &device);
	stack_read(&stack, device.number);
	return seal_device(&export->id, &device, &stack, live);
}

void contents_seal(const struct export_config *export, const struct attrs *live)
{
	if (seal_export(export, live) && !has(live, RBDMA_A_FLUSH_FAILED))
		note("export %s: a change to its device may go unnoticed: %s",
		     export->name, error_text());
}

bool contents_known(const struct id *export)
{
	char *path __autofree = contents_path(export);

	return file_exists(path);
}
