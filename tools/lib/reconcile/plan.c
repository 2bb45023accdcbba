// SPDX-License-Identifier: GPL-2.0
#include "lib/reconcile/plan.h"

void plan_add(struct plan *plan, const char *action, const char *kind,
	      const char *name, const char *detail, step_fn *run)
{
	plan->step = grow(plan->step, plan->count, sizeof(*plan->step));
	plan->step[plan->count++] = (struct step){
		.action = action,
		.kind = kind,
		.name = format("%s", name),
		.detail = detail ? format("%s", detail) : NULL,
		.run = run,
	};
}

void plan_compare(char **detail, const char *key, const char *old,
		  const char *next)
{
	if (!streq(old, next))
		append(detail, "%s%s %s -> %s", *detail ? "; " : "", key,
		       *old ? old : "none", *next ? next : "none");
}

void plan_blame(const struct plan *plan, const char *type, const char *name,
		const char *key)
{
	const struct ini *ini = &plan->stored->conf;
	int section, line;

	if (plan->mode != PLAN_APPLY)
		return;
	section = ini_find_section(ini, type, name);
	line = ini_find_key(ini, section, key);
	if (section < 0)
		error_prefix("%s", ini->path);
	else
		ini_blame(ini, line < 0 ? section : line);
}

/* A pool that is not mounted must not pass for an empty config. */
int plan_check_file(const struct plan *plan, size_t live)
{
	const char *path = plan->stored->conf.path;

	if (plan->mode != PLAN_APPLY || !live || file_exists(path))
		return 0;
	error_set("%s does not exist", path);
	error_hint("Restore it. To remove all that it held, leave it empty.");
	return -EBADMSG;
}

/*
 * One device that hangs must not hold up the other steps, so they are tried
 * too, with no wait. If one of them fails, it may only need the unfinished one
 * to end first, so that is no refusal: it is planned again with the rest.
 */
int plan_run(struct plan *plan)
{
	struct error cause;

	for (size_t i = 0; i < plan->count; i++) {
		const struct step *step = &plan->step[i];
		int err = step->run(plan, step->name);

		if (!err) {
			plan->done += !!step->action;
		} else if (err == -EINTR ||
			   (err != -EINPROGRESS && !plan->in_progress)) {
			return err;
		} else if (!plan->in_progress) {
			error_save(&cause);
			plan->in_progress = true;
			plan->wait_ms = 1;
		}
	}
	if (!plan->in_progress)
		return 0;
	error_restore(&cause);
	return -EINPROGRESS;
}

void plan_free(struct plan *plan)
{
	if (plan->state)
		plan->side->free_state(plan->state);
	for (size_t i = 0; i < plan->count; i++) {
		free(plan->step[i].name);
		free(plan->step[i].detail);
	}
	free(plan->step);
	*plan = (struct plan){};
}
