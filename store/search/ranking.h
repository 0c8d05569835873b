// The groups that a query matches, in order. It belongs to one thread at a time, and its results
// live in the query's arena.
#pragma once

#include "store/groups.h"
#include "store/search/totals.h"

#define USUAL_MAX_NOTES ((size_t)1 << 21)

// The greatest comes first.
enum ranking_order {
	BY_COUNT,
	BY_INSTALLATIONS,
	BY_FIRST_SEEN,
	BY_LAST_SEEN,
	BY_NEWEST, // when the group was first seen, whatever the query
};

struct ranked_group {
	struct group group;
	struct figures figures;
	int64_t previous_count; // in a period as long, just before
	int64_t *timeline;
	const char *signal, *diagnosis; // of its latest crash that is kept; each may be NULL
};

struct ranking {
	struct query *query;
	enum ranking_order order;
	struct page page;
	size_t max_notes; // crashes that may be noted, at 16 bytes each, to spare a second pass

	struct ranked_group *groups;
	int64_t crashes; // in every group, on any page
	struct time_axis axis;
	bool has_previous; // the query's period has a start
};

transaction ranking_read;
