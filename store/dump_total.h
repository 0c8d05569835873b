// The room that all snapshots and attachments take, kept as a running total. Every function runs in
// its caller's transaction.
//
// The total covers the crashes up to some number. That is the last one, unless an older version
// stored crashes without counting them: then it falls short until it has caught up.
#pragma once

#include "store/catalog/db.h"

// For SQL: the room that a row `f` of crash_files stands for, wherever its bytes lie.
#define STORED_SIZE "coalesce(f.packed_size, length(f.packed), f.size)"

int64_t dump_total(struct db *db);
// For a new crash, once its files are in.
void dump_total_add(struct db *db, int64_t crash);
// For a crash whose files are about to go. Returns their size.
int64_t dump_total_remove(struct db *db, int64_t crash);

bool dump_total_is_whole(struct db *db);
// Counts some more of the crashes that it lacks, and returns whether it is now whole.
bool dump_total_catch_up(struct db *db);
