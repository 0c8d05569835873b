// A module's DWARF, joined to the parts that lie in companions: dwz's common file, .dwo and .dwp.
// Once open it is shared as a `struct dwarf` is. It borrows the files' bytes.
#pragma once

#include "unwind/symbols/dwarf_split.h"

// Files with one id should say the same, but one may be a damaged copy of another.
#define MAX_COPIES_TRIED 8

struct dwarf_module {
	struct dwarf own, supplement;
	struct split_files split;
};

// Takes what `own` links to from among the companions, whose order does not matter, and warns of
// what is missing or damaged. The module starts zeroed. Returns false only for want of memory.
// Close it either way.
bool dwarf_module_open(struct dwarf_module *module, const struct object *own,
		       const struct module_objects *objects, struct code_range code,
		       unsigned threads, struct warnings *warnings);
void dwarf_module_close(struct dwarf_module *module);
