// SPDX-License-Identifier: GPL-2.0
#include <unistd.h>

#include "lib/config/state.h"
#include "lib/reconcile/contents.h"
#include "lib/reconcile/server.h"
#include "lib/volume/arrival.h"
#include "lib/volume/claim.h"
#include "lib/volume/dataset.h"
#include "lib/volume/migrate.h"
#include "lib/volume/property.h"
#include "lib/volume/sync.h"
#include "lib/volume/usage.h"
#include "lib/volume/zfs.h"

#define LOCK_POLL_MS 50

static char *lock_name(const char *dataset)
{
	return format("pool-%08x", property_checksum(dataset));
}

bool pool_lock_was_taken(const char *dataset, struct stat *seen)
{
	char *name __autofree = lock_name(dataset);
	char *path __autofree = format(RUN_DIR "/%s.lock", name);

	return file_changed(path, seen);
}

int pool_lock(const char *dataset, uint32_t wait_ms)
{
	char *name __autofree = lock_name(dataset);
	int64_t deadline = now_ms() + wait_ms;
	int lock;

	while ((lock = lock_take(name, !wait_ms)) == -EBUSY) {
		if (driver_of(dataset)->check(dataset))
			return -EIO;
		if (now_ms() >= deadline)
			return fail(EAGAIN, "other work on %s has not ended",
				    dataset);
		if (sleep_ms(LOCK_POLL_MS))
			return -EINTR;
	}
	if (lock >= 0)
		futimens(lock, NULL);
	return lock;
}

void sync_add_problem(struct sync *sync, const char *dataset, int err)
{
	if (!err || sync->problem)
		return;
	error_prefix("%s", dataset);
	error_save(&sync->cause);
	sync->problem = err;
}

int sync_problem(const struct sync *sync)
{
	if (sync->problem)
		error_restore(&sync->cause);
	return sync->problem;
}

static bool has_device(const char *dataset)
{
	char *link __autofree = volume_device(dataset);

	return !access(link, F_OK);
}

static bool is_off(const struct zvol_info *zvol)
{
	return streq(zvol->property, PROPERTY_OFF);
}

/* Whether its property was made for this very zvol, and not for its original. */
static bool describes_itself(const struct zvol_info *zvol,
			     struct property *property)
{
	return !property_parse(property, zvol->property) &&
	       property->guid == zvol->guid;
}

/*
 * Whether the index has a change that the zvol is to get. It has none if the zvol
 * has been given another id meanwhile: the change was to an export that is gone.
 * But an id that comes from server.conf, and was served here, is the later one: an
 * earlier release has drawn it, and has left the property alone.
 */
static bool index_is_ahead(const struct volume *volume,
			   const struct zvol_info *zvol)
{
	struct property own;

	if (!describes_itself(zvol, &own))
		return !is_off(zvol) || volume_unsaved(volume);
	if (!id_equal(&own.id, &volume->id) &&
	    property_checksum(zvol->property) != volume->saved &&
	    (volume->saved || !contents_known(&volume->id)))
		return false;
	return volume_unsaved(volume);
}

/* A slip of the editor in a [pool] section must not hand out any zvol. */
static const struct pool *find_pool(const struct server_config *config,
				    const char *dataset)
{
	for (size_t i = 0; i < config->pool_count; i++)
		if (streq(config->pool[i].dataset, dataset))
			return pool_is_in_force(&config->pool[i]) ?
				       &config->pool[i] :
				       NULL;
	return NULL;
}

static bool admin_exports(const struct server_config *config,
			  const struct zvol_info *zvol)
{
	for (size_t i = 0; i < config->export_count; i++) {
		const struct export_config *each = &config->export[i];

		if (!each->volume &&
		    export_serves(each, zvol->dataset, zvol->guid))
			return true;
	}
	return false;
}

static int check_name_free(const struct index *index, const char *name)
{
	if (config_export(index->config, name) || index_find_name(index, name))
		return fail(EEXIST, "the name %s is taken by another export",
			    name);
	return 0;
}

