// Runs the server's own jobs, in workers as it does, but only those that the check has asked for.
// No lane runs, so nothing expires, is dropped over quota, fetched or posted.
#include "store/check/inspection.h"
#include "store/jobs/process.h"
#include "store/jobs/reindex.h"
#include "store/jobs/upgrade.h"
#include "store/jobs/worker_rules.h"
#include "store/watches.h"

#include <inttypes.h>
#include <stdio.h>

struct errand {
	struct inspection *in;
	struct job job;
	const char *failure; // why it came to nothing, or NULL
	const char *name;    // of its subject
};

struct chore {
	const char *part, *what;
	const struct bitset *subjects;
	bool is_a_fault;
	enum lane_id lane;
	const char *kind;
	job_function *run;
	transaction *judge; // sets the errand's name and failure
};

static void lease(struct db *db, void *context)
{
	struct job *job = context;
	queue_restart(db, job->lane, job->kind, job->subject);
	struct rows row =
		db_query(db, "SELECT number, lease FROM jobs WHERE kind = $1 AND subject = $2",
			 sql_text(job->kind), sql_int(job->subject));
	while (rows_next(&row)) {
		job->number = column_int(&row, 0);
		job->lease = column_int(&row, 1);
	}
}

static void take_judgement(struct errand *errand, struct rows row)
{
	struct arena *arena = &errand->in->arena;
	while (rows_next(&row)) {
		errand->name = column_copy_text(&row, 0, arena);
		errand->failure = column_copy_text(&row, 1, arena);
	}
}

static void judge_module(struct db *db, void *context)
{
	struct errand *errand = context;
	take_judgement(
		errand,
		db_query(
			db,
			"SELECT 'module ' || module_id || ' has no index', coalesce(error,"
			" CASE WHEN number NOT IN (SELECT module FROM symbol_keys)"
			" THEN 'none of its files can be read' END) FROM modules WHERE number = $1",
			sql_int(errand->job.subject)));
}

// One that had failed before has lost nothing by failing again.
static void judge_crash(struct db *db, void *context)
{
	struct errand *errand = context;
	int64_t crash = errand->job.subject;
	if (bitset_has(&errand->in->bad_reports, (uint64_t)crash))
		take_judgement(errand, db_query(db,
						"SELECT 'crash ' || id || ' has no report', error"
						" FROM crashes WHERE number = $1",
						sql_int(crash)));
}

static void sweep(struct db *db, void *job)
{
	queue_add(db, LANE_REDO, JOB_SWEEP, ((const struct job *)job)->subject);
}

// Reports that were made while the module could not be found are the server's to redo.
static enum outcome find_keys(struct worker *worker, struct job *job, struct error *err)
{
	enum outcome outcome = module_describe_again(worker, job, err);
	if (outcome != OUTCOME_DONE)
		return outcome;
	return catalog_write_unsynced(worker->store->catalog, sweep, job, err)
		       ? index_job(worker, job, err)
		       : OUTCOME_TROUBLE;
}

struct ending {
	const struct job *job;
	bool is_over;
};

static void see_end(struct db *db, void *context)
{
	struct ending *ending = context;
	ending->is_over = !queue_holds_lease(db, ending->job);
}

// A report is saved behind its job's back, so the end is read by a change that comes after that.
static bool run_job(struct worker *worker, const struct chore *chore, struct job *job,
		    struct error *err)
{
	struct catalog *catalog = worker->store->catalog;
	struct ending ending = { .job = job };
	if (!catalog_write_unsynced(catalog, lease, job, err))
		return false;
	enum outcome outcome = OUTCOME_LOST;
	while (outcome == OUTCOME_LOST) // the job counts its strikes
		outcome = chore->run(worker, job, err);
	if (outcome == OUTCOME_TROUBLE || !catalog_write_unsynced(catalog, see_end, &ending, err))
		return false;
	return ending.is_over ||
	       error_set(err, ERR_IO, "a job could not be finished, and is left to the server");
}

static bool do_chore(struct inspection *in, const struct chore *chore, int64_t *count,
		     struct error *err)
{
	struct worker worker = lane_worker(&in->store, chore->lane);
	bool ok = true;
	for (int64_t subject = 0; ok && (subject = next_member(chore->subjects, subject));) {
		struct errand errand = { in, .job = { .lane = chore->lane, .subject = subject } };
		snprintf(errand.job.kind, sizeof errand.job.kind, "%s", chore->kind);
		ok = run_job(&worker, chore, &errand.job, err) &&
		     catalog_read(in->store.catalog, chore->judge, &errand, err);
		if (ok && errand.failure)
			tell(in, VERDICT_LOST, "%s: %s", errand.name, errand.failure);
		*count += ok && !errand.failure;
		arena_deinit(&in->arena);
	}
	worker_stop(&worker);
	return ok;
}

static bool start_store(struct store *store, struct error *err)
{
	if (!worker_rules_load(store, err))
		return false;
	store->catalog = catalog_open(folder_path(&store->folder, CATALOG_FILE).text, err);
	store->watches = store->catalog ? watches_start(err) : NULL;
	return store->watches && lanes_create(store, err);
}

static bool take_chore(struct inspection *in, const struct chore *chore, struct error *err)
{
	int64_t count = 0;
	bool ok = true;
	in->part = chore->part;
	if (!in->mends)
		each_member(subject, chore->subjects) count++;
	else if (chore->subjects->word_count > 0)
		ok = (in->store.catalog || start_store(&in->store, err)) &&
		     do_chore(in, chore, &count, err);
	enum verdict verdict = in->mends ? VERDICT_MENDED : VERDICT_MENDABLE;
	if (count > 0 && chore->is_a_fault)
		tell(in, verdict, "%s: %" PRId64, chore->what, count);
	else if (count > 0)
		tell(in, VERDICT_NOTE, "%s, %s: %" PRId64, chore->what,
		     in->mends ? "now built" : "to be built when they are needed", count);
	return ok;
}

// Indexes come first, as no report can be made while one that it needs is absent.
bool rebuild_derived(struct inspection *in, struct error *err)
{
	const struct chore chores[] = {
		{ "indexes", "modules that no crash could find", &in->keyless, true, LANE_INDEX,
		  JOB_INDEX, find_keys, judge_module },
		{ "indexes", "damaged indexes", &in->bad_indexes, true, LANE_INDEX, JOB_INDEX,
		  index_job, judge_module },
		{ "indexes", "absent indexes", &in->absent_indexes, false, LANE_INDEX, JOB_INDEX,
		  index_job, judge_module },
		{ "reports", "missing or damaged reports", &in->bad_reports, true, LANE_REDO,
		  JOB_PROCESS, process_job, judge_crash },
		{ "search", "crashes whose entries have to be made again", &in->bad_entries, true,
		  LANE_REDO, JOB_PROCESS, process_job, judge_crash },
	};
	bool ok = true;
	for (size_t i = 0; ok && i < COUNT_OF(chores); i++)
		ok = take_chore(in, &chores[i], err);
	return ok;
}
