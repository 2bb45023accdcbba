// SPDX-License-Identifier: GPL-2.0
/* The plan for the exports. */
#include "lib/config/record.h"
#include "rbdma/plan.h"

static int step_remove(struct plan *plan, const char *name)
{
	const struct replies *live = &plan->server.exports;
	struct id id = get_id(replies_find(live, RBDMA_A_EXPORT, name),
			      RBDMA_A_EXPORT_ID);
	int err = apply_export_removal(&plan->apply, name, live);

	if (err)
		return err;
	record_remove(&id);
	contents_remove(&id);
	return 0;
}

static int step_set(struct plan *plan, const char *name)
{
	DECLARE_REPLIES(live);

	return netlink_dump(&plan->server_nl, RBDMA_SERVER_CMD_EXPORT_GET, &live) ?:
		       apply_export(&plan->apply,
				    config_export(&plan->server.config, name),
				    &live, false);
}

/* Another id makes it another export. */
static bool stays(const struct plan *plan, const struct attrs *live)
{
	const struct export_config *export = config_export(
		&plan->server.config, get_string(live, RBDMA_A_EXPORT));
	struct id id = get_id(live, RBDMA_A_EXPORT_ID);

	return live && export && id_equal(&export->id, &id);
}

static int check_fence(const struct plan *plan, const char *name,
		       const char *writer)
{
	if (!plan->apply.force) {
		error_set("export %s is being written by %s", name, writer);
		error_hint(
			"Unmap it there, or use --force to fence that host.");
		return -EBUSY;
	}
	if (has(plan->server.module.item, RBDMA_A_DAEMON))
		return 0;
	return fail(ENOTCONN, "rbdmad is not running, so %s cannot be fenced",
		    writer);
}

