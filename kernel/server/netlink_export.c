// SPDX-License-Identifier: GPL-2.0
/*
 * The netlink commands that create, change and remove exports. Each checks
 * everything before it changes anything.
 */
#include "export_state.h"
#include "fence.h"
#include "host.h"
#include "netlink.h"
#include "record.h"
#include "server.h"
#include "sysfs.h"

/*
 * What an EXPORT_SET command asks for. rbdma_settings_parse() fills it in,
 * rbdma_settings_check() may refuse it, and rbdma_settings_apply() copies it to
 * the export.
 */
struct rbdma_settings {
	const char *name;
	const u8 *id;
	dev_t dev; /* This is 0 if the command names no device. */
	u32 contents;
	bool read_only;
	bool shared;
	bool stopped;
	bool ignores_flushes;
	u32 block_size;
	u32 iops;
	u64 bandwidth;
	u64 exact_size;
	u8 access[RBDMA_MAX_HOSTS]; /* An enum rbdma_access for each host's index. */
	struct rbdma_writers record;
};

static const struct rbdma_export_ops rbdma_nl_export_ops = {
	.publish = rbdma_server_sysfs_add,
	.unpublish = rbdma_server_sysfs_del,
	.can_store_record = rbdma_daemon_present,
	.store_record = rbdma_daemon_store,
	.can_commit = rbdma_daemon_can_commit,
	.commit = rbdma_daemon_commit,
};

/* Returns the export that the command names, or an error pointer. */
struct rbdma_export *rbdma_nl_export_find(struct genl_info *info)
{
	const char *name = rbdma_nl_name(info, info->attrs, RBDMA_A_EXPORT);

	if (!name)
		return ERR_PTR(-EINVAL);
	return rbdma_export_find(name) ?:
		       ERR_PTR(rbdma_nl_error(info, -ENOENT, "no such export"));
}

static int rbdma_settings_parse(struct genl_info *info,
				struct rbdma_settings *set)
{
	struct nlattr **attrs = info->attrs;

	set->name = rbdma_nl_name(info, attrs, RBDMA_A_EXPORT);
	if (!set->name || rbdma_nl_require(info, attrs, RBDMA_A_EXPORT_ID) ||
	    rbdma_nl_require(info, attrs, RBDMA_A_DEVICE_PATH))
		return -EINVAL;
	set->id = nla_data(attrs[RBDMA_A_EXPORT_ID]);
	set->dev = new_decode_dev(rbdma_nl_u32(info, RBDMA_A_DEVICE, 0));
	set->contents = rbdma_nl_u32(info, RBDMA_A_CONTENTS, 0);
	set->read_only = attrs[RBDMA_A_READ_ONLY];
	set->shared = attrs[RBDMA_A_SHARED];
	set->stopped = attrs[RBDMA_A_STOPPED];
	set->ignores_flushes = attrs[RBDMA_A_IGNORES_FLUSHES];
	set->block_size = rbdma_nl_u32(info, RBDMA_A_BLOCK_SIZE, 0);
	set->iops = rbdma_nl_u32(info, RBDMA_A_IOPS, 0);
	if (attrs[RBDMA_A_BANDWIDTH])
		set->bandwidth = nla_get_u64(attrs[RBDMA_A_BANDWIDTH]);
	if (attrs[RBDMA_A_EXACT_SIZE])
		set->exact_size = nla_get_u64(attrs[RBDMA_A_EXACT_SIZE]);

	if (!memchr_inv(set->id, 0, RBDMA_ID_SIZE))
		return rbdma_nl_error(info, -EINVAL, "the export's id is zero");
	if (set->ignores_flushes && rbdma_nl_require(info, attrs, RBDMA_A_POOL))
		return -EINVAL;
	if (set->contents > RBDMA_MAX_CONTENTS)
		return rbdma_nl_error(info, -ERANGE,
				      "a contents tag has 24 bits");
	if (set->block_size && !rbdma_block_size_valid(set->block_size))
		return rbdma_nl_error(
			info, -EINVAL,
			"a block size is 512, 1024, 2048 or 4096");
	return 0;
}

