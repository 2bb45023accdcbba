// SPDX-License-Identifier: GPL-2.0
#include <unistd.h>

#include "lib/reconcile/change.h"

/* While a change is in progress, the lock is free for most of the time. */
#define RETRY_WAIT_MS 50
#define RETRY_PAUSE_MS 200
/* rbdmad takes a change over within one second of its command's death. */
#define SETTLE_MS 3000

static char *conf_path(const struct side *side)
{
	return format("%s/%s.conf", side_config_dir(side->name), side->name);
}

static void stored_free(struct stored *stored)
{
	ini_free(&stored->conf);
	ini_free(&stored->volumes);
}

static int stored_load(struct stored *stored, const struct change *change)
{
	char *conf __autofree = conf_path(change->side);
	char *volumes __autofree = NULL;
	int err;

	stored_free(stored);
	err = ini_load(&stored->conf, change->candidate ?: conf);
	if (err || !change->side->volumes_path)
		return err;
	volumes = change->side->volumes_path();
	return ini_load(&stored->volumes, volumes);
}

static void stored_copy(struct stored *copy, const struct stored *stored)
{
	stored_free(copy);
	ini_copy(&copy->conf, &stored->conf);
	if (stored->volumes.path)
		ini_copy(&copy->volumes, &stored->volumes);
}

/*
 * The stamp says which load of the module has been given the config. Without
 * it, rbdmad could not tell a file that a command has just made, and the admin
 * has edited since, from one that has appeared with a pool. It holds the number
 * of the netlink family.
 */
static char *stamp_path(const struct side *side)
{
	return format(RUN_DIR "/%s.loaded", side->name);
}

bool side_is_loaded(const struct side *side, const struct netlink *nl)
{
	char *path __autofree = stamp_path(side);

	/* A module that is absent has nothing to be given. */
	return !nl->socket || stamp_is(path, nl->family);
}

static int stamp_loaded(const struct change *change)
{
	char *path __autofree = stamp_path(change->side);

	return change->nl.socket ? stamp_set(path, change->nl.family) : 0;
}

static int make_plan(struct change *change, enum plan_mode mode,
		     const struct stored *stored, uint32_t wait_ms)
{
	struct plan *plan = &change->plan;

	plan_free(plan);
	*plan = (struct plan){
		.side = change->side,
		.mode = mode,
		.nl = &change->nl,
		.stored = stored,
		.scope = &change->scope,
		.intent = mode == PLAN_CHANGE ? change->intent : NULL,
		.wait_ms = wait_ms,
		.lock = &change->lock,
	};
	plan->force = change->scope.force && !plan_loads(plan);
	return change->side->plan(plan);
}

static int reconcile(struct change *change, enum plan_mode mode,
		     const struct stored *stored, uint32_t wait_ms)
{
	return make_plan(change, mode, stored, wait_ms) ?:
							  plan_run(&change->plan);
}

/* An empty file may be on a pool that has yet to be mounted. */
static int load(struct change *change, enum plan_mode mode)
{
	if (!change->old.conf.count)
		return 0;
	return reconcile(change, mode, &change->old, LOCKED_WAIT_MS) ?:
		       stamp_loaded(change);
}

static int lock_and_read(struct change *change, struct stored *stored)
{
	if (change->lock < 0)
		change->lock = config_lock(change->side->name);
	if (change->lock < 0)
		return change->lock;
	if (change->side->movable && dirs_check_current())
		return -EAGAIN;
	return stored_load(stored, change);
}

int change_begin(struct change *change)
{
	char *path __autofree = conf_path(change->side);
	const char *family = change->side->family;
	bool apply = change->mode == PLAN_APPLY;
	int err = lock_and_read(change, &change->old);

	if (!err && !apply && change->side->movable)
		err = dirs_check_present();
	if (err)
		return err;
	if (change->if_loaded || (apply && !file_exists(path)))
		err = netlink_open_if_loaded(&change->nl, family);
	else
		err = netlink_open_loading(&change->nl, family);
	if (!err && !apply && !side_is_loaded(change->side, &change->nl))
		err = load(change, PLAN_LOAD);
	stored_copy(&change->next, &change->old);
	return err;
}

int change_plan(struct change *change)
{
	bool apply = change->mode == PLAN_APPLY;
	int err;

	change->scope.force = change->force;
	if (!apply)
		scope_add_changed(&change->scope, &change->old, &change->next);
	err = make_plan(change, change->mode, &change->next,
			apply ? change->timeout_ms : LOCKED_WAIT_MS);
	for (size_t i = 0; apply && i < change->plan.count; i++)
		scope_add(&change->scope, change->plan.step[i].kind,
			  change->plan.step[i].name);
	return err;
}

/*
 * All that can run out of space comes before the first rename. The pending file
 * comes before that too, or a kill could leave a change that is stored, and that
 * nobody will bring into the kernel. The volumes come before server.conf, so an
 * export that moves from that to them is never in neither.
 */
