// What one clause asks for, as sets of the numbers that the ledger holds. It runs in its caller's
// transaction, and belongs to one thread.
#pragma once

#include "base/bitset.h"
#include "store/catalog/db.h"
#include "store/search/query.h"

// A crash matches if it is in any of them.
struct clause_sets {
	struct bitset crashes, shapes, releases, groups;
	struct period period;
	bool needs_report; // so of a crash that is only counted, a miss proves nothing
};

// `sets` starts zeroed. A mistake in the clause fails the transaction.
void clause_sets_fill(struct clause_sets *sets, struct db *db, struct query *query,
		      const struct clause *clause);
void clause_sets_deinit(struct clause_sets *sets);
