// SPDX-License-Identifier: GPL-2.0
#include <unistd.h>

#include "lib/base/row.h"
#include "rbdma/command.h"
#include "rbdma/progress.h"

#define REDRAW_MS 200
#define ERASE_LINE "\r\033[K"

void progress_clear(void)
{
	if (!note_handler)
		return;
	note_handler = NULL;
	fputs(ERASE_LINE, stderr);
}

/* This is the handler of notes for as long as the line is on the screen. */
static void note_below(const char *text)
{
	progress_clear();
	note("%s", text);
}

int progress_show(uint64_t done, uint64_t total)
{
	static int64_t next;

	if (interrupted())
		return fail(EINTR, "interrupted");
	if (now_ms() < next || !(done || total) || !isatty(STDERR_FILENO))
		return 0;
	next = now_ms() + REDRAW_MS;
	note_handler = note_below;
	fprintf(stderr, ERASE_LINE "%s", bytes_text(done).s);
	if (done < total)
		fprintf(stderr, " of %s (%.0f%%)", bytes_text(total).s,
			100 * (double)done / (double)total);
	return 0;
}
