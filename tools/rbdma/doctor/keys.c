// SPDX-License-Identifier: GPL-2.0
/* Whether the stored keys and tokens are usable and secret. */
#include "rbdma/doctor/doctor.h"
#include "lib/config/keys.h"

static void check_secret(struct doctor *doctor, const char *path)
{
	struct stat file;

	if (stat(path, &file) || !(file.st_mode & 0077))
		return;
	found_problem(doctor, "others than its owner have access to %s", path);
	found_fix(
		doctor,
		"chmod 600 %s, and give the host a new key with 'rbdma host rekey'",
		path);
}

static void check_host_key(struct doctor *doctor, const char *name)
{
	char *fix __autofree = format("rbdma host rekey %s --force", name);
	char *path __autofree = host_key_path(name, KEY_PRESENT);
	char *old __autofree = host_key_path(name, KEY_OLD);
	struct key key;

	check_secret(doctor, path);
	check_secret(doctor, old);
	if (host_key_load(name, KEY_PRESENT, &key)) {
		found_error(doctor, fix);
	} else if (has(replies_find(&doctor->server.hosts, RBDMA_A_HOST, name),
		       RBDMA_A_REKEYING)) {
		found_warning(
			doctor,
			"%s has yet to use its new key, so the old one still works",
			name);
		found_fix(
			doctor,
			"Pass the output of 'rbdma host token %s' to 'rbdma server set SERVER --token-file -' there.",
			name);
	}
}

static void check_token(struct doctor *doctor, const char *name)
{
	char *fix __autofree =
		format("rbdma server set %s --token-file FILE", name);
	char *path __autofree = server_token_path(name);
	struct token token;

	check_secret(doctor, path);
	if (server_token_load(name, &token))
		found_error(doctor, fix);
}

void check_keys(struct doctor *doctor)
{
	for (size_t i = 0; i < doctor->server.config.host_count; i++)
		check_host_key(doctor, doctor->server.config.host[i].name);
	for (size_t i = 0; i < doctor->host.config.server_count; i++)
		check_token(doctor, doctor->host.config.server[i].name);
}
