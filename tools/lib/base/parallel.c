// SPDX-License-Identifier: GPL-2.0
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>

#include "lib/base/parallel.h"

#define MAX_THREADS 64

struct team {
	void (*run)(void *arg, size_t i);
	void *arg;
	size_t count;
	atomic_size_t next;
	sem_t ended;
};

static void *team_thread(void *arg)
{
	struct team *team = arg;
	size_t i;

	while ((i = atomic_fetch_add(&team->next, 1)) < team->count)
		team->run(team->arg, i);
	sem_post(&team->ended);
	return NULL;
}

int run_parallel(size_t count, void (*run)(void *arg, size_t i), void *arg)
{
	size_t size = count < MAX_THREADS ? count : MAX_THREADS;
	struct team team = { .run = run, .arg = arg, .count = count };
	pthread_t threads[MAX_THREADS];
	bool interrupted = false;

	sem_init(&team.ended, 0, 0);
	for (size_t i = 0; i < size; i++)
		if (pthread_create(&threads[i], NULL, team_thread, &team))
			out_of_memory();
	for (size_t left = size; left;) {
		if (!sem_wait(&team.ended)) {
			left--;
			continue;
		}
		interrupted = true;
		team.next = count;
		for (size_t i = 0; i < size; i++)
			pthread_kill(threads[i], SIGALRM);
	}
	for (size_t i = 0; i < size; i++)
		pthread_join(threads[i], NULL);
	sem_destroy(&team.ended);
	return interrupted ? fail(EINTR, "interrupted") : 0;
}