/*
 * The result holds only until rbdma_server_lock is dropped, as hosts may
 * change.
 */
static int rbdma_settings_parse_access(struct genl_info *info,
				       struct rbdma_settings *set)
{
	struct nlattr *attrs[RBDMA_A_MAX + 1], *attr;
	struct rbdma_host *host;
	const char *name;
	int left;

	memset(set->access, RBDMA_ACCESS_NONE, sizeof(set->access));
	nlmsg_for_each_attr(attr, info->nlhdr, GENL_HDRLEN, left) {
		if (nla_type(attr) != RBDMA_A_ALLOW)
			continue;
		if (nla_parse_nested(attrs, RBDMA_A_MAX, attr, NULL,
				     info->extack))
			return -EINVAL;
		name = rbdma_nl_name(info, attrs, RBDMA_A_HOST);
		if (!name)
			return -EINVAL;
		host = rbdma_host_find(name);
		if (!host)
			return rbdma_nl_error(info, -ENOENT,
					      "the list names an unknown host");
		set->access[host->index] =
			set->read_only || attrs[RBDMA_A_READ_ONLY] ?
				RBDMA_ACCESS_READ :
				RBDMA_ACCESS_WRITE;
	}
	return 0;
}

static bool rbdma_export_has_writer(const struct rbdma_export *export)
{
	return export->record.count ||
	       (export->change.step != RBDMA_CHANGE_NONE &&
		export->change.next.count);
}

/*
 * Returns whether @set takes the right to write from a host that is using it.
 */
static bool rbdma_settings_fence_writer(const struct rbdma_settings *set,
					struct rbdma_export *export)
{
	struct rbdma_nexus *nexus;

	list_for_each_entry(nexus, &export->nexuses, node)
		if (nexus->access == RBDMA_ACCESS_WRITE &&
		    set->access[nexus->host->index] != RBDMA_ACCESS_WRITE &&
		    rbdma_writers_find(&export->record, nexus->host->name))
			return true;
	return false;
}

/* @export is NULL if it has yet to be created. */
static int rbdma_settings_check(struct genl_info *info,
				struct rbdma_settings *set,
				struct rbdma_export *export)
{
	int err = rbdma_settings_parse_access(info, set);

	if (err || !export)
		return err;
	if (export->desired == RBDMA_DESIRED_REMOVED ||
	    (export->state == RBDMA_SERVER_EXPORT_CLOSING && !set->stopped))
		return rbdma_nl_error(
			info, -EBUSY,
			"the export is still letting go of its device");
	if (memcmp(export->id, set->id, RBDMA_ID_SIZE))
		return rbdma_nl_error(info, -EEXIST,
				      "another export has that name");
	if (set->dev && export->backing &&
	    export->backing->handle.bdev->bd_dev != set->dev)
		return rbdma_nl_error(info, -EEXIST,
				      "the export has another backing device");
	if (rbdma_export_has_writer(export) &&
	    (set->shared != export->shared ||
	     set->block_size != export->block_size))
		return rbdma_nl_error(
			info, -EBUSY,
			"sharing and block size cannot change under a writer");
	if (!rbdma_settings_fence_writer(set, export))
		return 0;
	if (!info->attrs[RBDMA_A_FORCE])
		return rbdma_nl_error(info, -EBUSY,
				      "that would fence the export's writer");
	return rbdma_nl_need_daemon(info);
}

