#include "store/catalog/catalog.h"

#include "base/log.h"
#include "base/shortage.h"
#include "base/vector.h"
#include "store/catalog/checkpoints.h"
#include "store/catalog/schema.h"

#include <pthread.h>
#include <semaphore.h>

#define MAX_BATCH 256
#define EDITION_LIFE SECOND

struct catalog {
	char *path;
	struct db *writer;
	struct checkpoints *checkpoints;
	pthread_t thread;
	bool started;
	_Atomic uint64_t edition;
	_Atomic uint64_t failures, buried_failures; // of commits

	pthread_mutex_t lock; // over the rest
	pthread_cond_t submitted;
	STAILQ_HEAD(, change) pending;
	VECTOR(struct db *) idle_readers;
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

static bool commit(struct db *db, struct change *const *changes, size_t count, struct error *err)
{
	shortage_forget();
	if (changes[0]->empties_log) {
		db_empty_log(db);
		return db_end(db, err);
	}
	bool durable = false;
	for (size_t i = 0; i < count; i++)
		durable |= changes[i]->durable;
	db_begin_write(db, durable);
	for (size_t i = 0; i < count; i++) {
		if (changes[i]->may_be_incomplete)
			db_fail_for_memory(db);
		changes[i]->apply(db, changes[i]->context);
	}
	return db_end(db, err);
}

static void *write_batches(void *context)
{
	struct catalog *catalog = context;
	struct change *batch[MAX_BATCH];
	struct error err;
	for (size_t count; (count = take_batch(catalog, batch)) > 0;) {
		if (batch[0]->empties_log)
			checkpoints_pause(catalog->checkpoints);
		bool together = commit(catalog->writer, batch, count, &err);
		for (size_t i = 0; i < count; i++) {
			// One bad change must not fail its neighbours, so each gets a try alone.
			bool ok = together || (!batch[i]->empties_log &&
					       commit(catalog->writer, &batch[i], 1, &err));
			catalog->failures += !ok;
			catalog->edition = db_edition_number(catalog->writer);
			batch[i]->settled(batch[i]->context, ok ? NULL : &err);
		}
		checkpoints_follow(catalog->checkpoints, catalog->writer);
	}
	return NULL;
}

// The last run may have been killed between a deletion and its purge.
static void purge_at_start(struct db *db)
{
	struct error err;
	db_empty_log(db);
	db_scrub_once(db);
	if (!db_end(db, &err))
		log_warning("deleted rows may linger in the catalog's files: %s", err.message);
}

static bool start(struct catalog *catalog, const char *path, struct error *err)
{
	catalog->path = strdup(path);
	if (!catalog->path)
		return error_no_memory(err);
	catalog->writer = schema_refuse_newer(path, err) ? db_open(path, err) : NULL;
	if (!catalog->writer)
		return false;
	// So that the disk gets back what a backlog took. It holds only if it precedes every table.
	if (db_int(catalog->writer, "PRAGMA page_count") == 0)
		db_script(catalog->writer, "PRAGMA auto_vacuum = FULL");
	if (!db_end(catalog->writer, err) || !schema_migrate(catalog->writer, err))
		return false;
	if (db_identity(catalog->writer) == 0)
		db_identify(catalog->writer);
	db_script(catalog->writer, "PRAGMA journal_mode = WAL;"
				   "PRAGMA journal_size_limit = 67108864;"
				   "PRAGMA cache_size = -4096;");
	if (!db_end(catalog->writer, err))
		return false;
	purge_at_start(catalog->writer);
	catalog->checkpoints = checkpoints_start(catalog->path, err);
	if (!catalog->checkpoints)
		return false;
	catalog->started = pthread_create(&catalog->thread, NULL, write_batches, catalog) == 0;
	return catalog->started || error_set(err, ERR_IO, "cannot start the catalog's thread");
}

struct catalog *catalog_open(const char *path, struct error *err)
{
	struct catalog *catalog = malloc(sizeof *catalog);
	if (!catalog) {
		error_no_memory(err);
		return NULL;
	}
	*catalog = (struct catalog){
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.submitted = PTHREAD_COND_INITIALIZER,
		.pending = STAILQ_HEAD_INITIALIZER(catalog->pending),
	};
	if (start(catalog, path, err))
		return catalog;
	catalog_close(catalog);
	return NULL;
}

void catalog_close(struct catalog *catalog)
{
	if (!catalog)
		return;
	pthread_mutex_lock(&catalog->lock);
	catalog->closing = true;
	pthread_cond_signal(&catalog->submitted);
	pthread_mutex_unlock(&catalog->lock);
	if (catalog->started)
		pthread_join(catalog->thread, NULL);
	checkpoints_stop(catalog->checkpoints);
	vector_each(reader, &catalog->idle_readers)
		db_close(*reader);
	vector_deinit(&catalog->idle_readers);
	db_close(catalog->writer);
	free(catalog->path);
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

// NULL if none is idle.
static struct db *take_reader(struct catalog *catalog)
{
	struct db *db = NULL;
	pthread_mutex_lock(&catalog->lock);
	if (catalog->idle_readers.count > 0)
		db = catalog->idle_readers.items[--catalog->idle_readers.count];
	pthread_mutex_unlock(&catalog->lock);
	return db;
}

static void put_back_reader(struct catalog *catalog, struct db *db)
{
	pthread_mutex_lock(&catalog->lock);
	bool kept = vector_offer(&catalog->idle_readers, db);
	pthread_mutex_unlock(&catalog->lock);
	if (!kept)
		db_close(db);
}

bool catalog_read(struct catalog *catalog, transaction *read, void *context, struct error *err)
{
	struct db *db = take_reader(catalog) ?: db_open(catalog->path, err);
	if (!db)
		return false;

	db_begin_read(db);
	read(db, context);
	bool ok = db_end(db, err);
	for (struct afterthought next; db_take_afterthought(db, &next);)
		submit_afterthought(catalog, next);
	put_back_reader(catalog, db);
	return ok;
}

struct edition catalog_edition(struct catalog *catalog)
{
	return (struct edition){ catalog->edition, clock_steady() + EDITION_LIFE };
}

bool catalog_is_at(struct catalog *catalog, struct edition edition)
{
	return edition.number == catalog->edition && clock_steady() < edition.end;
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
	sem_t settled;
};

static void apply_awaited(struct db *db, void *context)
{
	struct awaited *awaited = context;
	awaited->apply(db, awaited->context);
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

static void touch(struct db *db, void *unused)
{
	(void)unused;
	db_identify(db); // as a transaction that changes nothing would write nothing
}

// The next commit takes a failed one's place in the log.
bool catalog_bury_failures(struct catalog *catalog, struct error *err)
{
	uint64_t failures = catalog->failures;
	if (failures == catalog->buried_failures)
		return true;
	if (!catalog_write(catalog, touch, NULL, err))
		return false;
	catalog->buried_failures = failures;
	return true;
}

static void release_memory(struct db *db, void *unused)
{
	(void)unused;
	db_release_memory(db);
}

// One reader stays, for the next request.
void catalog_rest(struct catalog *catalog)
{
	struct db *kept = take_reader(catalog);
	for (struct db *db; (db = take_reader(catalog));)
		db_close(db);
	if (kept) {
		db_release_memory(kept);
		put_back_reader(catalog, kept);
	}
	catalog_write_unsynced(catalog, release_memory, NULL, &(struct error){ 0 });
}

bool catalog_purge(struct catalog *catalog, struct error *err)
{
	return submit_and_wait(catalog, (struct awaited){ .err = err }, true);
}
