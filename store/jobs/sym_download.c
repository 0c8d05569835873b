#include "store/jobs/sym_download.h"

#include "base/text.h"
#include "store/blobs/blobs.h"
#include "store/jobs/index.h"

struct attempt {
	struct store *store;
	struct sym_download *download;
	struct arena arena;
	struct module module;
	const struct symbol_file *elf, *sym; // the best of each that it has; either may be NULL

	// For writing a file.
	struct content index, model;
	struct spool output;
	struct message reply;
};

static void attempt_deinit(struct attempt *attempt)
{
	message_deinit(&attempt->reply);
	spool_deinit(&attempt->output);
	content_deinit(&attempt->model);
	content_deinit(&attempt->index);
	arena_deinit(&attempt->arena);
}

static bool is_breakpad(const struct symbol_file *file)
{
	return strcmp(file->form, "breakpad") == 0;
}

static bool is_better(const struct symbol_file *file, const struct symbol_file *best)
{
	return !best ||
	       (COMPARE(file->contents, best->contents) ?: COMPARE(file->size, best->size)) > 0;
}

static void read_module(struct db *db, void *context)
{
	struct attempt *attempt = context;
	struct module *module = &attempt->module;
	module_read(db, attempt->download->module, &attempt->arena, module);
	for (size_t i = 0; i < module->file_count; i++) {
		const struct symbol_file *file = &module->files[i];
		const struct symbol_file **best = is_breakpad(file) ? &attempt->sym : &attempt->elf;
		if (is_better(file, *best))
			*best = file;
	}
}

// Returns why no file can be written from the module's index, or NULL.
static const char *obstacle(const struct attempt *attempt)
{
	const struct symbol_file *sample = attempt->elf ?: attempt->sym;
	if (!sample)
		return "it has been deleted";
	if (attempt->module.is_companion)
		return "it is a dwz file, which has no code";
	if (strcmp(sample->arch ?: "unknown", "unknown") == 0)
		return "its CPU is not one that Unspool knows";
	return attempt->module.error;
}

// An original has what an index does not keep, such as STACK WIN records as they were written.
static bool is_original_best(const struct attempt *attempt)
{
	return attempt->sym &&
	       (obstacle(attempt) ||
		(!attempt->elf && (attempt->module.contents & ~attempt->sym->contents) == 0));
}

// Fails with ERR_NOT_FOUND if there is none.
static bool open_ready_file(struct attempt *attempt, struct content *file, struct error *err)
{
	struct store *store = attempt->store;
	const struct module *module = &attempt->module;
	if (is_original_best(attempt))
		return blob_open_whole(store, attempt->sym->blob_key, attempt->sym->size, file,
				       err);
	if (obstacle(attempt) || !index_is_current(module))
		return error_set(err, ERR_NOT_FOUND, "the module has no current index");
	return content_open(file, index_sym_path(store, module->files_hash).text, err);
}

// OUTCOME_AGAIN means that the file has to be written, which also serves for a lost original.
static enum outcome open_existing(struct attempt *attempt, struct error *err)
{
	struct content *file = &attempt->download->file;
	if (!catalog_read(attempt->store->catalog, read_module, attempt, err))
		return OUTCOME_TROUBLE;
	if (open_ready_file(attempt, file, err))
		return OUTCOME_DONE;
	content_deinit(file);
	if (err->code != ERR_NOT_FOUND)
		return OUTCOME_TROUBLE;
	if (!obstacle(attempt))
		return OUTCOME_AGAIN;
	error_set(err, ERR_NOT_FOUND, "no Breakpad file can be made of this module: %s",
		  obstacle(attempt));
	return OUTCOME_REFUSED;
}

static const char *module_name(struct attempt *attempt)
{
	struct bytes name = bytes_of_string(text_base_name((attempt->elf ?: attempt->sym)->name));
	name = bytes_without_suffix(bytes_without_suffix(name, ".debug"), ".dbg");
	return arena_string(&attempt->arena, bytes_without_suffix(name, ".sym"));
}

