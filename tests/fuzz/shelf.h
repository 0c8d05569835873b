// The symbols that came with an input, as a source for a walk.
#pragma once

#include "tests/fuzz/fuzz.h"

#define SYMBOLS_PREFIX "symbols/"

struct shelf {
	struct shelved {
		struct bytes bytes;
		struct index *index;
		struct object_summary summary; // with no keys, it answers to any
	} items[MAX_MEMBERS];
	size_t count;
	struct arena arena;
};

// Indexes each member that is called "symbols/NAME", by itself.
void shelf_fill(struct shelf *shelf, const struct input *input);
// Takes a copy. Returns NULL if it does not open.
const struct index *shelf_add_index(struct shelf *shelf, struct bytes index, struct error *err);
struct symbol_source shelf_source(struct shelf *shelf);
void shelf_deinit(struct shelf *shelf);

// The first member is the snapshot. Of the others, symbols are passed over, "rules" are grouping
// rules, "=KEY" is an annotation, and the rest are attachments.
void unwind_crash(const struct input *input, struct shelf *shelf);
