#include "store/search/ranking.h"

#include "base/vector.h"
#include "store/clock.h"
#include "store/search/ledger.h"

struct contender {
	uint32_t group;
	int64_t score, previous_count;
	struct totals totals;
	int64_t *timeline;
};

// The first pass counts every group. The second works out what is costly, for the page alone.
struct contest {
	struct ranking *ranking;
	struct filter filter;
	int64_t since;
	struct counter places; // by group: its position among the contenders, plus one
	VECTOR(struct contender) contenders;
};

static bool count_hit(void *context, const struct hit *hit)
{
	struct contest *c = context;
	if (!hit->group)
		return true;
	int64_t place = counter_get(&c->places, hit->group);
	if (!place) {
		if (!vector_push(&c->contenders, (struct contender){ .group = hit->group }))
			return false;
		place = (int64_t)c->contenders.count;
		counter_add(&c->places, hit->group, place);
	}
	struct contender *contender = &c->contenders.items[place - 1];
	if (hit->last < c->since) {
		contender->previous_count += hit->count;
		return true;
	}
	totals_add(&contender->totals, hit);
	if (c->ranking->order == BY_INSTALLATIONS)
		installations_add(&contender->totals.installations, hit->installation);
	return true;
}

static bool add_details(void *context, const struct hit *hit)
{
	struct contest *c = context;
	int64_t place = counter_get(&c->places, hit->group);
	if (!place)
		return true;
	struct contender *contender = &c->contenders.items[place - 1];
	contender->timeline[time_axis_position(&c->ranking->axis, hit->last)] += hit->count;
	if (c->ranking->order != BY_INSTALLATIONS)
		installations_add(&contender->totals.installations, hit->installation);
	return true;
}

static int64_t score_of(const struct totals *totals, enum ranking_order order)
{
	const int64_t scores[] = {
		[BY_COUNT] = totals->count,
		[BY_INSTALLATIONS] = installations_count(&totals->installations),
		[BY_FIRST_SEEN] = totals->first,
		[BY_LAST_SEEN] = totals->last,
	};
	return scores[order];
}

static int by_score(const void *left, const void *right)
{
	const struct contender *a = left, *b = right;
	return COMPARE(b->score, a->score)		 ?:
	       COMPARE(b->totals.count, a->totals.count) ?: COMPARE(a->group, b->group);
}

static void rank(struct contest *c)
{
	struct ranking *ranking = c->ranking;
	struct period *period = &c->filter.period;
	c->since = period->since;
	ranking->has_previous = period->since > 0;
	if (ranking->has_previous)
		period->since -= latest(earliest(period->until, ranking->query->now) - c->since, 0);
	filter_scan(&c->filter, count_hit, c);
	period->since = c->since;
	vector_each(contender, &c->contenders) {
		contender->score = score_of(&contender->totals, ranking->order);
		ranking->page.total += contender->totals.count > 0;
		ranking->crashes += contender->totals.count;
	}
	vector_sort(&c->contenders, by_score);
}

static void fill_page(struct contest *c, struct db *db)
{
	struct ranking *ranking = c->ranking;
	struct page *page = &ranking->page;
	struct arena *arena = ranking->query->arena;
	size_t start = (size_t)earliest(page->cursor, page->total);
	size_t end = min_u64(start + page->limit, (size_t)page->total), steps = ranking->axis.count;
	ranking->groups = db_array(db, arena, end - start + 1, sizeof *ranking->groups);
	int64_t *timelines = db_array(db, arena, (end - start + 1) * steps, sizeof *timelines);
	if (!ranking->groups || !timelines || start == end)
		return;
	counter_deinit(&c->places);
	for (size_t i = start; i < end; i++) {
		c->contenders.items[i].timeline = timelines + (i - start) * steps;
		counter_add(&c->places, c->contenders.items[i].group, (int64_t)i + 1);
	}
	filter_scan(&c->filter, add_details, c);
	for (size_t i = start; i < end; i++) {
		struct contender *contender = &c->contenders.items[i];
		struct ranked_group *ranked = &ranking->groups[page->count];
		ranked->figures = totals_finish(&contender->totals, db);
		ranked->previous_count = contender->previous_count;
		ranked->timeline = contender->timeline;
		page->count += group_read(db, contender->group, arena, &ranked->group);
	}
	page->next = (int64_t)end < page->total ? (int64_t)end : 0;
}

void ranking_read(struct db *db, void *context)
{
	struct contest c = { .ranking = context };
	struct query *query = c.ranking->query;
	filter_init(&c.filter, db, query);
	c.filter.wants_counted = true;
	c.ranking->axis = time_axis_for(&c.filter, ledger_earliest(db), query->now, 0);
	rank(&c);
	if (!c.places.failed)
		fill_page(&c, db);
	if (c.places.failed || c.contenders.failed)
		db_fail_for_memory(db);
	vector_each(contender, &c.contenders)
		totals_finish(&contender->totals, db);
	vector_deinit(&c.contenders);
	counter_deinit(&c.places);
	filter_deinit(&c.filter);
}
