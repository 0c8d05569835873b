#include "store/jobs/handover.h"

#include "unwind/include/engine.h"

#include <stdlib.h>

// UINT64_MAX if any of it is on disk.
static uint64_t size_in_memory(const struct submission *sent)
{
	uint64_t size = sent->annotations.size + sent->warnings.size;
	for (size_t i = 0; i < sent->file_count; i++) {
		const struct content *content = &sent->files[i].spool.content;
		if (content->in_file)
			return UINT64_MAX;
		size += content->memory.capacity;
	}
	return size;
}

static struct bytes copy_bytes(struct arena *arena, struct bytes bytes)
{
	return bytes.size ? (struct bytes){ arena_copy(arena, bytes.data, bytes.size), bytes.size }
			  : bytes;
}

static struct content take_content(struct submitted_file *file)
{
	struct content content = file->spool.content;
	file->spool.content = (struct content){ 0 };
	return content;
}

static void take_original(struct filing *filing, struct arena *arena, struct original *original)
{
	const struct submission *sent = &filing->submission;
	original->snapshot = take_content(&sent->files[0]);
	original->annotations = copy_bytes(arena, sent->annotations);
	original->warnings = copy_bytes(arena, sent->warnings);
	original->received = filing->received;
	if (filing->pinned_product)
		original->pinned_product =
			arena_string(arena, bytes_of_string(filing->pinned_product));
	for (size_t i = 1; i < sent->file_count; i++) {
		struct submitted_file *file = &sent->files[i];
		if (unspool_reads_attachment(file->name) &&
		    original->attachment_count < MAX_ORIGINAL_ATTACHMENTS)
			original->attachments[original->attachment_count++] =
				(struct original_attachment){
					arena_string(arena, bytes_of_string(file->name)),
					take_content(file),
				};
	}
}

struct handover *handover_create(struct filing *filing, size_t room)
{
	struct handover *handover = calloc(1, sizeof *handover);
	if (!handover)
		return NULL;
	handover->job = filing->job;
	uint64_t size = size_in_memory(&filing->submission);
	if (size <= room) {
		take_original(filing, &handover->arena, &handover->original);
		handover->has_original = !handover->arena.failed;
		handover->size = size;
	}
	return handover;
}

void handover_destroy(struct handover *handover)
{
	original_close(&handover->original);
	arena_deinit(&handover->arena);
	free(handover);
}
