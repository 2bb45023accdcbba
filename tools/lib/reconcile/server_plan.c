// SPDX-License-Identifier: GPL-2.0
/* The order of the server's plan, and the steps for its id, listeners and files. */
#include "lib/config/term.h"
#include "lib/config/unread.h"
#include "lib/reconcile/server_plan.h"

#define HOST_PREFIX "host:"
#define EXPORT_PREFIX "export:"

int plan_call(const struct plan *plan, struct nl_msg *msg)
{
	int err;

	put_flag(msg, RBDMA_A_FORCE, plan->force);
	put_timeout(msg, plan->wait_ms);
	err = netlink_call(plan->nl, msg, NULL);
	return err == -EAGAIN ? -EINPROGRESS : err;
}

static int step_id(struct plan *plan, const char *name __always_unused)
{
	const struct server_view *view = plan_view(plan);
	struct nl_msg *msg;
	DECLARE_TERM(term);
	int err = term_load(&term, state_dir);

	if (err)
		return err;
	msg = netlink_message(plan->nl, RBDMA_SERVER_CMD_SET);
	put_bytes(msg, RBDMA_A_SERVER_ID, &view->config.id, sizeof(struct id));
	/* An upgrade leaves the loaded module alone, and that may know no terms. */
	if (has(view->module.item, RBDMA_A_TERM))
		put_u64(msg, RBDMA_A_TERM, term.number);
	return netlink_call(plan->nl, msg, NULL);
}

/* A fresh module gets its id first, so nothing of a copy of the state gets there. */
static int plan_id(struct plan *plan)
{
	const struct server_view *view = plan_view(plan);
	struct id id = get_id(view->module.item, RBDMA_A_SERVER_ID);

	if (!view->config.has_id || id_equal(&id, &view->config.id))
		return 0;
	if (has(view->module.item, RBDMA_A_SERVER_ID) &&
	    !plan_covers(plan, "id", ""))
		return 0;
	if (plan->mode != PLAN_COMPARE && term_check_dir(state_dir))
		return -ESTALE;
	if (!view->listeners.count || plan->mode == PLAN_COMPARE) {
		scope_add(plan->scope, "id", "");
		plan_add(plan, "change", "id", id_text(&view->config.id).s,
			 NULL, step_id);
		return 0;
	}
	error_set(
		"the server is listening with the id %s, which is not the stored one",
		id_text(&id).s);
	error_hint("Restore that: hosts refuse a server with another id.");
	plan_blame(plan, "server", "", "id");
	return -EEXIST;
}

static int listener_send(struct plan *plan, int cmd, const char *name,
			 bool force)
{
	struct endpoint endpoint;
	struct nl_msg *msg;
	int err = endpoint_parse(name, &endpoint);

	if (err)
		return err;
	if (stamp_set(LISTENERS_STAMP, now_ms()))
		error_print();
	msg = netlink_message(plan->nl, cmd);
	put_endpoint(msg, &endpoint);
	put_flag(msg, RBDMA_A_FORCE, force);
	err = netlink_call_endpoint(plan->nl, msg, &endpoint);
	if (err)
		error_prefix("listener %s", name);
	if (err == -EADDRNOTAVAIL)
		error_hint(
			"Check 'ip address' and 'rdma link'. With no card, write tcp:// ahead of the address; to wait for one, add --force.");
	if (err == -ENXIO)
		error_hint(
			"Check 'ip address'. To wait for the address, add --force.");
	return err;
}

/* An address that is stored is bound when it can be. */
static int step_add_listener(struct plan *plan, const char *name)
{
	const struct server_change *command = plan->intent;

	/* An export may be missing until that other step has ended. */
	if (plan->in_progress)
		return -EINPROGRESS;
	return listener_send(plan, RBDMA_SERVER_CMD_LISTEN_ADD, name,
			     plan->force || !command ||
				     command->devices_may_wait);
}

static int step_remove_listener(struct plan *plan, const char *name)
{
	return listener_send(plan, RBDMA_SERVER_CMD_LISTEN_DEL, name, false);
}

static bool lacks_listener(const struct plan *plan, size_t index)
{
	const struct server_view *view = plan_view(plan);
	const struct endpoint *endpoint =
		&view->config.listener[index].endpoint;

	return !replies_find_endpoint(&view->listeners, endpoint) &&
	       plan_covers(plan, "listener", endpoint_text(endpoint).s);
}

/*
 * A change to something else has no listener to wait for. The read of a pool
 * makes such changes itself, and must not advise to import or remove that pool.
 */
static bool awaits_listener(const struct plan *plan)
{
	const struct server_view *view = plan_view(plan);

	if (view->listeners.count >= view->config.listener_count)
		return false;
	for (size_t i = 0; i < view->config.listener_count; i++)
		if (lacks_listener(plan, i))
			return true;
	return false;
}

static void plan_listeners(struct plan *plan)
{
	const struct server_view *view = plan_view(plan);

	for (size_t i = 0; !plan_loads(plan) && i < view->listeners.count;
	     i++) {
		struct endpoint endpoint =
			get_endpoint(&view->listeners.item[i]);
		struct text name = endpoint_text(&endpoint);

		if (!config_listens(&view->config, &endpoint) &&
		    plan_covers(plan, "listener", name.s))
			plan_add(plan, "remove", "listener", name.s, NULL,
				 step_remove_listener);
	}
	if (config_check_pools_read(&view->config)) {
		/* "apply" reads the pools next, and "status" says so itself. */
		if (plan->mode == PLAN_APPLY || plan->mode == PLAN_COMPARE ||
		    !awaits_listener(plan))
			return;
		error_print();
		plan->unfinished = true;
		return;
	}
	for (size_t i = 0; i < view->config.listener_count; i++) {
		struct text name =
			endpoint_text(&view->config.listener[i].endpoint);

		if (lacks_listener(plan, i))
			plan_add(plan, "add", "listener", name.s, NULL,
				 step_add_listener);
	}
}

