#include "base/histogram.h"
#include "base/shortage.h"
#include "store/catalog/readers.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <unistd.h>

#define MAX_BATCH 256
#define EDITION_LIFE SECOND
#define FIRST_LOOK_PAUSE 200 // microseconds

struct catalog {
	struct home *home;
	struct db *writer;
	pthread_t thread;
	struct effort effort;
	struct readers readers;
	_Atomic uint64_t failures, buried_failures; // of commits

	pthread_mutex_t lock; // over the rest
	pthread_cond_t submitted;
	STAILQ_HEAD(, change) pending;
	bool closing;
};

// Waits for changes. Returns 0 only when the catalog closes.
static size_t take_batch(struct catalog *catalog, struct change *batch[MAX_BATCH])
{
	size_t count = 0;
	pthread_mutex_lock(&catalog->lock);
	while (STAILQ_EMPTY(&catalog->pending) && !catalog->closing)
		pthread_cond_wait(&catalog->submitted, &catalog->lock);
	while (!STAILQ_EMPTY(&catalog->pending) && count < MAX_BATCH) {
		struct change *next = STAILQ_FIRST(&catalog->pending);
		if (count > 0 && (next->empties_log || batch[0]->empties_log))
			break;
		batch[count++] = next;
		STAILQ_REMOVE_HEAD(&catalog->pending, link);
	}
	pthread_mutex_unlock(&catalog->lock);
	return count;
}

static bool commit(struct catalog *catalog, struct change *const *changes, size_t count,
		   struct error *err)
{
	struct db *db = catalog->writer;
	shortage_forget();
	if (changes[0]->empties_log) {
		catalog->home->purge(catalog->home, db);
		return db_end(db, err);
	}
	bool durable = false;
	for (size_t i = 0; i < count; i++)
		durable |= changes[i]->durable;
	db_begin_write(db, durable);
	if (db->was_refused)
		readers_make_way(&catalog->readers);
	int64_t start = histogram_clock();
	uint64_t round_trips = db->round_trips;
	for (size_t i = 0; i < count; i++) {
		if (changes[i]->may_be_incomplete)
			db_fail_for_memory(db);
		changes[i]->apply(db, changes[i]->context);
	}
	bool ok = db_end(db, err);
	catalog->effort.microseconds += (uint64_t)(histogram_clock() - start);
	catalog->effort.round_trips += db->round_trips - round_trips;
	return ok;
}

const struct effort *catalog_effort(const struct catalog *catalog)
{
	return &catalog->effort;
}

static void *write_batches(void *context)
{
	struct catalog *catalog = context;
	struct home *home = catalog->home;
	struct change *batch[MAX_BATCH];
	struct error err;
	for (size_t count; (count = take_batch(catalog, batch)) > 0;) {
		bool together = commit(catalog, batch, count, &err);
		// What may have been committed must not be applied again.
		bool may_retry = !batch[0]->empties_log && !catalog->writer->is_in_doubt;
		for (size_t i = 0; i < count; i++) {
			// One bad change must not fail its neighbours, so each gets a try alone.
			bool ok = together || (may_retry && commit(catalog, &batch[i], 1, &err));
			catalog->failures += !ok;
			home_reach_edition(home, db_edition_number(catalog->writer));
			batch[i]->settled(batch[i]->context, ok ? NULL : &err);
		}
		if (home->follow)
			home->follow(home, catalog->writer);
	}
	return NULL;
}

struct catalog *catalog_start(struct home *home, struct db *writer, struct error *err)
{
	struct catalog *catalog = malloc(sizeof *catalog);
	if (catalog) {
		*catalog = (struct catalog){
			.home = home,
			.writer = writer,
			.lock = PTHREAD_MUTEX_INITIALIZER,
			.submitted = PTHREAD_COND_INITIALIZER,
			.pending = STAILQ_HEAD_INITIALIZER(catalog->pending),
		};
		readers_init(&catalog->readers, home);
		if (pthread_create(&catalog->thread, NULL, write_batches, catalog) == 0)
			return catalog;
	}
	free(catalog);
	home->stop(home);
	db_close(writer);
	home->destroy(home);
	error_set(err, ERR_IO, "cannot start the catalog's thread");
	return NULL;
}

struct home *catalog_home(struct catalog *catalog)
{
	return catalog->home;
}

void catalog_close(struct catalog *catalog)
{
	if (!catalog)
		return;
	pthread_mutex_lock(&catalog->lock);
	catalog->closing = true;
	pthread_cond_signal(&catalog->submitted);
	pthread_mutex_unlock(&catalog->lock);
	pthread_join(catalog->thread, NULL);
	catalog->home->stop(catalog->home);
	readers_deinit(&catalog->readers);
	db_close(catalog->writer);
	catalog->home->destroy(catalog->home);
	free(catalog);
}

struct late_change {
	struct change change;
	struct afterthought afterthought;
};

static void apply_late(struct db *db, void *context)
{
	const struct late_change *late = context;
	late->afterthought.apply(db, late->afterthought.subject);
}

static void settle_late(void *late, const struct error *err)
{
	(void)err;
	free(late);
}

static void submit_afterthought(struct catalog *catalog, struct afterthought afterthought)
{
	struct late_change *late = malloc(sizeof *late);
	if (!late)
		return;
	*late = (struct late_change){
		{ .apply = apply_late, .settled = settle_late, .context = late }, afterthought
	};
	catalog_submit(catalog, &late->change);
}