static bool in_scope(const struct sync *sync, const struct volume *volume)
{
	const char *name = dataset_child(sync->dataset, volume->dataset);

	return name && (!sync->names || words_have(sync->names, name)) &&
	       !claims_have(&sync->busy, name);
}

/* Whether a command is at work on the zvol, which a later sync then has to see. */
static bool is_busy(struct sync *sync, const struct zvol_info *zvol)
{
	bool busy = claims_have(&sync->busy, zvol->name);

	sync->put_off |= busy;
	return busy;
}

/*
 * Step 1 notes which properties are about to be written. Suppose that it did not,
 * that a kill came just after such a write, and that a command then changed the
 * export back. The index would look unchanged, and would follow the zvol.
 */
static int note_saving(struct index *index, void *arg)
{
	struct volume *volume;

	for_each_volume(volume, index) {
		if (!in_scope(arg, volume) || !volume_unsaved(volume))
			continue;
		volume->saving = true;
		volume->found = false;
	}
	return 0;
}

/*
 * "zfs create" makes the zvol first, and sets the properties that it was given
 * afterwards. A zvol that has none may therefore be about to be turned off.
 */
static bool is_too_new(const struct sync *sync, const struct zvol_info *zvol)
{
	for (size_t i = 0; sync->earlier && i < sync->earlier->count; i++)
		if (sync->earlier->zvol[i].guid == zvol->guid)
			return false;
	return sync->earlier;
}

/* Whether the zvol was last seen in another dataset than the one just listed. */
static bool seen_elsewhere(const struct sync *sync, const struct volume *volume)
{
	return volume->parent && volume->parent != sync->listing.guid;
}

/* Whether the export that "export rm" has just removed had this zvol's name. */
static bool export_was_removed(const struct index *index,
			       const struct sync *sync,
			       const struct zvol_info *zvol)
{
	struct volume *volume;

	for_each_volume(volume, index)
		if (!volume->name && streq(volume->dataset, zvol->dataset) &&
		    !seen_elsewhere(sync, volume))
			return true;
	return false;
}

/*
 * Sets *@text if a zvol that the index lacks is to get a property. One that the
 * admin exports is turned off, or else removing that export would hand its data
 * to the pool's hosts. So is a restored one whose old export was removed. One that
 * is still being received has no device yet.
 */
static int describe_arrival(char **text, struct sync *sync,
			    const struct index *index, struct zvol_info *zvol)
{
	char *settings __autofree = NULL;
	const struct pool *pool = find_pool(index->config, sync->dataset);
	struct property own;
	struct id id;
	int err;

	if (!pool || is_off(zvol) || describes_itself(zvol, &own))
		return 0;
	if (sync->listing.off && !sync->wanted)
		return 0;
	if (admin_exports(index->config, zvol) ||
	    (!sync->wanted && export_was_removed(index, sync, zvol))) {
		*text = format(PROPERTY_OFF);
		return 0;
	}
	if (is_too_new(sync, zvol)) {
		sync->put_off = true;
		return 0;
	}
	if (!is_on_ceph(zvol->dataset) && !has_device(zvol->dataset))
		return 0;
	if (!sync->named && arrival_is_private(index->config, zvol)) {
		*text = format(PROPERTY_OFF);
		return 0;
	}
	err = check_name_free(index, zvol->name) ?:
		      arrival_settings(&settings, index->config, pool, zvol);
	if (err)
		return err;
	id_draw(&id);
	*text = property_text(zvol->guid, &id, settings);
	zvol->found = !sync->claims;
	return 0;
}

static int write_property(struct sync *sync, const struct index *index,
			  struct zvol_info *zvol)
{
	char *text __autofree = NULL;
	struct volume *volume =
		index_find_zvol(index, zvol->dataset, zvol->guid);
	int err = 0;

	if (!volume) {
		err = describe_arrival(&text, sync, index, zvol);
	} else if (index_is_ahead(volume, zvol)) {
		volume->guid = zvol->guid;
		text = volume_property(volume);
	}
	if (!text || streq(text, zvol->property))
		return err;
	err = property_store(zvol->dataset, text, sync->timeout_ms);
	if (!err) {
		text_replace(&zvol->property, text);
		zvol->written = true;
	}
	return err;
}

