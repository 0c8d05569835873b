// Merges the units' lines and inline trees into one stream, in order of address.
#include "unwind/index/draft.h"

#define MAX_CALL_DEPTH 1024
#define MAX_RECORD_SIZE (4 * 5) // four numbers of up to 35 bits

// The index's number for each of a map's, or 0 until it is first needed.
struct renumbering {
	const struct source_map *map;
	uint32_t *names, *files, *calls;
};

struct writer {
	struct index_draft *draft;
	struct interner calls;
	number_list block_offsets;
	struct location last;
	size_t count;
};

// There are millions of these numbers, so room is found for a whole record at once.
static uint8_t *put_uleb(uint8_t *to, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		*to++ = (uint8_t)(value | 0x80);
	*to++ = (uint8_t)value;
	return to;
}

static uint8_t *put_difference(uint8_t *to, uint32_t next, uint32_t last)
{
	int64_t value = (int64_t)next - last;
	for (; value < -0x40 || value >= 0x40; value >>= 7)
		*to++ = (uint8_t)(value | 0x80);
	*to++ = value & 0x7f;
	return to;
}

static uint32_t file_number(struct writer *w, struct renumbering *r, uint32_t file)
{
	if (file && !r->files[file])
		r->files[file] = draft_text(w->draft, r->map->files.items[file - 1]);
	return r->files[file];
}

static uint32_t store_call(struct writer *w, struct renumbering *r, const struct inlined_call *call)
{
	if (!r->names[call->name])
		r->names[call->name] = draft_name(w->draft, r->map->names.items[call->name - 1]);
	uint8_t record[MAX_RECORD_SIZE], *end = put_uleb(record, r->names[call->name]);
	end = put_uleb(end, file_number(w, r, call->file));
	end = put_uleb(end, call->line);
	end = put_uleb(end, r->calls[call->parent]);
	return 1 +
	       interned_offset(&w->calls,
			       intern(&w->calls, (struct bytes){ record, (size_t)(end - record) }));
}

// A call is stored after its parent, so those that are new go in from the outermost.
static uint32_t call_number(struct writer *w, struct renumbering *r, uint32_t call)
{
	const struct inlined_call *calls = r->map->calls.items;
	uint32_t waiting[MAX_CALL_DEPTH];
	size_t count = 0;
	for (uint32_t at = call; at && !r->calls[at] && count < MAX_CALL_DEPTH;
	     at = calls[at - 1].parent)
		waiting[count++] = at;
	while (count-- > 0)
		r->calls[waiting[count]] = store_call(w, r, &calls[waiting[count] - 1]);
	return r->calls[call];
}

static void end_block(struct writer *w)
{
	uint32_t size = (uint32_t)w->draft->parts[PART_LOCATIONS].size;
	buffer_append(&w->draft->parts[PART_BLOCK_STARTS], &size, sizeof size);
}

static void write_location(struct writer *w, struct location next)
{
	if (w->count++ % LOCATIONS_PER_BLOCK == 0) {
		end_block(w);
		vector_push(&w->block_offsets, next.offset);
		w->last = (struct location){ 0 };
	}
	struct buffer *out = &w->draft->parts[PART_LOCATIONS];
	uint8_t *end = buffer_reserve(out, MAX_RECORD_SIZE);
	if (!end)
		return;
	unsigned flags = (next.file != w->last.file ? LOCATION_NEW_FILE : 0) |
			 (next.call != w->last.call ? LOCATION_NEW_CALL : 0);
	end = put_uleb(end, (uint64_t)(next.offset - w->last.offset) << LOCATION_FLAG_BITS | flags);
	end = put_difference(end, next.line, w->last.line);
	if (flags & LOCATION_NEW_FILE)
		end = put_difference(end, next.file, w->last.file);
	if (flags & LOCATION_NEW_CALL)
		end = put_difference(end, next.call, w->last.call);
	out->size = (size_t)(end - out->data);
	w->last = next;
}

static void write_span(struct writer *w, struct renumbering *r, const struct span *span)
{
	const location_list *all = &r->map->locations;
	for (const struct location *at = location_at(all->items, all->count, span->start);
	     at < all->items + all->count && at->offset < span->end; at++) {
		struct location next = { .offset = (uint32_t)max_u64(at->offset, span->start),
					 .line = at->line };
		next.file = file_number(w, r, at->file);
		next.call = r->calls[at->call] ?: call_number(w, r, at->call);
		write_location(w, next);
	}
}

void draft_locations(struct index_draft *draft, const struct source_map *maps, size_t map_count)
{
	struct arena arena = { 0 };
	struct renumbering *renumberings = arena_array(&arena, map_count, sizeof *renumberings);
	span_list spans = { 0 };
	for (uint32_t i = 0; i < map_count && renumberings; i++) {
		renumberings[i] = (struct renumbering){
			.map = &maps[i],
			.names = arena_array(&arena, maps[i].names.count + 1, sizeof(uint32_t)),
			.files = arena_array(&arena, maps[i].files.count + 1, sizeof(uint32_t)),
			.calls = arena_array(&arena, maps[i].calls.count + 1, sizeof(uint32_t)),
		};
		vector_each(span, &maps[i].located)
			vector_push(&spans,
				    (struct span){ span->start, span->end, i, ~maps[i].demerit });
	}
	// Every unit that used a template describes the one copy that the linker kept: the first's.
	spans_flatten(&spans);

	struct writer w = { .draft = draft };
	for (size_t i = 0; i < spans.count && renumberings && !arena.failed; i++) {
		const struct span *span = &spans.items[i];
		write_span(&w, &renumberings[span->value], span);
		if (i + 1 == spans.count || span[1].start > span->end)
			write_location(&w, (struct location){ .offset = span->end });
	}
	end_block(&w);
	draft_map(draft, PART_BLOCK_MAP, &w.block_offsets);
	buffer_append(&draft->parts[PART_CALLS], w.calls.pool.data, w.calls.pool.size);

	draft->lacked_memory |= arena.failed || spans.failed || w.calls.failed;
	interner_deinit(&w.calls);
	vector_deinit(&spans);
	arena_deinit(&arena);
}
