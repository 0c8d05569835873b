// A worker's request to process a crash.
#include "base/file.h"
#include "store/jobs/worker_main.h"
#include "store/jobs/worker_service.h"
#include "store/originals.h"
#include "store/string_pack.h"

size_t service_find_indexes(void *context, const struct symbol_query *query,
			    const struct index *candidates[UNSPOOL_MAX_CANDIDATES])
{
	struct service *service = context;
	struct letter letter = { .type = MESSAGE_FIND, .bulk = bytes_of_string(query->key) };
	struct message answer = { 0 };
	service_ask(service, &letter, &answer);
	size_t count = 0;
	for (size_t i = 0; i < answer.fd_count && count < UNSPOOL_MAX_CANDIDATES; i++) {
		struct error err;
		candidates[count] = index_cache_get(&service->indexes, answer.fds[i], &err);
		if (candidates[count]) {
			count++;
		} else if (err.code == ERR_MALFORMED) {
			letter = (struct letter){ .type = MESSAGE_DAMAGED };
			buffer_uleb(&letter.fields, i);
			service_send(service, &letter);
		} else {
			service->lookup_err = err;
		}
	}
	message_deinit(&answer);
	return count;
}

static struct namesake find_namesake(void *context, const struct symbol_query *query,
				     const char *name, bool with_lines)
{
	(void)query;
	struct service *service = context;
	struct letter letter = { .type = MESSAGE_NAMESAKE, .bulk = bytes_of_string(name) };
	struct message answer = { 0 };
	buffer_byte(&letter.fields, with_lines);
	service_ask(service, &letter, &answer);
	struct namesake found = { .code_id = keep_text(&answer.fields, &service->arena) };
	found.debug_id = keep_text(&answer.fields, &service->arena);
	message_deinit(&answer);
	return found;
}

static size_t count_strings(struct bytes pack)
{
	size_t count = 0;
	for (struct cursor c = cursor_over(pack, false); cursor_more(&c); cursor_string(&c))
		count++;
	return count;
}

static bool read_crash_input(struct cursor *fields, struct arena *arena, struct crash_input *input)
{
	input->received = (int64_t)cursor_uleb(fields);
	input->max_size = cursor_uleb(fields);
	struct bytes pairs = take_bytes(fields), lines = take_bytes(fields);
	input->product = take_text(fields);
	input->annotation_count = count_strings(pairs) / 2;
	input->warning_count = count_strings(lines);
	struct annotation *annotations =
		arena_array(arena, input->annotation_count, sizeof *annotations);
	const char **warnings = arena_array(arena, input->warning_count, sizeof *warnings);
	if (!annotations || !warnings)
		return false;
	struct cursor c = cursor_over(pairs, false);
	for (size_t i = 0; i < input->annotation_count; i++) {
		annotations[i].key = cursor_string(&c);
		annotations[i].value = cursor_string(&c);
	}
	c = cursor_over(lines, false);
	for (size_t i = 0; i < input->warning_count; i++)
		warnings[i] = cursor_string(&c);
	input->annotations = annotations;
	input->warnings = warnings;
	return true;
}

static struct bytes pack_keys(const struct crash_summary *summary, struct arena *arena)
{
	struct buffer pack = { 0 };
	for (size_t i = 0; i < summary->annotation_count; i++)
		pack_string(&pack, summary->annotations[i].key);
	return pack_keep(&pack, arena);
}

static void pack_pairs(struct buffer *pack, const struct annotation *pairs, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		pack_string(pack, pairs[i].key);
		pack_string(pack, pairs[i].value);
	}
}

static struct bytes pack_traits(const struct crash_summary *summary, struct arena *arena)
{
	struct buffer pack = { 0 };
	pack_pairs(&pack, summary->traits, summary->trait_count);
	return pack_keep(&pack, arena);
}