static int store(struct change *change, const struct stored *from,
		 int (*hook)(struct change *change))
{
	const struct stored *next = &change->next;
	DECLARE_STAGED(volumes);
	DECLARE_STAGED(conf);
	int err = ini_stage(&next->volumes, &from->volumes, &volumes) ?:
			  ini_stage(&next->conf, &from->conf, &conf);

	if (!err && hook)
		err = hook(change);
	return err ?: file_commit(&volumes) ?: file_commit(&conf);
}

static int save_scope(struct change *change)
{
	scope_take_digests(&change->scope, &change->next);
	if (!change->scope.count)
		return 0;
	return scope_save(&change->scope, change->side->name);
}

static int store_intent(struct change *change)
{
	return save_scope(change) ?: change->store ? change->store(change) : 0;
}

/* If the file is new, then all that it holds is in this change's scope. */
int change_store(struct change *change)
{
	int err = store(change, &change->old, store_intent);

	if (err || change->old.conf.count || !change->next.conf.count)
		return err;
	return stamp_loaded(change);
}

/* Gives each section in the scope the values that it has in @old. */
static void revert_sections(struct ini *ini, const struct ini *old,
			    const struct scope *scope)
{
	for (size_t i = 0; i < scope->count; i++) {
		const struct scope_object *object = &scope->object[i];
		int from = ini_find_section(old, object->kind, object->name);
		int section;

		ini_remove_section(ini, object->kind, object->name);
		if (from < 0)
			continue;
		section = ini_section(ini, object->kind, object->name);
		while ((from = ini_next_value(old, from)) >= 0)
			ini_add(ini, section, old->line[from].key,
				old->line[from].value);
	}
}

/* If a step has let go of the lock, others may have changed the file since. */
static void revert(struct ini *ini, const struct ini *now,
		   const struct ini *old, const struct scope *scope)
{
	bool untouched = ini_equal(ini, now);

	if (!now->path)
		return;
	ini_free(ini);
	ini_copy(ini, untouched ? old : now);
	if (!untouched)
		revert_sections(ini, old, scope);
}

/*
 * The way back is a change like any other. It gets a pending file of its own
 * before the first one goes, so that after a kill one of the two fits the config.
 */
static int take_back(struct change *change)
{
	char *stamp __autofree = stamp_path(change->side);
	struct scope forth __cleanup(scope_free) = change->scope;
	struct stored now __cleanup(stored_free) = {};
	struct scope *scope = &change->scope;
	int err;

	*scope = (struct scope){};
	err = lock_and_read(change, &now);
	if (err)
		return err;
	scope_drop_overtaken(&forth, &now);
	for (size_t i = 0; i < forth.count; i++)
		scope_add(scope, forth.object[i].kind, forth.object[i].name);
	plan_free(&change->plan);
	revert(&change->next.conf, &now.conf, &change->old.conf, scope);
	revert(&change->next.volumes, &now.volumes, &change->old.volumes,
	       scope);
	err = store(change, &now, save_scope);
	if (err)
		return err;
	scope_remove_file(&forth);
	if (!change->next.conf.count)
		err = file_remove(change->next.conf.path) ?: file_remove(stamp);
	if (!err && change->unstore)
		err = change->unstore(change);
	return err   ?:
		       reconcile(change, PLAN_FINISH, &change->next,
				 LOCKED_WAIT_MS);
}

static void handle_refusal(struct change *change)
{
	bool stored = change->store ||
		      !ini_equal(&change->old.conf, &change->next.conf) ||
		      !ini_equal(&change->old.volumes, &change->next.volumes);
	struct error cause;

	error_save(&cause);
	if (stored && take_back(change))
		note("not all could be undone: %s", error_text());
	else
		scope_remove_file(&change->scope);
	error_restore(&cause);
}

static int finish(struct change *change)
{
	size_t count = change->scope.count;
	int err;

	plan_free(&change->plan);
	err = lock_and_read(change, &change->next);
	if (err)
		return err;
	scope_drop_overtaken(&change->scope, &change->next);
	change->overtaken |= change->scope.count < count;
	return reconcile(change, PLAN_FINISH, &change->next, RETRY_WAIT_MS);
}

/* A device that hangs must not keep the lock from all other commands. */
static int await(struct change *change, int64_t deadline)
{
	int err = -EINPROGRESS;

	while (err == -EINPROGRESS && now_ms() < deadline) {
		close_fd(&change->lock);
		err = sleep_ms(RETRY_PAUSE_MS) ?: finish(change);
	}
	return err;
}

