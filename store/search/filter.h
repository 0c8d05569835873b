// Finds what a query matches. Each clause becomes sets of numbers, and one pass over the ledger
// tests every crash against them. All of it runs in the caller's transaction, which a mistake in
// the query fails with ERR_INVALID. A pass takes tens of milliseconds for a million crashes, so
// make it in a transaction that only reads.
#pragma once

#include "base/bitset.h"
#include "base/counter.h"
#include "store/catalog/db.h"
#include "store/search/ledger.h"

// A crash that is kept, or some that are only counted.
struct hit {
	int64_t crash; // 0 for those that are only counted
	int64_t count;
	bool is_dropped, is_expired, is_imported;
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
	int64_t group;	 // if not 0, only hits of that group, which is not merged into another
	int64_t through; // the highest number of a kept crash to visit

	struct db *db;
	struct test *tests;
	size_t test_count;
	struct counter merges;
};

// Call filter_deinit even if the transaction fails. It may set the query's warning.
void filter_init(struct filter *filter, struct db *db, struct query *query);
void filter_deinit(struct filter *filter);

// The last to arrive comes first. Returns false if the visitor ended the pass.
bool filter_scan_kept(const struct filter *filter, hit_visitor *visit, void *context);
// Those that were dropped over quota, and those that have expired.
void filter_scan_counted(const struct filter *filter, hit_visitor *visit, void *context);
// The one, and then the other.
void filter_scan_all(const struct filter *filter, hit_visitor *visit, void *context);

// Kept crashes in bulk, for a visitor that does too little to be worth a call for each.

#define RUN_SIZE 64

// That many lines of the ledger. It lasts until its visitor returns.
struct run {
	const uint8_t *lines;
	uint64_t left; // the lines that passed the tests; run_next drops the erased and untimely
	int64_t first_crash;
	struct period period;
	struct counter merges; // the filter's
};

typedef bool run_visitor(void *context, struct run run);

// Returns false if the visitor ended the pass.
bool filter_scan_runs(const struct filter *filter, run_visitor *visit, void *context);

static inline bool is_during(struct period period, int64_t time)
{
	return (time >= period.since) & (time < period.until);
}

static inline uint32_t head_of(const struct counter *merges, uint32_t group)
{
	return (uint32_t)counter_get(merges, group) ?: group;
}

static inline bool run_next(struct run *run, struct hit *hit)
{
	while (run->left) {
		unsigned last = 63 - (unsigned)__builtin_clzll(run->left);
		run->left ^= UINT64_C(1) << last;
		struct line line = ledger_line(run->lines, last);
		if (!line.is_held || !is_during(run->period, line.crashed_at))
			continue;
		*hit = (struct hit){
			.crash = run->first_crash + last,
			.count = 1,
			.is_imported = line.is_imported,
			.first = line.crashed_at,
			.last = line.crashed_at,
			.group = head_of(&run->merges, line.group),
			.release = line.release,
			.shape = line.shape,
			.installation = line.installation,
		};
		return true;
	}
	return false;
}
