// SPDX-License-Identifier: GPL-2.0
#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <strings.h>
#include <uuid/uuid.h>
#include <zlib.h>

#include "lib/base/value.h"

/* Each is 1024 times the one before. */
static const char *const suffixes[] = { "", "K", "M", "G", "T" };

#define SIZE_SUFFIXES (sizeof(suffixes) / sizeof(*suffixes))
#define RATE_SUFFIXES (SIZE_SUFFIXES - 1)
#define DIGITS "0123456789"
#define MAX_DIGITS 64

static bool made_of(const char *text, const char *signs)
{
	bool valid = isalnum((unsigned char)*text);

	for (; valid && *text; text++)
		valid = isalnum((unsigned char)*text) || strchr(signs, *text);
	return valid;
}

int name_check(const char *name)
{
	if (made_of(name, "._-") && strlen(name) < RBDMA_NAME_SIZE)
		return 0;
	/* Cut short, in case it is a token that was pasted in a wrong place. */
	error_set("'%.40s' is not a valid name", name);
	error_hint(
		"Use up to %d letters, digits and \"._-\", and start with a letter or a digit.",
		RBDMA_NAME_SIZE - 1);
	return -EINVAL;
}

int room_check(size_t count, size_t most, const char *what)
{
	return count < most ? 0 : fail(ERANGE, "at most %zu %s", most, what);
}

int dataset_check(const char *name)
{
	if (!made_of(name, "._-:/") || strstr(name, "//") ||
	    name[strlen(name) - 1] == '/')
		return fail(
			EINVAL,
			"'%.80s' is not the name of a dataset, such as tank/vms",
			name);
	return 0;
}

int volume_group_check(const char *path)
{
	if (dataset_is_lvm(path) && made_of(path + strlen(LVM_DIR), "._-") &&
	    !streq(path, "/dev/mapper") && !streq(path, "/dev/zvol"))
		return 0;
	return fail(EINVAL,
		    "'%.80s' is not an LVM volume group, such as /dev/vg0",
		    path);
}

/* Returns how many names follow the scheme, or 0 if one of them is not valid. */
static size_t count_ceph_names(const char *text)
{
	char *copy __autofree = format("%s", text + strlen(CEPH_SCHEME));
	char *rest = copy;
	size_t count = 0;

	for (; rest; count++) {
		const char *name = strsep(&rest, "/");

		if (!made_of(name, "._-") || strlen(name) >= RBDMA_NAME_SIZE)
			return 0;
	}
	return count;
}

int ceph_pool_check(const char *name)
{
	size_t count = count_ceph_names(name);

	if (count == 1 || count == 2)
		return 0;
	return fail(EINVAL,
		    "'%.80s' is not a pool of Ceph, such as " CEPH_SCHEME "vms",
		    name);
}

int ceph_image_check(const char *name)
{
	size_t count = count_ceph_names(name);

	if (count == 2 || count == 3)
		return 0;
	return fail(EINVAL,
		    "'%.80s' is not an RBD image, such as " CEPH_SCHEME
		    "vms/disk1",
		    name);
}

int disk_name_parse(const char *text, struct disk_name *name)
{
	char *server __autofree = format("%s", text);
	char *slash = strchr(server, '/');
	int err;

	if (!slash || slash == server)
		return fail(EINVAL, "'%s' is not SERVER/EXPORT", text);
	*slash = '\0';
	err = name_check(server) ?: name_check(slash + 1);
	if (err)
		return err;
	snprintf(name->server, sizeof(name->server), "%s", server);
	snprintf(name->export, sizeof(name->export), "%s", slash + 1);
	return 0;
}

struct text disk_name_text(const struct disk_name *name)
{
	struct text text;

	sprintf(text.s, "%s/%s", name->server, name->export);
	return text;
}

int number_parse(const char *text, uint32_t max, uint32_t *number)
{
	char *end;
	unsigned long long value = strtoull(text, &end, 10);

	if (!isdigit((unsigned char)*text) || *end || value > max)
		return fail(EINVAL, "'%s' is not a whole number from 0 to %u",
			    text, max);
	*number = value;
	return 0;
}

struct text number_text(uint64_t number)
{
	struct text text;

	sprintf(text.s, "%" PRIu64, number);
	return text;
}

const char *bool_text(bool value)
{
	return value ? "yes" : "no";
}

int bool_parse(const char *text, bool *value)
{
	static const char *const names[] = { "no",  "yes", "false", "true",
					     "off", "on",  "0",	    "1",
					     "n",   "y" };

	for (size_t i = 0; i < sizeof(names) / sizeof(*names); i++) {
		if (!strcasecmp(text, names[i])) {
			*value = i % 2;
			return 0;
		}
	}
	return fail(EINVAL, "'%s' is neither yes nor no", text);
}

/* A number with no sign, which may have a fraction, and what follows it. */
struct quantity {
	uint64_t whole;
	double fraction;
	bool has_point;
	const char *unit;
};

