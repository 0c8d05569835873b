#include "base/parallel.h"

#include "base/bytes.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

struct team {
	parallel_task *task;
	void *context;
	size_t count;
	atomic_size_t next_item;
	atomic_uint next_worker;
};

static void *work(void *argument)
{
	struct team *team = argument;
	unsigned worker = team->next_worker++;
	for (size_t item; (item = team->next_item++) < team->count;)
		team->task(team->context, item, worker);
	return NULL;
}

void parallel_for(size_t count, unsigned threads, parallel_task *task, void *context)
{
	struct team team = { .task = task, .context = context, .count = count };
	pthread_t others[MAX_PARALLEL_THREADS];
	size_t wanted = min_u64(min_u64(threads, count), MAX_PARALLEL_THREADS), started = 0;
	while (started + 1 < wanted && pthread_create(&others[started], NULL, work, &team) == 0)
		started++;
	work(&team);
	while (started > 0)
		pthread_join(others[--started], NULL);
}

unsigned parallel_width(void)
{
	cpu_set_t allowed;
	return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? (unsigned)CPU_COUNT(&allowed)
								   : 1;
}