/* Step 2 writes them. So a new export's id is in its pool before a host has it. */
static int write_properties(struct sync *sync)
{
	DECLARE_SERVER_CONFIG(config);
	DECLARE_INDEX(index);
	int err = server_config_load(&config);

	if (err)
		return err;
	index_read(&index, &config);
	for (size_t i = 0; i < sync->listing.count; i++) {
		if (is_busy(sync, &sync->listing.zvol[i]))
			continue;
		err = write_property(sync, &index, &sync->listing.zvol[i]);
		if (err == -EAGAIN || err == -EINTR)
			return err;
		sync_add_problem(sync, sync->listing.zvol[i].dataset, err);
	}
	return 0;
}

/* Step 3 ends the migration of the volumes that were in server.conf. */
static int leave_server_conf(struct index *index, void *arg)
{
	const struct sync *sync = arg;

	migrate_finish(index, sync->dataset, sync->names);
	return 0;
}

/* The record knows of a writer that has yet to return after a restart. */
static int check_no_writer(const struct volume *volume)
{
	struct record record;

	if (state_load_record(&volume->id, &record) && record.count)
		return fail(EBUSY, "%s is mapped on %s", volume->name,
			    record.writer[0].host);
	return 0;
}

static int check_unused(const struct volume *volume)
{
	return check_no_writer(volume) ?: export_check_unmapped(volume->name);
}

static void forget(struct volume *volume)
{
	free(volume->name);
	free(volume->dataset);
	volume->name = NULL;
	volume->dataset = NULL;
}

static void set_saved(struct volume *volume, const char *property)
{
	char *wanted __autofree = volume_property(volume);

	volume->saved = property_checksum(property);
	volume->saving = volume->saving && !streq(wanted, property);
}

static int check_property(const struct index *index,
			  const struct volume *volume,
			  const struct property *own)
{
	const struct volume *other = index_find_id(index, &own->id);
	const struct export_config *export =
		config_export_by_id(index->config, &own->id);
	DECLARE_SETTINGS(parsed);

	if (other && other != volume)
		return fail(EEXIST, "%s has the same id", other->dataset);
	if (!other && export)
		return fail(EEXIST, "export %s has the same id", export->name);
	return settings_parse(&parsed, own->settings);
}

/* The property has passed check_property(), but may be spelt in another way. */
static void take_property(struct volume *volume, const struct property *own)
{
	char *text __autofree = NULL;
	DECLARE_SETTINGS(parsed);

	settings_parse(&parsed, own->settings);
	free(volume->settings);
	volume->settings = settings_text(&parsed);
	volume->id = own->id;
	text = volume_property(volume);
	set_saved(volume, text);
}

static bool means_the_same(const struct volume *volume,
			   const struct property *own)
{
	char *settings __autofree = NULL;
	DECLARE_SETTINGS(parsed);

	settings_parse(&parsed, own->settings);
	settings = settings_text(&parsed);
	return id_equal(&own->id, &volume->id) &&
	       streq(settings, volume->settings);
}

static int add_volume(struct index *index, const struct sync *sync,
		      const struct zvol_info *zvol)
{
	const struct server_config *config = index->config;
	struct volume *volume;
	struct property own;
	size_t count = index->count;
	int err;

	if (!find_pool(config, sync->dataset) ||
	    !describes_itself(zvol, &own) || admin_exports(config, zvol))
		return 0;
	for (size_t i = 0; i < config->export_count; i++)
		count += !config->export[i].volume;
	err = room_check(count, RBDMA_MAX_EXPORTS, "exports") ?:
		      check_name_free(index, zvol->name)      ?:
		      check_property(index, NULL, &own);
	if (err)
		return err;
	volume = index_add(index);
	volume->name = format("%s", zvol->name);
	volume->dataset = format("%s", zvol->dataset);
	volume->guid = zvol->guid;
	volume->parent = sync->listing.guid;
	volume->found = zvol->found;
	take_property(volume, &own);
	return 0;
}

