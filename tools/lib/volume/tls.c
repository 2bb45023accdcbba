// SPDX-License-Identifier: GPL-2.0
#include <dlfcn.h>
#include <gnutls/crypto.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdio.h>

#include "lib/config/keys.h"
#include "lib/volume/tls.h"

/*
 * GnuTLS brings eight other libraries with it. Linking those would slow every
 * command down, and udev's calls of rbdmad too.
 */
#define LIBGNUTLS "libgnutls.so.30"
#define GNUTLS(function) DLSYM(library, gnutls_##function)

/* The exchange of X25519 keys keeps past requests secret if a host's key leaks. */
#define PRIORITIES                                                     \
	"NORMAL:-VERS-ALL:+VERS-TLS1.3:-KX-ALL:+ECDHE-PSK:-GROUP-ALL:" \
	"+GROUP-X25519:-CIPHER-ALL:+AES-128-GCM:+CHACHA20-POLY1305"
#define MAX_HANDSHAKE_MESSAGE 8192

/* The modules' own uses of a host's key start with a byte from 0 to 3. */
#define PSK_LABEL "rbdma volume psk"
#define KEY_ID_LABEL "rbdma volume key id"
#define KEY_ID_DIGITS 16

/* A peer that has vanished is noticed after 30 s of silence. */
#define KEEPALIVE_SECONDS 6
#define KEEPALIVE_PROBES 4

static void *library;

int tls_load(void)
{
	if (!library)
		library = dlopen(LIBGNUTLS, RTLD_LAZY);
	return library ? 0 : fail(ENOPKG, "volumes need GnuTLS: %s", dlerror());
}

static int derive(const struct key *key, const char *label, struct key *result)
{
	return GNUTLS(hmac_fast)(GNUTLS_MAC_SHA256, key->bytes,
				 sizeof(key->bytes), label, strlen(label),
				 result->bytes);
}

/*
 * The identity is HOST/KEY-ID. During a rotation the server has two keys for the
 * host, and the id tells it which one is meant.
 */
static int make_psk(const struct tls *tls, struct text *identity,
		    struct key *psk)
{
	struct key id;
	int result = derive(&tls->key, KEY_ID_LABEL, &id);

	if (result)
		return result;
	snprintf(identity->s, sizeof(identity->s), "%s/%.*s", tls->host,
		 KEY_ID_DIGITS, key_text(&id).s);
	return derive(&tls->key, PSK_LABEL, psk);
}

/*
 * @wanted comes from a stranger, and part of it goes into a file's name. One hello
 * may offer several identities. Only the first is looked up, so that the key which
 * the peer proves is always that of @tls->host.
 */
static int find_psk(gnutls_session_t session, const char *wanted,
		    gnutls_datum_t *found)
{
	struct tls *tls = GNUTLS(session_get_ptr)(session);
	struct text identity;
	struct key psk;

	if (*tls->identity.s && !streq(tls->identity.s, wanted))
		return -1;
	snprintf(tls->identity.s, sizeof(tls->identity.s), "%s", wanted);
	snprintf(tls->host, sizeof(tls->host), "%.*s",
		 (int)strcspn(wanted, "/"), wanted);
	if (name_check(tls->host))
		return -1;
	for (enum key_age age = KEY_PRESENT; age <= KEY_OLD; age++) {
		if (host_key_load(tls->host, age, &tls->key) ||
		    make_psk(tls, &identity, &psk) ||
		    !streq(identity.s, wanted))
			continue;
		found->size = sizeof(psk);
		found->data = must((*GNUTLS(malloc))(sizeof(psk)));
		memcpy(found->data, &psk, sizeof(psk));
		return 0;
	}
	return -1;
}

int tls_wait(const struct tls *tls, short events)
{
	int64_t left = tls->deadline - now_ms();
	int ready = 0;

	if (left > 0)
		ready = poll(&(struct pollfd){ tls->fd, events, 0 }, 1,
			     left > INT32_MAX ? INT32_MAX : (int)left);
	if (ready < 0)
		return fail(EINTR, "interrupted");
	return ready ? 0 : fail(EAGAIN, "no answer came in time");
}

/* Succeeds once a call that has failed with @result may be made again. */
static int await_retry(const struct tls *tls, int result)
{
	if (result != GNUTLS_E_AGAIN && result != GNUTLS_E_INTERRUPTED)
		return fail(ECONNRESET, "%s", GNUTLS(strerror)(result));
	return tls_wait(tls, GNUTLS(record_get_direction)(tls->session) ?
				     POLLOUT :
				     POLLIN);
}

