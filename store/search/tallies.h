// Crashes that are counted and not kept, by group, release and time: by the hour if they were
// dropped over quota, and by the day if they have expired. Every function runs in its caller's
// transaction.
#pragma once

#include "store/catalog/db.h"

// Where a crash is counted.
struct tally {
	int64_t start, group, release;
	bool is_dropped;
};

// Call it just before the crash is erased.
struct tally tally_add(struct db *db, int64_t crash, int64_t group, bool is_dropped);
void tally_take_back(struct db *db, struct tally tally);
// Takes back the latest that was dropped from a group.
void tally_forget_dropped(struct db *db, int64_t group);
void tallies_move(struct db *db, int64_t from_group, int64_t to_group);
// Stretches a span of Unix seconds to take in a group's tallies.
void tallies_widen(struct db *db, int64_t group, int64_t *first, int64_t *last);
