// Finds what a query matches. Each clause becomes sets of numbers, and one pass over the ledger
// tests every crash against them. All of it runs in the caller's transaction, which a mistake in
// the query fails with ERR_INVALID. A pass takes tens of milliseconds for a million crashes, so
// make it in a transaction that only reads.
#pragma once

#include "base/bitset.h"
#include "base/counter.h"
#include "store/catalog/db.h"
#include "store/search/query.h"

// A crash that is kept, or some that are only counted.
struct hit {
	int64_t crash; // 0 for those that are only counted
	int64_t count;
	bool is_dropped, is_imported;
	int64_t first, last; // when they crashed, in Unix seconds
	uint32_t group;	     // the one that its own is merged into, if any; 0 while it is queued
	uint32_t release, shape;
	uint64_t installation; // a hash; 0 if it is not known
};

// Returns false to end the pass.
typedef bool hit_visitor(void *context, const struct hit *hit);

struct filter {
	// These may be changed between passes.
	struct period period;
	int64_t group;	    // if not 0, only hits of that group
	int64_t crash;	    // if not 0, only that crash
	bool wants_counted; // those dropped over quota, and those that have expired

	struct db *db;
	struct test *tests;
	size_t test_count;
	struct counter merges;
};

// Call filter_deinit even if the transaction fails. It may set the query's warning.
void filter_init(struct filter *filter, struct db *db, struct query *query);
void filter_deinit(struct filter *filter);
// Kept crashes come first, the last to arrive first of all.
void filter_scan(const struct filter *filter, hit_visitor *visit, void *context);
