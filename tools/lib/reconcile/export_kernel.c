// SPDX-License-Identifier: GPL-2.0
/* Gives an export's settings to the kernel, and reads back those in force. */
#include <unistd.h>

#include "lib/config/state.h"
#include "lib/reconcile/server_plan.h"

static char *in_force_path(const struct id *id)
{
	return format(IN_FORCE_DIR "/%s", id_text(id).s);
}

static uint64_t get_setting(const struct attrs *live,
			    const struct export_setting *setting)
{
	if (setting->type == SETTING_FLAG)
		return has(live, setting->dumped);
	if (setting->parse32)
		return get_u32(live, setting->dumped);
	return get_u64(live, setting->dumped);
}

/* An export that release 1 has loaded has no file, so its section counts. */
static void read_own_settings(struct in_force *now,
			      const struct server_config *config)
{
	char *path __autofree = in_force_path(&now->export.id);
	const struct export_config *stored =
		config_export_by_id(config, &now->export.id);
	const struct export_setting *setting;

	if (!ini_load(&now->file, path) && now->file.count) {
		for (int i = 0; i < now->file.count; i++)
			if (now->file.line[i].kind == INI_VALUE)
				export_parse_value(&now->export,
						   &now->file.line[i]);
		now->known = true;
	} else if (stored) {
		now->known = true;
		now->export.identity = stored->identity;
		for_each_export_setting(setting)
			export_setting_set(setting, &now->export,
					   export_setting_get(setting, stored));
	}
}

void in_force_read(struct in_force *now, const struct attrs *live,
		   const struct server_config *config)
{
	uint32_t state = get_u32(live, RBDMA_A_EXPORT_STATE);
	struct export_config *export = &now->export;
	struct attrs entry;
	const struct export_setting *setting;

	export->name = get_string(live, RBDMA_A_EXPORT);
	export->id = get_id(live, RBDMA_A_EXPORT_ID);
	export->device = get_string(live, RBDMA_A_DEVICE_PATH);
	export->identity = "";
	if (state == RBDMA_EXPORT_STOPPED || state == RBDMA_EXPORT_CLOSING)
		export->stopped = STOPPED_BY_NAME;
	read_own_settings(now, config);
	for_each_export_setting(setting)
		if (setting->dumped)
			export_setting_set(setting, export,
					   get_setting(live, setting));
	for (int i = 0; get_nest(live, RBDMA_A_ALLOW, i, &entry); i++)
		access_set(&export->hosts, get_string(&entry, RBDMA_A_HOST),
			   has(&entry, RBDMA_A_READ_ONLY));
}

void in_force_free(struct in_force *now)
{
	access_free(&now->export.hosts);
	ini_free(&now->file);
}

/* The quotes keep a '#' in the identity from starting a comment. */
static void write_own_settings(const struct export_config *export)
{
	char *text __autofree = format("identity = \"%s\"\n", export->identity);
	char *path __autofree = in_force_path(&export->id);
	const struct export_setting *setting;

	for_each_export_setting(setting)
		if (!setting->attribute)
			append(&text, "%s = %s\n", setting->key,
			       export_setting_text(setting, export).s);
	/* With no file the export's section counts, which is better than a stale one. */
	if (file_write(path, text, 0644)) {
		error_print();
		unlink(path);
	}
}

void export_forget(const struct id *id)
{
	char *path __autofree = in_force_path(id);

	record_remove(id);
	contents_remove(id);
	unlink(path);
}

/* An attribute that is absent stands for the default. */
static void put_setting(struct nl_msg *msg,
			const struct export_setting *setting, uint64_t value)
{
	if (!setting->attribute || !value)
		return;
	if (setting->type == SETTING_FLAG)
		put_flag(msg, setting->attribute, true);
	else if (setting->parse32)
		put_u32(msg, setting->attribute, (uint32_t)value);
	else
		put_u64(msg, setting->attribute, value);
}

static void put_allow(struct nl_msg *msg, const struct access_list *hosts)
{
	for (size_t i = 0; i < hosts->count; i++) {
		struct nlattr *nest = put_nest(msg, RBDMA_A_ALLOW);

		put_string(msg, RBDMA_A_HOST, hosts->entry[i].name);
		put_flag(msg, RBDMA_A_READ_ONLY, hosts->entry[i].read_only);
		nla_nest_end(msg, nest);
	}
}

static void put_stored_record(struct nl_msg *msg,
			      const struct export_config *export, bool creating)
{
	struct record record;

	if (!state_load_record(&export->id, &record))
		return;
	if (record.lost && record.count && creating)
		note("export %s: its writer record is lost: %s", export->name,
		     error_text());
	record_put(msg, &record);
}

static int send_export(const struct plan *plan,
		       const struct export_config *export,
		       const struct attrs *live, dev_t device,
		       const struct admission *admission)
{
	struct nl_msg *msg =
		netlink_message(plan->nl, RBDMA_SERVER_CMD_EXPORT_SET);
	int err;
	const struct export_setting *setting;

	put_string(msg, RBDMA_A_EXPORT, export->name);
	put_bytes(msg, RBDMA_A_EXPORT_ID, &export->id, sizeof(export->id));
	put_string(msg, RBDMA_A_DEVICE_PATH, export->device);
	if (device)
		put_u32(msg, RBDMA_A_DEVICE, device);
	if (admission->tag)
		put_u32(msg, RBDMA_A_CONTENTS, admission->tag);
	if (*admission->pool.s)
		put_string(msg, RBDMA_A_POOL, admission->pool.s);
	put_flag(msg, RBDMA_A_IGNORES_FLUSHES, admission->needs_commits);
	put_flag(msg, RBDMA_A_NETWORKED, device && is_on_ceph(export->device));
	put_flag(msg, RBDMA_A_STOPPED, export->stopped);
	for_each_export_setting(setting)
		put_setting(msg, setting, export_setting_get(setting, export));
	put_allow(msg, &export->hosts);
	put_stored_record(msg, export, !live);
	err = plan_call(plan, msg);
	if (!err || err == -EINPROGRESS)
		write_own_settings(export);
	return err;
}

int export_send(const struct plan *plan, const struct export_config *export,
		const struct attrs *live)
{
	return send_export(plan, export, live, 0, &(struct admission){});
}

int export_serve(const struct plan *plan, const struct export_config *export,
		 const struct attrs *live, const struct replies *exports,
		 struct history *history)
{
	int lock __autoclose = contents_lock(&export->id);
	DECLARE_DEVICE(device);
	struct admission admission = {};
	int err = lock < 0 ? lock :
			     export_open_device(export, exports, &device);

	if (!err)
		err = contents_admit(export, &device, live, history,
				     &admission);
	return err   ?:
		       send_export(plan, export, live, device.number,
				   &admission);
}
