// SPDX-License-Identifier: GPL-2.0
/* The plan for the exports. */
#include "lib/config/state.h"
#include "lib/config/unread.h"
#include "lib/reconcile/server_plan.h"

static const struct attrs *find_live(const struct plan *plan, const char *name)
{
	return replies_find(&plan_view(plan)->exports, RBDMA_A_EXPORT, name);
}

/* Returns NULL if the kernel has another id under that name, or nothing. */
static const struct attrs *same_export(const struct plan *plan,
				       const struct export_config *export)
{
	const struct attrs *live = export ? find_live(plan, export->name) :
					    NULL;
	struct id id = get_id(live, RBDMA_A_EXPORT_ID);

	return live && id_equal(&export->id, &id) ? live : NULL;
}

static bool is_to_go(const struct plan *plan, const struct attrs *live)
{
	const char *name = get_string(live, RBDMA_A_EXPORT);

	return !plan_loads(plan) && plan_covers(plan, "export", name) &&
	       !same_export(plan,
			    config_export(&plan_view(plan)->config, name));
}

static uint32_t state_of(const struct attrs *live)
{
	return get_u32(live, RBDMA_A_EXPORT_STATE);
}

static int explain(const char *name, int err)
{
	if (err)
		error_prefix("export %s", name);
	return err;
}

static int step_remove(struct plan *plan, const char *name)
{
	struct nl_msg *msg =
		netlink_message(plan->nl, RBDMA_SERVER_CMD_EXPORT_DEL);

	put_string(msg, RBDMA_A_EXPORT, name);
	return explain(name, plan_call(plan, msg));
}

/* A command that adds or starts an export fails if it cannot have the device. */
static bool needs_device(const struct plan *plan,
			 const struct export_config *export)
{
	const struct server_change *command = plan->intent;
	const struct export_config *before;

	if (!command || command->devices_may_wait)
		return false;
	before = config_export_by_id(&command->old, &export->id);
	return !before || before->stopped;
}

static int set_export(struct plan *plan, const struct export_config *export)
{
	const struct attrs *live = same_export(plan, export);
	struct server_state *state = plan->state;
	int err;

	if (export->stopped || has(live, RBDMA_A_DEVICE))
		return export_send(plan, export, live);
	err = export_serve(plan, export, live, &state->view.exports,
			   &state->history);
	if (!err || err == -EINPROGRESS || err == -EINTR ||
	    needs_device(plan, export))
		return err;
	/* The device may be that of an export whose removal is in progress. */
	if (plan->in_progress)
		return err;
	note("export %s waits: %s", export->name, error_text());
	plan->unfinished = true;
	return export_send(plan, export, live);
}

/*
 * The kernel refuses an export whose sharing was edited under its writers, and
 * one that is missing keeps the listeners down. So it is loaded with the sharing
 * that its record needs, but stopped, since the config says otherwise.
 */
static int step_add(struct plan *plan, const char *name)
{
	struct export_config export =
		*config_export(&plan_view(plan)->config, name);
	struct record record;

	if (!plan_checks(plan) && state_load_record(&export.id, &record) &&
	    !record_fits(&record, export.shared)) {
		note("export %s is stopped: " SHARING_EDITED, name);
		export.shared = !export.shared;
		export.stopped = STOPPED_BY_NAME;
	}
	return explain(name, set_export(plan, &export));
}

static int step_change(struct plan *plan, const char *name)
{
	const struct server_config *config = &plan_view(plan)->config;
	int err = explain(name, set_export(plan, config_export(config, name)));

	if (!err || plan->mode != PLAN_START)
		return err;
	note("%s; it keeps its old settings", error_text());
	return 0;
}

/*
 * Seals the devices that were just closed, since the admin may change them as
 * soon as the command has returned. It also wakes rbdmad for those that wait.
 */
