// Where a file keeps its unwind tables, whether or not it has section headers to say so. Results
// borrow the object. No state.
#pragma once

#include "unwind/tables/rule_table.h"

#define MAX_PLACES 16

// A section, which may be compressed, or else loaded bytes.
struct table_place {
	const struct section *section;
	struct table_bytes loaded;
	bool needs_search; // it is a whole segment, which may hold .eh_frame anywhere
};

struct table_places {
	struct table_place items[MAX_PLACES];
	size_t count;
};

// Reads headers only. The likeliest place comes first.
void locate_tables(const struct object *object, enum rule_source source,
		   struct table_places *places);
