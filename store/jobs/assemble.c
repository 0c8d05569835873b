#include "store/jobs/assemble.h"

#include "base/log.h"
#include "base/text.h"
#include "store/assemblies.h"
#include "store/blobs/spool_copy.h"
#include "store/jobs/upload.h"
#include "store/staging.h"
#include "store/string_pack.h"
#include "store/symbol_sha1s.h"
#include "unwind/include/engine.h"

struct joining {
	const struct job *job;
	struct arena arena;
	struct assembly assembly;
	struct bytes chunks;
	struct spool spool;
	struct symbol_upload upload;
};

// sentry-cli sends these along with the rest, unasked. To call them errors would fail a build that
// has done nothing wrong. Returns what the file is, or NULL.
static const char *useless_kind(const char *name, struct bytes head)
{
	static const struct {
		struct bytes magic;
		const char *description;
	} kinds[] = {
#define MAGIC(text) { (const uint8_t *)(text), sizeof(text) - 1 }
		{ MAGIC("SYSB"), "a source bundle" },
		{ MAGIC("BSJB"), "a .NET portable PDB file" },
		{ MAGIC("\0asm"), "a WebAssembly module" },
		{ MAGIC("BCSymbolMap"), "a bitcode symbol map" },
		{ MAGIC("<?xml"), "a property list" },
		{ MAGIC("{"), "a map of IL2CPP lines" },
		{ MAGIC("["), "a map of Dart names" },
	};
	for (size_t i = 0; i < COUNT_OF(kinds); i++)
		if (bytes_equal(bytes_clip(head, 0, kinds[i].magic.size), kinds[i].magic))
			return kinds[i].description;
	if (bytes_start_with(bytes_of_string(name), "/proguard/"))
		return "a ProGuard mapping";
	struct file_type type = unspool_file_type(head);
	return type.kind == FILE_ELF_OBJECT ? type.description : NULL;
}

static void read_assembly(struct db *db, void *context)
{
	struct joining *j = context;
	j->chunks = assembly_read(db, j->job->subject, &j->arena, &j->assembly, &j->upload.label);
}

static enum outcome join_chunks(struct store *store, struct joining *j, struct error *err)
{
	pack_each(chunk, j->chunks)
		if (!staging_copy(store, chunk, &j->spool, err))
			return err->code == ERR_NOT_FOUND ? OUTCOME_AGAIN : OUTCOME_TROUBLE;
	struct digest sha1;
	if (!spool_finish(&j->spool, err) || !spool_sha1(&j->spool, &sha1, err))
		return OUTCOME_TROUBLE;
	if (strcmp(sha1.hex, j->assembly.sha1) == 0)
		return OUTCOME_DONE;
	error_set(err, ERR_INVALID,
		  "its chunks make a file whose SHA-1 is %s; check that they are listed in order",
		  sha1.hex);
	return OUTCOME_REFUSED;
}

// There is one answer for the whole file, so a part that is refused must not go unmentioned.
static enum outcome admit_file(struct worker *worker, struct joining *j, struct error *err)
{
	const char *name = text_base_name(j->assembly.name);
	j->upload.name = *name ? name : "unnamed";
	enum outcome outcome = symbol_upload_run(worker, &j->upload, err);
	vector_each(result, &j->upload.results)
		if (outcome == OUTCOME_DONE && result->refusal) {
			error_set(err, ERR_MALFORMED, "only part of it was kept: %s",
				  result->refusal);
			return OUTCOME_REFUSED;
		}
	return outcome;
}

static void explain_refusal(struct joining *j, const struct error *err)
{
	struct assembly *assembly = &j->assembly;
	const char *kind = err->code == ERR_WRONG_KIND
				   ? useless_kind(assembly->name, spool_head(&j->spool))
				   : NULL;
	assembly->state = kind ? ASSEMBLY_PASSED_OVER : ASSEMBLY_FAILED;
	if (kind) {
		assembly->detail = arena_printf(
			&j->arena, "not stored: this is %s, which Unspool has no use for", kind);
		return;
	}
	struct buffer text = { 0 };
	text_append_repaired(&text, bytes_of_string(err->message)); // it may have been cut short
	assembly->detail = arena_string(&j->arena, buffer_bytes(&text));
	buffer_deinit(&text);
	// Unless it waits, the client never hears of this.
	log_warning("sentry-cli's file %s was refused: %s", assembly->name, err->message);
}

static int by_file(const void *left, const void *right)
{
	const struct upload_result *a = left, *b = right;
	return COMPARE(a->listed.file.number, b->listed.file.number);
}

// An archive may hold a file twice.
static size_t count_files(struct symbol_upload *upload)
{
	vector_sort(&upload->results, by_file);
	size_t count = 0;
	vector_each(result, &upload->results)
		count += result == upload->results.items || by_file(result - 1, result) != 0;
	return count;
}

static void settle(struct db *db, void *context)
{
	struct joining *j = context;
	if (j->assembly.state == ASSEMBLY_HELD) {
		size_t yield = count_files(&j->upload);
		vector_each(result, &j->upload.results)
			sha1_note(db, j->assembly.sha1, result->listed.file.number, yield);
	}
	assembly_settle(db, j->job->subject, &j->assembly);
}

// Leaves the assembly's new state, unless the job has to be tried again.
static enum outcome assemble(struct worker *worker, struct job *job, struct joining *j,
			     struct error *err)
{
	enum outcome outcome = join_chunks(worker->store, j, err);
	if (outcome == OUTCOME_AGAIN) {
		j->assembly.state = ASSEMBLY_WAITING; // the client is asked for what was lost
		return OUTCOME_DONE;
	}
	if (outcome == OUTCOME_DONE)
		outcome = count_strike(admit_file(worker, j, err), &job->strikes, err);
	// To wait for room would be to wait for ever, if it is the chunks that take it up.
	if (outcome == OUTCOME_REFUSED || (outcome == OUTCOME_TROUBLE && err->code == ERR_FULL)) {
		explain_refusal(j, err);
		return OUTCOME_DONE;
	}
	j->assembly.state = ASSEMBLY_HELD;
	return outcome;
}

enum outcome assemble_job(struct worker *worker, struct job *job, struct error *err)
{
	struct store *store = worker->store;
	struct joining j = { .job = job, .spool = spool_in(&store->folder, 0) };
	j.upload = (struct symbol_upload){ .arena = &j.arena, .spool = &j.spool };
	enum outcome outcome = OUTCOME_TROUBLE;
	if (catalog_read(store->catalog, read_assembly, &j, err) &&
	    (!j.arena.failed || error_no_memory(err)))
		outcome = j.chunks.size > 0 ? assemble(worker, job, &j, err) : OUTCOME_DONE;
	spool_deinit(&j.spool);
	if (outcome == OUTCOME_DONE && !catalog_write_unsynced(store->catalog, settle, &j, err))
		outcome = OUTCOME_TROUBLE;
	staging_wake(store);
	symbol_upload_deinit(&j.upload);
	arena_deinit(&j.arena);
	return outcome;
}
