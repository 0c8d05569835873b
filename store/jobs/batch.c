#include "store/jobs/batch.h"

#include "store/batches.h"
#include "store/clock.h"
#include "store/deletion.h"

#define FEEDER_REST 100 // milliseconds

// It keeps few jobs queued, and goes to the back behind them, so that sweeps and other batches take
// turns with it.
static void feed(struct db *db, void *context)
{
	const struct job *job = context;
	int64_t batch = job->subject, crashes[BATCH_STEP];
	if (!queue_holds_lease(db, job))
		return;
	if (db_int(db,
		   "SELECT count(*) FROM jobs WHERE kind = $1 AND subject >= $2 AND subject < $3",
		   sql_text(JOB_REPROCESS), sql_int(reprocess_subject(batch, 0)),
		   sql_int(reprocess_subject(batch + 1, 0))) >= 2 * BATCH_STEP) {
		queue_postpone(db, job, clock_now() + FEEDER_REST);
		return;
	}
	size_t count = batch_take(db, batch, crashes);
	queue_finish(db, job);
	for (size_t i = 0; i < count; i++)
		queue_add(db, LANE_REDO, JOB_REPROCESS, reprocess_subject(batch, crashes[i]));
	if (count > 0)
		queue_add(db, LANE_REDO, JOB_BATCH, batch);
	else
		batch_count(db, batch, FATE_SKIPPED, 0); // which ends a batch of nothing
}

struct deletion_step {
	const struct job *job;
	struct erasure erasure;
	size_t count;
};

static void delete_some(struct db *db, void *context)
{
	struct deletion_step *step = context;
	int64_t batch = step->job->subject, crashes[BATCH_STEP];
	erasure_deinit(&step->erasure);
	step->count = batch_take(db, batch, crashes);
	for (size_t i = 0; i < step->count; i++)
		batch_count(db, batch,
			    crash_delete(db, crashes[i], &step->erasure) ? FATE_CHANGED
									 : FATE_SKIPPED,
			    1);
	if (step->count == 0)
		batches_forget_signatures(db);
}

static void postpone(struct db *db, void *job)
{
	queue_postpone(db, job, clock_now());
}

static void end_deletion(struct db *db, void *context)
{
	const struct job *job = context;
	batch_end(db, job->subject);
}

// The job is given back only once its blobs are gone, or the next step could end it before that.
static enum outcome take_deletion_step(struct store *store, struct job *job, struct error *err)
{
	struct deletion_step step = { .job = job };
	bool ok = catalog_write(store->catalog, delete_some, &step, err);
	if (ok)
		erasure_finish(store, &step.erasure);
	erasure_deinit(&step.erasure);
	if (!ok || (step.count == 0 && !catalog_purge(store->catalog, err)))
		return OUTCOME_TROUBLE;
	return catalog_write_unsynced(store->catalog, step.count ? postpone : end_deletion, job,
				      err)
		       ? OUTCOME_DONE
		       : OUTCOME_TROUBLE;
}

enum outcome batch_job(struct worker *worker, struct job *job, struct error *err)
{
	struct store *store = worker->store;
	enum outcome outcome = OUTCOME_DONE;
	if (job->lane == LANE_UPKEEP)
		outcome = take_deletion_step(store, job, err);
	else if (!catalog_write_unsynced(store->catalog, feed, job, err))
		outcome = OUTCOME_TROUBLE;
	lane_expect_job(store, job->lane, 0);
	return outcome;
}
