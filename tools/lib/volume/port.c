// SPDX-License-Identifier: GPL-2.0
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/volume/port.h"

#define PROBLEM_FILE RUN_DIR "/volume-port.error"

void volume_port_report(int err)
{
	if (err)
		file_write(PROBLEM_FILE, error_text(), 0644);
	else
		unlink(PROBLEM_FILE);
}

void volume_port_problems(struct words *problems)
{
	char *text __autofree = file_line(PROBLEM_FILE);

	if (text)
		words_add(problems, text);
}
