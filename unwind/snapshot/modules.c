// From a process's file mappings, and the ELF headers in its memory, to its modules.
#include "unwind/snapshot/readers.h"

#define MAX_NOTE_SEGMENTS 8
#define NOTE_OVERHANG 64 // Go's linker puts the build id just past the end of the notes' segment
#define MAX_SEGMENT_GAP (16 * MIB)
#define SEGMENT_ALIGNMENT (64 * KIB) // the most that lld leaves between two from one page

static struct header_facts facts_of(const struct object *object, uint64_t bias)
{
	struct header_facts found = { .first_segment_end = UINT64_MAX };
	for (size_t i = 0; i < object->segment_count; i++) {
		const struct segment *s = &object->segments[i];
		uint64_t address = bias + s->address;
		if (s->type == PT_DYNAMIC)
			found.dynamic = address;
		if (s->type != PT_LOAD)
			continue;
		found.first_segment_end =
			min_u64(found.first_segment_end, address + s->memory_size);
		if ((s->flags & PF_X) && !found.code)
			found.code = address;
	}
	return found;
}

static struct identity identity_in_memory(struct snapshot *s, const struct object *object,
					  uint64_t bias)
{
	struct bytes id = { 0 };
	unsigned notes = 0;
	for (size_t i = 0; i < object->segment_count && id.size == 0; i++) {
		const struct segment *at = &object->segments[i];
		if (at->type != PT_NOTE || ++notes > MAX_NOTE_SEGMENTS)
			continue;
		struct bytes held =
			bytes_clip(memory_at(&s->memory, bias + at->address), 0,
				   min_u64(at->file_size, SMALLEST_PAGE) + NOTE_OVERHANG);
		id = build_id_in_notes(held, at->alignment, object->big_endian);
	}
	return identity_from_build_id(s->arena, id);
}

bool module_read_header(struct snapshot *s, struct module *module, struct header_facts *facts)
{
	struct arena scratch = { 0 };
	struct object object;
	struct bytes page = bytes_clip(memory_at(&s->memory, module->start), 0, SMALLEST_PAGE);
	module->has_header =
		object_read(&object, page, &scratch, &(struct error){ 0 }) && object.end > 0;
	if (module->has_header) {
		uint64_t bias = module->start - object.base;
		module->end = round_up(add_saturating(module->start, object.end - object.base),
				       SMALLEST_PAGE);
		module->entry = object.entry ? bias + object.entry : 0;
		if (!module->identity.debug_id)
			module->identity = identity_in_memory(s, &object, bias);
		if (facts)
			*facts = facts_of(&object, bias);
	}
	s->arena->failed |= scratch.failed;
	arena_deinit(&scratch);
	return module->has_header;
}

static int by_file_then_start(const void *left, const void *right)
{
	const struct mapping *a = left, *b = right;
	return strcmp(a->path, b->path) ?: COMPARE(a->start, b->start);
}

// An archive is one file with many ids.
static bool could_belong_to(const struct module *module, const struct mapping *mapping)
{
	const char *own = module->identity.debug_id, *other = mapping->identity.debug_id;
	return strcmp(module->path, mapping->path) == 0 && (!own || !other || !strcmp(own, other));
}

// With no header to go by: whether `next` maps the same file a second time, or the next library of
// an archive.
static bool starts_afresh(const struct snapshot *s, const struct mapping *first,
			  const struct mapping *next)
{
	if (next->file_offset != first->file_offset &&
	    bytes_start_with(memory_at(&s->memory, next->start), ELFMAG))
		return true;
	// A loader spreads segments out, and never brings them closer than they are in the file.
	uint64_t gap = next->start - min_u64(next[-1].end, next->start);
	bool follows_on = next->file_offset > first->file_offset &&
			  next->file_offset - first->file_offset <= next->start - first->start;
	return gap > MAX_SEGMENT_GAP || (gap > SEGMENT_ALIGNMENT && !follows_on);
}

// File offsets cannot tell where a module ends: lld maps several segments from offset 0, and the
// gaps that a loader leaves have offsets beyond the segments that follow. Its header can.
static struct module gather(struct snapshot *s, const struct mapping *first, uint64_t page_size)
{
	struct module module = {
		.start = first->start,
		.path = first->path,
		.identity = first->identity,
		.mappings = first,
	};
	struct header_facts facts;
	uint64_t limit = UINT64_MAX;
	// A program may also map its own file as data, right below the loaded one.
	if (module_read_header(s, &module, &facts))
		limit = first->end > round_up(facts.first_segment_end, page_size) ? first->end
										  : module.end;

	const struct mapping *next = first, *end = s->mappings.items + s->mappings.count;
	do {
		module.end = next->end;
		if (!module.identity.debug_id)
			module.identity = next->identity;
		next++;
	} while (next < end && next->start < limit && could_belong_to(&module, next) &&
		 (module.has_header || !starts_afresh(s, first, next)));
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
	// Other files may be mapped between the pieces of a module.
	vector_sort(&s->mappings, by_file_then_start);
	for (size_t i = 0; i < s->mappings.count;) {
		struct module module = gather(s, &s->mappings.items[i], page_size);
		i += module.mapping_count;
		// Where permissions are known, they tell code from locale archives and databases.
		bool is_code = module.has_header || s->executable.count == 0 ||
			       has_executable_mapping(s, &module);
		if (is_code && !snapshot_add_module(s, module))
			return;
	}
}
