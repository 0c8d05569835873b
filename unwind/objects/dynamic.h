// What the dynamic linker reads of a file, found as it finds it: with no section headers. Results
// borrow the file's bytes.
#pragma once

#include "unwind/objects/object.h"

#define MAX_DYNAMIC_ENTRIES 4096

// Whether an entry gives the address of the symbol table, or of one that may lie next to it.
bool dynamic_tag_locates_symbols(uint64_t tag);

// Whatever the file lacks is zero.
struct dynamic {
	uint64_t address; // of the dynamic segment, which even a debug file knows
	const char *soname, *interpreter;
	struct bytes symbols, strings;
};

struct dynamic dynamic_of(const struct object *object);
