#include "base/parallel.h"

#include "base/bytes.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <time.h>

#define RESULTS_PER_THREAD 8
#define WAIT_NANOSECONDS 100000000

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

// A ring of results. The producers run ahead of the consumer by no more than its size.
struct conveyor {
	const struct pipeline *pipeline;
	uint8_t *results;
	size_t size;

	pthread_mutex_t lock;
	pthread_cond_t has_room, has_result;
	bool is_ready[RESULTS_PER_THREAD * MAX_PARALLEL_THREADS];
	size_t taken, consumed;
	unsigned workers;
};

static void *result_of(const struct conveyor *c, size_t item)
{
	return c->results + item % c->size * c->pipeline->result_size;
}

static void produce(const struct conveyor *c, size_t item, unsigned worker)
{
	const struct pipeline *p = c->pipeline;
	p->produce(p->context, item, worker, memset(result_of(c, item), 0, p->result_size));
}

static void *keep_producing(void *argument)
{
	struct conveyor *c = argument;
	pthread_mutex_lock(&c->lock);
	unsigned worker = c->workers++;
	while (c->taken < c->pipeline->count) {
		size_t item = c->taken++;
		while (item >= c->consumed + c->size)
			pthread_cond_wait(&c->has_room, &c->lock);
		pthread_mutex_unlock(&c->lock);
		produce(c, item, worker);
		pthread_mutex_lock(&c->lock);
		c->is_ready[item % c->size] = true;
		if (item == c->consumed)
			pthread_cond_signal(&c->has_result);
	}
	pthread_mutex_unlock(&c->lock);
	return NULL;
}

// Returns whether the item's result has come, within a short while.
static bool await_result(struct conveyor *c, size_t item)
{
	struct timespec limit;
	clock_gettime(CLOCK_REALTIME, &limit);
	limit.tv_nsec += WAIT_NANOSECONDS;
	limit.tv_sec += limit.tv_nsec / 1000000000;
	limit.tv_nsec %= 1000000000;

	pthread_mutex_lock(&c->lock);
	if (c->consumed < item)
		pthread_cond_broadcast(&c->has_room);
	c->consumed = item;
	bool *is_ready = &c->is_ready[item % c->size];
	if (!*is_ready)
		pthread_cond_timedwait(&c->has_result, &c->lock, &limit);
	bool has_come = *is_ready;
	*is_ready = false;
	pthread_mutex_unlock(&c->lock);
	return has_come;
}

bool pipeline_run(const struct pipeline *p)
{
	size_t wanted = min_u64(min_u64(p->threads, p->count), MAX_PARALLEL_THREADS), started = 0;
	struct conveyor c = {
		.pipeline = p,
		.size = wanted > 1 ? RESULTS_PER_THREAD * wanted : 1,
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.has_room = PTHREAD_COND_INITIALIZER,
		.has_result = PTHREAD_COND_INITIALIZER,
	};
	if (!(c.results = calloc(c.size, p->result_size)))
		return false;
	pthread_t threads[MAX_PARALLEL_THREADS];
	while (wanted > 1 && started < wanted &&
	       pthread_create(&threads[started], NULL, keep_producing, &c) == 0)
		started++;
	for (size_t item = 0; item < p->count; item++) {
		if (started == 0)
			produce(&c, item, 0);
		while (started > 0 && !await_result(&c, item))
			if (p->wait)
				p->wait(p->context);
		p->consume(p->context, item, result_of(&c, item));
	}
	while (started > 0)
		pthread_join(threads[--started], NULL);
	free(c.results);
	return true;
}
