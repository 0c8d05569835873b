// Shares numbered pieces of work among threads, the caller's included.
#pragma once

#include <stddef.h>

#define MAX_PARALLEL_THREADS 64

// `worker` is below MAX_PARALLEL_THREADS, and no two calls at one time have the same.
typedef void parallel_task(void *context, size_t item, unsigned worker);

// Returns when the task has run for every item below `count`. Threads that cannot be started only
// make it slower.
void parallel_for(size_t count, unsigned threads, parallel_task *task, void *context);

// How many CPUs this process may use.
unsigned parallel_width(void);
