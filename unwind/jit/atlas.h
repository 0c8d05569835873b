// Who has described which ranges of generated code. Ranges overlap freely, as a JIT reuses its
// memory. A zeroed atlas is empty and ready; it belongs to one thread.
#pragma once

#include "base/vector.h"
#include "unwind/probe/probe.h"

#define MAX_ATLAS_CLAIMS 4194304

struct claim {
	struct address_range code;
	uint64_t where; // the description is, in its source's terms
	uint32_t age;	// of two that overlap, the lower is the newer
	uint32_t source;
	// Of the claims in the tree that this is the root of: the highest end, and the lowest age.
	uint64_t reach;
	uint32_t least_age;
};

struct atlas {
	// Once sealed, they are in order of start, and the middle of each run is the root of a tree
	// whose branches are its two halves.
	VECTOR(struct claim) claims;
	bool is_full;
};

void atlas_add(struct atlas *atlas, struct claim claim);
void atlas_seal(struct atlas *atlas);

// The newest claim to an address that is at least `age` old, or NULL. Each claim that it has to
// look at is taken from `*allowance`.
const struct claim *atlas_find(const struct atlas *atlas, uint64_t address, uint64_t age,
			       uint64_t *allowance);
