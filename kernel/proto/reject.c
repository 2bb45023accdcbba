// SPDX-License-Identifier: GPL-2.0
/* The codec of a server's reason to reject a connect; also for userspace. */
#include <linux/export.h>
#include <linux/kernel.h>

#include "proto/decode.h"
#include "proto/reject.h"
#include "proto/wire.h"

void rbdma_reject_encode(struct rbdma_wire_reject *wire, const char *text)
{
	wire->magic = cpu_to_le32(RBDMA_MAGIC);
	strscpy_pad(wire->text, text, sizeof(wire->text));
}
EXPORT_SYMBOL_GPL(rbdma_reject_encode);

/*
 * Fills @text, which has RBDMA_REJECT_TEXT_SIZE bytes, with printable ASCII,
 * since it goes to the log and to terminals. Returns false if there is no
 * reason, as when the connection manager has rejected the connect by itself.
 */
bool rbdma_reject_decode(char *text, const void *buf, u32 length)
{
	struct rbdma_wire_reject wire;
	int i;

	if (!rbdma_decode(&wire, sizeof(wire), sizeof(wire), buf, length) ||
	    le32_to_cpu(wire.magic) != RBDMA_MAGIC)
		return false;
	for (i = 0; i < RBDMA_REJECT_TEXT_SIZE - 1 && wire.text[i]; i++) {
		char c = wire.text[i];

		text[i] = c >= ' ' && c <= '~' ? c : '?';
	}
	text[i] = '\0';
	return i > 0;
}
