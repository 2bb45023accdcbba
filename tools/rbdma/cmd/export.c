// SPDX-License-Identifier: GPL-2.0
/* The commands that change exports. */
#include "lib/reconcile/ceph.h"
#include "lib/reconcile/export.h"
#include "lib/volume/arrival.h"
#include "lib/volume/claim.h"
#include "lib/volume/dataset.h"
#include "lib/volume/index.h"
#include "rbdma/server_edit.h"
#include "rbdma/view.h"

static int take_allow(const struct server_change *edit, const struct args *args,
		      const struct export_config *old, struct access_list *list)
{
	char *const *option = args->option;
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
	return check_hosts_exist(&edit->old, list);
}

static int take_settings(const struct args *args, struct export_config *export)
{
	const struct export_setting *setting;

	for_each_export_setting(setting) {
		const char *text = args_setting(args, setting);

		if (text && export_setting_parse(setting, export, text))
			return -EINVAL;
	}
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

static int open_given(const struct args *args, const struct export_config *old,
		      const char *path, struct device *device)
{
	int err = device_open(device, path);

	if (err == -ENOENT)
		device_explain_absence(path);
	if (err || args->option[OPT_FORCE] || (old && same_device(old, device)))
		return err;
	return export_check_recognisable(device, path);
}

/* Stores @export with @device, which makes it a new export if @renew. */
static int write_with_device(struct server_change *edit,
			     struct export_config export,
			     const struct device *device, const char *given,
			     bool renew)
{
	char *path __autofree = device_stable_path(device, given);

	if (!ini_can_hold(path) || strlen(path) >= RBDMA_DEVICE_PATH_SIZE)
		return fail(
			EINVAL,
			"the device's path is too long, or has a quote or an invisible character");
	if (export.volume && !streq(path, export.device))
		return fail(
			EINVAL,
			"%s is a volume, and cannot be given another device",
			export.name);
	if (renew) {
		id_draw(&export.id);
		/* A step makes files for the id, even if the kernel then refuses. */
		leftover_add_export(&edit->change.scope, &export.id);
	}
	export.device = path;
	export.identity = device->identity;
	export_edit_write(edit, &export);
	return 0;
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

/*
 * rbdmad may have exported a pool's new zvol just before the admin does. That
 * export gives way. Returns the export that @name has after that, or NULL.
 */
static const struct export_config *make_room(struct server_change *edit,
					     const char *name, const char *path)
{
	const struct export_config *old = config_export(&edit->old, name);
	const struct export_config *found = volume_found_at(&edit->old, path);

	if (found)
		export_edit_remove(edit, found->name);
	return old == found ? NULL : old;
}

static int edit_add(struct server_change *edit, const struct args *args)
{
	const char *name = args->operand[0], *path = args->operand[1];
	const struct export_config *old = make_room(edit, name, path);
	struct export_config export =
		old ? *old : (struct export_config){ .name = name };
	DECLARE_ACCESS_LIST(allow);
	DECLARE_DEVICE(device);
	int err = name_check(name) ?: take_settings(args, &export);

	if (!err)
		err = take_allow(edit, args, old, &allow) ?:
			      open_given(args, old, path, &device);
	if (err)
		return err;
	export.allow = allow;
	if (!old) {
		if (room_check(edit->old.export_count, RBDMA_MAX_EXPORTS,
			       "exports"))
			return -ERANGE;
		if (!args_setting(args, export_setting_find("block-size")))
			export.block_size =
				origin_block_size(&edit->old, &device);
		return write_with_device(edit, export, &device, path, true);
	}
	scope_add(&edit->change.scope, "export", name);
	if (same_device(old, &device) && export_settings_equal(old, &export) &&
	    access_equal(&old->allow, &allow))
		return 0;
	error_set("export %s exists, with another device or other settings",
		  name);
	error_hint("Change it with 'rbdma export set %s'.", name);
	return -EEXIST;
}

/*
 * A volume command that has stopped an export relies on that, and starts it again
 * afterwards. A move would lose what was written in between.
 */
static int check_switchable(const struct server_config *config,
			    const char *name)
{
	const struct volume *volume;
	DECLARE_LOOKUP(claims);
	DECLARE_INDEX(index);

	if (!config_export(config, name))
		return no_such_export(name);
	index_read(&index, config);
	volume = index_find_name(&index, name);
	if (!volume || !volume->held ||
	    (!claims_find(&claims, -1) && !claims_have(&claims, name)))
		return 0;
	error_set("a host's volume command has stopped %s for the moment",
		  name);
	error_hint("Try again once that has ended.");
	return -EBUSY;
}

/* A rollback on LVM makes a new export, with the settings that it began with. */
static int check_changeable(const struct server_config *config,
			    const char *name)
{
	const struct export_config *export = config_export(config, name);

	if (!export || !export->volume || device_zvol(export->device))
		return 0;
	return check_switchable(config, name);
}

static int edit_set(struct server_change *edit, const struct args *args)
{
	const char *name = args->operand[0], *path = args->option[OPT_DEVICE];
	const struct export_config *old = config_export(&edit->old, name);
	struct export_config export;
	DECLARE_ACCESS_LIST(allow);
	DECLARE_DEVICE(device);
	int err;

	if (!old)
		return no_such_export(name);
	export = *old;
	err = check_changeable(&edit->old, name) ?:
						   take_settings(args, &export);
	if (!err)
		err = take_allow(edit, args, old, &allow);
	if (err)
		return err;
	export.allow = allow;
	if (path)
		return open_given(args, old, path, &device) ?:
			       write_with_device(edit, export, &device, path,
						 !same_device(old, &device));
	export_edit_write(edit, &export);
	return 0;
}

static int edit_rm(struct server_change *edit, const struct args *args)
{
	const char *name = args->operand[0];
	int err = name_check(name) ?: check_changeable(&edit->old, name);

	if (err)
		return err;
	if (!config_export(&edit->old, name))
		note_absent(&edit->old.ini, "export", name);
	export_edit_remove(edit, name);
	return 0;
}

static int edit_stop(struct server_change *edit, const struct args *args)
{
	const char *name = args->operand[0];
	int err = name ? check_switchable(&edit->old, name) : 0;

	if (err)
		return err;
	export_edit_stop(edit, name);
	return 0;
}

static int edit_start(struct server_change *edit, const struct args *args)
{
	const char *name = args->operand[0];
	int err = name ? check_switchable(&edit->old, name) : 0;

	if (err)
		return err;
	for (size_t i = 0; !name && i < edit->old.export_count; i++)
		if (edit->old.export[i].stopped == STOPPED_BY_NAME)
			note("export %s was stopped by name, and stays so",
			     edit->old.export[i].name);
	edit->devices_may_wait = args->option[OPT_FORCE];
	export_edit_start(edit, name);
	return 0;
}

/* For a change that may give an export @device, or take its device away. */
static int edit_devices(const struct args *args, const char *device,
			int (*make)(struct server_change *edit,
				    const struct args *args))
{
	int err = device && is_on_ceph(device) ? ceph_claim_image(device) : 0;

	if (!err)
		err = server_edit(args, make);
	ceph_end_command();
	return err;
}

static int export_add(const struct args *args)
{
	return name_check(args->operand[0]) ?:
		       edit_devices(args, args->operand[1], edit_add);
}

static int export_set(const struct args *args)
{
	return edit_devices(args, args->option[OPT_DEVICE], edit_set);
}

static int export_rm(const struct args *args)
{
	return edit_devices(args, NULL, edit_rm);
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
	return server_edit(args, edit_stop) ?: check_flushed(args->operand[0]);
}

static int export_start(const struct args *args)
{
	/* An export whose image could not be mapped says why. */
	ceph_map_exports(args->operand[0]);
	return server_edit(args, edit_start);
}

const struct command export_commands[] = {
	{
		.name = "export add",
		.operands = "NAME DEVICE",
		.example = "vm100 /dev/zvol/flash/vm100 --allow pve1",
		.summary = "Export a block device",
		.details =
			"Only the hosts given by --allow can see it. A device that could not be\n"
			"recognised after a restart needs --force. DEVICE may be an image in Ceph, as in\n"
			"rbd://vms/disk1.",
		.options = OPT(ALLOW) | OPT(SETTINGS) | OPT(FORCE),
		.run = export_add,
	},
	{
		.name = "export set",
		.operands = "NAME",
		.example = "vm100 --allow-add pve2",
		.summary = "Change an export",
		.details =
			"Another device makes it a new export, and fails the disks of the old one.\n"
			"That, or taking a writer's access, needs --force, and fences the writer.",
		.options = OPT(ALLOW) | OPT(SETTINGS) | OPT(DEVICE) |
			   OPT(ALLOW_ADD) | OPT(ALLOW_RM) | OPT(FORCE) |
			   OPT(TIMEOUT),
		.run = export_set,
	},
	{
		.name = "export rm",
		.operands = "NAME",
		.example = "vm100",
		.summary = "Remove an export, and release its device",
		.details =
			"While it has a writer this needs --force, and fences the writer.",
		.options = OPT(FORCE) | OPT(TIMEOUT),
		.run = export_rm,
	},
	{
		.name = "export stop",
		.operands = "NAME",
		.example = "vm100",
		.summary = "Release the device, and make hosts wait",
		.options = OPT(ALL) | OPT(TIMEOUT),
		.run = export_stop,
	},
	{
		.name = "export start",
		.operands = "NAME",
		.example = "vm100",
		.summary = "Serve a stopped export again",
		.details =
			"--all starts those that 'export stop --all' has stopped.\n"
			"With --force, an export whose device is missing or busy waits for it.",
		.options = OPT(ALL) | OPT(FORCE) | OPT(TIMEOUT),
		.run = export_start,
	},
	{},
};
