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
// For a group that has regressed: whether this crash would have reopened it too.
bool regression_is_shown_by(struct db *db, int64_t group, const struct suspect *suspect);
// Tries the crashes of `newcomer`, and of those merged into it, on the resolution of `group`, which
// they are coming under. The two may be one. It reads each crash since the resolution.
void regression_review(struct db *db, int64_t group, int64_t newcomer, bool is_quiet);
