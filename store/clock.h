// The store's time is Unix milliseconds: leases are compared across restarts and machines.
#pragma once

#include <pthread.h>
#include <stdint.h>
#include <time.h>

#define SECOND INT64_C(1000)
#define HOUR_SECONDS INT64_C(3600)
#define DAY_SECONDS (24 * HOUR_SECONDS)
#define NEVER INT64_MAX

static inline int64_t clock_read(clockid_t clock)
{
	struct timespec now;
	clock_gettime(clock, &now);
	return now.tv_sec * SECOND + now.tv_nsec / 1000000;
}

static inline int64_t clock_now(void)
{
	return clock_read(CLOCK_REALTIME);
}

// For workers' deadlines, since a clock that is set forward must not count against an input.
static inline int64_t clock_steady(void)
{
	return clock_read(CLOCK_MONOTONIC);
}

static inline int64_t earliest(int64_t a, int64_t b)
{
	return a < b ? a : b;
}

static inline int64_t latest(int64_t a, int64_t b)
{
	return a > b ? a : b;
}

// Waits for the condition, but not past a time, which may be NEVER.
static inline void wait_until(pthread_cond_t *condition, pthread_mutex_t *lock, int64_t time)
{
	struct timespec limit = { time / SECOND, time % SECOND * 1000000 };
	if (time == NEVER)
		pthread_cond_wait(condition, lock);
	else
		pthread_cond_timedwait(condition, lock, &limit);
}