static int follow_property(struct index *index, struct volume *volume,
			   const struct zvol_info *zvol)
{
	bool ahead = zvol->written || index_is_ahead(volume, zvol);
	struct property own;
	int err;

	if (!volume->name && (is_off(zvol) || !ahead)) {
		/* If the zvol has another export by now, the next sync adds it. */
		forget(volume);
	} else if (ahead) {
		set_saved(volume, zvol->property);
	} else if (!describes_itself(zvol, &own)) {
		/* The admin has turned it off with "zfs set". */
		err = check_unused(volume);
		if (err)
			return err;
		forget(volume);
	} else if (volume->saving || !id_equal(&own.id, &volume->id) ||
		   property_checksum(zvol->property) != volume->saved) {
		err = check_property(index, volume, &own);
		/* The reconciler may refuse that, and with it all else in the pool. */
		if (!err && !means_the_same(volume, &own))
			err = check_no_writer(volume);
		if (err)
			return err;
		take_property(volume, &own);
	}
	return 0;
}

/*
 * Returns the volume that has @name, if its zvol has got the name of @volume in
 * exchange. Each would otherwise wait for the other to give up its name.
 */
static struct volume *find_swapped(const struct index *index,
				   const struct volume *volume,
				   const char *name)
{
	struct volume *other = index_find_name(index, name);
	const char *wanted = other ? strrchr(other->dataset, '/') : NULL;

	return wanted && streq(wanted + 1, volume->name) ? other : NULL;
}

/* A host asks for its export by name, so that changes only once it is unmapped. */
static int follow_name(struct index *index, struct volume *volume,
		       const struct zvol_info *zvol)
{
	struct volume *other;
	int err;

	if (!volume->name || streq(volume->name, zvol->name))
		return 0;
	other = find_swapped(index, volume, zvol->name);
	err = other ? check_unused(other) : check_name_free(index, zvol->name);
	if (!err)
		err = check_unused(volume);
	if (err)
		return err;
	if (other)
		text_replace(&other->name, volume->name);
	text_replace(&volume->name, zvol->name);
	return 0;
}

static int follow_zvol(struct index *index, const struct sync *sync,
		       const struct zvol_info *zvol)
{
	struct volume *volume =
		index_find_zvol(index, zvol->dataset, zvol->guid);

	if (!volume)
		return add_volume(index, sync, zvol);
	/* "zpool split", or a copy of the disks, makes two zvols with one guid. */
	if (!dataset_child(sync->dataset, volume->dataset) &&
	    (is_on_ceph(volume->dataset) ? seen_elsewhere(sync, volume) :
					   has_device(volume->dataset)))
		return fail(EEXIST, "%s has the same guid", volume->dataset);
	text_replace(&volume->dataset, zvol->dataset);
	volume->guid = zvol->guid;
	volume->parent = sync->listing.guid;
	return follow_property(index, volume, zvol) ?:
		       follow_name(index, volume, zvol);
}

/* The zvol that has the name of the volume's, whether or not it is the same. */
static const struct zvol_info *find_listed(const struct sync *sync,
					   const struct volume *volume)
{
	for (size_t i = 0; i < sync->listing.count; i++)
		if (streq(sync->listing.zvol[i].dataset, volume->dataset))
			return &sync->listing.zvol[i];
	return NULL;
}

/*
 * An export goes only if its zvol has gone from the very dataset that it was in,
 * and no host uses it. Another pool of the same name, such as a replica, proves
 * nothing. In any doubt the export waits, since the right zvol may come back.
 *
 * It also stays if the admin has stopped it, or if another zvol has taken the name.
 * That is what a restore looks like, and the restored data must not be served with
 * the pool's wider list, or with another block size.
 */
static bool is_gone(const void *arg, const struct volume *volume)
{
	const struct sync *sync = arg;
	const struct zvol_info *zvol;

	if (!in_scope(sync, volume))
		return false;
	zvol = find_listed(sync, volume);
	if (zvol && zvol->guid == volume->guid)
		return false;
	if (!volume->name)
		return !seen_elsewhere(sync, volume);
	if (!volume->held && (volume->stopped || zvol))
		return false;
	return volume->parent == sync->listing.guid && !check_unused(volume);
}

