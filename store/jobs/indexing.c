#include "store/jobs/indexing.h"

#include "store/blobs/blobs.h"
#include "store/jobs/index.h"
#include "store/string_pack.h"
#include "unwind/include/engine.h"

#include <stdlib.h>

struct input {
	const struct symbol_file *file;
	bool is_linked;
};

struct indexing {
	struct worker *worker;
	const struct spool *fresh;
	struct input *inputs; // in order of their hashes
	size_t count;

	// For one try.
	bool leaves_out_linked;
	size_t taken;
	struct hasher hasher; // of the files that were sent
	struct buffer warnings;
	struct message reply;
};

static int by_sha256(const void *a, const void *b)
{
	return strcmp(((const struct input *)a)->file->sha256,
		      ((const struct input *)b)->file->sha256);
}

static enum outcome add_input(struct indexing *indexing, const struct input *input,
			      struct content *original, struct letter *batch, struct error *err)
{
	const struct symbol_file *file = input->file;
	const struct spool *fresh = indexing->fresh;
	bool is_fresh = fresh && strcmp(file->sha256, fresh->sha256.hex) == 0;
	if (is_fresh || blob_open(indexing->worker->store, file->blob_key, original, err)) {
		batch->fds[batch->fd_count++] = is_fresh ? fresh->content.fd : original->fd;
		hasher_add(&indexing->hasher, bytes_of_string(file->sha256));
		return OUTCOME_DONE;
	}
	if (err->code != ERR_NOT_FOUND)
		return OUTCOME_TROUBLE;
	error_set(err, ERR_NOT_FOUND,
		  "the server has lost %.255s (SHA-256 %s), which has to be uploaded again",
		  file->name, file->sha256);
	return input->is_linked ? OUTCOME_DONE : OUTCOME_REFUSED;
}

static enum outcome send_batch(struct indexing *indexing, struct error *err)
{
	struct letter batch = { .type = MESSAGE_ANSWER };
	struct content originals[MAX_DESCRIPTORS] = { 0 };
	enum outcome outcome = OUTCOME_DONE;
	while (outcome == OUTCOME_DONE && indexing->taken < indexing->count &&
	       batch.fd_count < MAX_DESCRIPTORS) {
		const struct input *input = &indexing->inputs[indexing->taken++];
		if (!(input->is_linked && indexing->leaves_out_linked))
			outcome =
				add_input(indexing, input, &originals[batch.fd_count], &batch, err);
	}
	if (outcome == OUTCOME_DONE)
		outcome = worker_tell(indexing->worker, &batch, err);
	else
		worker_stop(indexing->worker);
	for (size_t i = 0; i < MAX_DESCRIPTORS; i++)
		content_deinit(&originals[i]);
	return outcome;
}

static enum outcome converse(struct indexing *indexing, int output, struct error *err)
{
	struct worker *worker = indexing->worker;
	struct letter request = { .type = MESSAGE_INDEX, .fds = { output }, .fd_count = 1 };
	buffer_uleb(&request.fields, worker->store->settings.workers);
	indexing->taken = 0;
	hasher_deinit(&indexing->hasher);
	enum outcome outcome = worker_ask(worker, &request, err);
	while (outcome == OUTCOME_DONE) {
		outcome = worker_listen(worker, &indexing->reply, err);
		if (outcome != OUTCOME_DONE)
			break;
		if (indexing->reply.type != MESSAGE_MORE_FILES)
			return worker_check_reply(worker, &indexing->reply, err);
		outcome = send_batch(indexing, err);
	}
	return outcome;
}

static bool publish(struct indexing *indexing, struct spool *output, struct module *module,
		    struct arena *arena, struct error *err)
{
	struct digest digest;
	if (!hasher_finish(&indexing->hasher, &digest, err) ||
	    !index_publish(indexing->worker->store, output, digest.hex, err))
		return false;
	module->files_hash = arena_printf(arena, "%s", digest.hex);
	module->index_version = UNSPOOL_INDEX_VERSION;
	module->contents = (unsigned)cursor_uleb(&indexing->reply.fields);
	// Every stripped library names the functions that it exports, which is not what is meant.
	for (size_t i = 0; i < module->file_count; i++)
		module->contents |= module->files[i].contents & HAS_NAMES;
	if (module->contents & HAS_LINES)
		module->contents |= HAS_NAMES;
	pack_each(warning, cursor_rest(&indexing->reply.fields))
		pack_string(&indexing->warnings, warning);
	module->warnings = pack_keep(&indexing->warnings, arena);
	return !arena->failed || error_no_memory(err);
}

static enum outcome try_to_build(struct indexing *indexing, struct module *module,
				 struct arena *arena, struct error *err)
{
	struct spool output = spool_in(&indexing->worker->store->folder, 0);
	enum outcome outcome = OUTCOME_TROUBLE;
	if (spool_write(&output, (struct bytes){ 0 }, err))
		outcome = converse(indexing, output.content.fd, err);
	if (outcome == OUTCOME_DONE && !publish(indexing, &output, module, arena, err))
		outcome = OUTCOME_TROUBLE;
	spool_deinit(&output);
	return outcome;
}

// A companion is accepted without being indexed, so it may be what the worker cannot bear.
static enum outcome build_with_linked(struct indexing *indexing, struct module *module,
				      struct arena *arena, struct error *err)
{
	enum outcome outcome = OUTCOME_LOST;
	for (int64_t strikes = 0; outcome == OUTCOME_LOST;)
		outcome = count_strike(try_to_build(indexing, module, arena, err), &strikes, err);
	if (outcome != OUTCOME_REFUSED || err->code == ERR_NOT_FOUND)
		return outcome;
	pack_string(&indexing->warnings,
		    arena_printf(arena, "the files that this links to were left out: %s",
				 err->message));
	indexing->leaves_out_linked = true;
	return try_to_build(indexing, module, arena, err);
}

enum outcome index_from_originals(struct worker *worker, struct module *module,
				  const struct spool *fresh, struct arena *arena, struct error *err)
{
	struct indexing indexing = { .worker = worker, .fresh = fresh };
	indexing.inputs =
		calloc(module->file_count + module->linked_count + 1, sizeof(struct input));
	if (!indexing.inputs) {
		error_no_memory(err);
		return OUTCOME_TROUBLE;
	}
	for (size_t i = 0; i < module->file_count; i++)
		indexing.inputs[indexing.count++] = (struct input){ &module->files[i], false };
	for (size_t i = 0; i < module->linked_count; i++)
		indexing.inputs[indexing.count++] = (struct input){ &module->linked[i], true };
	qsort(indexing.inputs, indexing.count, sizeof *indexing.inputs, by_sha256);

	enum outcome outcome = module->linked_count > 0
				       ? build_with_linked(&indexing, module, arena, err)
				       : try_to_build(&indexing, module, arena, err);
	free(indexing.inputs);
	hasher_deinit(&indexing.hasher);
	buffer_deinit(&indexing.warnings);
	message_deinit(&indexing.reply);
	return outcome;
}
