// Crashes that are counted and not kept, by group, release and time: by the hour if they were
// dropped over quota, and by the day if they have expired. Every function runs in its caller's
// transaction.
#pragma once

#include "store/catalog/db.h"

// Call it just before the crash is erased.
void tally_add(struct db *db, int64_t crash, int64_t group, bool is_dropped);
// Takes back the latest that was dropped from a group.
void tally_forget_dropped(struct db *db, int64_t group);
void tallies_move(struct db *db, int64_t from_group, int64_t to_group);
