// SPDX-License-Identifier: GPL-2.0
/*
 * Fuzzes the handshake and the payloads of admin commands. Every decoder gets
 * every input. What a decoder accepts has to be safe to use, and has to have
 * the same values after being encoded and decoded again.
 */
#include <ctype.h>

#include "proto/message.h"
#include "harness.h"

/* Clears the bytes after a name's terminator, since they have no meaning. */
static void tidy_name(char *name)
{
	size_t length = strnlen(name, RBDMA_NAME_SIZE);

	expect(length < RBDMA_NAME_SIZE);
	memset(name + length, 0, RBDMA_NAME_SIZE - length);
}

static void check_name(char *name)
{
	tidy_name(name);
	expect(!name_check(name));
}

static void check_release(const char *release)
{
	expect(strnlen(release, RBDMA_RELEASE_SIZE) < RBDMA_RELEASE_SIZE);
	for (; *release; release++)
		expect(isgraph((unsigned char)*release));
}

static void check_offer(const char *data, size_t size)
{
	struct rbdma_wire_offer offer, wire, again;

	if (rbdma_offer_decode(&offer, data, size))
		return;
	/* The proofs cover these bytes. */
	expect(size >= sizeof(offer) && same(&offer, data, sizeof(offer)));
	expect(same(data, "RDMA", 4) && offer.version);
	rbdma_offer_encode(&wire, RBDMA_TRANSPORT_RDMA, offer.nonce);
	expect(!rbdma_offer_decode(&again, &wire, sizeof(wire)));
	expect(same(offer.nonce, again.nonce, sizeof(offer.nonce)));
}

/*
 * The decoded values are static, here and below, so that their padding is zero
 * and they can be compared whole.
 */
static void check_hello(const char *data, size_t size)
{
	static struct rbdma_hello hello, again;
	struct rbdma_wire_hello wire;

	if (rbdma_hello_decode(&hello, data, size))
		return;
	expect(hello.instance);
	check_name(hello.host);
	check_release(hello.release);
	rbdma_hello_encode(&wire, &hello);
	expect(!rbdma_hello_decode(&again, &wire, sizeof(wire)));
	expect(same(&hello, &again, sizeof(hello)));
}

static void check_welcome(const char *data, size_t size)
{
	static struct rbdma_welcome welcome, again;
	struct rbdma_wire_welcome wire;

	if (rbdma_welcome_decode(&welcome, data, size))
		return;
	if (welcome.status == RBDMA_OK)
		expect(welcome.max_queues && welcome.credits > 1 &&
		       welcome.credits <= RBDMA_MAX_CREDITS);
	check_release(welcome.release);
	rbdma_welcome_encode(&wire, &welcome);
	expect(!rbdma_welcome_decode(&again, &wire, sizeof(wire)));
	expect(same(&welcome, &again, sizeof(welcome)));
}

static void check_attach(const char *data, size_t size)
{
	static struct rbdma_attach attach, again;
	struct rbdma_wire_attach wire;

	if (rbdma_attach_decode(&attach, data, size))
		return;
	expect(attach.map_id);
	check_name(attach.export);
	rbdma_attach_encode(&wire, &attach);
	expect(!rbdma_attach_decode(&again, &wire, sizeof(wire)));
	expect(same(&attach, &again, sizeof(attach)));
}

/* Checks what the block layer assumes about a disk's limits. */
static void check_limits(const struct rbdma_attach_rsp *attach_rsp)
{
	const u32 block = attach_rsp->logical_block_size;
	const u32 limits[] = {
		attach_rsp->physical_block_size,
		attach_rsp->io_min,
		attach_rsp->io_opt,
		attach_rsp->max_transfer,
		attach_rsp->max_discard,
		attach_rsp->discard_granularity,
		attach_rsp->max_write_zeroes,
	};

	expect(block >= 512 && 4096 % block == 0);
	expect(attach_rsp->size % block == 0 && attach_rsp->size <= INT64_MAX);
	for (size_t i = 0; i < sizeof(limits) / sizeof(*limits); i++)
		expect(limits[i] % block == 0 && limits[i] <= INT32_MAX);
	expect(attach_rsp->physical_block_size && attach_rsp->max_transfer &&
	       attach_rsp->window_requests);
	if (attach_rsp->max_discard)
		expect(attach_rsp->discard_granularity &&
		       attach_rsp->max_discard /
			       attach_rsp->discard_granularity);
}

