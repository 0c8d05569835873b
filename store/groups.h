// The crashes of one product that have one signature, counted whether they were kept or dropped.
// Functions that take a `db` run in their caller's transaction.
#pragma once

#include "base/counter.h"
#include "store/store.h"

// In place of a signature.
#define GROUP_UNREADABLE "(unreadable)"
#define GROUP_OVERFLOW "(too many new groups)"

// For SQL: the group $1, and those that are merged into it.
#define GROUP_FAMILY "(SELECT number FROM crash_groups WHERE number = $1 OR merged_into = $1)"

struct group {
	int64_t number;			 // 0 if there is none
	const char *product, *signature; // the product is empty if it is not known
	int64_t kept, dropped, expired;
	int64_t size;		       // of those kept, and their reports, as stored
	int64_t first_seen, last_seen; // Unix seconds, after group_read_dates
	bool may_regress; // after group_find: it is resolved, or goes by another's status

	const char *status;			// "open", "resolved" or "ignored"
	const char *fixed_in, *assignee, *link; // each may be NULL
	const char *fixed_after; // its latest version when it was resolved without one; or NULL
	int64_t regressed;	 // when, if that is why it is open; or 0
};

// Fills in the rest of a group that has its product and signature.
void group_find(struct db *db, struct group *group);
// Adds to its counts, and makes it if need be.
void group_add(struct db *db, struct group *group, int64_t kept, int64_t dropped, int64_t size);
// Takes out a crash that was kept. If all move to one other group, as they do when symbols
// arrive, the last takes the dropped ones along. `successor` is 0 for a crash that is erased.
// See store/triage/succession.h for what becomes of a group that this empties.
void group_remove(struct db *db, int64_t number, int64_t size, int64_t successor);
// The same, for one that had expired and has been imported again. `number` may be 0.
void group_remove_expired(struct db *db, int64_t number, int64_t successor);

// Of all kinds, with those of the groups that are merged into it.
int64_t group_count(struct db *db, int64_t number);
// Reads the group that a number leads to: its own, or the one that it was merged into or succeeded
// by. The counts take in those merged into it. Returns false if there is none.
bool group_read(struct db *db, int64_t number, struct arena *arena, struct group *group);
// Adds when the crashes that it counts now began and ended, or zeroes if it has none.
void group_read_dates(struct db *db, struct group *group);
// The number of the group that a number leads to; or 0, which fails the transaction with
// ERR_NOT_FOUND.
int64_t group_require(struct db *db, int64_t number);
// The number itself, unless it is that of a group that has been succeeded.
int64_t group_current(struct db *db, int64_t number);
// The group that it is merged into, or else itself. It is 0 if there is no such group.
int64_t group_head(struct db *db, int64_t number);

// Counts 1 for each that is ignored, and is not merged into another.
void groups_find_ignored(struct db *db, struct counter *ignored);

// Merges a group, and those that were merged into it, into one that is not merged.
void group_join(struct db *db, int64_t number, int64_t head);
// From now on it has a state to hand on, and keeps its row even without crashes.
void group_mark_triaged(struct db *db, int64_t number);
