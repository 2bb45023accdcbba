/* SPDX-License-Identifier: GPL-2.0 */
/* Values as people write them, on the command line and in files. */
#ifndef RBDMA_LIB_VALUE_H
#define RBDMA_LIB_VALUE_H

#include <uapi/rbdma.h>

#include "lib/base/util.h"

#define LIST_SEPARATORS ", \t"
#define MAX_VOLUME_SIZE (INT64_C(1) << 50)
#define MAX_SECONDS (UINT32_MAX / 1000)

struct id {
	uint8_t bytes[RBDMA_ID_SIZE];
};

struct key {
	uint8_t bytes[RBDMA_KEY_SIZE];
};

/* Returned by value, so that it can be an argument: id_text(id).s */
struct text {
	char s[2 * RBDMA_NAME_SIZE];
};

/* The kind of soft RDMA device to make where an interface has no device. */
enum soft {
	SOFT_NONE,
	SOFT_ROCE,
	SOFT_IWARP,
};

/* SERVER/EXPORT */
struct disk_name {
	char server[RBDMA_NAME_SIZE];
	char export[RBDMA_NAME_SIZE];
};

int name_check(const char *name);
/* Whether one more of @what fits beside the @count that there are. */
int room_check(size_t count, size_t most, const char *what);
int dataset_check(const char *name);

#define ZVOL_DIR "/dev/zvol/"
/* In the place of a dataset, a pool on LVM has its volume group's directory. */
#define LVM_DIR "/dev/"

static inline bool dataset_is_lvm(const char *dataset)
{
	return starts_with(dataset, LVM_DIR);
}

/* An RBD image is rbd://POOL/IMAGE, and a pool on Ceph is the first part of that. */
#define CEPH_SCHEME "rbd://"

static inline bool is_on_ceph(const char *name)
{
	return starts_with(name, CEPH_SCHEME);
}

static inline bool dataset_is_zfs(const char *dataset)
{
	return !dataset_is_lvm(dataset) && !is_on_ceph(dataset);
}

int volume_group_check(const char *path);
/* In both, a namespace may follow the name of Ceph's pool. */
int ceph_pool_check(const char *name);
int ceph_image_check(const char *name);
int size_parse(const char *text, uint64_t *size);
int disk_name_parse(const char *text, struct disk_name *name);
struct text disk_name_text(const struct disk_name *name);
int number_parse(const char *text, uint32_t max, uint32_t *number);
/* Takes 90, 30s, 5m and 1h. */
int seconds_parse(const char *text, uint32_t max, uint32_t *seconds);
int tos_parse(const char *text, uint32_t *tos);
struct text number_text(uint64_t number);
const char *bool_text(bool value);
int bool_parse(const char *text, bool *value);
int block_size_parse(const char *text, uint32_t *size);
struct text block_size_text(uint32_t size);
/* In these limits, 0 stands for no limit. */
int iops_parse(const char *text, uint32_t *iops);
struct text iops_text(uint32_t iops);
int bandwidth_parse(const char *text, uint64_t *bandwidth);
struct text bandwidth_text(uint64_t bandwidth);
/* Ignores case, dashes, underscores and spaces. */
bool same_keyword(const char *a, const char *b);
int cache_parse(const char *text, uint32_t *cache);
const char *cache_name(uint32_t cache);
int soft_parse(const char *text, enum soft *soft);
const char *soft_name(enum soft soft);

void id_draw(struct id *id);
int id_parse(const char *text, struct id *id);
struct text id_text(const struct id *id);
bool id_equal(const struct id *a, const struct id *b);

int key_parse(const char *text, struct key *key);
struct text key_text(const struct key *key);

/* The CRC-32 of zlib and Ethernet. */
uint32_t checksum(const char *text, size_t length);

#endif /* RBDMA_LIB_VALUE_H */
