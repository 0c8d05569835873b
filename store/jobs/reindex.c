#include "store/jobs/reindex.h"

#include "base/log.h"
#include "store/jobs/index.h"
#include "store/jobs/indexing.h"
#include "store/symbol_links.h"

struct rebuild {
	const struct job *job;
	job_ending *finish;
	struct arena arena;
	struct module before, built, latest;
	const char *failure;
	bool is_overtaken;
};

static void read_whole(struct db *db, struct rebuild *rebuild, struct module *module)
{
	module_read(db, rebuild->job->subject, &rebuild->arena, module);
	links_follow(db, module, (struct bytes){ 0 }, &rebuild->arena);
}

static void read_before(struct db *db, void *context)
{
	struct rebuild *rebuild = context;
	read_whole(db, rebuild, &rebuild->before);
}

static void save_rebuild(struct db *db, void *context)
{
	struct rebuild *rebuild = context;
	const struct module *before = &rebuild->before, *built = &rebuild->built;
	rebuild->finish(db, rebuild->job);
	read_whole(db, rebuild, &rebuild->latest);
	rebuild->is_overtaken = !module_is_unchanged(before, &rebuild->latest);
	if (rebuild->is_overtaken) {
		if (rebuild->latest.changes > 0)
			queue_add(db, LANE_INDEX, JOB_INDEX, before->number);
	} else if (rebuild->failure) {
		// This starts no sweep: the reports that were made with it are still right.
		module_set_aside(db, before->number, rebuild->failure);
	} else if (built->files_hash) {
		module_save(db, built);
		// The reports of an older version are the upgrade's to redo.
		if (before->error || strcmp(before->files_hash, built->files_hash) != 0)
			queue_add(db, LANE_REDO, JOB_SWEEP, before->number);
	}
}

static enum outcome run_rebuild(struct worker *worker, struct job *job, struct rebuild *rebuild,
				struct error *err)
{
	struct store *store = worker->store;
	const struct module *before = &rebuild->before;
	if (!catalog_read(store->catalog, read_before, rebuild, err))
		return OUTCOME_TROUBLE;
	if (before->number && !index_is_usable(store, before)) {
		rebuild->built = *before;
		enum outcome outcome =
			index_from_originals(worker, &rebuild->built, NULL, &rebuild->arena, err);
		outcome = count_strike(outcome, &job->strikes, err);
		if (outcome == OUTCOME_LOST || outcome == OUTCOME_TROUBLE)
			return outcome;
		if (outcome == OUTCOME_REFUSED)
			rebuild->failure = arena_printf(&rebuild->arena, "%s", err->message);
	}
	if (!catalog_write_unsynced(store->catalog, save_rebuild, rebuild, err))
		return OUTCOME_TROUBLE;
	if (rebuild->is_overtaken)
		index_retire(store, rebuild->built.files_hash, rebuild->latest.files_hash);
	else if (rebuild->failure)
		log_error("crashes will do without module %s, whose index cannot be rebuilt: %s",
			  before->id, rebuild->failure);
	else if (rebuild->built.files_hash)
		index_retire(store, before->files_hash, rebuild->built.files_hash);
	if (before->number && !before->is_companion)
		index_retire_older(store, before);
	lane_expect_job(store, LANE_INDEX, 0);
	lane_expect_job(store, LANE_REDO, 0);
	return OUTCOME_DONE;
}

enum outcome index_rebuild(struct worker *worker, struct job *job, job_ending *finish,
			   struct error *err)
{
	struct rebuild rebuild = { .job = job, .finish = finish };
	enum outcome outcome = run_rebuild(worker, job, &rebuild, err);
	arena_deinit(&rebuild.arena);
	return outcome;
}

enum outcome index_job(struct worker *worker, struct job *job, struct error *err)
{
	return index_rebuild(worker, job, queue_finish, err);
}
