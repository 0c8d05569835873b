#include "store/jobs/upload.h"

#include "packages/unpack.h"
#include "store/jobs/admission.h"
#include "store/jobs/unpacking.h"
#include "store/string_pack.h"

struct intake {
	struct worker *worker;
	struct symbol_upload *upload;
	struct bytes held; // the hashes that the upload's own stands for, as a pack
	bool is_conversion;
};

// Takes the spool, or else the file that is held.
static enum outcome take_file(struct intake *intake, const char *path, const char *name,
			      struct spool *spool, const char *sha256, struct error *err)
{
	struct symbol_upload *upload = intake->upload;
	struct arena scratch = { 0 };
	struct admission admission = {
		.worker = intake->worker,
		.arena = &scratch,
		.name = name,
		.label = upload->label,
		.spool = spool,
	};
	enum outcome outcome =
		spool ? admission_identify(&admission, err) : admit_held(&admission, sha256, err);
	if (spool && outcome == OUTCOME_DONE)
		outcome = admit(&admission, err);
	if (outcome == OUTCOME_DONE)
		vector_push(&upload->results, (struct upload_result){
						      .path = path,
						      .was_held = admission.was_held,
						      .listed.file.number = admission.file.number,
					      });
	arena_deinit(&scratch);
	return outcome;
}

static void find_held(struct db *db, void *context)
{
	struct intake *intake = context;
	intake->held = symbol_files_from(db, intake->upload->sha256, intake->upload->arena);
}

static enum outcome take_held(struct intake *intake, struct error *err)
{
	if (!catalog_read(intake->worker->store->catalog, find_held, intake, err))
		return OUTCOME_TROUBLE;
	enum outcome outcome = OUTCOME_DONE;
	pack_each(sha256, intake->held)
		if (outcome == OUTCOME_DONE)
			outcome = take_file(intake, NULL, intake->upload->name, NULL, sha256, err);
	if (intake->held.size > 0)
		return outcome;
	error_set(err, ERR_NOT_FOUND,
		  "no file with that SHA-256 is held; send it to /api/v1/symbols");
	return OUTCOME_REFUSED;
}

static enum outcome take_member(struct intake *intake, const struct unpacking *unpacking,
				const struct member *member, struct error *err)
{
	struct symbol_upload *upload = intake->upload;
	struct spool spool = spool_in(&intake->worker->store->folder, 0);
	enum outcome outcome = unpacking_extract(unpacking, member, &spool, err);
	if (outcome == OUTCOME_DONE)
		outcome = take_file(intake, member->path, member->name, &spool, NULL, err);
	spool_deinit(&spool);
	if (outcome != OUTCOME_REFUSED)
		return outcome;
	intake->is_conversion = false;
	vector_push(
		&upload->results,
		(struct upload_result){ .path = member->path,
					.refusal = arena_printf(upload->arena, "%s", err->message),
					.refusal_code = err->code });
	return OUTCOME_DONE;
}

// A package fails only if nothing in it is of use, and then for its first cause.
static enum outcome judge_package(const struct symbol_upload *upload, struct error *err)
{
	vector_each(result, &upload->results)
		if (!result->refusal)
			return OUTCOME_DONE;
	const struct upload_result *first = upload->results.items;
	if (upload->results.count == 0)
		error_set(err, ERR_WRONG_KIND, HOLDS_NO_SYMBOLS,
			  unspool_file_type(spool_head(upload->spool)).description);
	else if (strcmp(first->path, upload->name) == 0)
		error_set(err, first->refusal_code, "%s", first->refusal);
	else
		error_set(err, first->refusal_code, "%.200s: %s", first->path, first->refusal);
	return OUTCOME_REFUSED;
}

static enum outcome take_package(struct intake *intake, struct error *err)
{
	struct symbol_upload *upload = intake->upload;
	struct unpacking unpacking;
	enum outcome outcome = unpacking_run(intake->worker, upload->spool->content.fd,
					     upload->name, upload->arena, &unpacking, err);
	for (size_t i = 0; i < unpacking.members.count && outcome == OUTCOME_DONE; i++)
		outcome = take_member(intake, &unpacking, &unpacking.members.items[i], err);
	unpacking_deinit(&unpacking);
	return outcome == OUTCOME_DONE ? judge_package(upload, err) : outcome;
}

// A PDB is far larger than what is kept of it, so its hash is kept too, to spare sending it again.
static void note_conversion(struct db *db, void *context)
{
	const struct symbol_upload *upload = context;
	vector_each(result, &upload->results)
		symbol_file_set_source(db, result->listed.file.number, upload->spool->sha256.hex);
}

static void read_results(struct db *db, void *context)
{
	struct symbol_upload *upload = context;
	vector_each(result, &upload->results)
		if (!result->refusal && !listed_file_read(db, result->listed.file.number,
							  upload->arena, &result->listed))
			result->refusal = "it was deleted as soon as it had been taken";
}

static void count_results(struct meters *meters, const struct symbol_upload *upload)
{
	vector_each(result, &upload->results)
		meter_tick(meters, result->refusal    ? METER_SYMBOLS_REFUSED
				   : result->was_held ? METER_SYMBOLS_HELD
						      : METER_SYMBOLS_STORED);
}

enum outcome symbol_upload_run(struct worker *worker, struct symbol_upload *upload,
			       struct error *err)
{
	struct catalog *catalog = worker->store->catalog;
	enum file_kind kind =
		upload->spool ? unspool_file_type(spool_head(upload->spool)).kind : FILE_OTHER;
	struct intake intake = { worker, upload, .is_conversion = kind == FILE_FOREIGN };
	enum outcome outcome = !upload->spool	       ? take_held(&intake, err)
			       : needs_unpacking(kind) ? take_package(&intake, err)
						       : take_file(&intake, NULL, upload->name,
								   upload->spool, NULL, err);
	if (outcome == OUTCOME_REFUSED && upload->spool) // and not just a question about a hash
		meter_tick(&worker->store->meters, METER_SYMBOLS_REFUSED);
	if (outcome != OUTCOME_DONE)
		return outcome;
	count_results(&worker->store->meters, upload);
	bool ok = (!upload->results.failed || error_no_memory(err)) &&
		  (!intake.is_conversion ||
		   catalog_write_unsynced(catalog, note_conversion, upload, err)) &&
		  catalog_read(catalog, read_results, upload, err);
	return ok ? OUTCOME_DONE : OUTCOME_TROUBLE;
}

static enum outcome take_upload(struct worker *worker, void *upload, struct error *err)
{
	return symbol_upload_run(worker, upload, err);
}

void symbol_upload_start(struct store *store, struct symbol_upload *upload,
			 struct completion *completion)
{
	upload->task =
		(struct task){ .run = take_upload, .context = upload, .completion = completion };
	lane_add_task(store, LANE_INDEX, &upload->task);
}

void symbol_upload_deinit(struct symbol_upload *upload)
{
	vector_deinit(&upload->results);
}
