// When better symbols or rules empty a group, what people decided about it passes to the group that
// took most of its crashes. Every function runs in its caller's transaction.
#pragma once

#include "store/catalog/db.h"

// For each crash that leaves a group. `destination` is 0 if it is erased.
void succession_count(struct db *db, int64_t origin, int64_t destination);
// For a group that keeps no crash any more. Its row goes, unless it still counts some, or has been
// triaged and has no successor.
void succession_settle(struct db *db, int64_t group);
