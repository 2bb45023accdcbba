// SPDX-License-Identifier: GPL-2.0
#include <dlfcn.h>
#include <libkmod.h>

#include "lib/base/module.h"
#include "lib/base/util.h"

/*
 * libkmod brings libcrypto and two decompressors with it. Linking those would
 * slow every command down, for a job that is done once after boot.
 */
#define LIBKMOD "libkmod.so.2"

/*
 * libkmod's result if a module's "install" command fails. That command has
 * printed the real cause.
 */
#define INSTALL_FAILED 1

static int probe(void *library, const char *name)
{
	struct kmod_ctx *ctx = must(DLSYM(library, kmod_new)(NULL, NULL));
	struct kmod_module *module;
	int err = DLSYM(library, kmod_module_new_from_name)(ctx, name, &module);

	if (!err) {
		err = DLSYM(library, kmod_module_probe_insert_module)(
			module, 0, NULL, NULL, NULL, NULL);
		if (err &&
		    DLSYM(library, kmod_module_get_install_commands)(module))
			err = INSTALL_FAILED;
		DLSYM(library, kmod_module_unref)(module);
	}
	DLSYM(library, kmod_unref)(ctx);
	return err;
}

int module_load(const char *name)
{
	void *library = dlopen(LIBKMOD, RTLD_LAZY);
	int err;

	if (!library)
		return fail(ENOPKG, "cannot load module %s: %s", name,
			    dlerror());
	err = probe(library, name);
	if (!err)
		return 0;
	error_set("cannot load module %s: %s", name,
		  err == INSTALL_FAILED ? "its install command failed" :
					  strerror(-err));
	if (err == INSTALL_FAILED)
		error_hint(
			"See dmesg. A sysext image serves only the kernel that it was built for.");
	else if (err == -EKEYREJECTED || err == -ENOKEY)
		error_hint("Secure Boot wants it signed with an enrolled key.");
	else
		error_hint(
			"Check that it is built for this kernel ('dkms status'), and see dmesg.");
	return -ENOPKG;
}