static void tune_socket(int fd)
{
	static const int options[][3] = {
		{ IPPROTO_TCP, TCP_NODELAY, 1 },
		{ IPPROTO_TCP, TCP_KEEPIDLE, KEEPALIVE_SECONDS },
		{ IPPROTO_TCP, TCP_KEEPINTVL, KEEPALIVE_SECONDS },
		{ IPPROTO_TCP, TCP_KEEPCNT, KEEPALIVE_PROBES },
		{ SOL_SOCKET, SO_KEEPALIVE, 1 },
	};

	for (size_t i = 0; i < sizeof(options) / sizeof(*options); i++)
		setsockopt(fd, options[i][0], options[i][1], &options[i][2],
			   sizeof(int));
}

static int start_session(struct tls *tls, unsigned int side, void *credentials)
{
	int result = GNUTLS(init)(&tls->session, side | GNUTLS_NONBLOCK |
							 GNUTLS_NO_SIGNAL |
							 GNUTLS_NO_TICKETS);

	if (result)
		return result;
	tune_socket(tls->fd);
	GNUTLS(session_set_ptr)(tls->session, tls);
	GNUTLS(transport_set_int2)(tls->session, tls->fd, tls->fd);
	GNUTLS(handshake_set_max_packet_length)
	(tls->session, MAX_HANDSHAKE_MESSAGE);
	result = GNUTLS(priority_set_direct)(tls->session, PRIORITIES, NULL);
	return result ?:
			GNUTLS(credentials_set)(tls->session, GNUTLS_CRD_PSK,
						credentials);
}

static bool is_broken(int result)
{
	return result == GNUTLS_E_PREMATURE_TERMINATION ||
	       result == GNUTLS_E_PULL_ERROR || result == GNUTLS_E_PUSH_ERROR;
}

static int shake_hands(struct tls *tls, unsigned int side, void *credentials)
{
	int result = start_session(tls, side, credentials);
	int err = 0;

	if (result)
		return fail(EIO, "GnuTLS: %s", GNUTLS(strerror)(result));
	while (!err && (result = GNUTLS(handshake)(tls->session)))
		err = await_retry(tls, result);
	if (err != -ECONNRESET || is_broken(result))
		return err;
	GNUTLS(alert_send_appropriate)(tls->session, result);
	return -EACCES;
}

int tls_connect(struct tls *tls)
{
	struct text identity;
	struct key psk;
	int result = make_psk(tls, &identity, &psk);

	if (!result)
		result = GNUTLS(psk_allocate_client_credentials)(&tls->client);
	if (!result)
		result = GNUTLS(psk_set_client_credentials)(
			tls->client, identity.s,
			&(gnutls_datum_t){ psk.bytes, sizeof(psk) },
			GNUTLS_PSK_KEY_RAW);
	if (result)
		return fail(EIO, "GnuTLS: %s", GNUTLS(strerror)(result));
	return shake_hands(tls, GNUTLS_CLIENT, tls->client);
}

int tls_accept(struct tls *tls)
{
	int result = GNUTLS(psk_allocate_server_credentials)(&tls->server);

	if (result)
		out_of_memory();
	GNUTLS(psk_set_server_credentials_function)(tls->server, find_psk);
	return shake_hands(tls, GNUTLS_SERVER, tls->server);
}

ssize_t tls_read(struct tls *tls, void *bytes, size_t size)
{
	for (;;) {
		ssize_t got = GNUTLS(record_recv)(tls->session, bytes, size);
		int err = got < 0 ? await_retry(tls, (int)got) : 0;

		if (got >= 0 || err)
			return err ?: got;
	}
}

int tls_write(struct tls *tls, const void *bytes, size_t size)
{
	int err = 0;

	for (size_t done = 0; !err && done < size;) {
		ssize_t sent = GNUTLS(record_send)(
			tls->session, (const char *)bytes + done, size - done);

		if (sent < 0)
			err = await_retry(tls, (int)sent);
		else
			done += sent;
	}
	return err;
}

/* No alert marks the end: each message says by itself where it ends. */
void tls_close(struct tls *tls)
{
	if (tls->session)
		GNUTLS(deinit)(tls->session);
	if (tls->client)
		GNUTLS(psk_free_client_credentials)(tls->client);
	if (tls->server)
		GNUTLS(psk_free_server_credentials)(tls->server);
	close_fd(&tls->fd);
	*tls = (struct tls){ .fd = -1 };
}