static int rbdma_settings_check_device(struct genl_info *info,
				       const struct rbdma_settings *set,
				       const struct rbdma_backing *backing)
{
	struct block_device *bdev = backing->handle.bdev;
	u32 block_size = bdev_logical_block_size(bdev);

	if (bdev_is_zoned(bdev) || !rbdma_block_size_valid(block_size))
		return rbdma_nl_error(
			info, -EINVAL,
			"the backing device is zoned, or has blocks over 4096 bytes");
	if (set->block_size && set->block_size < block_size)
		return rbdma_nl_error(
			info, -EINVAL,
			"the backing device has larger blocks than that");
	if (backing->pool[0] && !rbdma_zvol_detect(bdev))
		return rbdma_nl_error(info, -EINVAL, "only a zvol has a pool");
	if (!set->read_only && !backing->writable)
		return rbdma_nl_error(info, -EROFS,
				      "the backing device is read-only");
	return 0;
}

static int rbdma_settings_open(struct genl_info *info,
			       const struct rbdma_settings *set,
			       struct rbdma_backing **backing)
{
	struct rbdma_backing *opened = rbdma_backing_open(set->dev);

	switch (PTR_ERR_OR_ZERO(opened)) {
	case 0:
		if (info->attrs[RBDMA_A_POOL])
			nla_strscpy(opened->pool, info->attrs[RBDMA_A_POOL],
				    sizeof(opened->pool));
		opened->ignores_flushes = set->ignores_flushes;
		opened->networked = info->attrs[RBDMA_A_NETWORKED];
		*backing = opened;
		return 0;
	case -EBUSY:
		return rbdma_nl_error(info, -EBUSY,
				      "the backing device is in use");
	case -ENXIO:
	case -ENODEV:
	case -ENOMEDIUM:
		return rbdma_nl_error(info, -ENOENT,
				      "the backing device does not exist");
	default:
		return rbdma_nl_error(info, PTR_ERR(opened),
				      "the backing device cannot be opened");
	}
}

static int rbdma_settings_apply(struct genl_info *info,
				const struct rbdma_settings *set,
				struct rbdma_export *export)
{
	struct rbdma_host *host;
	struct rbdma_nexus *nexus;
	unsigned long i;

	xa_for_each(&rbdma_hosts, i, host)
		if (set->access[i] != RBDMA_ACCESS_NONE &&
		    !rbdma_nexus_get(export, host))
			return -ENOMEM;
	list_for_each_entry(nexus, &export->nexuses, node) {
		if (!nexus->host->removed)
			rbdma_fence_set_access(nexus,
					       set->access[nexus->host->index]);
		/*
		 * The stop makes a reader attach, and so see the new block
		 * size.
		 */
		if (set->block_size != export->block_size)
			rbdma_nexus_stop(nexus);
	}
	if (rbdma_record_may_load(export, &set->record)) {
		if (rbdma_nl_record_bar(info, export))
			return -ENOMEM;
		rbdma_record_load(export, &set->record);
	}
	nla_strscpy(export->device_path, info->attrs[RBDMA_A_DEVICE_PATH],
		    sizeof(export->device_path));
	export->read_only = set->read_only;
	export->shared = set->shared;
	export->block_size = set->block_size;
	export->exact_size = set->exact_size;
	export->cache = rbdma_nl_u32(info, RBDMA_A_CACHE, RBDMA_CACHE_REPLAY);
	rbdma_throttle_set(&export->throttle, set->iops, set->bandwidth);
	rbdma_export_set_desired(export, set->stopped ? RBDMA_DESIRED_STOPPED :
							RBDMA_DESIRED_SERVING);
	return 0;
}

/*
 * Checks @set, and creates or changes the export. Opening the device may hang,
 * so the lock is dropped for that, and everything is checked again afterwards.
 * If a device is left in *@backing, it was not used, and the caller closes it.
 */
