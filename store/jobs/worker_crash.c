// A worker's request to process a crash.
#include "base/file.h"
#include "store/jobs/worker_main.h"
#include "store/jobs/worker_service.h"
#include "store/originals.h"
#include "store/string_pack.h"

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

static bool process(struct service *service, struct message *request, struct json_writer *writer,
		    struct attachments *attachments, struct crash_summary *summary,
		    struct error *err)
{
	bool is_in_file = cursor_u8(&request->fields);
	struct crash_input input = {
		.snapshot = is_in_file ? service->file : request->bulk,
		.scratch_fd = WORKER_SCRATCH_FD,
		.symbols = service_symbols(service),
		.metadata = attachments->files,
		.rules = service->rules,
	};
	service->processor = service->processor ?: unspool_create();
	if (!service->processor || !read_crash_input(&request->fields, &service->arena, &input))
		return error_no_memory(err);
	if (!take_attachments(request, is_in_file, attachments, err))
		return false;
	input.metadata_count = attachments->count;
	if (unspool_process(service->processor, &input, writer, summary, err))
		return true;
	if (err->code != ERR_NO_MEMORY) {
		struct letter labels = { .type = MESSAGE_LABELS };
		put_labels(&labels.fields, summary);
		service_send(service, &labels);
	}
	return false;
}

static void put_summary(struct buffer *fields, const struct crash_summary *summary,
			struct arena *arena)
{
	buffer_sleb(fields, summary->crashed_at);
	buffer_byte(fields, summary->is_damaged);
	put_text(fields, summary->signature);
	put_labels(fields, summary);
	put_text(fields, summary->report_id);
	put_bytes(fields, pack_keys(summary, arena));
	put_bytes(fields, pack_traits(summary, arena));
	put_bytes(fields, pack_annotations(summary, arena));
}

static void put_wishes(struct buffer *fields, const struct crash_summary *summary)
{
	for (size_t i = 0; i < summary->wanted_count; i++) {
		put_text(fields, summary->wanted[i].debug_id);
		put_text(fields, summary->wanted[i].build_id);
		put_text(fields, summary->wanted[i].debug_file);
	}
}

// The bulk of its reply is the report. One that is to be stored is packed, without its braces, and
// has a summary.
bool serve_process(struct service *service, struct message *request, struct letter *reply,
		   struct error *err)
{
	struct attachments attachments = { 0 };
	struct crash_summary summary = { 0 };
	struct json_writer writer = { .out = &service->report };
	bool is_for_storing = cursor_u8(&request->fields),
	     keeps_answers = cursor_u8(&request->fields);
	if (!keeps_answers)
		memo_clear(&service->memo);
	jw_object(&writer, NULL);
	bool ok = process(service, request, &writer, &attachments, &summary, err);
	jw_end_object(&writer);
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
	reply->bulk = buffer_bytes(&service->report);
	reply->may_use_window = true;
	if (is_for_storing) {
		struct bytes members = bytes_clip(reply->bulk, 1, reply->bulk.size - 2);
		if (!content_pack(members, &service->packed_report, err))
			return false;
		reply->bulk = buffer_bytes(&service->packed_report);
		put_summary(&reply->fields, &summary, &service->arena);
	}
	put_wishes(&reply->fields, &summary);
	return !service->arena.failed || error_no_memory(err);
}
