// Joins a module's skeletons to their split units, in .dwo and .dwp files. For the thread that
// opens the module. The files borrow their objects' bytes.
#pragma once

#include "unwind/symbols/dwarf.h"
#include "unwind/symbols/module_objects.h"

struct split_files {
	struct split_file *items;
	size_t count;
};

// The order of the companions does not matter. It warns of what is missing or damaged, and returns
// false only for want of memory. `files` starts zeroed; close it either way, once `own` is done
// with.
bool split_files_join(struct split_files *files, struct dwarf *own,
		      const struct module_objects *objects, unsigned threads,
		      struct warnings *warnings);
void split_files_close(struct split_files *files);
