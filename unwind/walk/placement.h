// Where a file lies in a process, judged by its segments against what the process had mapped. No
// state.
#pragma once

#include "unwind/index/index.h"
#include "unwind/snapshot/snapshot.h"

struct placement {
	uint64_t base;		 // the address of the index's offset 0
	uint64_t archive_offset; // where the file starts in the one that was mapped; mostly 0
};

// The likeliest, given that the module is this file.
struct placement placement_of(const struct module *module, const struct index *index);

// Whether the file could have been loaded as this module, for want of an id to say that it was.
bool layout_fits(const struct snapshot *snapshot, const struct module *module,
		 const struct index *index);
