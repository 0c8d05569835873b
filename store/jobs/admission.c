#include "store/jobs/admission.h"

#include "store/blobs/blobs.h"
#include "store/blobs/spool_copy.h"
#include "store/jobs/description.h"
#include "store/jobs/index.h"
#include "store/jobs/indexing.h"
#include "store/string_pack.h"
#include "store/symbol_links.h"
#include "store/symbol_sha1s.h"
#include "unwind/include/engine.h"

// An upload for the same module may commit first, and then there is another attempt.
struct attempt {
	struct admission *admission;
	struct store *store;
	struct blob_key *blob; // of a new file, while it is loose
	struct arena arena;
	struct module before, after, latest;
	const struct symbol_file *held; // among the files of `before`
	bool is_overtaken, was_lost, was_deleted;
};

enum outcome admission_identify(struct admission *admission, struct error *err)
{
	const struct spool *spool = admission->spool;
	admission->file = (struct symbol_file){
		.name = admission->name,
		.sha256 = arena_printf(admission->arena, "%s", spool->sha256.hex),
		.size = spool_size(spool),
		.upstream = admission->upstream,
	};
	enum outcome outcome = OUTCOME_LOST;
	for (int64_t strikes = 0; outcome == OUTCOME_LOST;) {
		outcome = describe_file(admission->worker, spool->content.fd, admission->arena,
					&admission->file, &admission->description, err);
		outcome = count_strike(outcome, &strikes, err);
	}
	if (outcome == OUTCOME_DONE && !spool_sha1(spool, &admission->sha1, err))
		return OUTCOME_TROUBLE;
	return outcome;
}

static void read_module(struct db *db, struct attempt *attempt, struct module *module)
{
	const struct description *description = &attempt->admission->description;
	const char *sha256 = attempt->admission->file.sha256;
	const char *id = description->family ?: arena_printf(&attempt->arena, "file:%s", sha256);
	module_read(db, module_of_file(db, sha256) ?: module_number(db, id), &attempt->arena,
		    module);
	if (!module->number)
		*module = (struct module){ .id = id, .is_companion = description->is_companion };
	if (!module->is_companion)
		links_follow(db, module, description->needs, &attempt->arena);
}

static void read_before(struct db *db, void *context)
{
	struct attempt *attempt = context;
	read_module(db, attempt, &attempt->before);
}

static bool look_for_held(struct attempt *attempt, struct error *err)
{
	struct module *before = &attempt->before;
	for (size_t i = 0; i < before->file_count; i++)
		if (strcmp(before->files[i].sha256, attempt->admission->file.sha256) == 0)
			attempt->held = &before->files[i];
	const struct symbol_file *held = attempt->held;
	attempt->was_lost = held && !blob_check(attempt->store, held->blob_key, held->size, err);
	return !attempt->was_lost || err->code == ERR_NOT_FOUND;
}

// Works out the module as it will be with this file in it.
static bool plan(struct attempt *attempt, struct error *err)
{
	struct admission *admission = attempt->admission;
	struct symbol_file *file = &admission->file;
	struct module *after = &attempt->after;
	*after = attempt->before;
	after->files_hash = after->files_hash ?: "";
	const struct symbol_file *held = attempt->held;
	admission->was_held = held;
	file->number = held ? held->number : 0;
	if (!admission->spool)
		return (held && !attempt->was_lost) ||
		       error_set(err, ERR_NOT_FOUND, "that file is not held; send it");
	if (held) {
		// An older version may have seen less in it.
		after->files[held - attempt->before.files].contents = file->contents;
		return true;
	}
	if (after->file_count == MAX_MODULE_FILES)
		return error_set(
			err, ERR_LIMIT,
			"%d files with this id are held, which is the limit; give each build "
			"an id of its own",
			MAX_MODULE_FILES);
	after->files[after->file_count++] = *file;
	return true;
}

static void read_latest(struct db *db, void *context)
{
	struct attempt *attempt = context;
	read_module(db, attempt, &attempt->latest);
	attempt->is_overtaken = !module_is_unchanged(&attempt->before, &attempt->latest);
}

// Another original has gone, which is not this file's fault. It may only have been deleted.
static enum outcome explain_absence(struct attempt *attempt)
{
	struct error ignored;
	catalog_read(attempt->store->catalog, read_latest, attempt, &ignored);
	return attempt->is_overtaken ? OUTCOME_AGAIN : OUTCOME_TROUBLE;
}

static enum outcome build(struct attempt *attempt, struct error *err)
{
	struct admission *admission = attempt->admission;
	if (attempt->before.is_companion ||
	    (attempt->held && index_is_usable(attempt->store, &attempt->before)))
		return OUTCOME_DONE;
	enum outcome outcome = index_from_originals(admission->worker, &attempt->after,
						    admission->spool, &attempt->arena, err);
	if (outcome != OUTCOME_REFUSED)
		return outcome;
	if (!admission->spool)
		error_set(err, ERR_NOT_FOUND,
			  "the copy that is held cannot be used; send the file");
	else if (err->code == ERR_NOT_FOUND)
		return explain_absence(attempt);
	return outcome;
}

