// The crashes that a query matches at one moment. A selection belongs to one thread at a time.
#pragma once

#include "base/bitset.h"
#include "store/search/query.h"
#include "store/store.h"

struct selection {
	// The number of the last crash that may be chosen. It is lowered to the last that has
	// arrived, so that a later selection can leave out what came since.
	int64_t through;

	struct bitset crashes;
	int64_t count;
	int64_t queued; // chosen or not: a query cannot see their annotations yet
};

// It may block. The caller releases `crashes`, even after a failure.
bool selection_make(struct store *store, struct query *query, struct selection *selection,
		    struct error *err);