static void check_attach_rsp(const char *data, size_t size)
{
	static struct rbdma_attach_rsp attach_rsp, again;
	struct rbdma_wire_attach_rsp wire;

	if (rbdma_attach_rsp_decode(&attach_rsp, data, size))
		return;
	expect(attach_rsp.role <= RBDMA_ROLE_SUCCESSOR &&
	       attach_rsp.cache <= RBDMA_CACHE_NONE);
	if (rbdma_attach_rsp_usable(&attach_rsp))
		check_limits(&attach_rsp);
	rbdma_attach_rsp_encode(&wire, &attach_rsp);
	expect(!rbdma_attach_rsp_decode(&again, &wire, sizeof(wire)));
	expect(same(&attach_rsp, &again, sizeof(attach_rsp)));
}

static void check_entry(const char *data, size_t size)
{
	static struct rbdma_entry entry, again;
	struct rbdma_wire_entry wire;

	if (rbdma_entry_decode(&entry, data, size))
		return;
	check_name(entry.export);
	tidy_name(entry.holder);
	expect(!*entry.holder || !name_check(entry.holder));
	rbdma_entry_encode(&wire, &entry);
	expect(!rbdma_entry_decode(&again, &wire, sizeof(wire)));
	expect(same(&entry, &again, sizeof(entry)));
}

void fuzz_one(const char *data, size_t size)
{
	char *name __autofree = must(strndup(data, size));

	/* The kernel and the programs check names apart, and must agree. */
	expect(rbdma_name_valid(name) == !name_check(name));
	check_offer(data, size);
	check_hello(data, size);
	check_welcome(data, size);
	check_attach(data, size);
	check_attach_rsp(data, size);
	check_entry(data, size);
}

static void seed_handshake(void)
{
	const u8 nonce[RBDMA_NONCE_SIZE] = { 1, 2, 3 };
	struct rbdma_wire_welcome welcome;
	struct rbdma_wire_offer offer;
	struct rbdma_wire_hello hello;

	rbdma_offer_encode(&offer, RBDMA_TRANSPORT_RDMA, nonce);
	seed(&offer, sizeof(offer));
	rbdma_hello_encode(&hello, &(struct rbdma_hello){ .instance = 1,
							  .host = "pve1",
							  .release = "1.0" });
	seed(&hello, sizeof(hello));
	rbdma_welcome_encode(&welcome,
			     &(struct rbdma_welcome){ .credits = 16,
						      .max_queues = 2,
						      .release = "1.0" });
	seed(&welcome, sizeof(welcome));
}

static void seed_payloads(void)
{
	const struct rbdma_attach_rsp usable = {
		.size = 1 << 30,
		.logical_block_size = 512,
		.physical_block_size = 4096,
		.max_transfer = 1 << 20,
		.max_discard = 1 << 30,
		.discard_granularity = 16384,
		.window_requests = 1024,
	};
	struct rbdma_wire_attach attach;
	struct rbdma_wire_attach_rsp attach_rsp;
	struct rbdma_wire_entry entry;

	rbdma_attach_encode(&attach, &(struct rbdma_attach){ .export = "vm-1.a",
							     .map_id = 1 });
	seed(&attach, sizeof(attach));
	expect(rbdma_attach_rsp_usable(&usable));
	rbdma_attach_rsp_encode(&attach_rsp, &usable);
	seed(&attach_rsp, sizeof(attach_rsp));
	rbdma_entry_encode(&entry, &(struct rbdma_entry){ .export = "vm100",
							  .holder = "pve1" });
	seed(&entry, sizeof(entry));
}

void fuzz_seeds(void)
{
	char longest[RBDMA_NAME_SIZE - 1];

	memset(longest, 'n', sizeof(longest));
	seed(longest, sizeof(longest));
	seed_handshake();
	seed_payloads();
}