static void mark_read(struct index *index, const char *dataset)
{
	struct words others = {};

	for (size_t i = 0; i < index->unread.count; i++)
		if (!streq(index->unread.word[i], dataset))
			words_add(&others, index->unread.word[i]);
	words_free(&index->unread);
	index->unread = others;
}

/*
 * Step 4 brings what ZFS has into the index. A pool counts as read only once every
 * export that it describes is there, since a host may be waiting for any of them.
 */
static int follow_listing(struct index *index, void *arg)
{
	struct sync *sync = arg;
	bool whole = !sync->names && !sync->has_hidden &&
		     !driver_of(sync->dataset)->check(sync->dataset) &&
		     find_pool(index->config, sync->dataset);
	struct volume *volume;

	for (size_t i = 0; i < sync->listing.count; i++) {
		const struct zvol_info *zvol = &sync->listing.zvol[i];
		bool busy = is_busy(sync, zvol);
		int err = busy ? 0 : follow_zvol(index, sync, zvol);

		sync_add_problem(sync, zvol->dataset, err);
		whole = whole && !busy && !err;
	}
	for_each_volume(volume, index) {
		if (is_gone(sync, volume)) {
			/* It keeps any hold until a listing by name proves that. */
			if (sync->names)
				forget(volume);
		} else if (volume->held && in_scope(sync, volume)) {
			/* The command has no claim, or this is its last sync. */
			migrate_forget_mark(volume->name ?: "");
			volume->held = false;
			volume->stopped = STOPPED_NO;
		}
	}
	if (whole)
		mark_read(index, sync->dataset);
	return 0;
}

static int sync_once(struct sync *sync)
{
	int err = claims_find(&sync->busy, sync->claims ? *sync->claims : -1) ?:
			  index_update(note_saving, sync);

	if (!err)
		err = sync_list(sync) ?: write_properties(sync);
	if (err)
		return err;
	/* A server.conf that is read-only must not hold up the rest. */
	sync_add_problem(sync, sync->dataset,
			 index_update(leave_server_conf, sync));
	err = index_update(follow_listing, sync);
	if (!err && sync->listing.misnamed.count) {
		const char *dataset = sync->listing.misnamed.word[0];

		sync_add_problem(sync, dataset,
				 name_check(strrchr(dataset, '/') + 1));
	}
	return err;
}

/*
 * A zvol that seems to have gone is asked for by name. Its name may have passed
 * to another zvol, which can get its export only in the round after that.
 */
int sync_run(struct sync *sync)
{
	DECLARE_WORDS(gone);
	int err = sync_once(sync);

	if (!err && !sync->names)
		err = index_find_names(&gone, sync->dataset, is_gone, sync);
	if (err || (!gone.count && (!sync->names || sync->problem != -EEXIST)))
		return err;
	for (int round = !!sync->names; !err && round < 2; round++) {
		DECLARE_SYNC(again, .dataset = sync->dataset,
			     .names = sync->names ?: &gone,
			     .timeout_ms = sync->timeout_ms,
			     .claims = sync->claims, .named = sync->named,
			     .keeps_scratch = sync->keeps_scratch,
			     .wanted = sync->wanted, .earlier = sync->earlier);

		err = sync_once(&again);
		sync->problem = again.problem;
		sync->cause = again.cause;
	}
	return err;
}

int sync_pool_now(const char *dataset)
{
	int lock __autoclose = pool_lock(dataset, ZFS_TIMEOUT_MS);
	DECLARE_SYNC(sync, .dataset = dataset, .timeout_ms = ZFS_TIMEOUT_MS);

	return lock < 0 ? lock : sync_run(&sync) ?: sync_problem(&sync);
}

void sync_free(struct sync *sync)
{
	listing_free(&sync->listing);
	lookup_free(&sync->busy);
}