static bool quantity_parse(const char *text, struct quantity *quantity)
{
	const char *end = text + strspn(text, DIGITS);
	double place = 1;

	*quantity = (struct quantity){ .whole = strtoull(text, NULL, 10) };
	if (*end == '.' && isdigit((unsigned char)end[1])) {
		for (end++; isdigit((unsigned char)*end); end++) {
			quantity->fraction =
				10 * quantity->fraction + *end - '0';
			place *= 10;
		}
		quantity->fraction /= place;
		quantity->has_point = true;
	}
	quantity->unit = end + strspn(end, " ");
	return end > text && end - text <= MAX_DIGITS;
}

/* Rounds up. Returns -ERANGE or -EINVAL, and leaves the message to the caller. */
static int quantity_scale(const struct quantity *quantity, uint64_t factor,
			  uint64_t max, uint64_t *value)
{
	double exact = quantity->fraction * (double)factor;
	/* The margin keeps the error of a double from adding a whole unit. */
	uint64_t part = (uint64_t)(exact + 0.999);

	/* "1.000" is a thousand in half of the world. */
	if (factor == 1 && quantity->has_point)
		return -EINVAL;
	/* This also catches what strtoull() has clamped. */
	if (part > max || quantity->whole > (max - part) / factor)
		return -ERANGE;
	*value = quantity->whole * factor + part;
	return 0;
}

/* G, GB and GiB are all a power of 1024, as they are to ZFS. */
static int bytes_parse(const char *text, size_t suffix_count, uint64_t max,
		       uint64_t *bytes)
{
	struct quantity quantity;

	if (!quantity_parse(text, &quantity))
		return -EINVAL;
	for (size_t i = 0; i < suffix_count; i++) {
		size_t length = strlen(suffixes[i]);
		const char *rest = quantity.unit + length;

		if (strncasecmp(quantity.unit, suffixes[i], length))
			continue;
		if (!*rest || !strcasecmp(rest, "B") ||
		    (i && (!strcasecmp(rest, "iB") || !strcasecmp(rest, "i"))))
			return quantity_scale(&quantity, UINT64_C(1) << 10 * i,
					      max, bytes);
	}
	return -EINVAL;
}

struct unit_word {
	const char *word;
	uint32_t factor;
};

/* @units ends with an empty entry. Returns whether @text is valid. */
static bool units_parse(const char *text, const struct unit_word *units,
			uint32_t max, uint32_t *number)
{
	struct quantity quantity;
	uint64_t value;

	if (!quantity_parse(text, &quantity))
		return false;
	while (units->word && strcasecmp(quantity.unit, units->word))
		units++;
	if (!units->word ||
	    quantity_scale(&quantity, units->factor, max, &value))
		return false;
	*number = value;
	return true;
}

int seconds_parse(const char *text, uint32_t max, uint32_t *seconds)
{
	static const struct unit_word units[] = {
		{ "", 1 },     { "s", 1 },    { "sec", 1 }, { "m", 60 },
		{ "min", 60 }, { "h", 3600 }, {},
	};

	if (units_parse(text, units, max, seconds))
		return 0;
	return fail(
		EINVAL,
		"'%s' is not a time of 0 to %u whole seconds, such as 90, 30s, 5m or 1h",
		text, max);
}

/*
 * Takes hexadecimal too, which is how switches often write a type of service.
 */
int tos_parse(const char *text, uint32_t *tos)
{
	char *end;
	unsigned long value = strtoul(text, &end, 16);

	if (strncasecmp(text, "0x", 2) || *end || value > UINT8_MAX)
		return number_parse(text, UINT8_MAX, tos);
	*tos = value;
	return 0;
}

int block_size_parse(const char *text, uint32_t *size)
{
	uint64_t bytes;

	if (!strcasecmp(text, "auto")) {
		*size = 0;
		return 0;
	}
	if (bytes_parse(text, SIZE_SUFFIXES, 4096, &bytes) || bytes < 512 ||
	    (bytes & (bytes - 1)))
		return fail(
			EINVAL,
			"block size '%s' is not 512, 1024, 2048, 4096 or auto",
			text);
	*size = bytes;
	return 0;
}

struct text block_size_text(uint32_t size)
{
	return size ? number_text(size) : (struct text){ "auto" };
}

struct text iops_text(uint32_t iops)
{
	return iops ? number_text(iops) : (struct text){ "none" };
}

static bool is_no_limit(const char *text)
{
	return !strcasecmp(text, "none") || !strcasecmp(text, "unlimited");
}

int iops_parse(const char *text, uint32_t *iops)
{
	static const struct unit_word units[] = { { "", 1 },
						  { "k", 1000 },
						  {} };

	if (units_parse(is_no_limit(text) ? "0" : text, units, UINT32_MAX,
			iops))
		return 0;
	return fail(EINVAL, "iops '%s' is not a whole number up to %u, or none",
		    text, UINT32_MAX);
}

int size_parse(const char *text, uint64_t *size)
{
	if (!bytes_parse(text, SIZE_SUFFIXES, MAX_VOLUME_SIZE, size) && *size)
		return 0;
	error_set("'%s' is not a size", text);
	error_hint("Write it as 512M, 32G, 32GiB or 1.5T, up to 1024T.");
	return -EINVAL;
}

