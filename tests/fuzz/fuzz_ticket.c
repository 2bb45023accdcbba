// SPDX-License-Identifier: GPL-2.0
/* A ticket is stored whole, in secret files, or not at all. */
#include <unistd.h>

#include "harness.h"
#include "lib/volume/ticket.h"

#define BEGIN "-----BEGIN OPENSSH PRIVATE KEY-----"
#define END "-----END OPENSSH PRIVATE KEY-----"

/* Returns NULL if it was not stored. */
static char *take_part(const char *part)
{
	char *path __autofree = ticket_path("nas", part);
	struct stat file;
	char *text;

	if (stat(path, &file))
		return NULL;
	expect((file.st_mode & 0777) == 0600);
	expect(!file_read(path, &text) && !unlink(path));
	return text;
}

static bool store(const char *data, size_t size, char **hosts, char **key)
{
	char *path __autofree = format("%s/ticket", config_dir);
	int err;

	put_file(path, data, size);
	err = ticket_store("nas", path);
	expect(!err || (err == -EBADMSG && !strstr(error_text(), "-----")));
	*hosts = take_part("hosts");
	*key = take_part("key");
	expect(err ? !*hosts && !*key : *hosts && *key);
	return !err;
}

void fuzz_one(const char *data, size_t size)
{
	char *hosts_again __autofree = NULL;
	char *key_again __autofree = NULL;
	char *joined __autofree = NULL;
	char *hosts __autofree = NULL;
	char *key __autofree = NULL;
	DECLARE_WORDS(lines);

	if (!store(data, size, &hosts, &key))
		return;
	/* ssh is to trust these keys for the server, and for nothing else. */
	words_split(&lines, hosts, "\n");
	for (size_t i = 0; i < lines.count; i++)
		expect(starts_with(lines.word[i], SSH_ALIAS " "));
	/* It refuses a key that has carriage returns, or lacks a last newline. */
	expect(starts_with(key, BEGIN) && strstr(key, END));
	expect(!strchr(key, '\r') && key[strlen(key) - 1] == '\n');

	joined = format("%s%s", hosts, key);
	expect(store(joined, strlen(joined), &hosts_again, &key_again));
	expect(streq(hosts, hosts_again) && streq(key, key_again));
}

void fuzz_seeds(void)
{
	SEED(SSH_ALIAS " ssh-ed25519 AA\n" BEGIN "\nBB\n" END "\n");
	SEED("\xef\xbb\xbf " BEGIN " \r\n\tBB\r\n" END "\r\n\r\n" SSH_ALIAS
	     " ssh-rsa AA\r\n" SSH_ALIAS "\xc2\xa0ssh-ed25519 CC");
	/* The server's key is cut off. */
	SEED(SSH_ALIAS " \r\n" BEGIN "\nBB\n" END "\n");
}
