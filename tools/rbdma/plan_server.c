// SPDX-License-Identifier: GPL-2.0
/* The plan for server.conf. Listeners come last, as everywhere. */
#include "rbdma/plan.h"

static int step_id(struct plan *plan, const char *name __always_unused)
{
	return apply_id(&plan->apply);
}

static int step_host(struct plan *plan, const char *name)
{
	int err = 0;

	if (!host_key_exists(name, KEY_PRESENT)) {
		err = host_key_draw(name);
		if (!err)
			note("host %s has a new key; 'rbdma host token %s' prints its token",
			     name, name);
	}
	return err ?: apply_host(&plan->apply, name);
}

/* Or its token would work again, if a later host got the same name. */
static int step_remove_host(struct plan *plan, const char *name)
{
	return apply_host_removal(&plan->apply, name) ?: host_key_forget(name);
}

static int step_listeners(struct plan *plan, const char *name __always_unused)
{
	return apply_listeners(&plan->apply);
}

static int step_remove_listener(struct plan *plan, const char *name)
{
	union address address;

	return address_parse(name, &address) ?:
		       apply_listener_removal(&plan->apply, &address);
}

static int plan_id(struct plan *plan)
{
	const struct server_view *view = &plan->server;
	struct id id = get_id(view->module.item, RBDMA_A_SERVER_ID);

	if (!view->config.has_id || id_equal(&id, &view->config.id))
		return 0;
	if (!view->listeners.count) {
		plan_add(plan, "change", "id", id_text(&view->config.id).s,
			 NULL, step_id);
		return 0;
	}
	error_set("the server is listening with the id %s", id_text(&id).s);
	error_hint("Restore that: hosts refuse a server with another id.");
	plan_blame(&view->config.ini, "server", "", "id");
	return -EEXIST;
}

static int plan_one_host(struct plan *plan, const char *name)
{
	const struct attrs *live =
		replies_find(&plan->server.hosts, RBDMA_A_HOST, name);
	bool same = false;
	struct key key;
	int err = host_key_load(name, KEY_PRESENT, &key);

	/* rbdmad may have seen a new section first, and given it a stopgap. */
	if (err == -ENOENT && !has(live, RBDMA_A_SILENT_MS)) {
		plan_add(plan, "add", "host", name, "with a new key",
			 step_host);
		return 0;
	}
	if (!err && !live) {
		plan_add(plan, "add", "host", name, NULL, step_host);
		return 0;
	}
	if (err == -ENOENT)
		error_hint(
			"Restore it, or draw a new key with 'rbdma host rekey %s --force'.",
			name);
	if (!err)
		err = host_has_key(&plan->apply, name, &key, &same);
	if (err)
		plan_blame(&plan->server.config.ini, "host", name, "");
	else if (!same)
		plan_add(plan, "change", "host", name, "another key",
			 step_host);
	return err;
}

static void plan_host_removals(struct plan *plan)
{
	for (size_t i = 0; i < plan->server.hosts.count; i++) {
		const char *name =
			get_string(&plan->server.hosts.item[i], RBDMA_A_HOST);

		if (!config_host(&plan->server.config, name))
			plan_add(plan, "remove", "host", name, NULL,
				 step_remove_host);
	}
}

static void plan_listeners(struct plan *plan)
{
	const struct server_view *view = &plan->server;

	for (size_t i = 0; i < view->listeners.count; i++) {
		union address address =
			get_address(&view->listeners.item[i], RBDMA_A_ADDR);

		if (!config_listens(&view->config, &address))
			plan_add(plan, "remove", "listener",
				 address_text(&address).s, NULL,
				 step_remove_listener);
	}
	for (size_t i = 0; i < view->config.listener_count; i++) {
		const union address *address =
			&view->config.listener[i].address;

		if (!replies_find_address(&view->listeners, address))
			plan_add(plan, "add", "listener",
				 address_text(address).s, NULL, step_listeners);
	}
}

int plan_server(struct plan *plan)
{
	const struct server_config *config = &plan->server.config;
	int err = plan_id(plan) ?: plan_export_removals(plan);

	for (size_t i = 0; !err && i < config->host_count; i++)
		err = plan_one_host(plan, config->host[i].name);
	if (!err)
		err = plan_exports(plan);
	plan_host_removals(plan);
	plan_listeners(plan);
	return err;
}
