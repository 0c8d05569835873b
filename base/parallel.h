// Shares numbered pieces of work among threads, the caller's included.
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define MAX_PARALLEL_THREADS 64

// `worker` is below MAX_PARALLEL_THREADS, and no two calls at one time have the same.
typedef void parallel_task(void *context, size_t item, unsigned worker);

// Returns when the task has run for every item below `count`. Threads that cannot be started only
// make it slower.
void parallel_for(size_t count, unsigned threads, parallel_task *task, void *context);

// How many CPUs this process may use.
unsigned parallel_width(void);

// Work whose results have to come out in order. Only a few results for each thread exist at once.
struct pipeline {
	size_t count;
	unsigned threads;
	size_t result_size;
	// Fills in a zeroed result, on any thread. `worker` is as for a parallel_task.
	void (*produce)(void *context, size_t item, unsigned worker, void *result);
	// These run on the caller's thread. `wait` may be NULL, and is called several times a
	// second while the next result is awaited.
	void (*consume)(void *context, size_t item, void *result);
	void (*wait)(void *context);
	void *context;
};

// Starts no thread for a single item. Fails only for want of memory, and before any work.
bool pipeline_run(const struct pipeline *pipeline);
