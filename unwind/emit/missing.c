#include "unwind/emit/missing.h"

#include "unwind/objects/code_range.h"

#define USUAL_ALIGNMENT 16 // of functions, where no section says

struct search {
	const struct object *object;
	const struct index *index;
	missing_list *list;
};

static bool is_all_padding(const struct object *object, struct bytes code)
{
	struct cursor c =
		cursor_over(code, arch_code_is_big_endian(object->arch, object->big_endian));
	while (cursor_more(&c))
		if (!object->arch->skip_padding(&c))
			return false;
	return true;
}

static bool is_padding(const struct search *s, struct piece gap, uint64_t alignment)
{
	if (gap.function && gap.start == gap.function->start)
		return false;
	if (!gap.function && s->index->header->lacks_layout) // nothing says that it is code
		return true;
	uint32_t size = gap.end - gap.start;
	struct bytes code = object_bytes_at(s->object, s->index->header->base + gap.start);
	if (code.size >= size)
		return is_all_padding(s->object, bytes_clip(code, 0, size));
	// A debug file has no code to look at. Is the gap just what it takes to align what follows?
	return size < min_u64(alignment, gap.end & -gap.end);
}

static void search_range(struct search *s, struct span range, const char *section,
			 uint64_t alignment)
{
	for (struct piece piece = { .end = range.start };
	     piece.end < range.end && piece_next(s->index, &piece);) {
		piece.end = (uint32_t)min_u64(piece.end, range.end);
		if (piece.rule || is_padding(s, piece, alignment))
			continue;
		const struct index_function *f = piece.function;
		bool is_whole = f && piece.start == f->start && piece.end == f->end;
		vector_push(s->list, (struct missing_rules){ piece, section, is_whole });
	}
}

void find_missing_rules(const struct object *object, const struct index *index, missing_list *list)
{
	struct search s = { object, index, list };
	struct code_range code = code_range_of(object);

	// What lies between sections is not code.
	span_list sections = { 0 };
	for (size_t i = 0; i < object->section_count; i++) {
		const struct section *section = &object->sections[i];
		struct span span = { .value = (uint32_t)i };
		if ((section->flags & SHF_EXECINSTR) &&
		    code_span(&code, section->address,
			      add_saturating(section->address, section->size), &span))
			vector_push(&sections, span);
	}
	spans_flatten(&sections);
	vector_each(span, &sections) {
		const struct section *section = &object->sections[span->value];
		search_range(&s, *span, section->name, section->alignment);
	}
	if (sections.count == 0)
		search_range(&s, (struct span){ .end = UINT32_MAX }, NULL, USUAL_ALIGNMENT);

	list->failed |= sections.failed;
	vector_deinit(&sections);
}