// Of a Windows module's two files, only the binary's has the code id.
static bool open_model(struct attempt *attempt, struct error *err)
{
	const struct module *module = &attempt->module;
	const struct symbol_file *model = attempt->sym;
	if (attempt->elf)
		return true;
	for (size_t i = 0; i < module->file_count && !model->code_id; i++)
		if (module->files[i].code_id)
			model = &module->files[i];
	return blob_open_whole(attempt->store, model->blob_key, model->size, &attempt->model,
			       err) ||
	       err->code == ERR_NOT_FOUND;
}

static enum outcome grant_room(struct worker *worker, uint64_t size, struct error *err)
{
	if (folder_check_room(&worker->store->folder, size, err))
		return worker_tell(worker, &(struct letter){ .type = MESSAGE_ANSWER }, err);
	worker_stop(worker);
	return OUTCOME_TROUBLE;
}

static enum outcome converse(struct worker *worker, struct attempt *attempt, struct error *err)
{
	struct message *reply = &attempt->reply;
	struct letter request = {
		.type = MESSAGE_WRITE_SYM,
		.fds = { attempt->output.content.fd, attempt->index.fd, attempt->model.fd },
		.fd_count = 2 + attempt->model.in_file,
	};
	put_text(&request.fields, module_name(attempt));
	enum outcome outcome = worker_ask(worker, &request, err);
	while (outcome == OUTCOME_DONE) {
		outcome = worker_listen(worker, reply, err);
		if (outcome != OUTCOME_DONE)
			break;
		if (reply->type == MESSAGE_ROOM) {
			outcome = grant_room(worker, cursor_uleb(&reply->fields), err);
			continue;
		}
		bool is_written = cursor_u8(&reply->fields);
		outcome = worker_check_reply(worker, reply, err);
		if (outcome != OUTCOME_DONE || is_written)
			break;
		index_discard_damaged(attempt->store, attempt->module.files_hash);
		return OUTCOME_AGAIN;
	}
	return outcome;
}

static enum outcome write_file(struct worker *worker, struct attempt *attempt, struct error *err)
{
	struct store *store = attempt->store;
	struct spool *output = &attempt->output;
	enum outcome outcome = index_open(worker, &attempt->module, &attempt->index.fd, err);
	attempt->index.in_file = outcome == OUTCOME_DONE;
	if (outcome != OUTCOME_DONE)
		return outcome;
	*output = spool_in(&store->folder, 0);
	if (!open_model(attempt, err) || !spool_write(output, (struct bytes){ 0 }, err))
		return OUTCOME_TROUBLE;
	outcome = converse(worker, attempt, err);
	if (outcome != OUTCOME_DONE)
		return outcome;
	if (!content_open(&attempt->download->file, output->path, err))
		return OUTCOME_TROUBLE;
	if (index_keep_sym(store, output->path, attempt->download->file.file_size,
			   attempt->module.files_hash))
		spool_disown(output);
	return OUTCOME_DONE;
}

// Requests for one file wait in line, so all but the first few find it written.
static enum outcome run_download(struct worker *worker, void *context, struct error *err)
{
	struct attempt attempt = { .store = worker->store, .download = context };
	enum outcome outcome = open_existing(&attempt, err);
	if (outcome == OUTCOME_AGAIN)
		outcome = write_file(worker, &attempt, err);
	attempt_deinit(&attempt);
	return outcome;
}

void sym_download_start(struct store *store, struct sym_download *download,
			struct completion *completion)
{
	struct attempt attempt = { .store = store, .download = download };
	struct error err;
	enum outcome outcome = open_existing(&attempt, &err);
	attempt_deinit(&attempt);
	if (outcome == OUTCOME_AGAIN) {
		download->task = (struct task){ .run = run_download,
						.context = download,
						.completion = completion };
		lane_add_task(store, LANE_EXPORT, &download->task);
		return;
	}
	if (outcome != OUTCOME_DONE)
		completion->err = err;
	complete(completion);
}

void sym_download_deinit(struct sym_download *download)
{
	content_deinit(&download->file);
}
