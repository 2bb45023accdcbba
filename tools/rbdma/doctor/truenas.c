// SPDX-License-Identifier: GPL-2.0
/*
 * Whether rbdma-start has an image for what TrueNAS boots next. That script
 * keeps each image as images/KERNEL/RELEASE.raw, in the directory that it gives
 * to rbdmad.
 */
#include <dirent.h>

#include "rbdma/doctor/doctor.h"
#include "lib/base/program.h"

#define MENU_SCRIPT "/etc/grub.d/10_truenas_linux"
#define MENU "/boot/grub/grub.cfg"
#define DOWNLOADED_UPDATE "/var/db/system/update/update.sqsh"
#define KERNEL_PREFIX "/vmlinuz-"
#define SIGNED_SUFFIX ".efi.signed"
#define PRODUCTION "-production+truenas"
#define DEBUG "-debug+truenas"

bool is_truenas(void)
{
	return file_exists(MENU_SCRIPT);
}

bool image_is_kept(const char *kernel)
{
	char *path __autofree = format("%s/images/%s", host_config_dir, kernel);
	DIR *dir = opendir(path);
	struct dirent *entry;
	bool found = false;

	if (!dir)
		return false;
	while (!found && (entry = readdir(dir)))
		found = ends_with(entry->d_name, ".raw");
	closedir(dir);
	return found;
}

static bool image_is_kept_for(const char *kernel, const char *release)
{
	char *path __autofree =
		format("%s/images/%s/%s.raw", host_config_dir, kernel, release);

	return file_exists(path);
}

static void cut_suffix(char *text, const char *suffix)
{
	if (ends_with(text, suffix))
		text[strlen(text) - strlen(suffix)] = '\0';
}

/*
 * Each boot environment has its own /boot, so ours says nothing about the next
 * boot. They share GRUB's menu, whose first entry is the activated environment,
 * with its debug kernel if that is switched on.
 */
static int read_next_kernel(char **kernel)
{
	char *menu __autofree = NULL;
	DECLARE_WORDS(lines);
	int err = file_read(MENU, &menu);

	if (err)
		return err;
	words_split(&lines, menu, "\n");
	for (size_t i = 0; i < lines.count; i++) {
		DECLARE_WORDS(words);
		const char *file;

		words_split(&words, lines.word[i], " \t");
		if (words.count < 2 || !streq(words.word[0], "linux"))
			continue;
		file = strstr(words.word[1], KERNEL_PREFIX);
		if (!file)
			break;
		*kernel = format("%s", file + strlen(KERNEL_PREFIX));
		cut_suffix(*kernel, SIGNED_SUFFIX);
		return 0;
	}
	return fail(EINVAL, MENU " does not begin with a Linux kernel");
}

static void suggest_build(struct doctor *doctor, const char *kernel,
			  const char *update)
{
	found_fix(
		doctor,
		"Run 'make truenas UPDATE=FILE%s' with %s. Copy rbdma.raw and rbdma-start to %s, and run rbdma-start.",
		ends_with(kernel, DEBUG) ? " FLAVOR=debug" : "", update,
		host_config_dir);
}

static int read_manifest(struct json_object **manifest)
{
	DECLARE_PROGRAM(program);
	int err =
		program_run(&program, ARGV("unsquashfs", "-cat",
					   DOWNLOADED_UPDATE, "manifest.json"));

	if (!err)
		err = program_check(&program, "unsquashfs");
	if (err)
		return err;
	*manifest = json_tokener_parse(program.output);
	if (!*row_text(*manifest, "version") ||
	    !ends_with(row_text(*manifest, "kernel_version"), PRODUCTION))
		return fail(EINVAL, "its manifest names no release and kernel");
	return 0;
}

/*
 * TrueNAS can install an update and reboot in one step, so the time to warn is
 * while the update has only been downloaded.
 */
static void check_download(struct doctor *doctor, bool debug)
{
	struct json_object *manifest __cleanup(json_free) = NULL;
	char *kernel __autofree = NULL;
	const char *release;

	if (!file_exists(DOWNLOADED_UPDATE))
		return;
	if (read_manifest(&manifest)) {
		found_warning(doctor, "cannot read " DOWNLOADED_UPDATE ": %s",
			      error_text());
		found_fix(
			doctor,
			"Let TrueNAS finish downloading the update, and run 'rbdma doctor' again before you install it.");
		return;
	}
	release = row_text(manifest, "version");
	kernel = format("%s", row_text(manifest, "kernel_version"));
	cut_suffix(kernel, PRODUCTION);
	append(&kernel, "%s", debug ? DEBUG : PRODUCTION);
	if (image_is_kept_for(kernel, release) ||
	    image_is_kept_for(kernel, "any"))
		return;
	found_warning(
		doctor,
		"TrueNAS %s has been downloaded, and there is no image for it (Linux %s)",
		release, kernel);
	suggest_build(doctor, kernel, "a copy of " DOWNLOADED_UPDATE);
}

void check_truenas_boot(struct doctor *doctor, const char *running)
{
	char *next __autofree = NULL;

	if (read_next_kernel(&next)) {
		found_warning(doctor, "cannot tell which kernel boots next: %s",
			      error_text());
		found_fix(
			doctor,
			"Activate a boot environment in TrueNAS, which writes the boot menu again.");
	} else if (image_is_kept(next)) {
		doctor->summary = format("there is an image for %s", next);
	} else if (streq(next, running)) {
		/* The next boot still works if rbdma.raw has not changed. */
		found_warning(
			doctor,
			"no copy of the running image is kept in %s/images",
			host_config_dir);
		found_fix(doctor,
			  "Copy this version's rbdma-start to %s, and run it.",
			  host_config_dir);
	} else {
		found_problem(
			doctor,
			"there is no image for %s, which boots next; the hosts' I/O would wait",
			next);
		suggest_build(doctor, next, "the update file of that release");
	}
	check_download(doctor, ends_with(next ?: running, DEBUG));
}
