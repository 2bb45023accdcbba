// SPDX-License-Identifier: GPL-2.0
/*
 * Runs the I/O that load.py asks for over a terminal, many requests at a time.
 *
 * A command is one line: "ID VERB FD ADDRESS COUNT SEQUENCE", "ID open PATH" or
 * "ID open-ro PATH". Its answer is "ID ERRNO", followed by the descriptor after
 * an open, or by a word for each block after a read. blocks.py describes
 * addresses and blocks.
 *
 * It uses a disk as QEMU does: it keeps one descriptor open whatever happens to
 * the disk, and takes a read that ends early for a success.
 */
#define _GNU_SOURCE
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <linux/fs.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <termios.h>
#include <unistd.h>

#define THREADS 64
#define MAX_BLOCKS 96
#define BLOCK 4096UL
#define WORDS (BLOCK / sizeof(uint64_t))
#define NUMBER_BITS 16
#define ADDRESS_BITS 24
#define STRIDE 0x9e3779b97f4a7c15ULL

struct command {
	int fd;
	uint64_t address;
	uint64_t count;
	uint64_t sequence;
};

struct worker {
	uint64_t data[MAX_BLOCKS][WORDS] __attribute__((aligned(BLOCK)));
	aio_context_t aio;
	char answer[MAX_BLOCKS * 24];
};

static struct worker workers[THREADS];
static FILE *commands, *answers;

static uint64_t command_offset(const struct command *command)
{
	return command->address % (1 << NUMBER_BITS) * BLOCK;
}

static void block_fill(uint64_t *block, uint64_t address, uint64_t sequence)
{
	for (size_t i = 0; i < WORDS; i++)
		block[i] = (sequence << ADDRESS_BITS | address) + i * STRIDE;
}

static int block_describe(char *text, const uint64_t *block, uint64_t address)
{
	uint64_t tag = block[0], stride = tag ? STRIDE : 0;

	for (size_t i = 0; i < WORDS; i++)
		if (block[i] != tag + i * stride)
			return sprintf(text, " torn");
	if (tag && tag % (1 << ADDRESS_BITS) != address)
		return sprintf(text, " stray:%lx", tag);
	return sprintf(text, " %lu", tag >> ADDRESS_BITS);
}

/*
 * Returns how many bytes were moved, or a negative errno. It uses AIO, since
 * the kernel would follow a synchronous FUA with a flush.
 */
static int transfer(struct worker *worker, const struct command *command,
		    int opcode, int flags)
{
	struct iocb iocb = {
		.aio_lio_opcode = opcode,
		.aio_rw_flags = flags,
		.aio_fildes = command->fd,
		.aio_buf = (uintptr_t)worker->data,
		.aio_nbytes = command->count * BLOCK,
		.aio_offset = (int64_t)command_offset(command),
	};
	struct iocb *list = &iocb;
	struct io_event event;

	if (syscall(SYS_io_submit, worker->aio, 1, &list) != 1)
		return -errno;
	if (syscall(SYS_io_getevents, worker->aio, 1, 1, &event, NULL) != 1)
		err(1, "io_getevents");
	return (int)event.res;
}

static int run_read(struct worker *worker, const struct command *command)
{
	char *text = worker->answer;
	int bytes;

	/* Overwrite the buffer, or a read that moves no data could pass. */
	memset(worker->data, 0xff, command->count * BLOCK);
	bytes = transfer(worker, command, IOCB_CMD_PREAD, 0);
	if (bytes < 0)
		return -bytes;
	for (size_t i = 0; i < command->count; i++) {
		/* QEMU would give its guest zeros for the missing blocks. */
		if (i >= bytes / BLOCK)
			text += sprintf(text, " padding");
		else
			text += block_describe(text, worker->data[i],
					       command->address + i);
	}
	return 0;
}

static int run_write(struct worker *worker, const struct command *command,
		     int flags)
{
	int bytes;

	for (size_t i = 0; i < command->count; i++)
		block_fill(worker->data[i], command->address + i,
			   command->sequence);
	bytes = transfer(worker, command, IOCB_CMD_PWRITE, flags);
	if (bytes < 0)
		return -bytes;
	return (uint64_t)bytes == command->count * BLOCK ? 0 : EMSGSIZE;
}

static int run_zero(const struct command *command)
{
	uint64_t range[] = { command_offset(command), command->count * BLOCK };

	return ioctl(command->fd, BLKZEROOUT, range) ? errno : 0;
}

static int run_open(struct worker *worker, const char *path, int mode)
{
	int fd = open(path, mode | O_DIRECT);

	if (fd < 0)
		return errno;
	sprintf(worker->answer, " %d", fd);
	return 0;
}

static int run(struct worker *worker, const char *verb, char *operands)
{
	struct command command;

	if (!strcmp(verb, "open"))
		return run_open(worker, operands, O_RDWR);
	if (!strcmp(verb, "open-ro"))
		return run_open(worker, operands, O_RDONLY);
	command.fd = (int)strtol(operands, &operands, 10);
	command.address = strtoull(operands, &operands, 10);
	command.count = strtoull(operands, &operands, 10);
	command.sequence = strtoull(operands, &operands, 10);
	if (command.count > MAX_BLOCKS)
		errx(1, "too many blocks");

	if (!strcmp(verb, "read"))
		return run_read(worker, &command);
	if (!strcmp(verb, "write"))
		return run_write(worker, &command, 0);
	if (!strcmp(verb, "fua"))
		return run_write(worker, &command, RWF_DSYNC);
	if (!strcmp(verb, "zero"))
		return run_zero(&command);
	if (!strcmp(verb, "flush"))
		return fdatasync(command.fd) ? errno : 0;
	if (!strcmp(verb, "close"))
		return close(command.fd) ? errno : 0;
	errx(1, "unknown verb: %s", verb);
}

/* The workers share the streams, whose own locks keep each line whole. */
static void *work(void *argument)
{
	struct worker *worker = argument;
	char line[128];

	if (syscall(SYS_io_setup, 1, &worker->aio))
		err(1, "io_setup");
	while (fgets(line, sizeof(line), commands)) {
		char *rest = line;
		const char *id = strsep(&rest, " ");
		const char *verb = strsep(&rest, " ");
		int error;

		if (!rest)
			errx(1, "bad command: %s", line);
		worker->answer[0] = '\0';
		error = run(worker, verb, strsep(&rest, "\n"));
		fprintf(answers, "%s %d%s\n", id, error, worker->answer);
	}
	errx(1, "the terminal has closed");
}

int main(int argc, char **argv)
{
	struct termios mode;
	pthread_t thread;
	int fd;

	if (argc != 2)
		errx(2, "usage: load TERMINAL");
	fd = open(argv[1], O_RDWR | O_NOCTTY);
	if (fd < 0 || tcgetattr(fd, &mode))
		err(1, "%s", argv[1]);
	cfmakeraw(&mode);
	commands = fdopen(fd, "r");
	answers = fdopen(fd, "w");
	if (!commands || !answers || tcsetattr(fd, TCSAFLUSH, &mode))
		err(1, "%s", argv[1]);
	setvbuf(answers, NULL, _IOLBF, BUFSIZ);

	for (int i = 1; i < THREADS; i++)
		if (pthread_create(&thread, NULL, work, &workers[i]))
			errx(1, "cannot start a thread");
	fputs("ready\n", answers);
	work(&workers[0]);
}
