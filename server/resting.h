// How the server keeps memory while it is busy, and gives it back once it is not.
#pragma once

#include "store/store.h"

#include <uv.h>

// It belongs to the loop's thread.
struct resting {
	struct store *store;
	uv_timer_t timer;
	uv_work_t work;
	int64_t seen, rested; // the process's CPU time, at the last look and at the last rest
	bool is_under_way;
};

// Before there are any threads.
void resting_tune_malloc(void);
// Returns one of libuv's errors. It ends when its timer is closed.
int resting_start(struct resting *resting, uv_loop_t *loop, struct store *store);
