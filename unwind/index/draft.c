#include "unwind/index/draft.h"

#include "unwind/include/engine.h"

bool draft_assemble(struct index_draft *draft, struct buffer *out, struct error *err)
{
	struct index_header *header = &draft->header;
	memcpy(header->magic, INDEX_MAGIC, sizeof header->magic);
	header->version = UNSPOOL_INDEX_VERSION;
	header->size = sizeof *header;
	for (size_t i = 0; i < PART_COUNT; i++) {
		if (draft->parts[i].size > UINT32_MAX)
			return error_set(err, ERR_LIMIT, "a part of its index would pass 4 GiB");
		draft->lacked_memory |= draft->parts[i].failed;
		header->parts[i].offset = header->size;
		header->parts[i].size = draft->parts[i].size;
		header->size = round_up(header->size + draft->parts[i].size, 8);
	}
	buffer_reserve(out, header->size);
	buffer_append(out, header, sizeof *header);
	for (size_t i = 0; i < PART_COUNT; i++) {
		buffer_append(out, draft->parts[i].data, draft->parts[i].size);
		buffer_align(out, 8);
		buffer_deinit(&draft->parts[i]);
	}
	if (draft->lacked_memory || draft->strings.failed || draft->scratch.failed || out->failed)
		return error_no_memory(err);
	return true;
}

void draft_deinit(struct index_draft *draft)
{
	for (size_t i = 0; i < PART_COUNT; i++)
		buffer_deinit(&draft->parts[i]);
	interner_deinit(&draft->strings);
	buffer_deinit(&draft->scratch);
}