void leftover_add_host(struct scope *scope, const char *name)
{
	char *word __autofree = format(HOST_PREFIX "%s", name);

	scope_add(scope, KIND_LEFTOVER, word);
}

void leftover_add_export(struct scope *scope, const struct id *id)
{
	char *word __autofree = format(EXPORT_PREFIX "%s", id_text(id).s);

	scope_add(scope, KIND_LEFTOVER, word);
}

/* Or its token would work again, if a later host got the same name. */
static int step_forget_host(struct plan *plan, const char *word)
{
	return plan->in_progress ? 0 :
				   host_key_forget(word + strlen(HOST_PREFIX));
}

static int step_forget_export(struct plan *plan, const char *word)
{
	struct id id;

	if (!plan->in_progress && !id_parse(word + strlen(EXPORT_PREFIX), &id))
		export_forget(&id);
	return 0;
}

static bool host_is_gone(const struct plan *plan, const char *name)
{
	const struct server_view *view = plan_view(plan);

	return !name_check(name) && !config_host(&view->config, name) &&
	       (plan_covers(plan, "host", name) ||
		!replies_find(&view->hosts, RBDMA_A_HOST, name));
}

/* @untouched has the ids of the kernel's exports that this plan leaves alone. */
static bool export_is_gone(const struct plan *plan,
			   const struct lookup *untouched, const char *text)
{
	struct id id;

	return !id_parse(text, &id) && lookup_find(untouched, text) < 0 &&
	       !config_export_by_id(&plan_view(plan)->config, &id);
}

/* Files go last, so that a change that is refused can be taken back whole. */
static void plan_leftovers(struct plan *plan)
{
	const struct replies *exports = &plan_view(plan)->exports;
	DECLARE_LOOKUP(untouched);

	for (size_t i = 0; i < exports->count; i++) {
		struct id id = get_id(&exports->item[i], RBDMA_A_EXPORT_ID);

		if (!plan_covers(plan, "export",
				 get_string(&exports->item[i], RBDMA_A_EXPORT)))
			lookup_add(&untouched, id_text(&id).s, 0);
	}
	for (size_t i = 0; i < plan->scope->count; i++) {
		const char *word = plan->scope->object[i].name;

		if (!streq(plan->scope->object[i].kind, KIND_LEFTOVER))
			continue;
		if (starts_with(word, HOST_PREFIX) &&
		    host_is_gone(plan, word + strlen(HOST_PREFIX)))
			plan_add(plan, NULL, KIND_LEFTOVER, word, NULL,
				 step_forget_host);
		if (starts_with(word, EXPORT_PREFIX) &&
		    export_is_gone(plan, &untouched,
				   word + strlen(EXPORT_PREFIX)))
			plan_add(plan, NULL, KIND_LEFTOVER, word, NULL,
				 step_forget_export);
	}
}

/* A change of a host's groups reaches exports whose sections stay as they are. */
static void widen_scope(struct plan *plan, const struct server_config *old)
{
	const struct server_view *view = plan_view(plan);

	for (size_t i = 0; i < old->export_count; i++) {
		const struct export_config *before = &old->export[i];
		const struct export_config *next =
			config_export_by_id(&view->config, &before->id);

		if (!next)
			leftover_add_export(plan->scope, &before->id);
		else if (!access_equal(&before->hosts, &next->hosts) &&
			 replies_find(&view->exports, RBDMA_A_EXPORT,
				      next->name))
			scope_add(plan->scope, "export", next->name);
	}
}

static int take_view(struct plan *plan, struct server_view *view)
{
	int err = server_config_borrow(&view->config, &plan->stored->conf,
				       &plan->stored->volumes) ?:
			  server_view_dump(view, plan->nl);

	return err   ?:
		       plan_check_file(plan, view->listeners.count +
						     view->hosts.count +
						     view->exports.count);
}

/*
 * Exports are removed first, which frees their names and devices. A host is
 * added before the exports that name it, and removed after those that did.
 */
static int server_plan(struct plan *plan)
{
	struct server_state *state = must(calloc(1, sizeof(*state)));
	const struct server_change *command = plan->intent;
	int err;

	plan->state = state;
	err = take_view(plan, &state->view);
	if (!err && command)
		widen_scope(plan, &command->old);
	if (!err)
		err = plan_id(plan) ?: plan_export_removals(plan);
	if (!err)
		err = plan_hosts(plan) ?: plan_exports(plan);
	if (err)
		return err;
	plan_host_removals(plan);
	plan_pools(plan);
	plan_listeners(plan);
	plan_leftovers(plan);
	return 0;
}

static void free_state(void *arg)
{
	struct server_state *state = arg;

	server_view_free(&state->view);
	history_free(&state->history);
	lookup_free(&state->devices);
	free(state);
}

const struct side server_side = {
	.name = "server",
	.family = RBDMA_SERVER_GENL_NAME,
	.movable = true,
	.volumes_path = volume_index_path,
	.plan = server_plan,
	.free_state = free_state,
};
