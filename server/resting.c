#include "server/resting.h"

#include "store/clock.h"

#include <malloc.h>
#include <stdlib.h>

#define LOOK_INTERVAL 400
// Milliseconds of CPU: from one look to the next, and from one rest to the next.
#define QUIET_TIME 4
#define TIRING_TIME 20

// An operator who has set the variable knows better.
static void tune(const char *variable, int parameter, int value)
{
	if (!getenv(variable))
		mallopt(parameter, value);
}

// By default each snapshot and report would be given back to the kernel, and faulted in again for
// the next. Only the first arena can be trimmed whole, and most blocks change threads anyway.
void resting_tune_malloc(void)
{
	tune("MALLOC_ARENA_MAX", M_ARENA_MAX, 1);
	tune("MALLOC_MMAP_THRESHOLD_", M_MMAP_THRESHOLD, 8 * MIB);
	tune("MALLOC_TRIM_THRESHOLD_", M_TRIM_THRESHOLD, 32 * MIB);
}

static int64_t cpu_time(void)
{
	return clock_read(CLOCK_PROCESS_CPUTIME_ID);
}

static void rest(uv_work_t *work)
{
	const struct resting *resting = work->data;
	store_rest(resting->store);
	malloc_trim(0);
}

static void after_rest(uv_work_t *work, int status)
{
	(void)status;
	struct resting *resting = work->data;
	resting->rested = cpu_time();
	resting->is_under_way = false;
}

// CPU time tells of every kind of work, whether for a client or for a job.
static void look(uv_timer_t *timer)
{
	struct resting *resting = timer->data;
	int64_t used = cpu_time();
	bool is_quiet = used - resting->seen < QUIET_TIME;
	resting->seen = used;
	if (!is_quiet || used - resting->rested < TIRING_TIME || resting->is_under_way)
		return;
	resting->is_under_way = true;
	uv_queue_work(timer->loop, &resting->work, rest, after_rest);
}

int resting_start(struct resting *resting, uv_loop_t *loop, struct store *store)
{
	*resting = (struct resting){ .store = store, .timer.data = resting, .work.data = resting };
	return uv_timer_init(loop, &resting->timer)
		       ?: uv_timer_start(&resting->timer, look, LOOK_INTERVAL, LOOK_INTERVAL);
}
