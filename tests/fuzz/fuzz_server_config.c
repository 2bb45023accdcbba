// SPDX-License-Identifier: GPL-2.0
/*
 * The input is two of server.conf, with a zero byte between them. The second,
 * which may be empty, is edited to say what the first does, and has to.
 */
#include "harness.h"
#include "lib/config/server_config.h"

/* The rule for access, said another way. Returns "ro", "rw" or "". */
static const char *rights(const struct access_list *allow,
			  const struct host *host)
{
	const char *found = "";

	for (size_t i = 0; i < allow->count; i++) {
		const struct access *entry = &allow->entry[i];
		const char *mode = entry->read_only ? "ro" : "rw";

		if (streq(entry->name, host->name))
			return mode;
		if (*entry->name == '@' && !streq(found, "rw") &&
		    words_have(&host->groups, entry->name + 1))
			found = mode;
	}
	return found;
}

static void check_access(const struct server_config *config,
			 const struct access_list *allow,
			 const struct access_list *hosts)
{
	for (size_t i = 0; i < config->host_count; i++)
		expect(streq(rights(allow, &config->host[i]),
			     rights(hosts, &config->host[i])));
	for (size_t i = 0; i < hosts->count; i++)
		expect(config_host(config, hosts->entry[i].name));
}

static void check_export(const struct server_config *config,
			 const struct export_config *export)
{
	expect(!name_check(export->name));
	expect(config_export(config, export->name) == export);
	expect(*export->device == '/' &&
	       strlen(export->device) < RBDMA_DEVICE_PATH_SIZE);
	for (const struct export_config *other = config->export; other < export;
	     other++)
		expect(!id_equal(&other->id, &export->id));
	check_access(config, &export->allow, &export->hosts);
}

static void check_pool(const struct server_config *config,
		       const struct pool *pool)
{
	expect(!name_check(pool->name));
	expect(config_pool(config, pool->name) == pool);
	/* zfs must take it for neither an option nor a snapshot. */
	expect(*pool->dataset && *pool->dataset != '-' &&
	       !strpbrk(pool->dataset, "@#%, "));
	check_access(config, &pool->allow, &pool->hosts);
}

static bool load(struct server_config *config, const char *text)
{
	char *path __autofree = server_config_path();
	int err;

	put_text(path, text);
	err = server_config_load(config);
	if (err)
		expect_blame(err, path, text);
	for (size_t i = 0; i < config->host_count; i++) {
		const struct host *host = &config->host[i];

		expect(!name_check(host->name));
		expect(config_host(config, host->name) == host);
	}
	for (size_t i = 0; i < config->export_count; i++)
		check_export(config, &config->export[i]);
	for (size_t i = 0; i < config->pool_count; i++)
		check_pool(config, &config->pool[i]);
	return !err;
}

static void write_server(struct ini *ini, const struct server_config *config)
{
	int line, section = ini_section(ini, "server", "");

	ini_set(ini, section, "id", id_text(&config->id).s);
	line = ini_find_key(ini, section, "listen");
	for (size_t i = 0; i < config->listener_count; i++) {
		char *value __autofree = listener_line(&config->listener[i]);

		if (line < 0) {
			ini_add(ini, section, "listen", value);
		} else {
			ini_replace(ini, line, value);
			line = ini_find_key(ini, line, "listen");
		}
	}
	for (; line >= 0; line = ini_find_key(ini, line - 1, "listen"))
		ini_remove(ini, line);
}

static void write_host(struct ini *ini, const struct host *host)
{
	char *groups __autofree = words_join(&host->groups, ", ");

	ini_set(ini, ini_section(ini, "host", host->name), "groups", groups);
}

static void write_pool(struct ini *ini, const struct pool *pool)
{
	char *allow __autofree = access_text(&pool->allow);
	int section = ini_section(ini, "pool", pool->name);

	ini_set(ini, section, "dataset", pool->dataset);
	ini_set(ini, section, "allow", allow);
}

static bool write_export(struct ini *ini, const struct export_config *export)
{
	/* An editor can write more than the commands will. */
	if (!ini_can_hold(export->device) || !ini_can_hold(export->identity))
		return false;
	export_write(ini, export);
	return true;
}

