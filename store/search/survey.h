// Everything about the crashes that a query matches, or about those of one group, from one pass:
// figures, a timeline by version, and breakdowns. It belongs to one thread at a time, and its
// results live in the query's arena.
#pragma once

#include "store/groups.h"
#include "store/search/census.h"
#include "store/search/totals.h"

#define MAX_BREAKDOWNS 16
#define MAX_VERSION_LINES 12

struct version_line {
	const char *version;
	int64_t *timeline;
};

struct survey {
	struct query *query;
	int64_t group_number; // or 0 for all. One that leads nowhere fails with ERR_NOT_FOUND.
	int64_t step;	      // of the timeline, as for time_axis_for
	const char *fields[MAX_BREAKDOWNS]; // to break down by
	size_t field_count, max_shares;
	const char *ordered_as; // a product, whose order of versions the first is put in
	bool picks_fields;	// if it is given none

	struct group group, *merged;
	size_t merged_count;
	struct figures figures;
	const char *latest_crash;  // the id of the last to arrive; may be NULL
	const char *typical_crash; // the same, of those with a group's most common shape
	int64_t typical_count;
	struct time_axis axis;
	int64_t *timeline;
	struct version_line versions[MAX_VERSION_LINES]; // those with the most crashes
	size_t version_count;
	struct breakdown breakdowns[MAX_BREAKDOWNS];
};

transaction survey_read;
