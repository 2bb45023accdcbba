/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The connection that carries one volume command: TLS 1.3, with a pre-shared key
 * that both ends derive from the host's key.
 */
#ifndef RBDMA_LIB_TLS_H
#define RBDMA_LIB_TLS_H

#include <gnutls/gnutls.h>
#include <sys/types.h>

#include "lib/base/value.h"

#define VOLUME_PORT 7470
/* The most that one record holds. A read of this size leaves nothing buffered. */
#define TLS_RECORD_SIZE 16384

struct tls {
	int fd; /* a connected socket that does not block, or -1 */
	/* By now_ms(). A call that would wait beyond it fails with EAGAIN. */
	int64_t deadline;
	/* The caller of tls_connect() sets these two, and tls_accept() finds them. */
	char host[RBDMA_NAME_SIZE];
	struct key key;

	struct text identity; /* on a server, the one that the peer has offered */
	gnutls_session_t session;
	gnutls_psk_client_credentials_t client;
	gnutls_psk_server_credentials_t server;
};

#define DECLARE_TLS(name) struct tls name __cleanup(tls_close) = { .fd = -1 }

/* Opens GnuTLS. Call it before the rest, and from one thread only. */
int tls_load(void);
/* Waits until the socket has one of poll()'s @events. */
int tls_wait(const struct tls *tls, short events);
/* These two fail with EACCES if the ends do not have the same key. */
int tls_connect(struct tls *tls);
int tls_accept(struct tls *tls);
/* Returns 0 at the end. A connection that breaks gives ECONNRESET. */
ssize_t tls_read(struct tls *tls, void *bytes, size_t size);
int tls_write(struct tls *tls, const void *bytes, size_t size);
/* Closes the socket too. */
void tls_close(struct tls *tls);

#endif /* RBDMA_LIB_TLS_H */
