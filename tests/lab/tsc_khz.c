// SPDX-License-Identifier: GPL-2.0
/* Prints the rate of this machine's time stamp counter, which emulated guests share. */
#include <stdio.h>
#include <time.h>
#include <unistd.h>
#include <x86intrin.h>

#define MAX_GAP_CYCLES 20000

/* It reads both clocks again if this process was interrupted between the two. */
static void sample(double *cycles, double *ms)
{
	unsigned long long before;
	struct timespec now;

	do {
		before = __rdtsc();
		clock_gettime(CLOCK_MONOTONIC_RAW, &now);
	} while (__rdtsc() - before > MAX_GAP_CYCLES);
	*cycles = (double)before;
	*ms = (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

int main(void)
{
	double cycles[2], ms[2];

	sample(&cycles[0], &ms[0]);
	usleep(50000);
	sample(&cycles[1], &ms[1]);
	printf("%.0f\n", (cycles[1] - cycles[0]) / (ms[1] - ms[0]));
	return 0;
}