int plan_export_removals(struct plan *plan)
{
	for (size_t i = 0; i < plan->server.exports.count; i++) {
		const struct attrs *live = &plan->server.exports.item[i];
		const char *name = get_string(live, RBDMA_A_EXPORT);
		struct record record;
		int err = 0;

		if (stays(plan, live))
			continue;
		record_get(live, RBDMA_A_RECORD, &record);
		if (record.count)
			err = check_fence(plan, name, record.writer[0].host);
		if (err) {
			plan_blame(&plan->server.config.ini, "export", name,
				   "id");
			return err;
		}
		plan_add(plan, "remove", "export", name, NULL, step_remove);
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
			 const struct attrs *live)
{
	struct record record;
	int err = 0;

	record_get(live, RBDMA_A_RECORD, &record);
	if (record.count &&
	    (export->shared != has(live, RBDMA_A_SHARED) ||
	     export->block_size != get_u32(live, RBDMA_A_FIXED_BLOCK_SIZE)))
		return fail(
			EBUSY,
			"sharing and block size cannot change while %s writes",
			record.writer[0].host);
	for (int i = 0; !err && i < record.count; i++)
		if (!may_write(export, record.writer[i].host))
			err = check_fence(plan, export->name,
					  record.writer[i].host);
	return err;
}

static int check_open_device(const struct export_config *export,
			     const struct attrs *live)
{
	DECLARE_DEVICE(device);
	int err = export_check_device(export, &device);

	if (err || device.number == get_u32(live, RBDMA_A_DEVICE))
		return err;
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

/* @taken has the devices of the exports that are planned so far. */
static int check_new_device(struct plan *plan,
			    const struct export_config *export,
			    struct words *taken)
{
	const struct replies *exports = &plan->server.exports;
	DECLARE_DEVICE(device);
	int err = export_open_device(export, exports, &device);

	for (size_t i = 0; err == -EBUSY && i < exports->count; i++)
		if (get_u32(&exports->item[i], RBDMA_A_DEVICE) ==
			    device.number &&
		    !stays(plan, &exports->item[i]))
			err = 0;
	if (!err && words_have(taken, number_text(device.number).s))
		return fail(EBUSY, "another export has the device %s too",
			    export->device);
	words_add(taken, number_text(device.number).s);
	if (!err && !plan->apply.force && !has_served(export))
		err = export_check_recognisable(&device, export->device);
	if (!err)
		err = export_check_flushes(export, &device);
	if (err == -ENOENT)
		device_explain_absence(export->device);
	if (!plan->apply.force ||
	    (err != -ENOENT && err != -ENODEV && err != -ENXIO &&
	     err != -EBUSY && err != -EMEDIUMTYPE))
		return err;
	plan->unfinished = true;
	return 0;
}

static void compare_hosts(char **detail, const struct export_config *export,
			  const struct attrs *live)
{
	char *before __autofree = NULL;
	char *after __autofree = NULL;
	DECLARE_ACCESS_LIST(next);
	DECLARE_ACCESS_LIST(old);
	struct attrs entry;

	for (int i = 0; get_nest(live, RBDMA_A_ALLOW, i, &entry); i++)
		access_set(&old, get_string(&entry, RBDMA_A_HOST),
			   has(&entry, RBDMA_A_READ_ONLY));
	for (size_t i = 0; i < export->hosts.count; i++)
		access_set(&next, export->hosts.entry[i].name,
			   !may_write(export, export->hosts.entry[i].name));
	before = access_text(&old);
	after = access_text(&next);
	if (!access_equal(&old, &next))
		plan_compare(detail, "hosts", before, after);
}

static char *differences(const struct export_config *export,
			 const struct attrs *live)
{
	uint32_t state = get_u32(live, RBDMA_A_EXPORT_STATE);
	char *detail = NULL;

	plan_compare(&detail, "device", get_string(live, RBDMA_A_DEVICE_PATH),
		     export->device);
	compare_hosts(&detail, export, live);
	plan_compare(&detail, "read-only",
		     bool_text(has(live, RBDMA_A_READ_ONLY)),
		     bool_text(export->read_only));
	plan_compare(&detail, "shared", bool_text(has(live, RBDMA_A_SHARED)),
		     bool_text(export->shared));
	plan_compare(&detail, "stopped",
		     bool_text(state == RBDMA_EXPORT_STOPPED ||
			       state == RBDMA_EXPORT_CLOSING),
		     bool_text(export->stopped));
	plan_compare(&detail, "cache", cache_name(get_u32(live, RBDMA_A_CACHE)),
		     cache_name(export->cache));
	plan_compare(&detail, "block-size",
		     block_size_text(get_u32(live, RBDMA_A_FIXED_BLOCK_SIZE)).s,
		     block_size_text(export->block_size).s);
	plan_compare(&detail, "iops", iops_text(get_u32(live, RBDMA_A_IOPS)).s,
		     iops_text(export->iops).s);
	plan_compare(&detail, "bandwidth",
		     bandwidth_text(get_u64(live, RBDMA_A_BANDWIDTH)).s,
		     bandwidth_text(export->bandwidth).s);
	return detail;
}

static int plan_export(struct plan *plan, const struct export_config *export,
		       struct words *taken)
{
	char *detail __autofree = NULL;
	const struct attrs *found = replies_find(&plan->server.exports,
						 RBDMA_A_EXPORT, export->name);
	const struct attrs *live = stays(plan, found) ? found : NULL;
	uint32_t state = get_u32(live, RBDMA_A_EXPORT_STATE);
	const char *key = "";
	int err;

	detail = live ? differences(export, live) :
			format("%s", export->device);
	if (!detail)
		return 0;
	if (state == RBDMA_EXPORT_CLOSING && !export->stopped)
		err = fail(EBUSY, "export %s is still letting go of its device",
			   export->name);
	else
		err = check_writers(plan, export, live);
	if (!err && !export->stopped && state != RBDMA_EXPORT_WAITING) {
		key = "device";
		err = has(live, RBDMA_A_DEVICE) ?
			      check_open_device(export, live) :
			      check_new_device(plan, export, taken);
	}
	if (err)
		plan_blame(&plan->server.config.ini, "export", export->name,
			   key);
	else
		plan_add(plan, live ? "change" : "add", "export", export->name,
			 detail, step_set);
	return err;
}

int plan_exports(struct plan *plan)
{
	const struct server_config *config = &plan->server.config;
	DECLARE_WORDS(taken);
	int err = 0;

	for (size_t i = 0; !err && i < config->export_count; i++) {
		note_empty_groups(config, &config->export[i]);
		err = plan_export(plan, &config->export[i], &taken);
	}
	return err;
}
