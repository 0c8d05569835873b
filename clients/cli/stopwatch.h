// Time that only goes forward, for pauses and deadlines. No state.
#pragma once

#include <errno.h>
#include <stdint.h>
#include <time.h>

static inline uint64_t stopwatch_ms(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}

static inline struct timespec timespec_of_ms(uint64_t ms)
{
	return (struct timespec){ (time_t)(ms / 1000), (long)(ms % 1000) * 1000000 };
}

static inline void sleep_ms(uint64_t ms)
{
	struct timespec left = timespec_of_ms(ms);
	while (nanosleep(&left, &left) != 0 && errno == EINTR)
		continue;
}
