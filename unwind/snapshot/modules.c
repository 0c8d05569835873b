// From a process's file mappings, and the ELF headers in its memory, to its modules.
#include "unwind/snapshot/readers.h"

#define MAX_NOTE_SEGMENTS 8
#define MAX_SEGMENT_GAP (16 * MIB)
#define SEGMENT_ALIGNMENT (64 * KIB) // the most that lld leaves between two from one page

bool module_read_header(struct snapshot *s, struct module *module, uint64_t *first_segment_end)
{
	struct arena scratch = { 0 };
	struct object object;
	struct bytes page = bytes_clip(memory_at(&s->memory, module->start), 0, SMALLEST_PAGE);
	bool found = object_read(&object, page, &scratch, &(struct error){ 0 }) && object.end > 0;
	if (found) {
		uint64_t bias = module->start - object.base;
		module->end = round_up(add_saturating(module->start, object.end - object.base),
				       SMALLEST_PAGE);
		module->entry = object.entry ? bias + object.entry : 0;
		*first_segment_end = module->end;
		unsigned notes = 0;
		for (const struct segment *at = object.segments;
		     at < object.segments + object.segment_count; at++) {
			uint64_t address = bias + at->address;
			if (at->type == PT_LOAD)
				*first_segment_end =
					min_u64(*first_segment_end, address + at->memory_size);
			if (at->type != PT_NOTE || module->identity.debug_id ||
			    ++notes > MAX_NOTE_SEGMENTS)
				continue;
			struct bytes held = bytes_clip(memory_at(&s->memory, address), 0,
						       min_u64(at->file_size, SMALLEST_PAGE));
			module->identity = identity_from_build_id(
				s->arena,
				build_id_in_notes(held, at->alignment, object.big_endian));
		}
	}
	s->arena->failed |= scratch.failed;
	arena_deinit(&scratch);
	return found;
}

static int by_start(const void *left, const void *right)
{
	const struct mapping *a = left, *b = right;
	return COMPARE(a->start, b->start);
}

static bool same_file(const struct mapping *a, const struct mapping *b)
{
	const char *a_id = a->identity.debug_id, *b_id = b->identity.debug_id;
	return strcmp(a->path, b->path) == 0 && (!a_id || !b_id || strcmp(a_id, b_id) == 0);
}

// With no header to go by: whether the same file has been mapped a second time.
static bool starts_afresh(const struct mapping *previous, const struct mapping *next)
{
	uint64_t gap = next->start - min_u64(previous->end, next->start);
	return gap > MAX_SEGMENT_GAP || (gap > SEGMENT_ALIGNMENT && next->file_offset == 0);
}

// File offsets cannot tell where a module ends: lld maps several segments from offset 0, and the
// gaps that a loader leaves have offsets beyond the segments that follow. Its header can.
static struct module gather(struct snapshot *s, const struct mapping *first, uint64_t page_size,
			    bool *has_header)
{
	struct module module = {
		.start = first->start,
		.path = first->path,
		.identity = first->identity,
		.mappings = first,
	};
	uint64_t first_segment_end, limit = UINT64_MAX;
	*has_header = module_read_header(s, &module, &first_segment_end);
	// A program may also map its own file as data, right below the loaded one.
	if (*has_header)
		limit = first->end > round_up(first_segment_end, page_size) ? first->end
									    : module.end;

	const struct mapping *next = first, *end = s->mappings.items + s->mappings.count;
	do {
		module.end = next->end;
		if (!module.identity.debug_id)
			module.identity = next->identity;
		next++;
	} while (next < end && next->start < limit && same_file(first, next) &&
		 (*has_header || !starts_afresh(next - 1, next)));
	module.mapping_count = (size_t)(next - first);
	return module;
}

static bool has_executable_mapping(const struct snapshot *s, const struct module *module)
{
	for (size_t i = 0; i < module->mapping_count; i++)
		if (snapshot_is_executable(s, module->mappings[i].start))
			return true;
	return false;
}

void modules_from_mappings(struct snapshot *s, uint64_t page_size)
{
	vector_sort(&s->mappings, by_start);
	for (size_t i = 0; i < s->mappings.count;) {
		bool has_header;
		struct module module = gather(s, &s->mappings.items[i], page_size, &has_header);
		i += module.mapping_count;
		// Where permissions are known, they tell code from locale archives and databases.
		bool is_code = has_header || s->executable.count == 0 ||
			       has_executable_mapping(s, &module);
		if (is_code && !snapshot_add_module(s, module))
			return;
	}
}
