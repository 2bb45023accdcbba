// SPDX-License-Identifier: GPL-2.0
/* Brings one export into the kernel, or takes it out. */
#include "lib/reconcile/server_apply.h"
#include "lib/config/state.h"

static int check_not_exported(const struct export_config *export,
			      const struct replies *live, dev_t number)
{
	for (size_t i = 0; i < live->count; i++) {
		const struct attrs *other = &live->item[i];
		const char *name = get_string(other, RBDMA_A_EXPORT);

		if (get_u32(other, RBDMA_A_DEVICE) != number)
			continue;
		error_set("backing device %s is busy: export %s has it open",
			  export->device, name);
		error_hint(
			"To give it to more hosts, use 'rbdma export set %s --allow-add HOST'.",
			name);
		return -EBUSY;
	}
	return 0;
}

int export_check_device(const struct export_config *export,
			struct device *device)
{
	char *identity __autofree = export_identity(export);
	int err = device_open_known(device, export->device, identity);

	if (err == -ENXIO)
		error_hint(
			"Bring the right one back, or name it with 'rbdma export set %s --device PATH'. Another device there fails the export's disks.",
			export->name);
	if (err)
		return err;
	if (device->read_only && !export->read_only) {
		error_set("backing device %s is read-only", export->device);
		error_hint("Export it with --ro.");
		return -EROFS;
	}
	if (export->block_size && export->block_size < device->block_size)
		return fail(EINVAL, "block size %u is below the %u of %s",
			    export->block_size, device->block_size,
			    export->device);
	return 0;
}

int export_check_recognisable(const struct device *device, const char *path)
{
	if (*device->identity)
		return 0;
	error_set(
		"%s has no serial number, UUID or the like, so after a restart another device could pass for it",
		path);
	error_hint(
		"Give it one, or use --force if that path always leads to it.");
	return -EINVAL;
}