static struct rbdma_export *
rbdma_settings_commit(struct genl_info *info, struct rbdma_settings *set,
		      struct rbdma_backing **backing)
	__must_hold(&rbdma_server_lock)
{
	struct rbdma_export *export = rbdma_export_find(set->name);
	int err = rbdma_settings_check(info, set, export);
	struct rbdma_backing *device;
	bool created;

	if (!err && set->dev && !set->stopped && !(export && export->backing)) {
		mutex_unlock(&rbdma_server_lock);
		err = rbdma_settings_open(info, set, backing);
		mutex_lock(&rbdma_server_lock);
		export = rbdma_export_find(set->name);
		/*
		 * A failure to open is no error if another command has given
		 * the export its device meanwhile.
		 */
		if (!err || (export && export->backing))
			err = rbdma_settings_check(info, set, export);
	}
	device = export && export->backing ? export->backing : *backing;
	if (!err && device)
		err = rbdma_settings_check_device(info, set, device);
	if (err)
		return ERR_PTR(err);

	created = !export;
	if (created)
		export = rbdma_export_create(set->name, set->id,
					     &rbdma_nl_export_ops);
	if (export == ERR_PTR(-ERANGE))
		rbdma_nl_error(info, -ERANGE, "at most 4096 exports");
	if (IS_ERR(export))
		return export;
	err = rbdma_settings_apply(info, set, export);
	if (err && created)
		rbdma_export_set_desired(export, RBDMA_DESIRED_REMOVED);
	if (err)
		return ERR_PTR(err);
	if (device && device == *backing) {
		rbdma_export_serve(export, device, set->contents);
		*backing = NULL;
	}
	return export;
}

int rbdma_nl_export_set(struct genl_info *info)
{
	struct rbdma_settings *set = kzalloc(sizeof(*set), GFP_KERNEL);
	struct rbdma_backing *backing = NULL;
	struct rbdma_export *export;
	int err;

	if (!set)
		return -ENOMEM;
	err = rbdma_settings_parse(info, set) ?:
		      rbdma_nl_record_parse(info, &set->record);
	if (err)
		goto out;
	mutex_lock(&rbdma_server_lock);
	export = rbdma_settings_commit(info, set, &backing);
	err = PTR_ERR_OR_ZERO(export);
	/*
	 * Only a command that stops or fences waits. rbdmad sends the other
	 * kind too, and must not wait for a record that it has to store itself.
	 */
	if (!err && (set->stopped || info->attrs[RBDMA_A_FORCE]))
		err = rbdma_nl_export_wait(info, export);
	else
		mutex_unlock(&rbdma_server_lock);
	if (backing)
		rbdma_backing_close(backing);
out:
	kfree(set);
	return err;
}

int rbdma_nl_export_del(struct genl_info *info)
{
	const char *name = rbdma_nl_name(info, info->attrs, RBDMA_A_EXPORT);
	struct rbdma_export *export;
	int err = 0;

	if (!name)
		return -EINVAL;
	mutex_lock(&rbdma_server_lock);
	export = rbdma_export_find(name);
	if (export && export->desired != RBDMA_DESIRED_REMOVED &&
	    rbdma_export_has_writer(export) && !info->attrs[RBDMA_A_FORCE])
		err = rbdma_nl_error(info, -EBUSY, "the export has a writer");
	if (!export || err) {
		mutex_unlock(&rbdma_server_lock);
		return err;
	}
	rbdma_export_set_desired(export, RBDMA_DESIRED_REMOVED);
	return rbdma_nl_export_wait(info, export);
}

/*
 * Closes the export's device, and has it wait for one again. FORCE declares
 * that the device may have lost unflushed writes.
 */
int rbdma_nl_export_release(struct genl_info *info)
{
	struct rbdma_export *export;

	mutex_lock(&rbdma_server_lock);
	export = rbdma_nl_export_find(info);
	if (!IS_ERR(export) && export->state == RBDMA_SERVER_EXPORT_READY) {
		if (info->attrs[RBDMA_A_FORCE])
			rbdma_export_new_cache_id(export);
		rbdma_export_begin_close(export);
	}
	mutex_unlock(&rbdma_server_lock);
	return PTR_ERR_OR_ZERO(export);
}
