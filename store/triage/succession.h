// When better symbols or rules empty a group, what people decided about it passes to the group that
// took most of its crashes. Every function runs in its caller's transaction.
#pragma once

#include "store/catalog/db.h"

// For crashes that leave a group. `destination` is 0 if they are erased.
void succession_count(struct db *db, int64_t origin, int64_t destination, int64_t crashes);

// How the last crash left.
enum ending {
	ENDED_BY_ERASURE,
	ENDED_BY_PARTING,	// it moved, and not where all the others did
	ENDED_BY_MOVING_AS_ONE, // so those that cannot move are of that bug too
};

// For a group that has no crash left that could move. Its row goes, unless it still counts some, or
// has been triaged and has no successor.
void succession_settle(struct db *db, int64_t group, enum ending ending);
