#include "unwind/objects/code_range.h"

static void widen(struct code_range *code, uint64_t start, uint64_t size)
{
	code->start = min_u64(code->start, start);
	code->end = max_u64(code->end, add_saturating(start, size));
}

struct code_range code_range_of(const struct object *object)
{
	struct code_range code = { .base = object->base, .start = UINT64_MAX };
	for (size_t i = 0; i < object->section_count; i++) {
		const struct section *s = &object->sections[i];
		if ((s->flags & SHF_EXECINSTR) && (s->flags & SHF_ALLOC) && s->size)
			widen(&code, s->address, s->size);
	}
	// Segments are the coarser guide, since one that holds code may hold the headers too.
	bool has_sections = code.end != 0;
	for (size_t i = 0; i < object->segment_count && !has_sections; i++) {
		const struct segment *s = &object->segments[i];
		if (s->type == PT_LOAD && (s->flags & PF_X))
			widen(&code, max_u64(s->address, 2), s->memory_size);
	}
	code.end = min_u64(max_u64(code.end, code.base), add_saturating(code.base, UINT32_MAX));
	code.start = min_u64(max_u64(code.start, code.base), code.end);
	return code;
}
