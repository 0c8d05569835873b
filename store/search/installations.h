// Counts distinct installations in bounded memory, for one thread. A zeroed set is empty.
//
// It is exact up to MAX_EXACT_INSTALLATIONS. Beyond, it holds only the hashes that end in so many
// zero bits, and scales their number up; the standard error is then at most 1.5%.
#pragma once

#include "base/counter.h"

#define MAX_EXACT_INSTALLATIONS 10000

struct installations {
	struct counter seen;
	uint64_t mask; // the bits that must be zero; not 0 once the count is an estimate
};

void installations_thin(struct installations *set);

// The hash 0 is ignored.
static inline void installations_add(struct installations *set, uint64_t hash)
{
	if (hash & set->mask)
		return;
	counter_add(&set->seen, hash, 1);
	if (set->seen.key_count > MAX_EXACT_INSTALLATIONS)
		installations_thin(set);
}

static inline int64_t installations_count(const struct installations *set)
{
	return (int64_t)(set->seen.key_count * (set->mask + 1));
}
