// How long something takes, counted in buckets from a quarter of a millisecond to five minutes. A
// zeroed one is ready. Safe from any thread, and it takes no lock.
#pragma once

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>
#include <time.h>

#define HISTOGRAM_BOUNDS 16
#define MICROSECONDS 1000000 // in a second

extern const int64_t histogram_bounds[HISTOGRAM_BOUNDS]; // the longest time of each bucket

struct histogram {
	_Atomic uint64_t buckets[HISTOGRAM_BOUNDS + 1];
	_Atomic uint64_t sum;
};

// All times here are microseconds. This clock is never set.
static inline int64_t histogram_clock(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return (int64_t)now.tv_sec * MICROSECONDS + now.tv_nsec / 1000;
}

void histogram_add(struct histogram *histogram, int64_t time);
