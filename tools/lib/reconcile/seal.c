// SPDX-License-Identifier: GPL-2.0
/*
 * There are two kinds of evidence, since each has a gap. The kernel's count of
 * written sectors, or a loop file's time, shows every write that went through
 * this machine's device. Checksums of sample blocks also show a change beneath
 * it, such as the merge of an LVM snapshot, but only where they look.
 */
#include <fcntl.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/reconcile/seal.h"
#include "lib/base/stack.h"

#define SAMPLE_SIZE 4096
#define SPREAD_SAMPLES 8
#define REPLACED_LINE "replaced"
/*
 * The clock may come back a little behind, which would date our own last writes
 * into this boot. Nobody restores a file so soon after it.
 */
#define CLOCK_SLACK_NS (10 * NSEC_PER_SEC)
/* Of the fields in a device's "stat" file. */
#define STAT_WRITTEN_SECTORS 6
#define STAT_DISCARDED_SECTORS 13

/* A number that changes with every write to a device. */
struct tally {
	/* Tallies compare only if these are equal. Empty if there is none. */
	struct text source;
	uint64_t value;
	bool is_file;
	bool is_recent; /* there was a write in this boot, to this very device */
};

static char *seal_path(const struct id *export)
{
	return format("%s/contents/%s.seal", state_dir, id_text(export).s);
}

/* It lasts until the next boot, and holds the source of the device's tally. */
static char *opened_path(const struct id *export)
{
	return format(RUN_DIR "/opened/%s", id_text(export).s);
}

/* Likewise, and holds the tally from when the export last closed the device. */
static char *closed_path(const struct id *export)
{
	return format(RUN_DIR "/closed/%s", id_text(export).s);
}

static int64_t nanoseconds(struct timespec time)
{
	return time.tv_sec * NSEC_PER_SEC + time.tv_nsec;
}

/* The counts start at 0 with each new sysfs directory, which has a new inode. */
static struct tally count_sectors(dev_t number)
{
	char *boot __autofree = file_line("/proc/sys/kernel/random/boot_id");
	char *line __autofree = device_attribute(number, "stat");
	struct tally tally = {};
	DECLARE_WORDS(fields);
	struct stat dir;

	words_split(&fields, line, " ");
	if (!boot || fields.count <= STAT_DISCARDED_SECTORS ||
	    stat(device_dir(number).s, &dir))
		return tally;
	snprintf(tally.source.s, sizeof(tally.source.s), "%s:%ju", boot,
		 (uintmax_t)dir.st_ino);
	tally.value = strtoull(fields.word[STAT_WRITTEN_SECTORS], NULL, 10) +
		      strtoull(fields.word[STAT_DISCARDED_SECTORS], NULL, 10);
	tally.is_recent = tally.value;
	return tally;
}

/*
 * The change time, since "cp -a" sets the other one back. ZFS sets both when it
 * replays its intent log after a crash, so there they show nothing.
 */
static bool changed_since_boot(const struct loop *loop)
{
	struct timespec now, uptime;
	int64_t age;

	clock_gettime(CLOCK_REALTIME, &now);
	clock_gettime(CLOCK_BOOTTIME, &uptime);
	age = nanoseconds(now) - nanoseconds(loop->stat.st_ctim);
	return age >= 0 && age < nanoseconds(uptime) - CLOCK_SLACK_NS &&
	       !file_is_on_zfs(loop->file);
}

/* A loop device's own counts carry over from one file to the next. */
static struct tally tally_take(dev_t number)
{
	struct tally tally = {};
	DECLARE_LOOP(loop);

	if (!device_is(number, "loop"))
		return count_sectors(number);
	/* Others may use the rest of that file. */
	if (!loop_read(&loop, number) || loop.offset || loop.size_limit)
		return tally;
	if (S_ISBLK(loop.stat.st_mode))
		return tally_take(loop.stat.st_rdev);
	/* The size is a part of the source, as growing a file sets its time. */
	snprintf(tally.source.s, sizeof(tally.source.s), "file:%jd",
		 (intmax_t)loop.stat.st_size);
	tally.value = nanoseconds(loop.stat.st_mtim);
	tally.is_file = true;
	tally.is_recent = changed_since_boot(&loop);
	return tally;
}

static char *tally_line(dev_t number)
{
	struct tally tally = tally_take(number);

	return format("tally %s %ju\n", tally.source.s, (uintmax_t)tally.value);
}

static bool sample(int fd, uint64_t offset, uint32_t *sum)
{
	/* null_blk completes a read without filling it. */
	_Alignas(SAMPLE_SIZE) char block[SAMPLE_SIZE] = {};

	if (pread(fd, block, sizeof(block), (off_t)offset) != sizeof(block))
		return false;
	*sum = checksum(block, sizeof(block));
	return true;
}

static void add_sample(char **text, int fd, uint64_t offset)
{
	uint32_t sum;

	offset -= offset % SAMPLE_SIZE;
	if (sample(fd, offset, &sum))
		append(text, "block %ju %u\n", (uintmax_t)offset, sum);
}

