// SPDX-License-Identifier: GPL-2.0
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/base/interface.h"
#include "lib/volume/port.h"
#include "lib/volume/tls.h"

#define PROBLEM_FILE RUN_DIR "/volume-port.error"
#define PROBE_MS 3000

int endpoint_probe(const struct endpoint *endpoint)
{
	union address address = endpoint->address;

	if (endpoint_is_rdma(endpoint))
		address.v4.sin_port = htons(VOLUME_PORT);
	return address_probe(&address, PROBE_MS);
}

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
