// The code that no rule covers. The results point into the index and the object that it was built
// from. Safe from any thread.
#pragma once

#include "base/vector.h"
#include "unwind/emit/pieces.h"

struct missing_rules {
	struct piece piece;  // its function is NULL for code without a name
	const char *section; // NULL in a file without section headers
	bool is_whole_function;
};

typedef VECTOR(struct missing_rules) missing_list;

// Lists it in order of address, less the padding that aligns functions. The caller releases the
// list, and tests its `failed`.
void find_missing_rules(const struct object *object, const struct index *index, missing_list *list);