int bandwidth_parse(const char *text, uint64_t *bandwidth)
{
	char *bytes __autofree = format("%s", is_no_limit(text) ? "0" : text);
	char *slash = strchr(bytes, '/');
	int err;

	if (slash && !strcasecmp(slash, "/s"))
		*slash = '\0';
	/* "10Gb" is how a link's bits are written, and would be 8 times off. */
	err = strchr(bytes, 'b') ?
		      -EINVAL :
		      bytes_parse(bytes, RATE_SUFFIXES, INT64_MAX, bandwidth);
	if (err != -EINVAL)
		return err ? fail(EINVAL, "bandwidth '%s' is too large", text) :
			     0;
	error_set("bandwidth '%s' is not a rate", text);
	error_hint(
		"Give bytes a second, not bits, as in 200M, 200MB/s or 1.5G; or none.");
	return -EINVAL;
}

/* The text is exact, so that it parses to the same number. */
struct text bandwidth_text(uint64_t bandwidth)
{
	struct text text = { "none" };
	size_t i = 0;

	if (!bandwidth)
		return text;
	for (; i + 1 < RATE_SUFFIXES && bandwidth % 1024 == 0; i++)
		bandwidth /= 1024;
	sprintf(text.s, "%" PRIu64 "%s", bandwidth, suffixes[i]);
	return text;
}

const char *cache_name(uint32_t cache)
{
	static const char *const names[] = {
		[RBDMA_CACHE_REPLAY] = "replay",
		[RBDMA_CACHE_WRITE_THROUGH] = "write-through",
		[RBDMA_CACHE_DETECT] = "detect",
		[RBDMA_CACHE_NONE] = "none",
	};

	return cache <= RBDMA_CACHE_NONE ? names[cache] : "unknown";
}

bool same_keyword(const char *a, const char *b)
{
	for (;; a++, b++) {
		a += strspn(a, "-_ ");
		b += strspn(b, "-_ ");
		if (tolower((unsigned char)*a) != tolower((unsigned char)*b))
			return false;
		if (!*a)
			return true;
	}
}

int cache_parse(const char *text, uint32_t *cache)
{
	for (*cache = 0; *cache < RBDMA_CACHE_NONE; ++*cache)
		if (same_keyword(text, cache_name(*cache)))
			return 0;
	error_set("cache '%s' is not replay, write-through or detect", text);
	if (same_keyword(text, "write-back") || same_keyword(text, "none"))
		error_hint(
			"This is not QEMU's cache mode. The default, replay, uses the device's write cache safely.");
	return -EINVAL;
}

const char *soft_name(enum soft soft)
{
	static const char *const names[] = { "none", "roce", "iwarp" };

	return names[soft];
}

int soft_parse(const char *text, enum soft *soft)
{
	static const char *const drivers[] = { "no", "rxe", "siw" };

	for (*soft = SOFT_NONE; *soft <= SOFT_IWARP; ++*soft)
		if (!strcasecmp(text, soft_name(*soft)) ||
		    !strcasecmp(text, drivers[*soft]))
			return 0;
	return fail(EINVAL, "soft '%s' is not roce, iwarp or none", text);
}

/* Dashes may stand between the bytes. */
static bool hex_parse(const char *text, uint8_t *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++, text += 2) {
		char pair[3] = {};

		if (i && *text == '-')
			text++;
		if (!isxdigit((unsigned char)text[0]) ||
		    !isxdigit((unsigned char)text[1]))
			return false;
		memcpy(pair, text, 2);
		bytes[i] = strtoul(pair, NULL, 16);
	}
	return !*text;
}

void id_draw(struct id *id)
{
	uuid_generate_random(id->bytes);
}

/*
 * An admin may have written an id into server.conf without its dashes, as in
 * /etc/machine-id. uuid_parse() would refuse that file.
 */
int id_parse(const char *text, struct id *id)
{
	if (!hex_parse(text, id->bytes, sizeof(id->bytes)))
		return fail(EINVAL, "'%s' is not a UUID", text);
	return 0;
}

struct text id_text(const struct id *id)
{
	struct text text;

	uuid_unparse_lower(id->bytes, text.s);
	return text;
}

bool id_equal(const struct id *a, const struct id *b)
{
	return !memcmp(a->bytes, b->bytes, sizeof(a->bytes));
}

int key_parse(const char *text, struct key *key)
{
	if (!hex_parse(text, key->bytes, sizeof(key->bytes)))
		return fail(EBADMSG, "the key is not %d hexadecimal digits",
			    2 * RBDMA_KEY_SIZE);
	return 0;
}

struct text key_text(const struct key *key)
{
	struct text text;

	for (size_t i = 0; i < sizeof(key->bytes); i++)
		sprintf(text.s + 2 * i, "%02x", key->bytes[i]);
	return text;
}

uint32_t checksum(const char *text, size_t length)
{
	return crc32_z(0, (const Bytef *)text, length);
}
