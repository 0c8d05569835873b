#include "unwind/index/draft.h"

#include "base/parallel.h"
#include "unwind/include/engine.h"
#include "unwind/index/name_pieces.h"
#include "unwind/symbols/demangle.h"

#define STRINGS_PER_BATCH 2048
#define TEXT_ALLOWED_ANYWAY (64 * KIB)
#define TEXT_PER_BYTE 32

enum string_kind {
	STRING_TEXT,
	STRING_NAME
};

// Demangling is the slowest part of indexing C++, so it is shared out. A name's pieces all lie in
// its own batch, which also keeps them on few pages.
struct job {
	const struct interner *strings;
	struct buffer *batches;
	uint32_t *sizes;
};

static uint32_t add(struct index_draft *draft, enum string_kind kind, struct bytes text)
{
	if (text.size == 0)
		return 0;
	draft->scratch.size = 0;
	buffer_byte(&draft->scratch, kind);
	buffer_append(&draft->scratch, text.data, text.size);
	return intern(&draft->strings, buffer_bytes(&draft->scratch)) + 1;
}

uint32_t draft_text(struct index_draft *draft, const char *text)
{
	return text ? add(draft, STRING_TEXT,
			  bytes_clip(bytes_of_string(text), 0, UNSPOOL_MAX_NAME_SIZE))
		    : 0;
}

// Each byte of one long string in a file may start another name, and each is stored whole.
uint32_t draft_name(struct index_draft *draft, const char *name)
{
	uint64_t room = TEXT_ALLOWED_ANYWAY + TEXT_PER_BYTE * draft->source_size;
	draft->lacks_names |= name && draft->strings.pool.size > room;
	return name && !draft->lacks_names ? add(draft, STRING_NAME, name_without_suffixes(name))
					   : 0;
}

static void finish_batch(void *context, size_t batch, unsigned worker)
{
	(void)worker;
	struct job *job = context;
	struct buffer out = { 0 }, name = { 0 };
	struct name_packer packer = { 0 };
	size_t end = min_u64((batch + 1) * STRINGS_PER_BATCH, interned_count(job->strings));
	for (size_t i = batch * STRINGS_PER_BATCH; i < end; i++) {
		struct bytes entry = interned(job->strings, (uint32_t)i),
			     text = bytes_from(entry, 1);
		size_t start = out.size;
		if (entry.size > 0 && entry.data[0] == STRING_NAME) {
			name.size = 0;
			append_demangled(&name, text);
			name_pack(&packer, buffer_bytes(&name), &out);
		} else {
			buffer_append(&out, text.data, text.size);
			buffer_byte(&out, 0);
		}
		job->sizes[i] = (uint32_t)(out.size - start);
	}
	out.failed |= name.failed;
	job->batches[batch] = out;
	name_packer_deinit(&packer);
	buffer_deinit(&name);
}

void draft_strings(struct index_draft *draft, unsigned threads)
{
	size_t count = interned_count(&draft->strings), batch_count = count / STRINGS_PER_BATCH + 1;
	struct job job = {
		.strings = &draft->strings,
		.batches = calloc(batch_count, sizeof *job.batches),
		.sizes = calloc(count + 1, sizeof *job.sizes),
	};
	draft->lacked_memory |= !job.batches || !job.sizes;
	if (job.batches && job.sizes) {
		parallel_for(batch_count, threads, finish_batch, &job);
		uint32_t start = 0;
		for (size_t i = 0; i <= count; start += job.sizes[i++])
			buffer_append(&draft->parts[PART_STRING_STARTS], &start, sizeof start);
		for (struct buffer *batch = job.batches; batch < job.batches + batch_count;
		     batch++) {
			buffer_append(&draft->parts[PART_STRINGS], batch->data, batch->size);
			draft->lacked_memory |= batch->failed;
			buffer_deinit(batch);
		}
		buffer_append(&draft->parts[PART_STRINGS], (uint8_t[PIECE_STRIDE]){ 0 },
			      PIECE_STRIDE);
	}
	free(job.batches);
	free(job.sizes);
}