int export_open_device(const struct export_config *export,
		       const struct replies *live, struct device *device)
{
	int err = export_check_device(export, device);

	if (!err)
		err = check_not_exported(export, live, device->number);
	return err ?: device_check_free(device, export->device);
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

static int export_send(const struct apply *apply,
		       const struct export_config *export,
		       const struct record *record, dev_t device,
		       uint32_t contents)
{
	struct nl_msg *msg =
		netlink_message(apply->nl, RBDMA_SERVER_CMD_EXPORT_SET);

	put_string(msg, RBDMA_A_EXPORT, export->name);
	put_bytes(msg, RBDMA_A_EXPORT_ID, &export->id, sizeof(export->id));
	put_string(msg, RBDMA_A_DEVICE_PATH, export->device);
	if (device)
		put_u32(msg, RBDMA_A_DEVICE, device);
	if (contents)
		put_u32(msg, RBDMA_A_CONTENTS, contents);
	put_flag(msg, RBDMA_A_READ_ONLY, export->read_only);
	put_flag(msg, RBDMA_A_SHARED, export->shared);
	put_flag(msg, RBDMA_A_STOPPED, export->stopped);
	put_u32(msg, RBDMA_A_CACHE, export->cache);
	if (export->block_size)
		put_u32(msg, RBDMA_A_BLOCK_SIZE, export->block_size);
	if (export->iops)
		put_u32(msg, RBDMA_A_IOPS, export->iops);
	if (export->bandwidth)
		put_u64(msg, RBDMA_A_BANDWIDTH, export->bandwidth);
	put_allow(msg, &export->hosts);
	if (record)
		record_put(msg, record);
	put_flag(msg, RBDMA_A_FORCE, apply->force);
	put_timeout(msg, apply->timeout_ms);
	return netlink_call(apply->nl, msg, NULL);
}

static int export_explain(const struct apply *apply, const char *name,
			  const struct attrs *live, int err)
{
	struct record record;

	record_get(live, RBDMA_A_RECORD, &record);
	if (err == -EBUSY && record.count) {
		error_prefix("export %s is being written by %s", name,
			     record.writer[0].host);
		error_hint(
			apply->force ?
				"Unmap it there, or fence that host with 'rbdma fence'." :
				"Unmap it there, or use --force to fence that host.");
		return err;
	}
	if (err == -EAGAIN)
		error_hint(
			"That is not stored yet. Run the command again, with a longer --timeout.");
	if (err)
		error_prefix("export %s", name);
	return err;
}

static const struct record *stored_record(const struct export_config *export,
					  struct record *record, bool creating)
{
	if (!state_load_record(&export->id, record))
		return NULL;
	if (record->lost && record->count && creating)
		note("export %s: its writer record is lost: %s", export->name,
		     error_text());
	return record;
}

static int export_serve(const struct apply *apply,
			const struct export_config *export,
			const struct record *record, const struct replies *live)
{
	int lock __autoclose = contents_lock(&export->id);
	DECLARE_HISTORY(history);
	DECLARE_DEVICE(device);
	uint32_t contents = 0;
	int err = lock < 0 ? lock : export_open_device(export, live, &device);

	if (!err)
		err = contents_admit(export, &device,
				     replies_find(live, RBDMA_A_EXPORT,
						  export->name),
				     apply->history ?: &history, &contents);
	return err   ?:
		       export_send(apply, export, record, device.number,
				   contents);
}

/* The admin may change the device as soon as the command has returned. */
static void seal_stopped(const struct apply *apply,
			 const struct export_config *export)
{
	const struct attrs *now;
	DECLARE_REPLIES(live);

	if (!contents_need_seal(&export->id) ||
	    netlink_dump(apply->nl, RBDMA_SERVER_CMD_EXPORT_GET, &live))
		return;
	now = replies_find(&live, RBDMA_A_EXPORT, export->name);
	if (now && !has(now, RBDMA_A_DEVICE))
		contents_seal(export, now);
}

int apply_export(const struct apply *apply, const struct export_config *export,
		 const struct replies *live, bool need_device)
{
	const struct attrs *old =
		replies_find(live, RBDMA_A_EXPORT, export->name);
	const struct record *record;
	struct record buffer;
	int err;

	if (!old && apply->unlocked)
		return 0;
	record = stored_record(export, &buffer, !old);
	if (export->stopped || has(old, RBDMA_A_DEVICE)) {
		err = export_send(apply, export, record, 0, 0);
		if (!err && export->stopped && old)
			seal_stopped(apply, export);
		return export_explain(apply, export->name, old, err);
	}

	err = export_serve(apply, export, record, live);
	if (err == -ENOENT && need_device)
		device_explain_absence(export->device);
	if (!err || need_device)
		return export_explain(apply, export->name, NULL, err);
	note("export %s waits: %s", export->name, error_text());
	return export_explain(apply, export->name, old,
			      export_send(apply, export, record, 0, 0));
}

/*
 * The kernel refuses an export whose sharing was edited under its writers, and
 * one that is missing keeps the listeners down. So it comes back with the
 * sharing that its record needs, but stopped, since the config says otherwise.
 */
int apply_missing_export(const struct apply *apply,
			 const struct export_config *export,
			 const struct replies *live)
{
	struct export_config next = *export;
	struct record record;

	if (state_load_record(&export->id, &record) &&
	    !record_fits(&record, export->shared)) {
		note("export %s is stopped: " SHARING_EDITED, export->name);
		next.shared = !export->shared;
		next.stopped = true;
	}
	return apply_export(apply, &next, live, false);
}

int apply_export_removal(const struct apply *apply, const char *name,
			 const struct replies *live)
{
	struct nl_msg *msg =
		netlink_message(apply->nl, RBDMA_SERVER_CMD_EXPORT_DEL);

	put_string(msg, RBDMA_A_EXPORT, name);
	put_flag(msg, RBDMA_A_FORCE, apply->force);
	put_timeout(msg, apply->timeout_ms);
	return export_explain(apply, name,
			      replies_find(live, RBDMA_A_EXPORT, name),
			      netlink_call(apply->nl, msg, NULL));
}
