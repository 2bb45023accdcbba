// SPDX-License-Identifier: GPL-2.0
/* The plan for a server's hosts and their keys. */
#include "lib/reconcile/server_plan.h"

static const struct attrs *live_host(const struct plan *plan, const char *name)
{
	return replies_find(&plan_view(plan)->hosts, RBDMA_A_HOST, name);
}

static int host_send(struct netlink *nl, const char *name,
		     const struct key *key)
{
	struct nl_msg *msg = netlink_message(nl, RBDMA_SERVER_CMD_HOST_SET);
	struct key old;
	int err;

	put_string(msg, RBDMA_A_HOST, name);
	put_bytes(msg, RBDMA_A_KEY, key, sizeof(*key));
	if (!host_key_load(name, KEY_OLD, &old))
		put_bytes(msg, RBDMA_A_OLD_KEY, &old, sizeof(old));
	err = netlink_call(nl, msg, NULL);
	if (err)
		error_prefix("host %s", name);
	return err;
}

static int host_has_key(struct netlink *nl, const char *name,
			const struct key *key, bool *same)
{
	struct nl_msg *msg = netlink_message(nl, RBDMA_SERVER_CMD_KEY_CHECK);

	put_string(msg, RBDMA_A_HOST, name);
	return netlink_check_key(nl, msg, key, same);
}

/* A rotation whose new key has yet to reach the kernel is pending too. */
int host_end_rotation(struct netlink *nl, const char *name, bool *pending)
{
	DECLARE_REPLIES(live);
	bool same = false;
	struct key key;
	int err;

	*pending = false;
	if (!host_key_exists(name, KEY_OLD))
		return 0;
	err = host_key_load(name, KEY_PRESENT, &key) ?:
		      host_has_key(nl, name, &key, &same);
	if (!err)
		err = netlink_dump(nl, RBDMA_SERVER_CMD_HOST_GET, &live);
	*pending = !same || has(replies_find(&live, RBDMA_A_HOST, name),
				RBDMA_A_REKEYING);
	return err || *pending ? err : host_key_remove(name, KEY_OLD);
}

static int step_set_key(struct plan *plan, const char *name)
{
	struct key key;
	int err = 0;

	if (!host_key_exists(name, KEY_PRESENT)) {
		err = host_key_draw(name);
		if (!err)
			note("host %s has a new key; 'rbdma host token %s' prints its token",
			     name, name);
	}
	if (!err)
		err = host_key_load(name, KEY_PRESENT, &key);
	return err ?: host_send(plan->nl, name, &key);
}

/*
 * One bad key file must not keep every other host out. Its host gets a key
 * that nobody knows, and so keeps its place in lists and records.
 */
static int step_load(struct plan *plan, const char *name)
{
	struct key key;

	if (host_key_load(name, KEY_PRESENT, &key)) {
		note("host %s has no usable key: %s", name, error_text());
		if (live_host(plan, name))
			return 0;
		random_fill(&key, sizeof(key));
	}
	return host_send(plan->nl, name, &key);
}

static int step_remove(struct plan *plan, const char *name)
{
	struct nl_msg *msg =
		netlink_message(plan->nl, RBDMA_SERVER_CMD_HOST_DEL);
	int err;

	put_string(msg, RBDMA_A_HOST, name);
	err = plan_call(plan, msg);
	if (err)
		error_prefix("host %s", name);
	if (err == -EBUSY)
		error_hint(
			"Unmap its disks ('rbdma export ls' shows them), or use --force to fence it.");
	return err;
}

static void add_key_step(struct plan *plan, const char *action,
			 const char *name, const char *detail)
{
	scope_add(plan->scope, KIND_KEY, name);
	plan_add(plan, action, "host", name, detail, step_set_key);
}

static int compare_key(struct plan *plan, const char *name)
{
	const struct attrs *live = live_host(plan, name);
	bool same = false;
	struct key key;
	int err = host_key_load(name, KEY_PRESENT, &key);

	/* rbdmad may have seen a new section first, and given it a stopgap. */
	if (err == -ENOENT && !has(live, RBDMA_A_SILENT_MS)) {
		add_key_step(plan, "add", name, "with a new key");
		return 0;
	}
	if (err == -ENOENT)
		error_hint(
			"Restore it, or draw a new key with 'rbdma host rekey %s --force'.",
			name);
	if (!err && live)
		err = host_has_key(plan->nl, name, &key, &same);
	if (err)
		plan_blame(plan, "host", name, "");
	else if (!live)
		add_key_step(plan, "add", name, NULL);
	else if (!same)
		add_key_step(plan, "change", name, "another key");
	/* Only root may read a key, and "status" checks the files by itself. */
	return plan_checks(plan) ? err : 0;
}

/* The kernel refuses an export whose list names a host that it lacks. */
static bool is_needed(const struct plan *plan, const char *name)
{
	const struct server_config *config = &plan_view(plan)->config;

	for (size_t i = 0; i < config->export_count; i++)
		if (access_find(&config->export[i].hosts, name) &&
		    plan_covers(plan, "export", config->export[i].name))
			return true;
	return plan_covers(plan, "host", name);
}

int plan_hosts(struct plan *plan)
{
	const struct server_config *config = &plan_view(plan)->config;
	int err = 0;

	for (size_t i = 0; !err && i < config->host_count; i++) {
		const char *name = config->host[i].name;

		if (!plan_is_scoped(plan) && !plan_loads(plan))
			err = compare_key(plan, name);
		else if (scope_has(plan->scope, KIND_KEY, name))
			plan_add(plan, "change", "host", name, NULL,
				 step_set_key);
		else if (plan->mode == PLAN_START ||
			 (!live_host(plan, name) && is_needed(plan, name)))
			plan_add(plan, "add", "host", name, NULL, step_load);
	}
	return err;
}

static void plan_removal(struct plan *plan, const char *name)
{
	if (config_host(&plan_view(plan)->config, name))
		return;
	plan_add(plan, "remove", "host", name, NULL, step_remove);
	leftover_add_host(plan->scope, name);
}

/*
 * The kernel lists a host no more while its fence is still in progress. So a
 * change goes by its scope, and the repeated request waits for that fence.
 */
void plan_host_removals(struct plan *plan)
{
	const struct replies *hosts = &plan_view(plan)->hosts;

	if (plan_is_scoped(plan)) {
		for (size_t i = 0; i < plan->scope->count; i++)
			if (streq(plan->scope->object[i].kind, "host"))
				plan_removal(plan, plan->scope->object[i].name);
	} else if (!plan_loads(plan)) {
		for (size_t i = 0; i < hosts->count; i++)
			plan_removal(plan,
				     get_string(&hosts->item[i], RBDMA_A_HOST));
	}
}
