// What the store holds on disk, and the work that it has yet to do. It reads no crash, so it may be
// asked often. Safe from any thread that may block.
#pragma once

#include "store/jobs/lanes.h"

struct usage {
	uint64_t catalog, dumps, symbols; // bytes; small dumps are in both of the first two
	// What is due or under way. Lanes that have no jobs are left zeroed.
	struct backlog backlogs[LANE_COUNT];
};

// What people call each lane's work; NULL if it has no jobs.
extern const char *const backlog_names[LANE_COUNT];

bool usage_read(struct store *store, struct usage *usage, struct error *err);
