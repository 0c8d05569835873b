// What the steps of a check share. Private to this folder, and for one thread.
//
// A step runs in a transaction, which writes only if the check mends. Each relies on those before
// it, so a check that only looks may list the consequences of a fault beside the fault.
#pragma once

#include "base/bitset.h"
#include "store/blobs/inventory.h"
#include "store/check/check.h"
#include "store/view.h"

// Short, so that a server which is running can reuse its log between two of them.
#define CHECK_PAGE 256

struct inspection {
	struct check *check;
	struct store store; // only its settings and folder, until the rebuilding
	struct view view;
	struct db *db;
	bool mends;

	const char *part;
	int64_t passed;		     // for a step that goes a page at a time; 0 at first
	struct arena arena;	     // lasts for one transaction
	VECTOR(const char *) mended; // and so do these, to be told once it has committed

	key_list files; // as they were before any step that looks for their owners
	bool is_catalog_damaged;
	struct bitset lost_snapshots;		// crashes
	struct bitset bad_reports, bad_entries; // crashes that are to be processed again
	struct bitset bad_indexes, absent_indexes, keyless; // modules
};

// Returns whether it is to be run again, for its next page.
typedef bool check_step(struct inspection *in);

check_step check_integrity, check_rows, check_queue;
check_step check_crash_files, check_symbol_files, check_strays;
check_step check_counts, check_search, check_reports, check_indexes, check_spare_indexes;

// After the steps, with `db` closed: has workers make the indexes and reports that they asked for.
bool rebuild_derived(struct inspection *in, struct error *err);

void tell(struct inspection *in, enum verdict verdict, const char *format, ...) PRINTF_LIKE(3, 4);
// Tells of a fault that the step can mend, and returns whether it is to do so.
bool found(struct inspection *in, const char *format, ...) PRINTF_LIKE(2, 3);
// The same, unless there are none.
bool found_some(struct inspection *in, const char *what, int64_t count);

// Whether its report can be made again, and be as good.
bool can_redo(struct inspection *in, int64_t crash);
// Adds to a set, or fails the transaction.
void note_number(struct inspection *in, struct bitset *set, int64_t number);

// A fault that SQL can both count and mend.
struct rule {
	const char *what, *count, *mend;
};

void apply_rules(struct inspection *in, const struct rule *rules, size_t count);

// The first member above `number`, or 0.
static inline int64_t next_member(const struct bitset *set, int64_t number)
{
	while ((uint64_t)++number / 64 < set->word_count)
		if (bitset_has(set, (uint64_t)number))
			return number;
	return 0;
}

#define each_member(number, set) for (int64_t number = 0; ((number) = next_member(set, number));)
