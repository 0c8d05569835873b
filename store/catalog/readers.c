#include "store/catalog/readers.h"

#include "base/log.h"

#define LOWER_LIMIT_TIME (60 * SECOND)

void readers_init(struct readers *readers, struct home *home)
{
	*readers = (struct readers){ .home = home,
				     .lock = PTHREAD_MUTEX_INITIALIZER,
				     .returned = PTHREAD_COND_INITIALIZER };
}

void readers_deinit(struct readers *readers)
{
	vector_each(reader, &readers->idle)
		db_close(*reader);
	vector_deinit(&readers->idle);
}

// These two are called with the lock held.

static size_t limit_of(const struct readers *readers)
{
	if (readers->lower_limit && clock_steady() < readers->lower_limit_end)
		return readers->lower_limit;
	return readers->home->max_readers ?: SIZE_MAX;
}

static struct db *pop_idle(struct readers *readers)
{
	return readers->idle.count > 0 ? readers->idle.items[--readers->idle.count] : NULL;
}

// NULL if none is idle.
static struct db *take_idle(struct readers *readers)
{
	pthread_mutex_lock(&readers->lock);
	struct db *db = pop_idle(readers);
	pthread_mutex_unlock(&readers->lock);
	return db;
}

// Takes NULL for one that could not be made.
static void drop(struct readers *readers, struct db *db)
{
	db_close(db);
	pthread_mutex_lock(&readers->lock);
	readers->count--;
	pthread_mutex_unlock(&readers->lock);
	pthread_cond_signal(&readers->returned);
}

static struct db *take(struct readers *readers, struct error *err)
{
	pthread_mutex_lock(&readers->lock);
	while (readers->idle.count == 0 && readers->count >= limit_of(readers))
		pthread_cond_wait(&readers->returned, &readers->lock);
	struct db *db = pop_idle(readers);
	readers->count += !db;
	pthread_mutex_unlock(&readers->lock);
	if (!db && !(db = readers->home->connect(readers->home, err)))
		drop(readers, NULL);
	return db;
}

void readers_put_back(struct readers *readers, struct db *db)
{
	pthread_mutex_lock(&readers->lock);
	bool is_kept = readers->count <= limit_of(readers) && vector_offer(&readers->idle, db);
	pthread_mutex_unlock(&readers->lock);
	if (is_kept)
		pthread_cond_signal(&readers->returned);
	else
		drop(readers, db);
}

// Returns false if there can be no fewer.
static bool make_do_with_fewer(struct readers *readers)
{
	pthread_mutex_lock(&readers->lock);
	bool is_possible = readers->count > 1, is_news = clock_steady() >= readers->lower_limit_end;
	if (is_possible) {
		readers->lower_limit = min_u64(readers->count - 1, limit_of(readers));
		readers->lower_limit_end = clock_steady() + LOWER_LIMIT_TIME;
	}
	pthread_mutex_unlock(&readers->lock);
	if (is_possible && is_news)
		log_warning(
			"PostgreSQL has refused a connection, so this node makes do with fewer");
	return is_possible;
}

struct db *readers_begin(struct readers *readers, enum access access, struct error *err)
{
	for (size_t tries = 0;; tries++) {
		struct db *db = take(readers, err);
		if (db)
			db->engine->begin(db, access);
		if (!db || !db->was_refused || tries == readers->home->max_readers ||
		    !make_do_with_fewer(readers))
			return db;
		drop(readers, db);
	}
}

void readers_make_way(struct readers *readers)
{
	struct db *db = make_do_with_fewer(readers) ? take_idle(readers) : NULL;
	if (db)
		drop(readers, db);
}

void readers_rest(struct readers *readers)
{
	struct db *kept = take_idle(readers);
	for (struct db *db; (db = take_idle(readers));)
		drop(readers, db);
	if (kept) {
		db_release_memory(kept);
		readers_put_back(readers, kept);
	}
}
