#include "store/search/totals.h"

#include "store/clock.h"

#define USUAL_STEPS 100

struct time_axis time_axis_for(const struct filter *filter, int64_t first, int64_t now,
			       int64_t step)
{
	static const int64_t steps[] = {
		60,
		600,
		HOUR_SECONDS,
		6 * HOUR_SECONDS,
		DAY_SECONDS,
		7 * DAY_SECONDS,
		30 * DAY_SECONDS,
		365 * DAY_SECONDS,
	};
	int64_t last = latest(earliest(filter->period.until - 1, now), 0);
	first = earliest(latest(filter->period.since ?: first ?: last, 0), last);
	int64_t limit = step ? MAX_TIMELINE_STEPS : USUAL_STEPS;
	step = earliest(step ?: *steps, steps[COUNT_OF(steps) - 1]);
	for (size_t i = 0; i < COUNT_OF(steps) && last / step - first / step >= limit; i++)
		step = latest(step, steps[i]);
	return (struct time_axis){ first - first % step, step,
				   (size_t)(last / step - first / step + 1) };
}

struct figures totals_finish(struct totals *totals, struct db *db)
{
	struct installations *set = &totals->installations;
	int64_t installations = installations_count(set);
	struct figures figures = {
		.count = totals->count,
		.dropped = totals->dropped,
		.expired = totals->expired,
		.installations = earliest(installations, totals->count),
		.installations_is_estimate = set->mask != 0,
		.first = totals->first,
		.last = totals->last,
	};
	if (set->hashes.failed)
		db_fail_for_memory(db);
	vector_deinit(&set->hashes);
	return figures;
}
