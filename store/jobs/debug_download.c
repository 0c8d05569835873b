#include "store/jobs/debug_download.h"

#include "store/blobs/blobs.h"
#include "store/symbol_lookup.h"

_Static_assert(MAX_MODULE_FILES <= MAX_DESCRIPTORS, "a module's files fit in one message");

struct search {
	struct debug_download *download;
	struct module module;

	// Those of its files that are ELF, and have not been lost.
	struct content originals[MAX_MODULE_FILES];
	const char *names[MAX_MODULE_FILES];
	size_t count;
};

static void read_module(struct db *db, void *context)
{
	struct search *search = context;
	struct debug_download *download = search->download;
	module_read(db, module_by_build_id(db, download->build_id), &download->arena,
		    &search->module);
}

static bool find_module(struct store *store, struct search *search, struct error *err)
{
	return catalog_read(store->catalog, read_module, search, err) &&
	       (search->module.number ||
		error_set(err, ERR_NOT_FOUND, "no file with the build id %.128s is held",
			  search->download->build_id));
}

static bool open_originals(struct store *store, struct search *search, struct error *err)
{
	for (size_t i = 0; i < search->module.file_count; i++) {
		const struct symbol_file *file = &search->module.files[i];
		if (strcmp(file->form, "breakpad") == 0)
			continue;
		if (blob_open_whole(store, file->blob_key, file->size,
				    &search->originals[search->count], err))
			search->names[search->count++] = file->name;
		else if (err->code != ERR_NOT_FOUND)
			return false;
	}
	return true;
}

static enum outcome explain_lack(const struct debug_download *download, struct error *err)
{
	static const char *const wants[] = {
		[DEBUG_PART_DEBUGINFO] = "has debug information; upload its debug file",
		[DEBUG_PART_EXECUTABLE] = "has the code; upload the binary itself",
		[DEBUG_PART_SECTION] = "has a section of that name with anything in it",
	};
	error_set(err, ERR_NOT_FOUND, "no ELF file that is held with the build id %.128s %s",
		  download->build_id, wants[download->kind]);
	return OUTCOME_REFUSED;
}

static enum outcome take_choice(struct worker *worker, struct search *search, struct message *reply,
				struct error *err)
{
	struct debug_download *download = search->download;
	bool is_found = cursor_u8(&reply->fields);
	uint64_t chosen = cursor_uleb(&reply->fields);
	download->offset = cursor_uleb(&reply->fields);
	download->size = cursor_uleb(&reply->fields);
	if (is_found &&
	    (chosen >= search->count || add_saturating(download->offset, download->size) >
						search->originals[chosen].file_size))
		cursor_fail(&reply->fields);
	enum outcome outcome = worker_check_reply(worker, reply, err);
	if (outcome != OUTCOME_DONE)
		return outcome;
	if (!is_found)
		return explain_lack(download, err);
	download->name = search->names[chosen];
	download->file = search->originals[chosen];
	search->originals[chosen] = (struct content){ 0 };
	return OUTCOME_DONE;
}

static enum outcome choose(struct worker *worker, struct search *search, struct error *err)
{
	struct letter request = { .type = MESSAGE_CHOOSE };
	struct message reply = { 0 };
	for (; request.fd_count < search->count; request.fd_count++)
		request.fds[request.fd_count] = search->originals[request.fd_count].fd;
	buffer_uleb(&request.fields, search->download->kind);
	put_text(&request.fields, search->download->section);
	enum outcome outcome = worker_ask(worker, &request, err);
	if (outcome == OUTCOME_DONE)
		outcome = worker_listen(worker, &reply, err);
	if (outcome == OUTCOME_DONE)
		outcome = take_choice(worker, search, &reply, err);
	message_deinit(&reply);
	return outcome;
}

static enum outcome run_download(struct worker *worker, void *context, struct error *err)
{
	struct search search = { .download = context };
	enum outcome outcome;
	if (find_module(worker->store, &search, err) && open_originals(worker->store, &search, err))
		outcome = choose(worker, &search, err);
	else
		outcome = err->code == ERR_NOT_FOUND ? OUTCOME_REFUSED : OUTCOME_TROUBLE;
	for (size_t i = 0; i < COUNT_OF(search.originals); i++)
		content_deinit(&search.originals[i]);
	return outcome;
}

// A debugger asks for every library that it meets, so most requests are misses. Those wait for no
// worker, and the rest hold no descriptor while they do.
void debug_download_start(struct store *store, struct debug_download *download,
			  struct completion *completion)
{
	struct search search = { .download = download };
	if (!find_module(store, &search, &completion->err)) {
		complete(completion);
		return;
	}
	arena_deinit(&download->arena);
	download->task =
		(struct task){ .run = run_download, .context = download, .completion = completion };
	lane_add_task(store, LANE_LOOKUP, &download->task);
}

void debug_download_deinit(struct debug_download *download)
{
	content_deinit(&download->file);
	arena_deinit(&download->arena);
}
