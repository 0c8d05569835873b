#include "store/catalog/sqlite/checkpoints.h"

#include <stdlib.h>

// In pages.
#define FULL_LOG 4000
#define OVERFULL_LOG 12000
#define SHORT_TAIL 400

#define MAX_PASSES 3

struct checkpoints {
	const char *path;
	pthread_t thread;
	unsigned passes; // since the writer's last
	int64_t covered; // how much of the log the last of them was started for, or has copied

	pthread_mutex_t lock; // over the rest
	pthread_cond_t changed;
	bool is_busy, is_stopping;
};

// After a failure the log only grows, until a commit fails and has somebody to tell.
static void make_pass(struct checkpoints *c, struct db **db)
{
	*db = *db ?: db_open(c->path, &(struct error){ 0 });
	if (!*db)
		return;
	int64_t copied = db_copy_log(*db);
	if (copied > c->covered)
		c->covered = copied;
	db_sync_file(*db);
}

static void *make_passes(void *context)
{
	struct checkpoints *c = context;
	struct db *db = NULL;
	pthread_mutex_lock(&c->lock);
	while (!c->is_stopping) {
		if (!c->is_busy) {
			pthread_cond_wait(&c->changed, &c->lock);
			continue;
		}
		pthread_mutex_unlock(&c->lock);
		make_pass(c, &db);
		pthread_mutex_lock(&c->lock);
		c->is_busy = false;
		pthread_cond_broadcast(&c->changed);
	}
	pthread_mutex_unlock(&c->lock);
	db_close(db);
	return NULL;
}

struct checkpoints *checkpoints_start(const char *path, struct error *err)
{
	struct checkpoints *c = malloc(sizeof *c);
	if (c) {
		*c = (struct checkpoints){
			.path = path,
			.lock = PTHREAD_MUTEX_INITIALIZER,
			.changed = PTHREAD_COND_INITIALIZER,
		};
		if (pthread_create(&c->thread, NULL, make_passes, c) == 0)
			return c;
	}
	free(c);
	error_no_memory(err);
	return NULL;
}

static void raise_flag(struct checkpoints *c, bool *flag)
{
	pthread_mutex_lock(&c->lock);
	*flag = true;
	pthread_cond_broadcast(&c->changed);
	pthread_mutex_unlock(&c->lock);
}

void checkpoints_stop(struct checkpoints *c)
{
	if (!c)
		return;
	raise_flag(c, &c->is_stopping);
	pthread_join(c->thread, NULL);
	free(c);
}

static bool is_idle(struct checkpoints *c, bool waits)
{
	pthread_mutex_lock(&c->lock);
	while (waits && c->is_busy)
		pthread_cond_wait(&c->changed, &c->lock);
	bool is_busy = c->is_busy;
	pthread_mutex_unlock(&c->lock);
	return !is_busy;
}

void checkpoints_pause(struct checkpoints *c)
{
	is_idle(c, true);
}

// A pass must never begin on a log that has all been copied, as the next commit starts such a log
// afresh. Before 3.51.3, SQLite may then count new pages as copied, and lose them: its "WAL-reset
// bug". So the tail is what the last pass left, which may be less than what came after its start.
void checkpoints_follow(struct checkpoints *c, struct db *writer)
{
	int64_t size = db_log_size(writer);
	if (size < FULL_LOG) {
		c->passes = 0;
		return;
	}
	if (!is_idle(c, size >= OVERFULL_LOG))
		return;
	if (c->passes == MAX_PASSES || (c->passes > 0 && size - c->covered < SHORT_TAIL)) {
		db_copy_log(writer);
		c->passes = 0;
		return;
	}
	c->passes++;
	c->covered = size;
	raise_flag(c, &c->is_busy);
}
