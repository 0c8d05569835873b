// Reopens a resolved group for a crash that its fix should have prevented: one that is received
// after it was resolved, in the version with the fix or a later one. Every function runs in its
// caller's transaction.
#pragma once

#include "store/catalog/db.h"

struct suspect {
	int64_t crash, received, crashed_at;
	const char *version; // may be NULL
	bool is_quiet;	     // no webhook is to hear of it
};

// For a crash that is joining a group. Returns whether that has reopened.
bool regression_check(struct db *db, int64_t group, const struct suspect *suspect);
// For a group that has just come under a resolution, with the crashes that it has.
void regression_review(struct db *db, int64_t group, bool is_quiet);
