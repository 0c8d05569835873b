#include "store/jobs/upgrade.h"

#include "base/log.h"
#include "store/blobs/blobs.h"
#include "store/catalog/postgres/shared.h"
#include "store/jobs/description.h"
#include "store/jobs/reindex.h"
#include "store/reports.h"
#include "store/search/entries.h"
#include "unwind/include/engine.h"

// Crashes come last, so that they find every key in place and have no index to wait for.
static void queue_next_below(struct db *db, int64_t module)
{
	int64_t next =
		db_int(db, "SELECT max(number) FROM modules WHERE number < $1", sql_int(module));
	if (next)
		queue_add(db, LANE_INDEX, JOB_UPGRADE_MODULE, next);
	else
		queue_add(db, LANE_REDO, JOB_UPGRADE_CRASHES,
			  db_int(db, "SELECT max(number) FROM crashes"));
}

const char release_version[] = UNSPOOL_VERSION;

bool upgrade_is_needed(struct db *db)
{
	return !db_int(db, "SELECT 1 FROM last_run WHERE version = $1 AND index_version = $2",
		       sql_text(UNSPOOL_VERSION), sql_int(UNSPOOL_INDEX_VERSION));
}

static void note_version(struct db *db, void *context)
{
	bool *is_upgrading = context;
	entries_add_stored(db);
	// A node of the other version would do some of the work, and in its own way.
	if (upgrade_is_needed(db) && (!db_is_shared(db) || db_call_roll(db).versions == 1)) {
		db_run(db, "DELETE FROM last_run");
		db_run(db, "INSERT INTO last_run VALUES ($1, $2)", sql_text(UNSPOOL_VERSION),
		       sql_int(UNSPOOL_INDEX_VERSION));
		// An upgrade that was left unfinished starts over.
		db_run(db, "DELETE FROM jobs WHERE kind IN ($1, $2)", sql_text(JOB_UPGRADE_MODULE),
		       sql_text(JOB_UPGRADE_CRASHES));
		if (db_int(db, "SELECT 1 FROM modules UNION ALL SELECT 1 FROM crashes LIMIT 1"))
			queue_next_below(db, INT64_MAX);
	}
	*is_upgrading = db_int(db, "SELECT 1 FROM jobs WHERE kind IN ($1, $2)",
			       sql_text(JOB_UPGRADE_MODULE), sql_text(JOB_UPGRADE_CRASHES));
}

bool upgrade_begin(struct store *store, struct error *err)
{
	bool is_upgrading = false;
	if (!catalog_write(store->catalog, note_version, &is_upgrading, err))
		return false;
	if (is_upgrading)
		log_info("upgrading: symbol files and crashes are read again in the background");
	return true;
}

struct rereading {
	struct job *job;
	struct arena arena;
	struct module module;
	struct description descriptions[MAX_MODULE_FILES];
};

static void read_module(struct db *db, void *context)
{
	struct rereading *rereading = context;
	module_read(db, rereading->job->subject, &rereading->arena, &rereading->module);
}

static void save_descriptions(struct db *db, void *context)
{
	const struct rereading *rereading = context;
	for (size_t i = 0; i < rereading->module.file_count; i++)
		symbol_file_describe(db, &rereading->module.files[i], &rereading->descriptions[i]);
}

// A file that has been lost, or is now refused, keeps the description that it has.
static enum outcome describe_again(struct worker *worker, struct rereading *rereading,
				   size_t position, struct error *err)
{
	struct symbol_file *file = &rereading->module.files[position];
	struct content original = { 0 };
	struct description description;
	struct symbol_file fresh = *file;
	enum outcome outcome;
	if (blob_open(worker->store, file->blob_key, &original, err))
		outcome = describe_file(worker, original.fd, &rereading->arena, &fresh,
					&description, err);
	else
		outcome = err->code == ERR_NOT_FOUND ? OUTCOME_REFUSED : OUTCOME_TROUBLE;
	content_deinit(&original);
	outcome = count_strike(outcome, &rereading->job->strikes, err);
	if (outcome == OUTCOME_DONE) {
		*file = fresh;
		rereading->descriptions[position] = description;
	}
	if (outcome != OUTCOME_REFUSED)
		return outcome;
	log_warning("the symbol file with SHA-256 %s cannot be read again: %s", file->sha256,
		    err->message);
	return OUTCOME_DONE;
}

static enum outcome describe_module(struct worker *worker, struct rereading *rereading,
				    struct error *err)
{
	struct catalog *catalog = worker->store->catalog;
	struct module *module = &rereading->module;
	if (!catalog_read(catalog, read_module, rereading, err))
		return OUTCOME_TROUBLE;
	for (size_t i = 0; i < module->file_count; i++) {
		enum outcome outcome = describe_again(worker, rereading, i, err);
		if (outcome != OUTCOME_DONE)
			return outcome;
	}
	return catalog_write_unsynced(catalog, save_descriptions, rereading, err) ? OUTCOME_DONE
										  : OUTCOME_TROUBLE;
}

static void finish_module(struct db *db, const struct job *job)
{
	if (queue_holds_lease(db, job))
		queue_next_below(db, job->subject);
	queue_finish(db, job);
}

enum outcome module_describe_again(struct worker *worker, struct job *job, struct error *err)
{
	struct rereading rereading = { .job = job };
	enum outcome outcome = describe_module(worker, &rereading, err);
	arena_deinit(&rereading.arena);
	return outcome;
}

enum outcome upgrade_module_job(struct worker *worker, struct job *job, struct error *err)
{
	enum outcome outcome = module_describe_again(worker, job, err);
	if (outcome == OUTCOME_DONE)
		outcome = index_rebuild(worker, job, finish_module, err);
	lane_expect_job(worker->store, LANE_INDEX, 0);
	return outcome;
}

struct step {
	const struct job *job;
	bool is_waiting;
};

// The step that has no crashes left outlasts the jobs before it, so that the log can tell the end.
static void take_step(struct db *db, void *context)
{
	struct step *step = context;
	const struct job *job = step->job;
	step->is_waiting = job->subject == 0 &&
			   db_int(db, "SELECT 1 FROM jobs WHERE lane = $1 AND number < $2",
				  sql_int(job->lane), sql_int(job->number));
	if (step->is_waiting || !queue_holds_lease(db, job))
		return;
	queue_finish(db, job);
	if (job->subject > 0)
		queue_add(db, LANE_REDO, JOB_UPGRADE_CRASHES, reports_redo_from(db, job->subject));
}

enum outcome upgrade_crashes_job(struct worker *worker, struct job *job, struct error *err)
{
	struct step step = { .job = job };
	if (!catalog_write_unsynced(worker->store->catalog, take_step, &step, err))
		return OUTCOME_TROUBLE;
	if (step.is_waiting)
		return OUTCOME_AGAIN;
	if (job->subject == 0)
		log_info("the upgrade is complete");
	lane_expect_job(worker->store, LANE_REDO, 0);
	return OUTCOME_DONE;
}
