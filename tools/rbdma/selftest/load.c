// SPDX-License-Identifier: GPL-2.0
/*
 * The I/O of the self-test. What belongs at an offset follows from the offset and a seed,
 * so every read is checked, also those that are timed.
 */
#include <linux/fs.h>
#include <stdatomic.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <time.h>
#include <unistd.h>

#include "lib/base/parallel.h"
#include "rbdma/selftest/selftest.h"

#define KIB UINT64_C(1024)
#define MIB (KIB * KIB)
#define ALIGNMENT (4 * KIB)
/* The signature stays, for the next run. */
#define FIRST_BYTE MIB
#define SPAN (SCRATCH_BYTES - FIRST_BYTE)
#define VERIFIED_REQUESTS 256
#define VERIFY_DEPTH 32
#define MEASURE_NS (3 * NSEC_PER_SEC)
#define MAX_SAMPLES 1000000
#define GOLDEN_RATIO UINT64_C(0x9e3779b97f4a7c15)

struct load {
	int fd;
	bool writes;
	uint64_t size, depth;
	uint64_t seed; /* 0 stands for zeroes */
	/* It does so many requests in order, or else random ones until @deadline. */
	uint64_t count;
	int64_t deadline;

	atomic_uint_fast64_t next, done;
	uint32_t *microseconds; /* of the first MAX_SAMPLES, if it is timed */
	atomic_int err;
	struct error cause; /* of the thread that has set @err */
};

/* What the whole device holds, once load_verify() has ended. */
static uint64_t last_seed;

static int64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * NSEC_PER_SEC + now.tv_nsec;
}

static uint64_t word_at(const struct load *load, uint64_t offset)
{
	return load->seed ? (offset + load->seed) * GOLDEN_RATIO : 0;
}

static int transfer(struct load *load, uint64_t *words, uint64_t offset,
		    int64_t *ns)
{
	size_t count = load->size / sizeof(*words);
	ssize_t moved;

	/* A read that leaves the buffer alone must not pass, even for zeroes. */
	for (size_t i = 0; i < count; i++)
		words[i] = word_at(load, offset + i * sizeof(*words)) +
			   !load->writes;
	*ns = now_ns();
	moved = load->writes ?
			pwrite(load->fd, words, load->size, (off_t)offset) :
			pread(load->fd, words, load->size, (off_t)offset);
	*ns = now_ns() - *ns;
	if (moved != (ssize_t)load->size)
		return fail(EIO, "a %s of %s has failed: %s",
			    load->writes ? "write" : "read",
			    bytes_text(load->size).s,
			    moved < 0 ? strerror(errno) : "it was cut short");
	for (size_t i = 0; !load->writes && i < count; i++)
		if (words[i] != word_at(load, offset + i * sizeof(*words)))
			return fail(EILSEQ,
				    "a read of %s has WRONG DATA at byte %ju",
				    bytes_text(load->size).s,
				    (uintmax_t)(offset + i * sizeof(*words)));
	return 0;
}

static int one_request(struct load *load, uint64_t *words, uint64_t n)
{
	uint64_t place =
		load->count ? n :
			      ((n * GOLDEN_RATIO) >> 32) % (SPAN / load->size);
	int64_t ns;
	int err = transfer(load, words, FIRST_BYTE + place * load->size, &ns);

	if (err)
		return err;
	n = load->done++;
	if (load->microseconds && n < MAX_SAMPLES)
		load->microseconds[n] = (uint32_t)(ns / 1000);
	return 0;
}

static void work(void *arg, size_t thread __always_unused)
{
	uint64_t *words __autofree = NULL;
	struct load *load = arg;
	int err = 0, none = 0;

	words = must(aligned_alloc(ALIGNMENT, roundup(load->size, ALIGNMENT)));

	while (!err && !load->err) {
		uint64_t n = load->next++;

		if (load->count ? n >= load->count : now_ns() >= load->deadline)
			return;
		err = one_request(load, words, n);
	}
	if (err && atomic_compare_exchange_strong(&load->err, &none, err))
		error_save(&load->cause);
}