// A file that is held may still bring a label, or a key, since one of them is its name.
static void save(struct db *db, void *context)
{
	struct attempt *attempt = context;
	struct admission *admission = attempt->admission;
	struct symbol_file *file = &admission->file;
	read_latest(db, attempt);
	if (attempt->is_overtaken)
		return;
	int64_t module = module_save(db, &attempt->after);
	if (!attempt->held) {
		file->number = symbol_file_add(db, module, file, attempt->blob->text);
		blob_adopt(db, attempt->blob->text);
	}
	if (admission->spool) {
		symbol_file_describe(db, file, &admission->description);
		sha1_note(db, admission->sha1.hex, file->number, 1);
	} else if (!attempt->before.is_companion) {
		pack_each(key, admission->description.keys)
			module_add_key(db, module, key);
	}
	label_add(db, file->number, admission->label);
	if (!attempt->before.is_companion)
		queue_add(db, LANE_REDO, JOB_SWEEP, module);
}

static bool commit(struct attempt *attempt, struct error *err)
{
	struct store *store = attempt->store;
	if (attempt->arena.failed)
		return error_no_memory(err);
	bool needs_blob = !attempt->held && !attempt->blob->text[0];
	if ((needs_blob &&
	     !blob_put(store, "symbols", attempt->admission->spool, attempt->blob, err)) ||
	    !catalog_write(store->catalog, save, attempt, err))
		return false;
	if (!attempt->held && !attempt->is_overtaken)
		*attempt->blob = (struct blob_key){ 0 };
	return true;
}

static void note_mending(struct db *db, void *context)
{
	struct attempt *attempt = context;
	const struct symbol_file *held = attempt->held;
	attempt->was_deleted = !symbol_file_exists(db, held->number);
	if (attempt->was_deleted)
		blob_disown(db, held->blob_key);
	else if (attempt->was_lost)
		links_outdate_users(db, held->number);
}

// The same bytes again, in case the held ones have been lost or damaged.
static bool mend(struct attempt *attempt, struct error *err)
{
	struct spool *spool = attempt->admission->spool;
	if (!attempt->held || !spool || !spool->path)
		return true;
	bool ok = blob_restore(attempt->store, attempt->held->blob_key, spool, err) &&
		  catalog_write_unsynced(attempt->store->catalog, note_mending, attempt, err);
	if (attempt->was_deleted) // and its deleter may have finished before this copy appeared
		blob_discard(attempt->store, attempt->held->blob_key);
	return ok;
}

static enum outcome try_to_admit(struct attempt *attempt, struct error *err)
{
	struct store *store = attempt->store;
	const struct module *before = &attempt->before, *after = &attempt->after;
	if (!catalog_read(store->catalog, read_before, attempt, err) ||
	    !look_for_held(attempt, err))
		return OUTCOME_TROUBLE;
	enum outcome outcome = plan(attempt, err) ? build(attempt, err) : OUTCOME_REFUSED;
	if (outcome != OUTCOME_DONE)
		return outcome;
	if (!commit(attempt, err)) {
		index_retire(store, after->files_hash, before->files_hash);
		return OUTCOME_TROUBLE;
	}
	if (attempt->is_overtaken) {
		index_retire(store, after->files_hash, attempt->latest.files_hash);
		return OUTCOME_AGAIN;
	}
	index_retire(store, before->files_hash, after->files_hash);
	outcome = mend(attempt, err) ? OUTCOME_DONE : OUTCOME_TROUBLE;
	lane_expect_job(store, LANE_INDEX, 0);
	lane_expect_job(store, LANE_REDO, 0);
	return outcome;
}

enum outcome admit(struct admission *admission, struct error *err)
{
	struct store *store = admission->worker->store;
	struct blob_key blob = { 0 };
	enum outcome outcome = OUTCOME_AGAIN;
	for (int64_t strikes = 0; outcome == OUTCOME_AGAIN || outcome == OUTCOME_LOST;) {
		struct attempt attempt = { .admission = admission, .store = store, .blob = &blob };
		outcome = count_strike(try_to_admit(&attempt, err), &strikes, err);
		arena_deinit(&attempt.arena);
	}
	if (blob.text[0])
		blob_discard(store, blob.text);
	return outcome;
}

enum outcome admit_held(struct admission *admission, const char *sha256, struct error *err)
{
	struct object_summary names = { 0 };
	struct buffer keys = { 0 };
	unspool_add_name_keys(&names, admission->name, admission->arena);
	for (size_t i = 0; i < names.key_count; i++)
		pack_string(&keys, names.keys[i]);
	admission->file = (struct symbol_file){ .sha256 = sha256 };
	admission->description = (struct description){ .keys = pack_keep(&keys, admission->arena) };
	return admit(admission, err);
}
