// SPDX-License-Identifier: GPL-2.0
/* Whether the modules are there, may be loaded, and are of the right version. */
#include <sys/utsname.h>

#include "rbdma/doctor/doctor.h"
#include "lib/base/program.h"

#define SYSEXT_FACTS "/usr/lib/extension-release.d/extension-release.rbdma"
#define KERNEL_PREFIX "/boot/vmlinuz-"

static char *module_field(const char *release, const char *field)
{
	return program_line(ARGV("modinfo", "-k", release, "-F", field,
				 RBDMA_CORE_GENL_NAME));
}

static struct utsname this_kernel(void)
{
	struct utsname kernel;

	uname(&kernel);
	return kernel;
}

static void check_built(struct doctor *doctor, const char *release,
			const char *which)
{
	char *version __autofree = module_field(release, "version");
	char *image __autofree =
		format("/usr/lib/modules/%s/extra/" RBDMA_CORE_GENL_NAME ".ko",
		       release);

	/* The modules of a sysext image are not in depmod's index. */
	if (version ? streq(version, RBDMA_VERSION) : file_exists(image))
		return;
	if (version)
		found_warning(doctor,
			      "the modules for %s, %s, are of version %s",
			      release, which, version);
	else
		found_problem(doctor, "there are no modules for %s, %s",
			      release, which);
	if (file_exists(SYSEXT_FACTS))
		found_fix(
			doctor,
			"Build an image for it, with 'make sysext KVER=%s KDIR=HEADERS'.",
			release);
	else
		found_fix(
			doctor,
			"apt install %s-headers-%s; dkms install rbdma/" RBDMA_VERSION
			" -k %s",
			strstr(release, "-pve") ? "proxmox" : "linux", release,
			release);
}

void check_modules(struct doctor *doctor)
{
	check_built(doctor, this_kernel().release, "which is running");
}

/*
 * Returns the kernel that boots next: the one that Proxmox pins, or else the
 * newest, which boot loaders choose by default.
 */
static char *next_kernel(void)
{
	char *next = file_line("/etc/kernel/next-boot-pin") ?:
			     file_line("/etc/kernel/proxmox-boot-pin");
	const char *newest = "";
	DECLARE_WORDS(images);

	if (next)
		return next;
	files_find(&images, KERNEL_PREFIX "[0-9]*");
	for (size_t i = 0; i < images.count; i++)
		if (strverscmp(images.word[i] + strlen(KERNEL_PREFIX), newest) >
		    0)
			newest = images.word[i] + strlen(KERNEL_PREFIX);
	return format("%s", newest);
}

void check_next_kernel(struct doctor *doctor)
{
	char *next __autofree = NULL;

	if (file_exists(SYSEXT_FACTS) && is_truenas()) {
		check_truenas_boot(doctor, this_kernel().release);
		return;
	}
	next = next_kernel();
	if (*next && !streq(next, this_kernel().release) &&
	    !image_is_kept(next))
		check_built(doctor, next, "which boots next");
}

static bool signatures_enforced(void)
{
	char *enforce __autofree =
		file_line("/sys/module/module/parameters/sig_enforce");
	char *lockdown __autofree = file_line("/sys/kernel/security/lockdown");

	return (enforce && streq(enforce, "Y")) ||
	       (lockdown && !strstr(lockdown, "[none]"));
}

void check_signing(struct doctor *doctor)
{
	char *signer __autofree = NULL;

	if (!signatures_enforced())
		return;
	signer = module_field(this_kernel().release, "signer");
	if (signer && !*signer) {
		found_problem(
			doctor,
			"this kernel loads only signed modules, and rbdma's are not signed");
		found_fix(
			doctor,
			"Install them with DKMS, which signs them; then run 'mokutil --import /var/lib/dkms/mok.pub', and reboot.");
	} else if (!file_exists("/sys/module/" RBDMA_CORE_GENL_NAME)) {
		found_problem(
			doctor,
			"the modules are not loaded, and this kernel may not trust their signer, '%s'",
			signer ?: "?");
		found_fix(
			doctor,
			"Run 'mokutil --import /var/lib/dkms/mok.pub', and reboot.");
	}
}

static void check_peers(struct doctor *doctor, const struct replies *peers,
			int type)
{
	for (size_t i = 0; i < peers->count; i++) {
		const char *version =
			get_string(&peers->item[i], RBDMA_A_PEER_VERSION);
		const char *name = get_string(&peers->item[i], type);
		int order = strverscmp(version, RBDMA_VERSION);

		if (!*version || !order)
			continue;
		found_warning(
			doctor,
			"%s runs version %s, and this machine has " RBDMA_VERSION
			"; they work together",
			name, version);
		found_fix(
			doctor,
			"Upgrade the packages on %s, and then reboot it or run 'rbdma unload && rbdma apply'.",
			order < 0 ? name : "this machine");
	}
}

void check_versions(struct doctor *doctor)
{
	char *loaded __autofree =
		file_line("/sys/module/" RBDMA_CORE_GENL_NAME "/version");

	if (loaded && !streq(loaded, RBDMA_VERSION)) {
		found_warning(
			doctor,
			"the loaded modules are of version %s, and the programs of " RBDMA_VERSION,
			loaded);
		found_fix(doctor, "rbdma unload && rbdma apply");
	}
	check_peers(doctor, &doctor->server.hosts, RBDMA_A_HOST);
	check_peers(doctor, &doctor->host.servers, RBDMA_A_SERVER);
}
