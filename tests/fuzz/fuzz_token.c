// SPDX-License-Identifier: GPL-2.0
/*
 * Parses each input as a token twice: as it is, and with the right checksum
 * appended, so that the fuzzer gets past the checksum.
 */
#include "harness.h"
#include "lib/config/token.h"

/* A token's addresses go into host.conf, so each has to be valid as a path. */
static void check_endpoint(const struct endpoint *endpoint)
{
	struct path path;

	expect(!path_line_parse(endpoint_text(endpoint).s, &path));
	expect(same(&path.destination, endpoint, sizeof(*endpoint)));
}

static void check(const char *text)
{
	char *path __autofree = format("%s/token", config_dir);
	char *written __autofree = NULL;
	struct token token, again;
	int err = token_parse(text, &token);

	if (err) {
		expect(err == -EBADMSG && *error_text());
		/* An error with a digit in it might be quoting the key. */
		expect(!strpbrk(error_text(), "0123456789"));
		return;
	}
	expect(token_lookalike(text) && !name_check(token.host));
	expect(token.endpoint_count <= RBDMA_MAX_PATHS);
	for (size_t i = 0; i < token.endpoint_count; i++)
		check_endpoint(&token.endpoint[i]);
	written = token_text(&token);
	put_text(path, written);
	expect(!token_read(path, &again));
	expect(same(&token, &again, sizeof(token)));
}

void fuzz_one(const char *data, size_t size)
{
	char *text __autofree = take_text(&data, &size);

	check(text);
	append(&text, "/%08x", checksum(text, strlen(text)));
	check(text);
}

#define HEAD                                                \
	"rbdma1/pve1/11111111-1111-4111-8111-111111111111/" \
	"000102030405060708090a0b0c0d0e0f101112131415161718191a1b1c1d1e1f/"

void fuzz_seeds(void)
{
	char *full __autofree = format(HEAD "::1");

	SEED(HEAD);
	SEED(HEAD "192.0.2.1:7471,[2001:db8::1]:99");
	SEED(HEAD "192.0.2.1:7471/tcp=192.0.2.1:7472");
	SEED(HEAD "192.0.2.1:7471,192.0.2.17:7471/on=nas2,192.0.2.17:7471");
	/* Give the token one address more than it has room for. */
	for (int i = 2; i <= RBDMA_MAX_PATHS + 1; i++)
		append(&full, ",::%x", i);
	seed(full, strlen(full));
}