static bool run_on_reader(struct catalog *catalog, enum access access, transaction *run,
			  void *context, struct error *err)
{
	struct db *db = readers_begin(&catalog->readers, access, err);
	if (!db)
		return false;
	run(db, context);
	bool ok = db_end(db, err);
	for (struct afterthought next; db_take_afterthought(db, &next);)
		submit_afterthought(catalog, next);
	readers_put_back(&catalog->readers, db);
	return ok;
}

bool catalog_read(struct catalog *catalog, transaction *read, void *context, struct error *err)
{
	return run_on_reader(catalog, ACCESS_READ, read, context, err);
}

bool catalog_write_aside(struct catalog *catalog, transaction *apply, void *context,
			 struct error *err)
{
	return catalog->writer->is_shared
		       ? run_on_reader(catalog, ACCESS_ASIDE, apply, context, err)
		       : catalog_write_unsynced(catalog, apply, context, err);
}

void home_reach_edition(struct home *home, uint64_t edition)
{
	for (uint64_t known = home->edition; known < edition;)
		if (atomic_compare_exchange_weak(&home->edition, &known, edition))
			return;
}

struct edition catalog_edition(struct catalog *catalog)
{
	return (struct edition){ catalog->home->edition, clock_steady() + EDITION_LIFE };
}

bool catalog_is_at(struct catalog *catalog, struct edition edition)
{
	return edition.number == catalog->home->edition && clock_steady() < edition.end;
}

struct spreading {
	const struct home *home;
	uint64_t edition;
	bool is_over;
};

static void look_at_nodes(struct db *db, void *context)
{
	struct spreading *spreading = context;
	spreading->is_over = spreading->home->is_known_to_all(db, spreading->edition);
}

// A node that does not answer drops what it has kept all the same, once that has lived its life.
static void await_other_nodes(struct catalog *catalog, uint64_t edition)
{
	struct spreading spreading = { catalog->home, edition, false };
	int64_t end = clock_steady() + EDITION_LIFE;
	for (unsigned pause = FIRST_LOOK_PAUSE; clock_steady() < end; pause += pause / 2) {
		usleep(pause);
		if (catalog_read(catalog, look_at_nodes, &spreading, &(struct error){ 0 }) &&
		    spreading.is_over)
			return;
	}
}

void catalog_submit(struct catalog *catalog, struct change *change)
{
	change->may_be_incomplete = shortage_in_thread();
	pthread_mutex_lock(&catalog->lock);
	STAILQ_INSERT_TAIL(&catalog->pending, change, link);
	pthread_cond_signal(&catalog->submitted);
	pthread_mutex_unlock(&catalog->lock);
}

struct awaited {
	transaction *apply;
	void *context;
	struct error *err;
	bool ok;
	uint64_t edition; // that it began, or 0
	sem_t settled;
};

static void apply_awaited(struct db *db, void *context)
{
	struct awaited *awaited = context;
	uint64_t before = db_edition_number(db);
	awaited->apply(db, awaited->context);
	awaited->edition = db_edition_number(db) != before ? db_edition_number(db) : 0;
}

static void settle_awaited(void *context, const struct error *err)
{
	struct awaited *awaited = context;
	awaited->ok = !err;
	if (err)
		*awaited->err = *err;
	sem_post(&awaited->settled);
}

static bool submit_and_wait(struct catalog *catalog, struct awaited awaited, bool durable)
{
	struct change change = {
		.apply = apply_awaited,
		.settled = settle_awaited,
		.context = &awaited,
		.durable = durable,
		.empties_log = !awaited.apply,
	};
	sem_init(&awaited.settled, 0, 0);
	catalog_submit(catalog, &change);
	while (sem_wait(&awaited.settled) != 0)
		continue;
	sem_destroy(&awaited.settled);
	if (awaited.ok && awaited.edition && catalog->home->is_known_to_all)
		await_other_nodes(catalog, awaited.edition);
	return awaited.ok;
}

bool catalog_write(struct catalog *catalog, transaction *apply, void *context, struct error *err)
{
	struct awaited awaited = { .apply = apply, .context = context, .err = err };
	return submit_and_wait(catalog, awaited, true);
}

bool catalog_write_unsynced(struct catalog *catalog, transaction *apply, void *context,
			    struct error *err)
{
	struct awaited awaited = { .apply = apply, .context = context, .err = err };
	return submit_and_wait(catalog, awaited, false);
}

// The next commit takes a failed one's place in the log.
bool catalog_bury_failures(struct catalog *catalog, struct error *err)
{
	uint64_t failures = catalog->failures;
	if (failures == catalog->buried_failures)
		return true;
	if (!catalog_write(catalog, catalog->home->touch, NULL, err))
		return false;
	catalog->buried_failures = failures;
	return true;
}

static void release_memory(struct db *db, void *unused)
{
	(void)unused;
	db_release_memory(db);
}

// Connections to PostgreSQL are small here, and dear to make.
void catalog_rest(struct catalog *catalog)
{
	if (catalog->writer->is_shared)
		return;
	readers_rest(&catalog->readers);
	catalog_write_unsynced(catalog, release_memory, NULL, &(struct error){ 0 });
}

bool catalog_purge(struct catalog *catalog, struct error *err)
{
	return !catalog->home->purge ||
	       submit_and_wait(catalog, (struct awaited){ .err = err }, true);
}
