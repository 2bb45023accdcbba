// SPDX-License-Identifier: GPL-2.0
/*
 * One connection of a volume command. Its thread authenticates the host, starts a
 * worker, and passes bytes between the two. It never parses a request, since this
 * process also stores the writer records.
 */
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/program.h"
#include "lib/volume/order.h"
#include "lib/volume/tls.h"
#include "rbdmad/daemon.h"

#define HANDSHAKE_MS 5000
#define LINGER_MS 5000

#define MAX_STRANGERS 128
#define MAX_STRANGERS_PER_ADDRESS 32
#define MAX_REQUESTS 256
#define MAX_REQUESTS_PER_HOST 16

struct session {
	struct tls tls;
	/* Whom it counts against: an address, and once it is @known, a host. */
	struct text owner;
	bool known;
	struct session *next;
};

/* Guards the list, and the @owner and @known of those on it. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct session *sessions;

/* The caller holds the lock. */
static bool has_room(const char *owner, bool known)
{
	int all = 0, own = 0;

	for (const struct session *each = sessions; each; each = each->next) {
		all += each->known == known;
		own += each->known == known && streq(each->owner.s, owner);
	}
	if (known)
		return all < MAX_REQUESTS && own < MAX_REQUESTS_PER_HOST;
	return all < MAX_STRANGERS && own < MAX_STRANGERS_PER_ADDRESS;
}

static bool admit_host(struct session *session)
{
	pthread_mutex_lock(&lock);
	session->known = has_room(session->tls.host, true);
	if (session->known)
		snprintf(session->owner.s, sizeof(session->owner.s), "%s",
			 session->tls.host);
	pthread_mutex_unlock(&lock);
	return session->known;
}

static void end_session(struct session *session)
{
	struct session **link = &sessions;

	pthread_mutex_lock(&lock);
	while (*link != session)
		link = &(*link)->next;
	*link = session->next;
	pthread_mutex_unlock(&lock);
	tls_close(&session->tls);
	free(session);
}

/*
 * Each of these two moves one record, and returns false once its source has ended.
 * A worker that takes no more input gets none, but may still have an answer.
 */
static bool pass_to_worker(struct tls *tls, int worker, char *bytes)
{
	ssize_t got;

	tls->deadline = 0;
	got = tls_read(tls, bytes, TLS_RECORD_SIZE);
	if (got <= 0)
		return got == -EAGAIN;
	if (send(worker, bytes, got, MSG_NOSIGNAL) != got)
		shutdown(worker, SHUT_WR);
	return true;
}

static bool pass_to_host(struct tls *tls, int worker, char *bytes)
{
	ssize_t got = read(worker, bytes, TLS_RECORD_SIZE);

	tls->deadline = now_ms() + STALL_MS;
	return got > 0 && !tls_write(tls, bytes, got);
}

static void relay(struct tls *tls, int worker)
{
	struct pollfd fds[] = { { worker, POLLIN, 0 }, { tls->fd, POLLIN, 0 } };
	char bytes[TLS_RECORD_SIZE];

	while (poll(fds, 2, -1) > 0 || errno == EINTR) {
		if (fds[0].revents ? !pass_to_host(tls, worker, bytes) :
				     !pass_to_worker(tls, worker, bytes))
			return;
	}
}

/*
 * A host may still be sending a stream that was refused. If the socket were closed
 * with that unread, the reset could overtake the answer.
 */
static void linger(int fd)
{
	int64_t deadline = now_ms() + LINGER_MS;
	char bytes[TLS_RECORD_SIZE];

	shutdown(fd, SHUT_WR);
	while (now_ms() < deadline &&
	       poll(&(struct pollfd){ fd, POLLIN, 0 }, 1, LINGER_MS) > 0 &&
	       read(fd, bytes, sizeof(bytes)) > 0)
		;
}

/*
 * The worker is this very program, even if an upgrade has replaced its file. It
 * learns that the host has given up when its socket is closed.
 */
static int run_worker(struct tls *tls)
{
	const struct timeval patience = { .tv_sec = STALL_MS / 1000 };
	int ends[2], err;
	pid_t pid;

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		return fail_errno("cannot make a socket");
	setsockopt(ends[0], SOL_SOCKET, SO_SNDTIMEO, &patience,
		   sizeof(patience));
	dprintf(ends[0], "%s %s\n", tls->host, key_text(&tls->key).s);
	err = program_spawn(&pid, "/proc/self/exe",
			    ARGV("rbdmad-worker", "--volume-request"),
			    (int[]){ ends[1], ends[1], STDERR_FILENO });
	close(ends[1]);
	if (!err)
		relay(tls, ends[0]);
	close(ends[0]);
	linger(tls->fd);
	if (!err)
		waitpid(pid, NULL, 0);
	return err;
}

/* Strangers are not logged, or anybody could fill the log. The host is told. */
static void *run_session(void *arg)
{
	struct session *session = arg;

	if (!tls_accept(&session->tls) && admit_host(session) &&
	    run_worker(&session->tls))
		error_print();
	end_session(session);
	return NULL;
}

void volume_session_start(int fd, const union address *peer)
{
	struct session *session = must(calloc(1, sizeof(*session)));
	bool admitted;

	session->tls.fd = fd;
	session->tls.deadline = now_ms() + HANDSHAKE_MS;
	session->owner = address_host_text(peer);
	pthread_mutex_lock(&lock);
	admitted = has_room(session->owner.s, false);
	session->next = sessions;
	sessions = session;
	pthread_mutex_unlock(&lock);
	if (!admitted || !thread_try_start(run_session, session))
		end_session(session);
}
