// Return addresses into modules whose files are not at hand. The walker will not call them frames,
// since it cannot check them, but a signature has nothing else to tell bugs apart by.
// No state.
#pragma once

#include "unwind/walk/walk.h"

#define MAX_TRACES 64
#define SMALLEST_PAGE (4 * KIB)

struct trace_search {
	const struct snapshot *snapshot;
	uint64_t slot, end;
	uint64_t leaf_slot; // where a leaf has its return address
};

// For the part of the stack between a frame and its caller, which may be NULL. The search is empty
// unless the walk has passed over that part blindly.
struct trace_search traces_above(const struct snapshot *snapshot, const struct frame *frame,
				 const struct frame *caller);

// The next word that may be such an address, as a frame; false at the end.
bool trace_next(struct trace_search *search, struct frame *trace);
