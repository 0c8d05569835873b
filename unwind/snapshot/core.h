// What the parts of the core reader share. Private to this folder.
#pragma once

#include "unwind/snapshot/core_stages.h"
#include "unwind/snapshot/readers.h"

// An entry in the dynamic linker's list of what it has loaded.
struct link {
	uint64_t bias, dynamic;
	const char *path; // NULL if it is empty, or the core left it out
};

typedef VECTOR(struct link) link_list;

// Appends whatever can be found of that list. `executable` is where the program's headers start.
void link_map_read(const struct core *core, uint64_t executable, link_list *links);

// Finds the modules of a core that does not list its files. The memory must be sealed.
void core_find_unlisted_modules(const struct core *core);
