// SPDX-License-Identifier: GPL-2.0
#include <time.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/config/server_config.h"
#include "lib/config/state.h"

#define ERROR_FILE RUN_DIR "/records.error"
/* The kernel repeats a request every second, for as long as it fails. */
#define ERROR_SECONDS 3

bool state_load_record(const struct id *export, struct record *record)
{
	struct record copy;
	int copy_err = record_load_copy(export, &copy);
	int err = record_load(export, record);

	if (err == -ENOENT && copy_err == -ENOENT)
		return false;
	if (!err && (copy_err || copy.epoch <= record->epoch)) {
		if (record->lost)
			error_set(
				"no host has been granted or mapped it since");
		return true;
	}
	if (!err)
		error_set("the one in %s is older than its copy in %s",
			  state_dir, config_dir);
	/* The kernel takes the epoch 0 for no record at all. */
	*record = copy_err ? (struct record){ .epoch = 1, .lost = true } : copy;
	if (!record->lost)
		record->known_epoch = record->epoch;
	record->lost = true;
	return true;
}

/*
 * The argument of "rbdmad --dir" is often on a pool. While that is not mounted,
 * a record would go under the mountpoint, and be hidden at the next start.
 */
static int check_mounted(bool records_missing)
{
	char *config __autofree = server_config_path();

	if (!streq(state_dir, config_dir) ||
	    (file_exists(config) && !records_missing))
		return 0;
	return fail(ENOENT, "%s has lost its %s; is it mounted?", state_dir,
		    file_exists(config) ? "writer records" : "server.conf");
}

int state_store_record(const struct id *export, const struct record *record,
		       uint64_t replaced_epoch)
{
	struct record old;
	bool vanished = replaced_epoch && record_load(export, &old) == -ENOENT;
	bool has_copy = record_load_copy(export, &old) != -ENOENT;
	int err = check_mounted(vanished && !has_copy);

	/*
	 * If the last record has gone, a mount may bring it back, and hide the
	 * one that is stored now. Only the copy would show that.
	 */
	if (!err && vanished)
		err = record_store_copy(export, record);
	if (err)
		return err;
	err = record_store(export, record);
	/*
	 * With the copy alone, the next start finds the record lost. That keeps
	 * a fence just as well, if it leaves no writer to wait for a grant.
	 */
	if (err && record->count && !record->lost)
		return err;
	/* One of the two will do, since the config may be read-only. */
	if (record_store_copy(export, record) && err)
		return err;
	unlink(ERROR_FILE);
	return check_mounted(false);
}

int state_copy_records(void)
{
	struct record record, copy;
	DECLARE_WORDS(paths);
	struct id id;
	int err = 0;

	files_find(&paths, "%s/records/*", state_dir);
	for (size_t i = 0; !err && i < paths.count; i++) {
		if (id_parse(strrchr(paths.word[i], '/') + 1, &id) ||
		    record_load(&id, &record))
			continue;
		if (record_load_copy(&id, &copy) || copy.epoch < record.epoch)
			err = record_store_copy(&id, &record);
	}
	if (err)
		error_prefix("a lost writer record may go unnoticed");
	return err;
}

void state_publish_error(void)
{
	struct error cause;

	error_save(&cause);
	file_write(ERROR_FILE, cause.text, 0644);
	error_restore(&cause);
}

int state_recent_error(void)
{
	char *text __autofree = file_line(ERROR_FILE);
	struct stat st;

	if (!text || stat(ERROR_FILE, &st) ||
	    time(NULL) - st.st_mtime > ERROR_SECONDS)
		return 0;
	return fail(EIO, "%s", text);
}
