// SPDX-License-Identifier: GPL-2.0
/* The commands that change exports. */
#include "lib/volume/dataset.h"
#include "rbdma/change.h"
#include "rbdma/view.h"

#define SETTINGS                                                         \
	(OPT(ALLOW) | OPT(RO) | OPT(RW) | OPT(SHARED) | OPT(NO_SHARED) | \
	 OPT(CACHE) | OPT(BLOCK_SIZE) | OPT(IOPS) | OPT(BANDWIDTH) |     \
	 OPT(UNSAFE_SYNC) | OPT(SAFE_SYNC))

static int take_allow(const struct change *change,
		      const struct export_config *old, struct access_list *list)
{
	char *const *option = change->args->option;
	DECLARE_ACCESS_LIST(removed);

	if (old && !option[OPT_ALLOW])
		access_copy(list, &old->allow);
	if (access_parse(list, option[OPT_ALLOW]) ||
	    access_parse(list, option[OPT_ALLOW_ADD]) ||
	    access_parse(&removed, option[OPT_ALLOW_RM]))
		return -EINVAL;
	for (size_t i = 0; i < removed.count; i++) {
		const char *name = removed.entry[i].name;

		if (!access_remove(list, name) && old &&
		    access_find(&old->hosts, name)) {
			error_set("%s may use %s as a member of a group", name,
				  old->name);
			error_hint(
				"Take it out of the group with 'rbdma host set', or remove the group here.");
			return -EINVAL;
		}
	}
	return check_hosts_exist(&change->old, list);
}

static int take_settings(const struct args *args, struct export_config *export)
{
	char *const *option = args->option;

	if (option[OPT_RO] || option[OPT_RW])
		export->read_only = option[OPT_RO];
	if (option[OPT_SHARED] || option[OPT_NO_SHARED])
		export->shared = option[OPT_SHARED];
	if (option[OPT_UNSAFE_SYNC] || option[OPT_SAFE_SYNC])
		export->unsafe_sync = option[OPT_UNSAFE_SYNC];
	if (option[OPT_CACHE] && cache_parse(option[OPT_CACHE], &export->cache))
		return -EINVAL;
	if (option[OPT_IOPS] && iops_parse(option[OPT_IOPS], &export->iops))
		return -EINVAL;
	if (option[OPT_BANDWIDTH] &&
	    bandwidth_parse(option[OPT_BANDWIDTH], &export->bandwidth))
		return -EINVAL;
	if (option[OPT_BLOCK_SIZE])
		return block_size_parse(option[OPT_BLOCK_SIZE],
					&export->block_size);
	return 0;
}

static int write_device(struct ini *ini, const char *name,
			const struct device *device, const char *given,
			bool renew)
{
	char *path __autofree = device_stable_path(device, given);
	int section = ini_section(ini, "export", name);
	struct id id;

	if (!ini_can_hold(path) || strlen(path) >= RBDMA_DEVICE_PATH_SIZE)
		return fail(
			EINVAL,
			"the device's path is too long, or has a quote or an invisible character");
	if (renew) {
		id_draw(&id);
		ini_set(ini, section, "id", id_text(&id).s);
	}
	ini_set(ini, section, "device", path);
	ini_set(ini, section, "identity", device->identity);
	return 0;
}

static bool same_device(const struct export_config *export,
			const struct device *device)
{
	char *identity __autofree = export_identity(export);
	DECLARE_DEVICE(stored);

	if (*identity)
		return streq(identity, device->identity);
	return !device_open(&stored, export->device) &&
	       stored.number == device->number;
}

static int open_given(const struct change *change,
		      const struct export_config *old, const char *path,
		      struct device *device)
{
	int err = device_open(device, path);

	if (err == -ENOENT)
		device_explain_absence(path);
	if (err || change->apply.force || (old && same_device(old, device)))
		return err;
	return export_check_recognisable(device, path);
}

/* A device that is open already is not checked on its way to the kernel. */
static int check_still_safe(const struct export_config *old,
			    const struct export_config *export)
{
	DECLARE_DEVICE(device);

	if (export->stopped || (!old->unsafe_sync && !old->read_only) ||
	    export_check_device(old, &device))
		return 0;
	return export_check_flushes(export, &device);
}

/* A clone's partitions were laid out for the sector size of its origin. */
static uint32_t origin_block_size(const struct server_config *config,
				  const struct device *device)
{
	char *dataset __autofree = device_dataset(device);
	char *origin __autofree =
		dataset ? dataset_property(dataset, "origin") : NULL;
	const struct export_config *export =
		origin ? origin_export(config, origin) : NULL;

	return export ? export->block_size : 0;
}

static int edit_add(struct change *change)
{
	const char *name = change->args->operand[0];
	const char *path = change->args->operand[1];
	const struct export_config *old = config_export(&change->old, name);
	struct export_config export =
		old ? *old : (struct export_config){ .name = name };
	DECLARE_ACCESS_LIST(allow);
	DECLARE_DEVICE(device);
	int err = name_check(name) ?: take_settings(change->args, &export);

	if (!err)
		err = take_allow(change, old, &allow) ?:
			      open_given(change, old, path, &device);
	if (err)
		return err;
	change->export = name;
	if (!old) {
		if (room_check(change->old.export_count, RBDMA_MAX_EXPORTS,
			       "exports"))
			return -ERANGE;
		if (!change->args->option[OPT_BLOCK_SIZE])
			export.block_size =
				origin_block_size(&change->old, &device);
		err = write_device(change->ini, name, &device, path, true);
		export_settings_write(change->ini, &export, &allow);
		return err;
	}
	if (same_device(old, &device) && export_settings_equal(old, &export) &&
	    access_equal(&old->allow, &allow))
		return 0;
	error_set("export %s exists, with another device or other settings",
		  name);
	error_hint("Change it with 'rbdma export set %s'.", name);
	return -EEXIST;
}

