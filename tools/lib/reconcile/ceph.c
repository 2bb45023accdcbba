// SPDX-License-Identifier: GPL-2.0
#include <sys/file.h>
#include <unistd.h>

#include "lib/base/identity.h"
#include "lib/base/program.h"
#include "lib/base/rbd.h"
#include "lib/base/status.h"
#include "lib/config/term.h"
#include "lib/reconcile/ceph.h"
#include "lib/reconcile/contents.h"

/* The kernel waits for ever to map or unmap an image that Ceph cannot reach. */
#define MAP_MS 120000
#define MAP_MS_EACH 2000

/* While a command holds this lock, rbdma-ceph unmaps nothing as unused. */
static int hold = -1;

static int begin_command(struct words *words)
{
	DECLARE_SERVER_CONFIG(config);
	DECLARE_TERM(term);
	int err = server_config_load(&config) ?: term_load(&term, state_dir);

	words_split(words, "rbdma-ceph serve", " ");
	words_add(words, id_text(&config.id).s);
	words_add(words, number_text(term.number).s);
	return err;
}

static int take_complaint(const struct program *ceph)
{
	DECLARE_WORDS(lines);

	words_split(&lines, ceph->errors, "\n");
	if (lines.count < 1 || lines.count > 2)
		return program_check(ceph, "rbdma-ceph");
	error_set("%s", lines.word[0]);
	if (lines.count == 2)
		error_hint("%s", lines.word[1]);
	return exit_status_error(ceph->status);
}

int ceph_run(struct words *lines, const char *const argv[], uint32_t timeout_ms)
{
	DECLARE_PROGRAM(ceph);
	DECLARE_WORDS(words);
	int err = begin_command(&words);

	while (*argv)
		words_add(&words, *argv++);
	ceph.timeout_ms = timeout_ms;
	if (!err)
		err = program_run(&ceph, words_argv(&words));
	if (err == -EAGAIN) {
		error_set("Ceph has not answered in %u s", timeout_ms / 1000);
		error_hint("See 'ceph status'.");
	}
	if (err || ceph.status)
		return err ?: take_complaint(&ceph);
	if (lines)
		words_split(lines, ceph.output, "\n");
	return 0;
}

static int run_on_images(const char *verb, const struct words *images,
			 size_t count)
{
	DECLARE_WORDS(argv);

	words_add(&argv, verb);
	for (size_t i = 0; i < images->count; i++)
		words_add(&argv, images->word[i]);
	return ceph_run(NULL, words_argv(&argv), MAP_MS + MAP_MS_EACH * count);
}

/* An export that has never had its device may have been added to the file by hand. */
void ceph_want(struct words *wanted, const struct export_config *export)
{
	char *identity __autofree = export_identity(export);

	words_addf(wanted, "%s=%s", export->device,
		   *identity || export->volume ? rbd_image_id(identity) :
						 "claim");
}

int ceph_map(const struct words *wanted)
{
	return wanted->count ? run_on_images("map", wanted, wanted->count) : 0;
}

static int take_hold(void)
{
	if (hold < 0)
		hold = lock_open(RBD_DIR ".lock");
	if (hold < 0)
		return hold;
	return flock(hold, LOCK_SH) ?
		       fail_errno("cannot lock " RBD_DIR ".lock") :
		       0;
}

/* Ceph's records name the server by its id. */
static int check_is_server(void)
{
	DECLARE_SERVER_CONFIG(config);
	int err = dirs_check_present() ?: server_config_load(&config);

	if (err || config.has_id)
		return err;
	error_set("this machine is no server yet");
	error_hint("Begin with 'rbdma listen add'.");
	return -ENOENT;
}

int ceph_claim_image(const char *image)
{
	DECLARE_WORDS(wanted);

	words_addf(&wanted, "%s=claim", image);
	return ceph_image_check(image)	 ?:
		       check_is_server() ?:
		       take_hold()	 ?:
					   ceph_map(&wanted);
}

int ceph_map_volume(const char *image, uint64_t guid)
{
	char *identity __autofree = NULL;
	DECLARE_WORDS(wanted);
	int err = take_hold();

	identity = rbd_identity(device_number_at(image));
	if (err || (identity && rbd_guid(identity) == guid))
		return err;
	words_addf(&wanted, "%s=", image);
	return ceph_map(&wanted);
}

int ceph_map_exports(const char *name)
{
	DECLARE_SERVER_CONFIG(config);
	DECLARE_WORDS(wanted);

	/* The change itself reports a mistake in the config. */
	if (server_config_load(&config) || !config.has_id)
		return 0;
	for (size_t i = 0; i < config.export_count; i++)
		if ((!name || streq(name, config.export[i].name)) &&
		    is_on_ceph(config.export[i].device) &&
		    !device_number_at(config.export[i].device))
			ceph_want(&wanted, &config.export[i]);
	return wanted.count ? take_hold() ?: ceph_map(&wanted) : 0;
}

static int find_used(struct words *images)
{
	DECLARE_REPLIES(exports);
	DECLARE_NETLINK(nl);
	int err = netlink_open_if_loaded(&nl, RBDMA_SERVER_GENL_NAME) ?:
			  netlink_dump(&nl, RBDMA_SERVER_CMD_EXPORT_GET,
				       &exports);

	for (size_t i = 0; i < exports.count; i++) {
		const char *path =
			get_string(&exports.item[i], RBDMA_A_DEVICE_PATH);

		if (is_on_ceph(path))
			words_add(images, path);
	}
	return err;
}

/* A kill of rbdma-ceph may have left a device that has no link. */
static bool any_is_unused(const struct words *used, const struct words *nodes)
{
	size_t devices = 0, needed = 0;
	DECLARE_WORDS(states);
	DECLARE_WORDS(links);

	files_find(&links, RBD_DIR "/links/*");
	files_find(&states, RBD_DIR "/state/*");
	for (size_t i = 0; i < nodes->count; i++)
		devices += !strchr(nodes->word[i], 'p') &&
			   rbd_is_ours(nodes->word[i]);
	for (size_t i = 0; i < used->count; i++)
		needed += !!device_number_at(used->word[i]);
	return links.count > needed || devices > needed + states.count;
}

int ceph_unmap_unused(void)
{
	DECLARE_WORDS(nodes);
	DECLARE_WORDS(used);
	int err;

	close_fd(&hold);
	if (!file_exists(RBD_DIR))
		return 0;
	err = find_used(&used);
	files_find(&nodes, "/dev/rbd[0-9]*");
	if (err || !any_is_unused(&used, &nodes))
		return err;
	return run_on_images("unmap-others", &used, nodes.count);
}

void ceph_end_command(void)
{
	struct error cause;

	error_save(&cause);
	if (ceph_unmap_unused())
		note("an RBD image stays mapped for now: %s", error_text());
	error_restore(&cause);
}

/* The links go in any case, since another gateway may be the next to have the images. */
int ceph_unmap_all(void)
{
	DECLARE_WORDS(links);

	files_find(&links, RBD_DIR "/links/*");
	for (size_t i = 0; i < links.count; i++)
		unlink(links.word[i]);
	return ceph_unmap_unused();
}