// The diagnosis's message is searched for like an annotation.
static struct bytes pack_annotations(const struct crash_summary *summary, struct arena *arena)
{
	struct buffer pack = { 0 };
	struct annotation message = { "message", summary->message };
	pack_pairs(&pack, summary->annotations, summary->annotation_count);
	for (size_t i = 0; i < summary->annotation_count; i++)
		if (strcmp(summary->annotations[i].key, message.key) == 0)
			message.value = NULL;
	pack_pairs(&pack, &message, message.value != NULL);
	return pack_keep(&pack, arena);
}

struct attachments {
	struct metadata_file files[MAX_ORIGINAL_ATTACHMENTS];
	struct bytes mappings[MAX_ORIGINAL_ATTACHMENTS];
	size_t count;
};

static bool take_attachments(struct message *request, size_t next_fd, struct attachments *taken,
			     struct error *err)
{
	struct cursor *fields = &request->fields;
	while (cursor_more(fields) && taken->count < MAX_ORIGINAL_ATTACHMENTS) {
		struct bytes *mapping = &taken->mappings[taken->count];
		struct metadata_file *file = &taken->files[taken->count++];
		file->name = take_text(fields) ?: "";
		bool is_in_file = cursor_u8(fields);
		if (is_in_file && !file_map_fd(request->fds[next_fd++], mapping, err))
			return false;
		file->contents = is_in_file ? *mapping : take_bytes(fields);
	}
	return true;
}

static void put_labels(struct buffer *fields, const struct crash_summary *summary)
{
	put_text(fields, summary->product);
	put_text(fields, summary->version);
	put_text(fields, summary->install_id);
}

static bool process(struct service *service, struct message *request,
		    struct attachments *attachments, struct crash_summary *summary,
		    struct error *err)
{
	bool is_in_file = cursor_u8(&request->fields);
	struct crash_input input = {
		.snapshot = is_in_file ? service->file : request->bulk,
		.scratch_fd = WORKER_SCRATCH_FD,
		.symbols = { service_find_indexes, service, find_namesake },
		.metadata = attachments->files,
		.rules = service->rules,
	};
	service->processor = service->processor ?: unspool_create();
	if (!service->processor || !read_crash_input(&request->fields, &service->arena, &input))
		return error_no_memory(err);
	if (!take_attachments(request, is_in_file, attachments, err))
		return false;
	input.metadata_count = attachments->count;
	struct json_writer writer = { .out = &service->report };
	if (unspool_process(service->processor, &input, &writer, summary, err))
		return true;
	if (err->code != ERR_NO_MEMORY) {
		struct letter labels = { .type = MESSAGE_LABELS };
		put_labels(&labels.fields, summary);
		service_send(service, &labels);
	}
	return false;
}

// Replies with the summary, and the report's members as the bulk.
bool serve_process(struct service *service, struct message *request, struct letter *reply,
		   struct error *err)
{
	struct attachments attachments = { 0 };
	struct crash_summary summary = { 0 };
	bool ok = process(service, request, &attachments, &summary, err);
	for (size_t i = 0; i < attachments.count; i++)
		file_unmap(&attachments.mappings[i]);
	if (!ok)
		return false;
	if (service->report.failed)
		return error_no_memory(err);
	if (service->lookup_err.code) {
		*err = service->lookup_err;
		return false;
	}
	buffer_sleb(&reply->fields, summary.crashed_at);
	buffer_byte(&reply->fields, summary.is_damaged);
	put_text(&reply->fields, summary.signature);
	put_labels(&reply->fields, &summary);
	put_text(&reply->fields, summary.report_id);
	put_bytes(&reply->fields, pack_keys(&summary, &service->arena));
	put_bytes(&reply->fields, pack_traits(&summary, &service->arena));
	put_bytes(&reply->fields, pack_annotations(&summary, &service->arena));
	for (size_t i = 0; i < summary.wanted_count; i++) {
		put_text(&reply->fields, summary.wanted[i].debug_id);
		put_text(&reply->fields, summary.wanted[i].build_id);
		put_text(&reply->fields, summary.wanted[i].debug_file);
	}
	reply->bulk = buffer_bytes(&service->report);
	return !service->arena.failed || error_no_memory(err);
}