static int step_settle(struct plan *plan, const char *unused __always_unused)
{
	const struct server_config *config = &plan_view(plan)->config;
	DECLARE_REPLIES(now);

	if (plan->unfinished && file_write(WAITING_STAMP, "", 0644))
		error_print();
	for (size_t i = 0; i < config->export_count; i++) {
		const struct export_config *export = &config->export[i];
		const struct attrs *live;

		if (!export->stopped || !same_export(plan, export) ||
		    !plan_covers(plan, "export", export->name) ||
		    !contents_need_seal(&export->id))
			continue;
		if (!now.count &&
		    netlink_dump(plan->nl, RBDMA_SERVER_CMD_EXPORT_GET, &now))
			break;
		live = replies_find(&now, RBDMA_A_EXPORT, export->name);
		if (state_of(live) == RBDMA_EXPORT_STOPPED)
			contents_seal(export, live);
	}
	return 0;
}

static int refuse_fence(const char *name, const char *writer)
{
	error_set("export %s is being written by %s", name, writer);
	error_hint("Unmap it there, or use --force to fence that host.");
	return -EBUSY;
}

/* A volume index that is missing must not pass for pools with no volumes. */
static int check_pool_known(const struct plan *plan, const struct attrs *live)
{
	const struct server_config *config = &plan_view(plan)->config;
	const char *name = get_string(live, RBDMA_A_EXPORT);
	const struct pool *pool = config_pool_of(
		config, name, get_string(live, RBDMA_A_DEVICE_PATH));

	if (!pool || (config->volumes.count && !pool_is_unread(config, pool)))
		return 0;
	error_set("%s may be a volume of pool %s, which has yet to be read",
		  name, pool->name);
	error_hint(
		"See that rbdmad runs and that %s is imported, and try again.",
		pool->dataset);
	return -EAGAIN;
}

/* A command replaces only the export that its config had under that name. */
static int check_removal(const struct plan *plan, const struct attrs *live)
{
	const char *name = get_string(live, RBDMA_A_EXPORT);
	const struct server_change *command = plan->intent;
	struct record record;

	if (!command && check_pool_known(plan, live))
		return -EAGAIN;
	if (command && config_export(&plan_view(plan)->config, name) &&
	    !same_export(plan, config_export(&command->old, name))) {
		error_set("the kernel has another export named %s", name);
		error_hint(
			"The config was edited. See 'rbdma apply --dry-run'.");
		return -EEXIST;
	}
	record_get(live, RBDMA_A_RECORD, &record);
	/* The kernel knows whether one that is closing is being removed already. */
	if (!record.count || plan->force ||
	    state_of(live) == RBDMA_EXPORT_CLOSING)
		return 0;
	return refuse_fence(name, record.writer[0].host);
}

int plan_export_removals(struct plan *plan)
{
	const struct replies *exports = &plan_view(plan)->exports;

	for (size_t i = 0; i < exports->count; i++) {
		const struct attrs *live = &exports->item[i];
		const char *name = get_string(live, RBDMA_A_EXPORT);
		struct id id = get_id(live, RBDMA_A_EXPORT_ID);
		int err;

		if (!is_to_go(plan, live))
			continue;
		err = plan_checks(plan) ? check_removal(plan, live) : 0;
		if (err) {
			plan_blame(plan, "export", name, "id");
			return err;
		}
		plan_add(plan, "remove", "export", name, NULL, step_remove);
		leftover_add_export(plan->scope, &id);
	}
	return 0;
}

static bool may_write(const struct export_config *export, const char *host)
{
	const struct access *entry = access_find(&export->hosts, host);

	return entry && !entry->read_only && !export->read_only;
}

static int check_writers(const struct plan *plan,
			 const struct export_config *export,
			 const struct export_config *now,
			 const struct attrs *live)
{
	struct record record;

	record_get(live, RBDMA_A_RECORD, &record);
	if (record.count && (export->shared != now->shared ||
			     export->block_size != now->block_size))
		return fail(
			EBUSY,
			"export %s: sharing and block size cannot change under a writer, and %s is one",
			export->name, record.writer[0].host);
	for (int i = 0; i < record.count; i++) {
		const char *writer = record.writer[i].host;

		if (may_write(export, writer) || !may_write(now, writer))
			continue;
		if (!plan->force)
			return refuse_fence(export->name, writer);
		if (!has(plan_view(plan)->module.item, RBDMA_A_DAEMON))
			return fail(
				ENOTCONN,
				"rbdmad is not running, so %s cannot be fenced",
				writer);
	}
	return 0;
}

