#include "store/jobs/upload.h"

#include "store/jobs/description.h"
#include "store/jobs/index.h"
#include "unwind/include/unspool.h"

#include <stdlib.h>

struct admission {
	struct worker *worker;
	struct symbol_upload *upload;
	const char *module_id;

	// For one try. An upload for the same module may commit first, and then it is all done
	// again.
	struct module before, after, latest;
	bool is_overtaken;
};

static enum outcome identify(struct admission *admission, struct error *err)
{
	const struct symbol_upload *upload = admission->upload;
	struct symbol_file *file = &admission->upload->file;
	struct arena *arena = upload->arena;
	*file = (struct symbol_file){
		.name = upload->name,
		.sha256 = arena_printf(arena, "%s", upload->spool->sha256.hex),
		.size = spool_size(upload->spool),
	};
	enum outcome outcome =
		describe_file(admission->worker, upload->spool->content.fd, arena, file, err);
	admission->module_id = file->code_id	? arena_printf(arena, "code:%s", file->code_id)
			       : file->debug_id ? arena_printf(arena, "debug:%s", file->debug_id)
						: arena_printf(arena, "file:%s", file->sha256);
	return outcome;
}

static void read_before(struct db *db, void *context)
{
	struct admission *admission = context;
	module_read(db, module_number(db, admission->module_id), admission->upload->arena,
		    &admission->before);
}

static int by_sha256(const void *a, const void *b)
{
	return strcmp(((const struct symbol_file *)a)->sha256,
		      ((const struct symbol_file *)b)->sha256);
}

// Works out the module as it will be with this file in it.
static enum outcome plan(struct admission *admission, struct error *err)
{
	struct symbol_upload *upload = admission->upload;
	struct module *after = &admission->after;
	*after = admission->before;
	for (size_t i = 0; i < after->file_count; i++) {
		if (by_sha256(&after->files[i], &upload->file) == 0) {
			// The rest is as just described: an older version may have seen less.
			upload->file.name = after->files[i].name;
			upload->file.blob_key = after->files[i].blob_key;
			upload->file.warnings = after->files[i].warnings;
			upload->was_held = true;
			// The same bytes again, in case the held ones have been lost or damaged.
			bool is_whole = !upload->spool->path ||
					spool_install(upload->spool, upload->file.blob_key, err);
			return is_whole ? OUTCOME_DONE : OUTCOME_TROUBLE;
		}
	}
	if (after->file_count == MAX_MODULE_FILES) {
		error_set(err, ERR_LIMIT,
			  "%d files with this id are held, which is the limit; give "
			  "each build an id of its own",
			  MAX_MODULE_FILES);
		return OUTCOME_REFUSED;
	}
	after->files[after->file_count++] = upload->file;
	qsort(after->files, after->file_count, sizeof *after->files, by_sha256);
	struct hasher hasher = { 0 };
	struct digest digest;
	for (size_t i = 0; i < after->file_count; i++)
		hasher_add(&hasher, bytes_of_string(after->files[i].sha256));
	if (!hasher_finish(&hasher, &digest, err))
		return OUTCOME_TROUBLE;
	after->files_hash = arena_printf(upload->arena, "%s", digest.hex);
	return OUTCOME_DONE;
}

static enum outcome build(struct admission *admission, struct error *err)
{
	struct symbol_upload *upload = admission->upload;
	struct buffer warnings = { 0 };
	enum outcome outcome = index_from_originals(admission->worker, &admission->after,
						    upload->spool->content.fd, &warnings, err);
	void *copy = arena_copy(upload->arena, warnings.data, warnings.size);
	upload->file.warnings = (struct bytes){ copy, copy ? warnings.size : 0 };
	buffer_deinit(&warnings);
	// A held original that has gone missing is not this file's fault.
	return outcome == OUTCOME_REFUSED && err->code == ERR_NOT_FOUND ? OUTCOME_TROUBLE : outcome;
}

// A file that is held may still bring a new key, since one of them is its name.
static void save_upload(struct db *db, void *context)
{
	struct admission *admission = context;
	const struct symbol_upload *upload = admission->upload;
	module_read(db, module_number(db, admission->module_id), upload->arena, &admission->latest);
	admission->is_overtaken = !module_is_unchanged(&admission->before, &admission->latest);
	if (admission->is_overtaken)
		return;
	int64_t module = module_save(db, admission->module_id, admission->after.files_hash,
				     UNSPOOL_INDEX_VERSION, upload->file.warnings);
	module_save_file(db, module, &upload->file, upload->file.blob_key ?: upload->blob.text);
	if (!upload->was_held)
		blob_adopt(db, upload->blob.text);
	queue_add(db, LANE_REDO, JOB_SWEEP, module);
}

static bool commit_upload(struct admission *admission, struct error *err)
{
	struct store *store = admission->worker->store;
	struct symbol_upload *upload = admission->upload;
	if (upload->arena->failed)
		return error_no_memory(err);
	bool needs_blob = !upload->was_held && !upload->blob.text[0];
	return (!needs_blob || blob_put(store, "symbols", upload->spool, &upload->blob, err)) &&
	       catalog_write(store->catalog, save_upload, admission, err);
}

static enum outcome try_to_admit(struct admission *admission, struct error *err)
{
	struct store *store = admission->worker->store;
	const struct module *before = &admission->before, *after = &admission->after;
	if (!catalog_read(store->catalog, read_before, admission, err))
		return OUTCOME_TROUBLE;
	enum outcome outcome = plan(admission, err);
	if (outcome == OUTCOME_DONE &&
	    !(admission->upload->was_held && index_is_usable(store, before)))
		outcome = build(admission, err);
	if (outcome != OUTCOME_DONE)
		return outcome;
	if (!commit_upload(admission, err)) {
		index_retire(store, after->files_hash, before->files_hash);
		return OUTCOME_TROUBLE;
	}
	if (admission->is_overtaken) {
		index_retire(store, after->files_hash, admission->latest.files_hash);
		return OUTCOME_AGAIN;
	}
	index_retire(store, before->files_hash, after->files_hash);
	lane_expect_job(store, LANE_REDO, 0);
	return OUTCOME_DONE;
}

static enum outcome admit(struct worker *worker, void *upload, struct error *err)
{
	struct admission admission = { .worker = worker, .upload = upload };
	enum outcome outcome = identify(&admission, err);
	if (outcome != OUTCOME_DONE)
		return outcome;
	do
		outcome = try_to_admit(&admission, err);
	while (outcome == OUTCOME_AGAIN);
	if (outcome == OUTCOME_DONE && !admission.upload->was_held)
		admission.upload->blob = (struct blob_key){ 0 };
	return outcome;
}

void symbol_upload_start(struct store *store, struct symbol_upload *upload,
			 struct completion *completion)
{
	upload->task = (struct task){ .run = admit, .context = upload, .completion = completion };
	lane_add_task(store, LANE_INDEX, &upload->task);
}

void symbol_upload_deinit(struct store *store, struct symbol_upload *upload)
{
	if (upload->blob.text[0])
		blob_discard(store, upload->blob.text);
}
