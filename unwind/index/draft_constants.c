// What a program registers with libunwind points at names and tables, and those may be constants.
// A core leaves out a file's read-only pages, so the index keeps them.
#include "unwind/index/draft.h"

#define MAX_CONSTANTS_SIZE (16 * MIB)

static bool registers_code(const struct object *object)
{
	static const char name[] = "_U_dyn_register";
	const struct section *tables[] = { object_section(object, ".dynstr"),
					   object_section(object, ".strtab") };
	for (size_t i = 0; i < COUNT_OF(tables); i++) {
		if (tables[i] &&
		    memmem(tables[i]->stored.data, tables[i]->stored.size, name, sizeof name))
			return true;
	}
	return false;
}

void draft_constants(struct index_draft *draft, const struct object *objects, size_t count)
{
	const struct section *constants = count > 0 ? object_section(objects, ".rodata") : NULL;
	bool is_needed = false;
	for (size_t i = 0; i < count && constants && !is_needed; i++)
		is_needed = registers_code(&objects[i]);
	if (!is_needed)
		return;
	struct bytes kept = bytes_clip(constants->stored, 0, MAX_CONSTANTS_SIZE);
	draft->header.constants = constants->address - objects->base;
	buffer_append(&draft->parts[PART_CONSTANTS], kept.data, kept.size);
}