/*
 * A command leaves an open device alone, which may have been renamed, unless the
 * export now begins to depend on its flushes.
 */
static int check_open_device(const struct plan *plan,
			     const struct export_config *export,
			     const struct export_config *now,
			     const struct attrs *live)
{
	bool needs_flushes = now->unsafe_sync || now->read_only;
	DECLARE_DEVICE(device);
	int err;

	if (plan->intent && !needs_flushes)
		return 0;
	err = export_check_device(export, &device);
	if (err)
		return plan->intent ? 0 : err;
	if (device.number == get_u32(live, RBDMA_A_DEVICE))
		return needs_flushes ?
			       export_check_flushes(export, &device, live) :
			       0;
	error_set("%s is not the device that export %s has open",
		  export->device, export->name);
	error_hint(
		"Another device makes it a new export, so give it a new id too.");
	return -EEXIST;
}

/* It has not, if it was added by hand just now. */
static bool has_served(const struct export_config *export)
{
	struct record record;

	return contents_known(&export->id) ||
	       !record_load(&export->id, &record);
}

static int check_new_device(struct plan *plan,
			    const struct export_config *export)
{
	struct server_state *state = plan->state;
	const struct replies *exports = &state->view.exports;
	int64_t at = export - state->view.config.export;
	DECLARE_DEVICE(device);
	int err = export_open_device(export, exports, &device);
	const struct attrs *holder =
		err == -EBUSY ? export_with_device(exports, device.number) :
				NULL;

	if (err == -ENOENT)
		device_explain_absence(export->device);
	if (err && !(holder && is_to_go(plan, holder)))
		return err;
	if (lookup_add(&state->devices, number_text(device.number).s, at) != at)
		return fail(EBUSY, "another export has the device %s too",
			    export->device);
	if (!plan->intent && !plan->force && !has_served(export) &&
	    export_check_recognisable(&device, export->device))
		return -EINVAL;
	/* Then the step refuses it, once it has stored the doubt about its writes. */
	if (plan->intent && contents_unsettled(&export->id))
		return 0;
	return export_check_flushes(export, &device, NULL);
}

static int check_device(struct plan *plan, const struct export_config *export,
			const struct export_config *now,
			const struct attrs *live)
{
	int err;

	if (export->stopped)
		return 0;
	if (has(live, RBDMA_A_DEVICE))
		return check_open_device(plan, export, now, live);
	if (plan->intent ? !needs_device(plan, export) :
			   state_of(live) == RBDMA_EXPORT_WAITING)
		return 0;
	/* A dry run maps nothing, and rbdmad maps what "apply" could not. */
	if (!plan->intent && is_on_ceph(export->device) &&
	    !device_number_at(export->device))
		return 0;
	err = check_new_device(plan, export);
	if (plan->intent || !plan->force ||
	    (err != -ENOENT && err != -ENODEV && err != -ENXIO &&
	     err != -EBUSY && err != -EMEDIUMTYPE))
		return err;
	plan->unfinished = true;
	return 0;
}

static int check_export(struct plan *plan, const struct export_config *export,
			const struct export_config *now,
			const struct attrs *live)
{
	const char *key = "";
	int err;

	if (state_of(live) == RBDMA_EXPORT_CLOSING && !export->stopped)
		err = fail(EBUSY, "export %s is still letting go of its device",
			   export->name);
	else
		err = check_writers(plan, export, now, live);
	if (!err) {
		key = "device";
		err = check_device(plan, export, now, live);
	}
	if (err)
		plan_blame(plan, "export", export->name, key);
	return err;
}

