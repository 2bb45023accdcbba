// SPDX-License-Identifier: GPL-2.0
/* Netlink commands for exports. All is checked before anything is changed. */
#include "export.h"
#include "host.h"
#include "main.h"
#include "netlink.h"
#include "nexus.h"

struct rbdma_settings {
	const char *name;
	const u8 *id;
	dev_t dev; /* 0 if none was given */
	u32 contents;
	bool read_only;
	bool shared;
	bool stopped;
	u32 block_size;
	u32 iops;
	u64 bandwidth;
	u8 access[RBDMA_MAX_HOSTS]; /* by the host's index */
	struct rbdma_writers record;
};

struct rbdma_export *rbdma_nl_export_find(struct genl_info *info)
{
	const char *name = rbdma_nl_name(info, info->attrs, RBDMA_A_EXPORT);

	if (!name)
		return ERR_PTR(-EINVAL);
	return rbdma_export_find(name) ?:
		       ERR_PTR(rbdma_nl_error(info, -ENOENT, "no such export"));
}

static bool rbdma_export_settled(const void *arg)
{
	const struct rbdma_export *export = arg;
	const struct rbdma_nexus *nexus;

	if (export->goal == RBDMA_GOAL_REMOVE)
		return export->gone;
	list_for_each_entry(nexus, &export->nexuses, node)
		if (nexus->fence)
			return false;
	/* A grant replaces a lost record. */
	return export->state != RBDMA_EXPORT_CLOSING &&
	       (!export->record.lost || export->step == RBDMA_CHANGE_NONE);
}

/* Waits for what a command has begun. It unlocks rbdma_server_lock. */
int rbdma_nl_export_wait(struct genl_info *info, struct rbdma_export *export)
{
	int err;

	percpu_ref_get(&export->ref);
	mutex_unlock(&rbdma_server_lock);
	err = rbdma_nl_wait(info, rbdma_export_settled, export);
	rbdma_export_put(export);
	return err;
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
	set->block_size = rbdma_nl_u32(info, RBDMA_A_BLOCK_SIZE, 0);
	set->iops = rbdma_nl_u32(info, RBDMA_A_IOPS, 0);
	if (attrs[RBDMA_A_BANDWIDTH])
		set->bandwidth = nla_get_u64(attrs[RBDMA_A_BANDWIDTH]);

	if (!memchr_inv(set->id, 0, RBDMA_ID_SIZE))
		return rbdma_nl_error(info, -EINVAL, "the export's id is zero");
	if (set->contents > RBDMA_MAX_CONTENTS)
		return rbdma_nl_error(info, -ERANGE,
				      "a contents tag has 24 bits");
	if (set->block_size && !rbdma_block_size_valid(set->block_size))
		return rbdma_nl_error(
			info, -EINVAL,
			"a block size is 512, 1024, 2048 or 4096");
	return 0;
}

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
	       (export->step != RBDMA_CHANGE_NONE && export->next.count);
}

