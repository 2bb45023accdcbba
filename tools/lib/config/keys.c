// SPDX-License-Identifier: GPL-2.0
#include "lib/config/keys.h"
#include "lib/base/file.h"

char *host_key_path(const char *host, enum key_age age)
{
	return format("%s/hosts/%s.%s", config_dir, host,
		      age == KEY_OLD ? "old-key" : "key");
}

bool host_key_exists(const char *host, enum key_age age)
{
	char *path __autofree = host_key_path(host, age);

	return file_exists(path);
}

int host_key_load(const char *host, enum key_age age, struct key *key)
{
	char *path __autofree = host_key_path(host, age);
	char *text __autofree = NULL;
	int err = file_read_word(path, &text);

	if (err)
		return err;
	err = key_parse(text, key);
	if (err)
		error_prefix("%s", path);
	return err;
}

int host_key_store(const char *host, enum key_age age, const struct key *key)
{
	char *text __autofree = format("%s\n", key_text(key).s);
	char *path __autofree = host_key_path(host, age);

	return file_write(path, text, 0600);
}

int host_key_draw(const char *host)
{
	struct key key;

	random_fill(&key, sizeof(key));
	return host_key_store(host, KEY_PRESENT, &key);
}

int host_key_remove(const char *host, enum key_age age)
{
	char *path __autofree = host_key_path(host, age);

	return file_remove(path);
}

int host_key_forget(const char *host)
{
	return host_key_remove(host, KEY_OLD) ?:
		       host_key_remove(host, KEY_PRESENT);
}