/* The kernel lists every host of a read-only export as one that only reads. */
static void compare_hosts(char **detail, const struct export_config *now,
			  const struct export_config *export)
{
	char *before __autofree = NULL;
	char *after __autofree = NULL;
	DECLARE_ACCESS_LIST(next);

	for (size_t i = 0; i < export->hosts.count; i++)
		access_set(&next, export->hosts.entry[i].name,
			   !may_write(export, export->hosts.entry[i].name));
	if (access_equal(&now->hosts, &next))
		return;
	before = access_text(&now->hosts);
	after = access_text(&next);
	plan_compare(detail, "hosts", before, after);
}

static char *differences(const struct export_config *now,
			 const struct export_config *export)
{
	char *detail = NULL;
	const struct export_setting *setting;

	plan_compare(&detail, "device", now->device, export->device);
	plan_compare(&detail, "identity", now->identity, export->identity);
	compare_hosts(&detail, now, export);
	plan_compare(&detail, "stopped", bool_text(now->stopped),
		     bool_text(export->stopped));
	for_each_export_setting(setting)
		if (export_setting_get(setting, now) !=
		    export_setting_get(setting, export))
			plan_compare(&detail, setting->key,
				     export_setting_text(setting, now).s,
				     export_setting_text(setting, export).s);
	return detail;
}

/* A module that has yet to get the config will get it as it is. */
void exports_not_in_force(struct lookup *names,
			  const struct server_config *config)
{
	DECLARE_REPLIES(exports);
	DECLARE_NETLINK(nl);

	if (netlink_open(&nl, server_side.family) ||
	    !side_is_loaded(&server_side, &nl) ||
	    netlink_dump(&nl, RBDMA_SERVER_CMD_EXPORT_GET, &exports))
		return;
	for (size_t i = 0; i < config->export_count; i++) {
		char *detail __autofree = NULL;
		const struct export_config *export = &config->export[i];
		const struct attrs *live =
			replies_find(&exports, RBDMA_A_EXPORT, export->name);
		DECLARE_IN_FORCE(now);

		if (export->volume)
			continue;
		if (live) {
			in_force_read(&now, live, config);
			detail = differences(&now.export, export);
		}
		if (!live || detail || !id_equal(&now.export.id, &export->id))
			lookup_add(names, export->name, 0);
	}
}

/*
 * A dump does not show a fence or a stop that is still in progress. So a change
 * sends each export in its scope whether it differs or not, and waits for those.
 */
static int plan_export(struct plan *plan, const struct export_config *export)
{
	char *detail __autofree = NULL;
	const struct attrs *live = same_export(plan, export);
	DECLARE_IN_FORCE(now);
	int err = 0;

	if (plan_loads(plan) && find_live(plan, export->name) &&
	    (!live || plan->mode == PLAN_LOAD))
		return 0;
	if (live)
		in_force_read(&now, live, &plan_view(plan)->config);
	/* An export also closes a device that has gone, with no stop. */
	if (plan->mode == PLAN_COMPARE &&
	    state_of(live) == RBDMA_EXPORT_CLOSING)
		now.export.stopped = export->stopped;
	detail = live ? differences(&now.export, export) :
			format("%s", export->device);
	if (!detail && !plan_is_scoped(plan) && plan->mode != PLAN_START)
		return 0;
	if (plan_checks(plan))
		err = check_export(plan, export, &now.export, live);
	if (!err)
		plan_add(plan, live ? "change" : "add", "export", export->name,
			 detail, live ? step_change : step_add);
	return err;
}

int plan_exports(struct plan *plan)
{
	const struct server_config *config = &plan_view(plan)->config;
	size_t before = plan->count;
	int err = 0;

	for (size_t i = 0; !err && i < config->export_count; i++) {
		const struct export_config *export = &config->export[i];

		if (!plan_covers(plan, "export", export->name))
			continue;
		if (plan_checks(plan) || plan->mode == PLAN_START)
			note_empty_groups(config, export);
		err = plan_export(plan, export);
	}
	if (plan->count > before)
		plan_add(plan, NULL, "devices", "", NULL, step_settle);
	return err;
}