/* Whether @set takes the right to write from a host that is using it. */
static bool rbdma_settings_fence(const struct rbdma_settings *set,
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

static int rbdma_settings_check(struct genl_info *info,
				struct rbdma_settings *set,
				struct rbdma_export *export)
{
	int err = rbdma_settings_parse_access(info, set);

	if (err || !export)
		return err;
	if (export->goal == RBDMA_GOAL_REMOVE ||
	    (export->state == RBDMA_EXPORT_CLOSING && !set->stopped))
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
	if (!rbdma_settings_fence(set, export))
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

/* While a stopped export was away, its pool may have served another server. */
static int rbdma_settings_load_record(struct genl_info *info,
				      const struct rbdma_settings *set,
				      struct rbdma_export *export)
{
	struct rbdma_host *host;
	unsigned int i;

	if (export->backing || export->step != RBDMA_CHANGE_NONE ||
	    set->record.epoch <= export->record.epoch)
		return 0;
	if (rbdma_nl_record_bar(info, export))
		return -ENOMEM;
	export->record = set->record;
	export->record_loaded = true;
	export->deaf_until = jiffies;
	for (i = 0; i < set->record.count; i++) {
		host = rbdma_host_find(set->record.list[i].host);
		if (host)
			rbdma_host_expect(host, set->record.list[i].instance);
	}
	return 0;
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
			rbdma_nexus_set_access(nexus,
					       set->access[nexus->host->index]);
		/* A reader learns of it by attaching. */
		if (set->block_size != export->block_size)
			rbdma_nexus_stop(nexus);
	}
	if (rbdma_settings_load_record(info, set, export))
		return -ENOMEM;
	nla_strscpy(export->device_path, info->attrs[RBDMA_A_DEVICE_PATH],
		    sizeof(export->device_path));
	export->read_only = set->read_only;
	export->shared = set->shared;
	export->block_size = set->block_size;
	export->cache = rbdma_nl_u32(info, RBDMA_A_CACHE, RBDMA_CACHE_REPLAY);
	rbdma_throttle_set(&export->throttle, set->iops, set->bandwidth);
	rbdma_export_set_goal(export, set->stopped ? RBDMA_GOAL_STOP :
						     RBDMA_GOAL_SERVE);
	return 0;
}

/* Drops the lock to open the device. A *@backing that is left is unused. */
static struct rbdma_export *rbdma_settings_take(struct genl_info *info,
						struct rbdma_settings *set,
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
		/* A command like this one may have opened it meanwhile. */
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
		export = rbdma_export_create(set->name, set->id);
	if (export == ERR_PTR(-ERANGE))
		rbdma_nl_error(info, -ERANGE, "at most 4096 exports");
	if (IS_ERR(export))
		return export;
	err = rbdma_settings_apply(info, set, export);
	if (err && created)
		rbdma_export_set_goal(export, RBDMA_GOAL_REMOVE);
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
	export = rbdma_settings_take(info, set, &backing);
	err = PTR_ERR_OR_ZERO(export);
	/* rbdmad must not be made to wait for a record that it has to store. */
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
	if (export && export->goal != RBDMA_GOAL_REMOVE &&
	    rbdma_export_has_writer(export) && !info->attrs[RBDMA_A_FORCE])
		err = rbdma_nl_error(info, -EBUSY, "the export has a writer");
	if (!export || err) {
		mutex_unlock(&rbdma_server_lock);
		return err;
	}
	rbdma_export_set_goal(export, RBDMA_GOAL_REMOVE);
	return rbdma_nl_export_wait(info, export);
}

int rbdma_nl_export_release(struct genl_info *info)
{
	struct rbdma_export *export;

	mutex_lock(&rbdma_server_lock);
	export = rbdma_nl_export_find(info);
	if (!IS_ERR(export) && export->state == RBDMA_EXPORT_READY) {
		if (info->attrs[RBDMA_A_FORCE])
			rbdma_export_new_cache_id(export);
		rbdma_export_begin_close(export);
	}
	mutex_unlock(&rbdma_server_lock);
	return PTR_ERR_OR_ZERO(export);
}

static bool rbdma_nl_nexus_mapped(const struct rbdma_nexus *nexus)
{
	struct rbdma_writer who;

	rbdma_nexus_writer(nexus, &who);
	return nexus->mapped && rbdma_host_presence(&who) != RBDMA_EXPIRED;
}

static int rbdma_nl_nexus_put(struct sk_buff *skb,
			      const struct rbdma_nexus *nexus)
{
	bool read_only = nexus->access == RBDMA_ACCESS_READ;
	struct nlattr *nest = nla_nest_start(skb, RBDMA_A_ALLOW);

	if (!nest || nla_put_string(skb, RBDMA_A_HOST, nexus->host->name) ||
	    rbdma_nl_put_flag(skb, RBDMA_A_READ_ONLY, read_only) ||
	    rbdma_nl_put_flag(skb, RBDMA_A_ATTACHED, nexus->attached) ||
	    rbdma_nl_put_flag(skb, RBDMA_A_MAPPED,
			      rbdma_nl_nexus_mapped(nexus)) ||
	    rbdma_nl_put_flag(skb, RBDMA_A_RECORD_LOST, nexus->lost_epoch))
		return -EMSGSIZE;
	nla_nest_end(skb, nest);
	return 0;
}

static int rbdma_nl_backing_put(struct sk_buff *skb,
				struct rbdma_export *export)
{
	struct block_device *bdev = export->backing->handle.bdev;
	struct rbdma_attach_rsp attach_rsp = {};

	rbdma_backing_describe(export, &attach_rsp);
	return nla_put_u32(skb, RBDMA_A_DEVICE, new_encode_dev(bdev->bd_dev)) ||
	       rbdma_nl_put_u64(skb, RBDMA_A_SIZE, attach_rsp.size) ||
	       nla_put_u32(skb, RBDMA_A_BLOCK_SIZE,
			   attach_rsp.logical_block_size) ||
	       rbdma_nl_put_flag(skb, RBDMA_A_VOLATILE, bdev_write_cache(bdev));
}

static int rbdma_nl_throttle_put(struct sk_buff *skb,
				 const struct rbdma_throttle *throttle)
{
	u64 bandwidth = throttle->bytes.rate;
	u32 iops = throttle->requests.rate;

	return (iops && nla_put_u32(skb, RBDMA_A_IOPS, iops)) ||
	       (bandwidth &&
		rbdma_nl_put_u64(skb, RBDMA_A_BANDWIDTH, bandwidth));
}

static int rbdma_nl_last_writes_put(struct sk_buff *skb,
				    const struct rbdma_export *export)
{
	unsigned int cpu, count = 0;
	u64 offsets[16 * RBDMA_LAST_WRITES];

	for_each_possible_cpu(cpu) {
		const struct rbdma_worker *worker =
			per_cpu_ptr(export->workers, cpu);

		if (!READ_ONCE(worker->nr_writes) ||
		    count == ARRAY_SIZE(offsets))
			continue;
		/* They are hints, so a lane may be adding one meanwhile. */
		data_race(memcpy(&offsets[count], worker->last_writes,
				 sizeof(worker->last_writes)));
		count += RBDMA_LAST_WRITES;
	}
	return count && nla_put(skb, RBDMA_A_LAST_WRITES,
				count * sizeof(*offsets), offsets);
}

static int rbdma_nl_export_fill(struct sk_buff *skb, void *object)
{
	struct rbdma_export *export = object;
	struct rbdma_nexus *nexus;

	list_for_each_entry(nexus, &export->nexuses, node)
		if (nexus->access != RBDMA_ACCESS_NONE &&
		    rbdma_nl_nexus_put(skb, nexus))
			return -EMSGSIZE;
	return nla_put_string(skb, RBDMA_A_EXPORT, export->name) ||
	       nla_put(skb, RBDMA_A_EXPORT_ID, RBDMA_ID_SIZE, export->id) ||
	       nla_put_string(skb, RBDMA_A_DEVICE_PATH, export->device_path) ||
	       nla_put_u32(skb, RBDMA_A_EXPORT_STATE, export->state) ||
	       nla_put_u32(skb, RBDMA_A_CACHE, export->cache) ||
	       rbdma_nl_put_flag(skb, RBDMA_A_READ_ONLY, export->read_only) ||
	       rbdma_nl_put_flag(skb, RBDMA_A_SHARED, export->shared) ||
	       rbdma_nl_put_flag(skb, RBDMA_A_REPLAYED,
				 rbdma_change_replayed(export)) ||
	       rbdma_nl_put_flag(skb, RBDMA_A_FLUSHED,
				 export->closed == RBDMA_CLOSED_FLUSHED) ||
	       rbdma_nl_put_flag(skb, RBDMA_A_FLUSH_FAILED,
				 export->closed == RBDMA_CLOSED_FLUSH_FAILED) ||
	       nla_put_u32(skb, RBDMA_A_CONTENTS, export->contents) ||
	       rbdma_nl_last_writes_put(skb, export) ||
	       rbdma_nl_throttle_put(skb, &export->throttle) ||
	       (export->block_size && nla_put_u32(skb, RBDMA_A_FIXED_BLOCK_SIZE,
						  export->block_size)) ||
	       (export->backing && rbdma_nl_backing_put(skb, export)) ||
	       rbdma_nl_record_put(skb, RBDMA_A_RECORD, export) ||
	       (export->step == RBDMA_CHANGE_STORING &&
		rbdma_nl_record_put(skb, RBDMA_A_PENDING_RECORD, export));
}

int rbdma_nl_export_dump(struct sk_buff *skb, struct netlink_callback *cb)
{
	return rbdma_nl_dump_all(&rbdma_server_family, skb, cb,
				 &rbdma_server_lock, &rbdma_exports,
				 rbdma_nl_export_fill);
}
