// SPDX-License-Identifier: GPL-2.0
#include <fnmatch.h>
#include <time.h>
#include <unistd.h>

#include "lib/base/rbd.h"

#define NODE_PREFIX "/dev/rbd"
/* So many failures, each within that time of the last, are no passing matter. */
#define LASTING_FAILURES 3
#define FAILURE_SECONDS 60

static char *file_for(const char *dir, const char *image)
{
	char *name __autofree = format("%s", image + strlen(CEPH_SCHEME));

	for (char *c = name; (c = strchr(c, '/'));)
		*c = '+';
	return format(RBD_DIR "/%s/%s", dir, name);
}

char *rbd_link(const char *image)
{
	return file_for("links", image);
}

void rbd_explain_absence(const char *image)
{
	char *path __autofree = file_for("errors", image);
	char *complaint __autofree = file_line("%s", path);

	error_set("%s is not mapped: %s", image,
		  complaint ?: "rbdmad has yet to do that; see its log");
}

static uintmax_t recent_failures(const char *path)
{
	struct stat file;

	if (stat(path, &file) || time(NULL) - file.st_mtime > FAILURE_SECONDS)
		return 0;
	return file_number("%s", path);
}

void rbd_note_failure(const char *image)
{
	char *path __autofree = file_for("failures", image);
	char *link __autofree = rbd_link(image);

	if (!unlink(link))
		file_write(path, number_text(recent_failures(path) + 1).s,
			   0644);
}

int rbd_check_failures(const char *image)
{
	char *path __autofree = file_for("failures", image);

	if (recent_failures(path) < LASTING_FAILURES)
		return 0;
	return fail(
		EIO,
		"%s keeps returning I/O errors, so I/O waits; see 'dmesg', 'ceph health detail' and 'rbd status'",
		image);
}

bool rbd_is_ours(const char *node)
{
	char *info __autofree = NULL;
	DECLARE_WORDS(options);

	if (fnmatch(NODE_PREFIX "[0-9]*", node, 0))
		return false;
	info = file_line("/sys/bus/rbd/devices/%lu/config_info",
			 strtoul(node + strlen(NODE_PREFIX), NULL, 10));
	words_split(&options, info, " ,");
	return words_have(&options, "name=rbdma") &&
	       words_have(&options, "noshare");
}

const char *rbd_image_id(const char *identity)
{
	if (fnmatch(RBD_IDENTITY "+([!:]):+([0-9]):+([0-9a-f])", identity,
		    FNM_EXTMATCH))
		return "";
	return strrchr(identity, ':') + 1;
}

uint64_t rbd_guid(const char *identity)
{
	return strtoull(rbd_image_id(identity), NULL, 16);
}
