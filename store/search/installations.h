// Counts distinct installations in bounded memory, for one thread. A zeroed set is empty.
//
// It is exact up to MAX_EXACT_INSTALLATIONS. Beyond, it holds only the hashes that end in so many
// zero bits, and scales their number up; the standard error is then at most 1.5%.
#pragma once

#include "base/vector.h"

#define MAX_EXACT_INSTALLATIONS ((size_t)10000)

struct installations {
	// Repeats are weeded out in bulk. One pass feeds many sets, and a table for each would miss
	// the cache at every crash.
	VECTOR(uint64_t) hashes;
	uint64_t mask; // the bits that must be zero; not 0 once the count is an estimate
};

// Weeds the set first.
int64_t installations_count(struct installations *set);

// The hash 0 is ignored.
static inline void installations_add(struct installations *set, uint64_t hash)
{
	// Taking it back is cheaper than a branch that cannot be predicted.
	if (vector_push(&set->hashes, hash))
		set->hashes.count -= (hash == 0) | ((hash & set->mask) != 0);
	if (set->hashes.count == 3 * MAX_EXACT_INSTALLATIONS)
		installations_count(set);
}
