// What each webhook has yet to hear of, if its query matches. A new or regressed group is tried
// again as crashes join it, for a day: the first may have come from another channel than the
// webhook's, or before its symbols.
//
// Every function runs in its caller's transaction.
#pragma once

#include "store/catalog/db.h"
#include "store/clock.h"

#define ALERT_LIFETIME (DAY_SECONDS * SECOND)
// The longest that an alert waits for regrouping to end.
#define MAX_HOLD (600 * SECOND)
#define HOLD_POLL (SECOND / 2)

void alerts_raise_regression(struct db *db, int64_t group, int64_t crash, const char *version);
void alerts_move_regressions(struct db *db, int64_t from_group, int64_t to_group);

// A crash that has been placed, unless it is unreadable or is just being imported.
struct arrival {
	int64_t group;
	int64_t origin; // the group that it is leaving; 0 if it is a new crash
	bool founds_group;
	const char *version; // may be NULL
};

// Call it while the origin still exists.
void alerts_follow(struct db *db, const struct arrival *arrival);
// Queues the jobs that alerts call for, and after a new crash, the wait for a look for spikes.
// Returns when LANE_NOTIFY is to expect them, or 0.
int64_t alerts_queue(struct db *db, bool has_new_crash);

// Whether crashes may be about to change groups, which can show an alert to be false.
bool regrouping_is_pending(struct db *db);
