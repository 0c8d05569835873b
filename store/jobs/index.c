#include "store/jobs/index.h"

#include "base/log.h"
#include "store/blobs/blobs.h"
#include "unwind/include/unspool.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define INDEX_FOLDER "indexes"
#define QUOTE(token) #token
#define SUFFIX_FOR(version) ".v" QUOTE(version)
#define INDEX_SUFFIX SUFFIX_FOR(UNSPOOL_INDEX_VERSION)

_Static_assert(MAX_MODULE_FILES < MAX_DESCRIPTORS, "one message carries a module and its output");

static void retry_modules(struct db *db, void *unused)
{
	(void)unused;
	modules_retry(db);
}

bool indexes_recover(struct store *store, struct error *err)
{
	return folder_prune(&store->folder, INDEX_FOLDER, "+([0-9a-f]).v+([0-9])", "*" INDEX_SUFFIX,
			    err) &&
	       catalog_write_unsynced(store->catalog, retry_modules, NULL, err);
}

struct path index_path(const struct store *store, const char *files_hash)
{
	char name[128];
	snprintf(name, sizeof name, INDEX_FOLDER "/%s" INDEX_SUFFIX, files_hash);
	return folder_path(&store->folder, name);
}

bool index_is_usable(const struct store *store, const struct module *module)
{
	return !module->error && module->index_version == UNSPOOL_INDEX_VERSION &&
	       access(index_path(store, module->files_hash).text, F_OK) == 0;
}

void index_retire(const struct store *store, const char *files_hash, const char *current_hash)
{
	if (files_hash && strcmp(files_hash, current_hash ?: "") != 0)
		unlink(index_path(store, files_hash).text);
}

static enum outcome ask_for_index(struct worker *worker, struct letter *request,
				  struct buffer *warnings, struct error *err)
{
	struct message reply = { 0 };
	buffer_uleb(&request->fields, worker->store->settings.workers);
	enum outcome outcome = worker_ask(worker, request, err);
	if (outcome == OUTCOME_DONE)
		outcome = worker_listen(worker, &reply, err);
	if (outcome == OUTCOME_DONE)
		outcome = worker_check_reply(worker, &reply, err);
	if (outcome == OUTCOME_DONE)
		buffer_append(warnings, reply.fields.data, reply.fields.size);
	message_deinit(&reply);
	return outcome;
}

static enum outcome build_into(struct worker *worker, int output, const struct module *module,
			       int fresh_fd, struct buffer *warnings, struct error *err)
{
	struct letter request = { .type = MESSAGE_INDEX, .fds = { output }, .fd_count = 1 };
	struct content originals[MAX_MODULE_FILES] = { 0 };
	enum outcome outcome = OUTCOME_DONE;
	for (size_t i = 0; i < module->file_count && outcome == OUTCOME_DONE; i++) {
		const char *key = module->files[i].blob_key;
		if (key && !blob_open(worker->store, key, &originals[i], err))
			outcome = err->code == ERR_NOT_FOUND ? OUTCOME_REFUSED : OUTCOME_TROUBLE;
		if (outcome == OUTCOME_REFUSED)
			error_set(err, ERR_NOT_FOUND,
				  "the server has lost %.255s (SHA-256 %s), which has to be "
				  "uploaded again",
				  module->files[i].name, module->files[i].sha256);
		request.fds[request.fd_count++] = key ? originals[i].fd : fresh_fd;
	}
	if (outcome == OUTCOME_DONE)
		outcome = ask_for_index(worker, &request, warnings, err);
	for (size_t i = 0; i < module->file_count; i++)
		content_deinit(&originals[i]);
	return outcome;
}

static bool publish(struct store *store, const char *from, const char *files_hash,
		    struct error *err)
{
	mkdirat(store->folder.fd, INDEX_FOLDER, 0700); // a cache may be cleared at any time
	return rename(from, index_path(store, files_hash).text) == 0 ||
	       error_from_errno(err, "cannot store an index");
}

