// What a file's DWARF holds and links to, found without reading its entries. Safe from any thread.
#pragma once

#include "unwind/symbols/dwarf.h"

struct split_name {
	uint64_t id;
	const char *path; // of the .dwo, as a skeleton gives it; may be NULL
};

struct dwarf_survey {
	bool has_functions, has_inlines;
	// Of a module's skeletons, or of a .dwo's or .dwp's units: each id once, in rising order.
	const struct split_name *splits;
	size_t split_count;
};

// The result lives in the arena, which also remembers any want of memory.
struct dwarf_survey dwarf_survey(const struct object *object, struct arena *arena);

// Where a skeleton says that its .dwo was written, or NULL.
const char *skeleton_split_path(const struct dwarf_unit *skeleton, struct arena *arena);