static int run_load(struct load *load)
{
	int err = stop_is_asked() ? fail(EINTR, "interrupted") :
				    run_parallel(load->depth, work, load);

	if (load->err)
		error_restore(&load->cause);
	return err ?: load->err;
}

static int run_in_order(int fd, bool writes, uint64_t size, uint64_t count,
			uint64_t seed)
{
	struct load load = { .fd = fd,
			     .writes = writes,
			     .size = size,
			     .depth = VERIFY_DEPTH,
			     .seed = seed,
			     .count = count };

	return run_load(&load);
}

static int write_and_read(int fd, uint64_t size, uint64_t count)
{
	int err;

	random_fill(&last_seed, sizeof(last_seed));
	last_seed |= 1;
	err = run_in_order(fd, true, size, count, last_seed);
	if (!err && fsync(fd))
		err = fail_errno("a flush has failed");
	return err ?: run_in_order(fd, false, size, count, last_seed);
}

/* The sizes go from those that travel in a message, to those that are split. */
int load_verify(int fd)
{
	static const uint64_t sizes[] = { 512,	    4 * KIB,  12 * KIB + 512,
					  16 * KIB, 64 * KIB, 128 * KIB + 512,
					  MIB,	    4 * MIB,  0 };
	uint64_t range[] = { FIRST_BYTE, 4 * MIB };
	int err = 0;

	for (const uint64_t *size = sizes; !err && *size; size++)
		err = write_and_read(fd, *size,
				     MIN(VERIFIED_REQUESTS, 32 * MIB / *size));
	if (!err && ioctl(fd, BLKZEROOUT, range))
		err = fail_errno("a write of zeroes has failed");
	if (!err)
		err = run_in_order(fd, false, MIB, range[1] / MIB, 0);
	return err ?: write_and_read(fd, MIB, SPAN / MIB);
}

static int compare_samples(const void *a, const void *b)
{
	return (*(const uint32_t *)a > *(const uint32_t *)b) -
	       (*(const uint32_t *)a < *(const uint32_t *)b);
}

static int measure(int fd, struct json_object *rows, bool writes, uint64_t size,
		   uint64_t depth)
{
	uint32_t *samples __autofree =
		must(calloc(MAX_SAMPLES, sizeof(*samples)));
	int64_t began = now_ns();
	struct load load = { .fd = fd,
			     .writes = writes,
			     .size = size,
			     .depth = depth,
			     .seed = last_seed,
			     .deadline = began + MEASURE_NS,
			     .microseconds = samples };
	int err = run_load(&load);
	double rate =
		(double)load.done * NSEC_PER_SEC / (double)(now_ns() - began);
	size_t count = MIN(load.done, MAX_SAMPLES);
	struct json_object *row;

	if (err)
		return err;
	qsort(samples, count, sizeof(*samples), compare_samples);
	row = rows_add(rows);
	row_string(row, "operation", writes ? "write" : "read");
	row_number(row, "size", size);
	row_number(row, "depth", depth);
	row_number(row, "iops", (uint64_t)rate);
	row_number(row, "bandwidth", (uint64_t)(rate * (double)size));
	row_number(row, "median_us", samples[count / 2]);
	row_number(row, "p99_us", samples[count * 99 / 100]);
	return 0;
}

/* These writes store what is there already, so the reads find only one that strays. */
int load_measure(int fd, struct json_object *rows)
{
	static const struct {
		uint64_t size, depth;
	} shapes[] = { { 4 * KIB, 1 }, { 4 * KIB, 32 }, { MIB, 8 }, {} };
	int err = 0;

	for (size_t i = 0; !err && shapes[i].size; i++)
		err = measure(fd, rows, true, shapes[i].size, shapes[i].depth) ?:
			      measure(fd, rows, false, shapes[i].size,
				      shapes[i].depth);
	return err;
}
