// What some hits add up to, in all and over time. It belongs to one thread at a time.
#pragma once

#include "store/search/filter.h"
#include "store/search/installations.h"

#define MAX_TIMELINE_STEPS 1000

// Equal steps of time, in Unix seconds.
struct time_axis {
	int64_t start, step;
	size_t count;
};

// Covers the filter's period; or where that is open, from `first` until now. A `step` of 0 is
// chosen to give at most 100, and one that is too short is lengthened.
struct time_axis time_axis_for(const struct filter *filter, int64_t first, int64_t now,
			       int64_t step);

// A crash whose clock ran ahead falls in the last step.
static inline size_t time_axis_position(const struct time_axis *axis, int64_t time)
{
	uint32_t offset = time > axis->start ? (uint32_t)(time - axis->start) : 0;
	return min_u64(offset / (uint32_t)axis->step, axis->count - 1);
}

// A zeroed one has no hits.
struct totals {
	int64_t count, dropped, expired;
	int64_t first, last;
	struct installations installations;
};

static inline void totals_add(struct totals *totals, const struct hit *hit)
{
	if (totals->count == 0 || hit->first < totals->first)
		totals->first = hit->first;
	if (hit->last > totals->last)
		totals->last = hit->last;
	totals->count += hit->count;
	totals->dropped += hit->is_dropped ? hit->count : 0;
	totals->expired += hit->is_expired ? hit->count : 0;
	installations_add(&totals->installations, hit->installation);
}

// What is left of them for a caller.
struct figures {
	int64_t count, dropped, expired, installations;
	bool installations_is_estimate;
	int64_t first, last;
};

// Releases the totals.
struct figures totals_finish(struct totals *totals, struct db *db);