static int edit_set(struct change *change)
{
	const char *name = change->args->operand[0];
	const char *path = change->args->option[OPT_DEVICE];
	const struct export_config *old = config_export(&change->old, name);
	struct export_config export;
	DECLARE_ACCESS_LIST(allow);
	DECLARE_DEVICE(device);
	int err;

	if (!old)
		return no_such_export(name);
	export = *old;
	err = take_settings(change->args, &export) ?:
		      take_allow(change, old, &allow);
	if (!err && !path)
		err = check_still_safe(old, &export);
	if (!err && path)
		err = open_given(change, old, path, &device) ?:
			      write_device(change->ini, name, &device, path,
					   !same_device(old, &device));
	if (err)
		return err;
	export_settings_write(change->ini, &export, &allow);
	change->export = name;
	return 0;
}

static int edit_rm(struct change *change)
{
	const char *name = change->args->operand[0];
	const struct replies none = {};
	int err = name_check(name);

	if (err)
		return err;
	if (!config_export(&change->old, name)) {
		note("export %s was not in the config", name);
		return apply_export_removal(&change->apply, name, &none);
	}
	ini_remove_section(change->ini, "export", name);
	return 0;
}

static int set_stopped(struct change *change, const char *value)
{
	const char *name = change->args->operand[0];
	struct ini *ini = change->ini;

	if (name && !config_export(&change->old, name))
		return no_such_export(name);
	for (size_t i = 0; i < change->old.export_count; i++) {
		const char *each = change->old.export[i].name;

		if (!name || streq(name, each))
			ini_set(ini, ini_section(ini, "export", each),
				"stopped", value);
	}
	change->export = name;
	change->apply.refresh = !name;
	return 0;
}

static int edit_stop(struct change *change)
{
	return set_stopped(change, "yes");
}

static int edit_start(struct change *change)
{
	return set_stopped(change, NULL);
}

static int export_add(const struct args *args)
{
	return change_run(args, edit_add);
}

static int export_set(const struct args *args)
{
	return change_run(args, edit_set);
}

static int export_rm(const struct args *args)
{
	return change_run(args, edit_rm);
}

/* The exports stay stopped, as the admin has to mend their devices. */
static int check_flushed(const char *name)
{
	char *list __autofree = NULL;
	DECLARE_REPLIES(live);
	DECLARE_WORDS(failed);
	DECLARE_NETLINK(nl);
	int err = netlink_open(&nl, RBDMA_SERVER_GENL_NAME) ?:
			  netlink_dump(&nl, RBDMA_SERVER_CMD_EXPORT_GET, &live);

	for (size_t i = 0; i < live.count; i++) {
		const char *each = get_string(&live.item[i], RBDMA_A_EXPORT);

		if (export_lacks_writes(&live.item[i]) &&
		    (!name || streq(name, each)))
			words_add(&failed, each);
	}
	if (err || !failed.count)
		return err;
	list = words_join(&failed, ", ");
	error_set("stopped, but the last flush of %s failed", list);
	error_hint(
		"The device may lack writes that only its host has. Leave that host running, and start the export again once the device works.");
	return -EIO;
}

static int export_stop(const struct args *args)
{
	return change_run(args, edit_stop) ?: check_flushed(args->operand[0]);
}

static int export_start(const struct args *args)
{
	return change_run(args, edit_start);
}

const struct command export_commands[] = {
	{
		.name = "export add",
		.operands = "NAME DEVICE",
		.summary = "Export a block device",
		.details =
			"Only the hosts given by --allow can see it. A device that could not be\n"
			"recognised after a restart needs --force.",
		.options = SETTINGS | OPT(FORCE),
		.run = export_add,
	},
	{
		.name = "export set",
		.operands = "NAME",
		.summary = "Change an export",
		.details =
			"Another device makes it a new export, and fails the disks of the old one.\n"
			"That, or taking a writer's access, needs --force, and fences the writer.",
		.options = SETTINGS | OPT(DEVICE) | OPT(ALLOW_ADD) |
			   OPT(ALLOW_RM) | OPT(FORCE) | OPT(TIMEOUT),
		.run = export_set,
	},
	{
		.name = "export rm",
		.operands = "NAME",
		.summary = "Remove an export, and release its device",
		.details =
			"While it has a writer this needs --force, and fences the writer.",
		.options = OPT(FORCE) | OPT(TIMEOUT),
		.run = export_rm,
	},
	{
		.name = "export stop",
		.operands = "NAME",
		.summary = "Release the device, and make hosts wait",
		.options = OPT(ALL) | OPT(TIMEOUT),
		.run = export_stop,
	},
	{
		.name = "export start",
		.operands = "NAME",
		.summary = "Serve a stopped export again",
		.details =
			"With --force, an export whose device is missing or busy waits for it.",
		.options = OPT(ALL) | OPT(FORCE) | OPT(TIMEOUT),
		.run = export_start,
	},
	{},
};