static bool edit(struct ini *ini, const struct server_config *old,
		 const struct server_config *goal)
{
	for (int i = 0; i < old->ini.count; i++) {
		const struct ini_line *line = &old->ini.line[i];

		if (line->kind == INI_SECTION &&
		    ini_find_section(&goal->ini, line->key, line->value) < 0)
			ini_remove_section(ini, line->key, line->value);
	}
	write_server(ini, goal);
	for (size_t i = 0; i < goal->host_count; i++)
		write_host(ini, &goal->host[i]);
	for (size_t i = 0; i < goal->pool_count; i++)
		write_pool(ini, &goal->pool[i]);
	for (size_t i = 0; i < goal->export_count; i++)
		if (!write_export(ini, &goal->export[i]))
			return false;
	return true;
}

static void check_same(const struct server_config *a,
		       const struct server_config *b)
{
	expect(id_equal(&a->id, &b->id));
	expect(a->listener_count == b->listener_count &&
	       a->host_count == b->host_count &&
	       a->export_count == b->export_count &&
	       a->pool_count == b->pool_count);
	for (size_t i = 0; i < a->listener_count; i++)
		expect(same(&a->listener[i], &b->listener[i],
			    sizeof(*a->listener)));
	for (size_t i = 0; i < a->host_count; i++) {
		const struct words *groups = &a->host[i].groups;
		const struct host *other = config_host(b, a->host[i].name);

		expect(other && other->groups.count == groups->count);
		for (size_t n = 0; n < groups->count; n++)
			expect(words_have(&other->groups, groups->word[n]));
	}
	for (size_t i = 0; i < a->export_count; i++) {
		const struct export_config *export = &a->export[i];
		const struct export_config *other =
			config_export(b, export->name);

		expect(other && id_equal(&export->id, &other->id));
		expect(export_settings_equal(export, other));
		expect(export->stopped == other->stopped);
		expect(streq(export->device, other->device));
		expect(access_equal(&export->hosts, &other->hosts));
		expect(streq(export->identity, other->identity));
		expect(access_equal(&export->allow, &other->allow));
	}
	for (size_t i = 0; i < a->pool_count; i++) {
		const struct pool *other = config_pool(b, a->pool[i].name);

		expect(other && streq(a->pool[i].dataset, other->dataset) &&
		       access_equal(&a->pool[i].hosts, &other->hosts));
	}
}

void fuzz_one(const char *data, size_t size)
{
	char *goal_text __autofree = take_text(&data, &size);
	char *old_text __autofree = take_text(&data, &size);
	DECLARE_SERVER_CONFIG(edited);
	DECLARE_SERVER_CONFIG(goal);
	DECLARE_SERVER_CONFIG(old);
	DECLARE_INI(ini);

	if (!load(&goal, goal_text) || !load(&old, old_text))
		return;
	ini_copy(&ini, &old.ini);
	if (!edit(&ini, &old, &goal))
		return;
	put_ini(&ini);
	expect(!server_config_load(&edited));
	check_same(&goal, &edited);
}

#define SERVER "[server]\nid = 11111111-1111-4111-8111-111111111111\n"
#define EXPORT "[export e]\nid=22222222222242228222222222222222\ndevice=/d\n"

void fuzz_seeds(void)
{
	SEED(SERVER "listen = 192.0.2.1:9 soft roce\nlisten = ::\n\0" SERVER
		    "listen = [2001:db8::1] # card\n");
	SEED(SERVER "[host a]\ngroups = r, w\n[host b]\ngroups = @w\n" EXPORT
		    "allow = @r:ro, @w, b:ro\n");
	SEED(SERVER "[host a]\n[pool p]\ndataset = t/p\nallow = a:ro\n");
	SEED(SERVER EXPORT "identity = zvol:1\nread-only = yes\nshared = on\n"
			   "stopped = 1\ncache = detect\nblock-size = 4096\n"
			   "iops = 500\nbandwidth = 200M\n");
	SEED(SERVER EXPORT "\0[rbdma]\nformat = 1\n" SERVER "[host a]\n" EXPORT
			   "allow = a ; why\nCache = write-through\n");
}
