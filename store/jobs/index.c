#include "store/jobs/index.h"

#include "base/log.h"
#include "store/jobs/indexing.h"
#include "store/symbol_links.h"
#include "unwind/include/unspool.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define QUOTE(token) #token
#define SUFFIX_FOR(version) ".v" QUOTE(version)
#define INDEX_SUFFIX SUFFIX_FOR(UNSPOOL_INDEX_VERSION)

static void retry_modules(struct db *db, void *unused)
{
	(void)unused;
	modules_retry(db);
}

bool indexes_recover(struct store *store, struct error *err)
{
	return folder_prune(&store->folder, INDEX_FOLDER, INDEX_PATTERN, "*" INDEX_SUFFIX, err) &&
	       folder_drop_spares(&store->folder, err) &&
	       catalog_write_unsynced(store->catalog, retry_modules, NULL, err);
}

struct index_place index_place(const char *files_hash)
{
	struct index_place name;
	snprintf(name.text, sizeof name.text, INDEX_FOLDER "/%s" INDEX_SUFFIX, files_hash);
	return name;
}

struct path index_path(const struct store *store, const char *files_hash)
{
	return folder_path(&store->folder, index_place(files_hash).text);
}

bool index_is_usable(const struct store *store, const struct module *module)
{
	return module->is_companion ||
	       (!module->error && module->changes == 0 &&
		module->index_version == UNSPOOL_INDEX_VERSION &&
		access(index_path(store, module->files_hash).text, F_OK) == 0);
}

static void queue_rebuild(struct db *db, void *module)
{
	queue_add(db, LANE_INDEX, JOB_INDEX, *(const int64_t *)module);
}

enum outcome index_open(struct store *store, const struct module *module, struct content *index,
			struct error *err)
{
	if (index_is_usable(store, module)) {
		if (content_open(index, index_path(store, module->files_hash).text, err))
			return OUTCOME_DONE;
		if (err->code != ERR_NOT_FOUND)
			return OUTCOME_TROUBLE;
	}
	if (!catalog_write_unsynced(store->catalog, queue_rebuild, (void *)&module->number, err))
		return OUTCOME_TROUBLE;
	lane_expect_job(store, LANE_INDEX, 0);
	return OUTCOME_AGAIN;
}

void index_discard_damaged(const struct store *store, const char *files_hash)
{
	struct path path = index_path(store, files_hash);
	if (unlink(path.text) == 0)
		log_warning("%s is damaged, and will be rebuilt", path.text);
}

struct path index_sym_path(const struct store *store, const char *files_hash)
{
	char name[128];
	snprintf(name, sizeof name, SPARE_FOLDER "/%s.sym", files_hash);
	return folder_path(&store->folder, name);
}

// The index may be retired at any moment. That removes it first and the file second, and this goes
// the other way round, so one of the two sees to it.
bool index_keep_sym(const struct store *store, const char *from, const char *files_hash)
{
	struct path path = index_sym_path(store, files_hash);
	mkdirat(store->folder.fd, SPARE_FOLDER, 0700);
	if (rename(from, path.text) != 0)
		return false;
	if (access(index_path(store, files_hash).text, F_OK) != 0)
		unlink(path.text);
	return true;
}

void index_retire(const struct store *store, const char *files_hash, const char *current_hash)
{
	if (!files_hash || strcmp(files_hash, current_hash ?: "") == 0)
		return;
	unlink(index_path(store, files_hash).text);
	unlink(index_sym_path(store, files_hash).text);
}

bool index_publish(struct store *store, const char *from, const char *files_hash, struct error *err)
{
	mkdirat(store->folder.fd, INDEX_FOLDER, 0700); // a cache may be cleared at any time
	return rename(from, index_path(store, files_hash).text) == 0 ||
	       error_from_errno(err, "cannot store an index");
}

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