enum outcome index_from_originals(struct worker *worker, const struct module *module, int fresh_fd,
				  struct buffer *warnings, struct error *err)
{
	struct spool output = spool_in(&worker->store->folder, 0);
	enum outcome outcome = OUTCOME_TROUBLE;
	if (spool_write(&output, (struct bytes){ 0 }, err))
		outcome = build_into(worker, output.content.fd, module, fresh_fd, warnings, err);
	if (outcome == OUTCOME_DONE &&
	    !publish(worker->store, output.path, module->files_hash, err))
		outcome = OUTCOME_TROUBLE;
	if (outcome == OUTCOME_DONE)
		spool_disown(&output);
	spool_deinit(&output);
	return outcome;
}

struct rebuild {
	const struct job *job;
	job_ending *finish;
	struct arena arena;
	struct module module; // as it was before
	struct module latest;
	struct buffer warnings;
	const char *failure;
	bool is_built;
};

static void read_module(struct db *db, void *context)
{
	struct rebuild *rebuild = context;
	module_read(db, rebuild->job->subject, &rebuild->arena, &rebuild->module);
}

static void save_rebuild(struct db *db, void *context)
{
	struct rebuild *rebuild = context;
	const struct module *module = &rebuild->module;
	rebuild->finish(db, rebuild->job);
	module_read(db, module->number, &rebuild->arena, &rebuild->latest);
	if (!module_is_unchanged(module, &rebuild->latest))
		return; // an upload has given it a newer index
	// Setting it aside starts no sweep: the reports that were made with it are still right.
	if (rebuild->failure)
		module_set_aside(db, module->number, rebuild->failure);
	if (rebuild->is_built)
		module_save(db, module->id, module->files_hash, UNSPOOL_INDEX_VERSION,
			    buffer_bytes(&rebuild->warnings));
	// Only if crashes did without it. The reports of an older version are the upgrade's to
	// redo.
	if (rebuild->is_built && module->error)
		queue_add(db, LANE_REDO, JOB_SWEEP, module->number);
}

static enum outcome run_rebuild(struct worker *worker, struct job *job, struct rebuild *rebuild,
				struct error *err)
{
	struct store *store = worker->store;
	const struct module *module = &rebuild->module;
	if (!catalog_read(store->catalog, read_module, rebuild, err))
		return OUTCOME_TROUBLE;
	if (module->number && !index_is_usable(store, module)) {
		enum outcome outcome =
			index_from_originals(worker, module, -1, &rebuild->warnings, err);
		outcome = count_strike(outcome, &job->strikes, err);
		if (outcome == OUTCOME_LOST || outcome == OUTCOME_TROUBLE)
			return outcome;
		rebuild->is_built = outcome == OUTCOME_DONE;
		if (!rebuild->is_built) {
			rebuild->failure = arena_printf(&rebuild->arena, "%s", err->message);
			log_error("crashes will do without module %s, whose index cannot be "
				  "rebuilt: %s",
				  module->id, err->message);
		}
	}
	if (!catalog_write_unsynced(store->catalog, save_rebuild, rebuild, err))
		return OUTCOME_TROUBLE;
	index_retire(store, module->files_hash, rebuild->latest.files_hash);
	lane_expect_job(store, LANE_REDO, 0);
	return OUTCOME_DONE;
}

enum outcome index_rebuild(struct worker *worker, struct job *job, job_ending *finish,
			   struct error *err)
{
	struct rebuild rebuild = { .job = job, .finish = finish };
	enum outcome outcome = run_rebuild(worker, job, &rebuild, err);
	buffer_deinit(&rebuild.warnings);
	arena_deinit(&rebuild.arena);
	return outcome;
}

enum outcome index_job(struct worker *worker, struct job *job, struct error *err)
{
	return index_rebuild(worker, job, queue_finish, err);
}
