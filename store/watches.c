#include "store/watches.h"

#include "store/clock.h"

#include <stdlib.h>

struct watches {
	pthread_t thread;
	pthread_mutex_t lock; // over the rest
	pthread_cond_t changed;
	TAILQ_HEAD(, watch) waiting;
	int64_t alarm; // when the thread will next look
	bool stopping;
};

static void end_watch(struct watches *watches, struct watch *watch)
{
	TAILQ_REMOVE(&watches->waiting, watch, link);
	complete(watch->completion);
}

static void *expire_watches(void *context)
{
	struct watches *watches = context;
	pthread_mutex_lock(&watches->lock);
	while (!watches->stopping) {
		int64_t now = clock_now();
		watches->alarm = NEVER;
		for (struct watch *next, *watch = TAILQ_FIRST(&watches->waiting); watch;
		     watch = next) {
			next = TAILQ_NEXT(watch, link);
			if (watch->deadline <= now)
				end_watch(watches, watch);
			else
				watches->alarm = earliest(watches->alarm, watch->deadline);
		}
		wait_until(&watches->changed, &watches->lock, watches->alarm);
	}
	pthread_mutex_unlock(&watches->lock);
	return NULL;
}

struct watches *watches_start(struct error *err)
{
	struct watches *watches = malloc(sizeof *watches);
	if (watches) {
		*watches = (struct watches){
			.lock = PTHREAD_MUTEX_INITIALIZER,
			.changed = PTHREAD_COND_INITIALIZER,
			.waiting = TAILQ_HEAD_INITIALIZER(watches->waiting),
		};
		if (pthread_create(&watches->thread, NULL, expire_watches, watches) == 0)
			return watches;
	}
	free(watches);
	error_no_memory(err);
	return NULL;
}

void watches_stop(struct watches *watches)
{
	if (!watches)
		return;
	pthread_mutex_lock(&watches->lock);
	watches->stopping = true;
	pthread_cond_signal(&watches->changed);
	pthread_mutex_unlock(&watches->lock);
	pthread_join(watches->thread, NULL);
	free(watches);
}

void watches_add(struct watches *watches, struct watch *watch)
{
	pthread_mutex_lock(&watches->lock);
	TAILQ_INSERT_TAIL(&watches->waiting, watch, link);
	if (watch->deadline < watches->alarm)
		pthread_cond_signal(&watches->changed);
	pthread_mutex_unlock(&watches->lock);
}

void watches_notify(struct watches *watches, int64_t crash, const struct error *verdict)
{
	pthread_mutex_lock(&watches->lock);
	for (struct watch *next, *watch = TAILQ_FIRST(&watches->waiting); watch; watch = next) {
		next = TAILQ_NEXT(watch, link);
		if (watch->crash != crash || watch->is_for_any)
			continue;
		if (verdict)
			watch->verdict = *verdict;
		end_watch(watches, watch);
	}
	pthread_mutex_unlock(&watches->lock);
}

void watches_notify_any(struct watches *watches)
{
	pthread_mutex_lock(&watches->lock);
	struct watch *watch = TAILQ_FIRST(&watches->waiting);
	while (watch && !watch->is_for_any)
		watch = TAILQ_NEXT(watch, link);
	if (watch)
		end_watch(watches, watch);
	pthread_mutex_unlock(&watches->lock);
}
