// What people decide about a group. Each change commits together with its record in the history. A
// group's number may be a merged or a former one. Safe from any thread that may block.
#pragma once

#include "store/groups.h"

struct triage {
	const char *actor; // as in store/history.h
	int64_t number;
	struct arena *arena; // holds the results

	struct group group;  // as it is afterwards
	const char *warning; // may be NULL
};

// NULL leaves a thing as it is, and "" clears it.
struct decision {
	const char *status;
	const char *fixed_in; // only with the status "resolved", or "" with none
	const char *assignee, *link;
	const char *note;
};

bool triage_decide(struct store *store, struct triage *triage, const struct decision *decision,
		   struct error *err);