int seal_take(const struct id *export, const struct device *device,
	      const struct attrs *live)
{
	char *tally __autofree = tally_line(device->number);
	char *path __autofree = seal_path(export);
	char *text __autofree = format("rbdma-seal 1\n%s", tally);
	int fd __autoclose = device_reopen(device, O_DIRECT);
	const struct nlattr *writes = live->a[RBDMA_A_LAST_WRITES];
	uint64_t offset;

	if (fd < 0)
		return fail_errno("cannot read the device");
	for (int i = 0; i < SPREAD_SAMPLES; i++)
		add_sample(&text, fd, device->size / SPREAD_SAMPLES * i);
	for (size_t i = 0; writes && i < nla_len(writes) / sizeof(offset);
	     i++) {
		memcpy(&offset, (char *)nla_data(writes) + i * sizeof(offset),
		       sizeof(offset));
		if (offset)
			add_sample(&text, fd, offset);
	}
	return file_write(path, text, 0600);
}

int seal_note_replaced(const struct id *export)
{
	char *path __autofree = seal_path(export);

	return file_write(path, "rbdma-seal 1\n" REPLACED_LINE "\n", 0600);
}

bool seal_exists(const struct id *export)
{
	char *path __autofree = seal_path(export);

	return file_exists(path);
}

int seal_note_closed(const struct id *export, const struct device *device)
{
	char *tally __autofree = tally_line(device->number);
	char *opened __autofree = opened_path(export);
	char *source __autofree = file_line("%s", opened);
	char *path __autofree = closed_path(export);
	struct tally now = tally_take(device->number);

	/* A device that has come back may have been written already. */
	return file_write(
		path,
		now.is_file || (source && streq(source, now.source.s)) ? tally :
									 "",
		0644);
}

bool seal_noted_closed(const struct id *export)
{
	char *path __autofree = closed_path(export);

	return file_exists(path);
}

enum verdict {
	UNKNOWN,
	UNCHANGED,
	CHANGED,
};

/* Compares the device with the lines of a file, which may be missing. */
static enum verdict compare(const char *path, const struct device *device,
			    const struct tally *tally)
{
	char *text __autofree = NULL;
	int fd __autoclose = device_reopen(device, O_DIRECT);
	enum verdict verdict = UNKNOWN;
	DECLARE_WORDS(lines);

	file_read(path, &text);
	words_split(&lines, text, "\n");
	if (words_have(&lines, REPLACED_LINE))
		return CHANGED;
	for (size_t i = 0; verdict != CHANGED && i < lines.count; i++) {
		DECLARE_WORDS(words);
		uint64_t value;
		uint32_t sum;

		words_split(&words, lines.word[i], " ");
		if (words.count != 3)
			continue;
		value = strtoull(words.word[2], NULL, 10);
		if (streq(words.word[1], tally->source.s))
			verdict = value == tally->value ? UNCHANGED : CHANGED;
		/* A block that cannot be read gives hosts no wrong data. */
		if (streq(words.word[0], "block") &&
		    sample(fd, strtoull(words.word[1], NULL, 10), &sum) &&
		    sum != value)
			verdict = CHANGED;
	}
	return verdict;
}

bool seal_shows_writes(const struct id *export, const struct device *device)
{
	char *opened __autofree = opened_path(export);
	char *source __autofree = file_line("%s", opened);
	char *closed __autofree = closed_path(export);
	char *seal __autofree = seal_path(export);
	struct tally tally = tally_take(device->number);
	enum verdict verdict = compare(seal, device, &tally);

	if (verdict == UNKNOWN)
		verdict = compare(closed, device, &tally);
	if (verdict != UNKNOWN)
		return verdict == CHANGED;
	/* With no tally to compare, a write is another's unless it may be ours. */
	if (tally.is_file)
		return tally.is_recent && !source && !seal_exists(export);
	return tally.is_recent && !(source && streq(source, tally.source.s));
}

int seal_break(const struct id *export, const struct device *device)
{
	char *opened __autofree = opened_path(export);
	char *closed __autofree = closed_path(export);
	char *path __autofree = seal_path(export);
	int err = file_write(opened, tally_take(device->number).source.s, 0644);

	return err ?: file_remove(closed) ?: file_remove(path);
}

bool seal_broken_since_boot(const struct id *export)
{
	char *path __autofree = opened_path(export);

	return file_exists(path);
}

int seal_take_over(const struct id *export, const char *device)
{
	char *opened __autofree = opened_path(export);
	char *closed __autofree = closed_path(export);
	char *tally __autofree = NULL;
	dev_t number = device_number_at(device);
	int err = file_remove(opened);

	if (err || !number)
		return err ?: file_remove(closed);
	tally = tally_line(number);
	return file_write(closed, tally, 0644);
}

void seal_remove(const struct id *export)
{
	char *opened __autofree = opened_path(export);
	char *closed __autofree = closed_path(export);
	char *path __autofree = seal_path(export);

	unlink(path);
	unlink(closed);
	unlink(opened);
}