int change_run(struct change *change)
{
	int64_t deadline = now_ms() + change->timeout_ms;
	bool apply = change->mode == PLAN_APPLY;
	int err = plan_run(&change->plan);

	if (err && err != -EINPROGRESS && err != -EINTR) {
		handle_refusal(change);
		return err;
	}
	/* "apply" keeps both sides' locks, and its steps have done the waiting. */
	if (err == -EINPROGRESS && !apply)
		err = await(change, deadline);
	if (err) {
		error_hint(
			"The change is stored, and rbdmad finishes it. 'rbdma status' shows what is left.");
		return err == -EINPROGRESS ? -EAGAIN : err;
	}
	/* The device may still be open, so this must not pass for a success. */
	if (change->overtaken) {
		error_set(
			"the config was changed again while this command waited");
		error_hint("See 'rbdma status', and run it again if need be.");
		err = -EAGAIN;
	}
	if (apply && change->next.conf.count)
		err = stamp_loaded(change);
	scope_remove_file(&change->scope);
	return err;
}

int change_commit(struct change *change)
{
	return change_plan(change)	    ?:
		       change_store(change) ?:
					      change_run(change);
}

void change_end(struct change *change)
{
	plan_free(&change->plan);
	scope_free(&change->scope);
	stored_free(&change->old);
	stored_free(&change->next);
	netlink_close(&change->nl);
	close_fd(&change->lock);
}

int side_load(const struct side *side, const struct netlink *nl, bool starting,
	      bool *loaded)
{
	DECLARE_CHANGE(change, side);
	int err;

	*loaded = false;
	if (!starting && side_is_loaded(side, nl))
		return 0;
	err = lock_and_read(&change, &change.old) ?:
		      netlink_open(&change.nl, side->family);
	/* A command may have come first, while this waited for the lock. */
	if (err || (!starting && side_is_loaded(side, &change.nl)))
		return err;
	err = load(&change, PLAN_START);
	*loaded = !err && change.old.conf.count;
	return err;
}

static int finish_file(const struct side *side, const char *path)
{
	char *conf __autofree = conf_path(side);
	DECLARE_CHANGE(change, side);
	int err = netlink_open(&change.nl, side->family);

	if (err || (file_exists(conf) && !side_is_loaded(side, &change.nl)))
		return err;
	/* Without the lock, this could come between a file's creation and its hold. */
	change.lock = config_lock(side->name);
	err = change.lock < 0 ? change.lock : scope_adopt(&change.scope, path);
	if (err)
		return err == -EBUSY || err == -ENOENT ? 0 : err;
	err = finish(&change);
	if (err)
		error_prefix("a change is unfinished");
	else
		scope_remove_file(&change.scope);
	return err;
}

int side_finish(const struct side *side)
{
	DECLARE_WORDS(paths);
	struct error cause;
	int result = 0;

	scope_find_files(&paths, side->name);
	for (size_t i = 0; i < paths.count; i++) {
		int err = finish_file(side, paths.word[i]);

		if (err) {
			error_save(&cause);
			result = err;
		}
	}
	if (result)
		error_restore(&cause);
	return result;
}

/*
 * Only the differences that are in @earlier too are kept, if that is given. The
 * caller reports a mistake in the config, and what the kernel lacks altogether.
 */
static void compare(const struct side *side, const struct words *earlier,
		    struct words *sentences)
{
	DECLARE_CHANGE(change, side);
	DECLARE_LOOKUP(seen);

	if (netlink_open(&change.nl, side->family) ||
	    stored_load(&change.old, &change) ||
	    make_plan(&change, PLAN_COMPARE, &change.old, 0))
		return;
	for (size_t i = 0; earlier && i < earlier->count; i++)
		lookup_add(&seen, earlier->word[i], 0);
	for (size_t i = 0; i < change.plan.count; i++) {
		char *text __autofree = NULL;
		const struct step *step = &change.plan.step[i];

		if (!step->action || streq(step->action, "add"))
			continue;
		if (streq(step->action, "remove"))
			text = format("%s %s is loaded but no longer stored",
				      step->kind, step->name);
		else
			text = format(
				"%s %s is not loaded as it is stored (%s)",
				step->kind, step->name,
				step->detail ?: "it has changed");
		if (!earlier || lookup_find(&seen, text) >= 0)
			words_add(sentences, text);
	}
}

static bool has_pending(const struct side *side)
{
	DECLARE_WORDS(paths);

	scope_find_files(&paths, side->name);
	return paths.count;
}

/*
 * This takes no lock, so it may see a command halfway. A difference lasts if it
 * is still there once the changes that are under way have had time to end.
 */
void side_differences(const struct side *side, struct words *sentences)
{
	int64_t deadline = now_ms() + SETTLE_MS;
	DECLARE_WORDS(first);
	DECLARE_WORDS(lasting);
	bool pending;

	compare(side, NULL, &first);
	if (!first.count)
		return;
	while ((pending = has_pending(side)) && now_ms() < deadline)
		sleep_ms(RETRY_WAIT_MS);
	compare(side, &first, &lasting);
	for (size_t i = 0; i < lasting.count; i++) {
		char *text __autofree = format(
			"%s; %s", lasting.word[i],
			pending ?
				"a change is unfinished, see the log of rbdmad" :
				"see 'rbdma apply --dry-run'");

		words_add(sentences, text);
	}
}
