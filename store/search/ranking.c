#include "store/search/ranking.h"

#include "store/clock.h"
#include "store/search/ledger.h"

// What the first pass keeps of every group. It is small, so that the busy ones stay in the cache.
struct standing {
	int64_t count, previous_count;
	int64_t score;
};

struct contender {
	uint32_t group;
	struct standing standing;
};

// The first pass finds the order. The second works out the figures, for the page alone.
struct contest {
	struct ranking *ranking;
	struct filter filter;
	int64_t since;

	size_t group_limit; // these are by a group's number, which is less
	struct standing *standings;
	struct installations *installations; // only to sort by
	uint16_t *places;		     // on the page, plus one

	VECTOR(struct contender) contenders;
	struct totals *totals; // by place
};

static bool count_hit(void *context, const struct hit *hit)
{
	struct contest *c = context;
	if (hit->group >= c->group_limit)
		return true;
	struct standing *standing = &c->standings[hit->group];
	enum ranking_order order = c->ranking->order;
	if (hit->last < c->since) {
		standing->previous_count += hit->count;
		return true;
	}
	if (order == BY_INSTALLATIONS)
		installations_add(&c->installations[hit->group], hit->installation);
	else if (order == BY_FIRST_SEEN)
		standing->score =
			standing->count ? earliest(standing->score, hit->first) : hit->first;
	else if (order == BY_LAST_SEEN)
		standing->score = latest(standing->score, hit->last);
	standing->count += hit->count;
	return true;
}

static bool add_details(void *context, const struct hit *hit)
{
	struct contest *c = context;
	size_t place = hit->group < c->group_limit ? c->places[hit->group] : 0;
	if (place-- == 0)
		return true;
	struct ranking *ranking = c->ranking;
	ranking->groups[place].timeline[time_axis_position(&ranking->axis, hit->last)] +=
		hit->count;
	totals_add(&c->totals[place], hit);
	return true;
}

static int by_score(const void *left, const void *right)
{
	const struct contender *a = left, *b = right;
	return COMPARE(b->standing.score, a->standing.score) ?:
	       COMPARE(b->standing.count, a->standing.count) ?: COMPARE(a->group, b->group);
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
	for (size_t group = 0; group < c->group_limit; group++) {
		struct standing standing = c->standings[group];
		if (standing.count > 0 && c->installations) {
			struct installations *set = &c->installations[group];
			standing.score = installations_count(set);
			c->contenders.failed |= set->hashes.failed;
			vector_deinit(&set->hashes);
		}
		if (standing.count > 0 && group > 0) { // a queued crash is in none
			vector_push(&c->contenders,
				    (struct contender){ (uint32_t)group, standing });
			ranking->crashes += standing.count;
		}
	}
	vector_sort(&c->contenders, by_score);
}

static void fill_page(struct contest *c, struct db *db)
{
	struct ranking *ranking = c->ranking;
	struct page *page = &ranking->page;
	struct arena *arena = ranking->query->arena;
	page->total = (int64_t)c->contenders.count;
	size_t start = (size_t)earliest(page->cursor, page->total), steps = ranking->axis.count;
	size_t count = min_u64(page->limit, c->contenders.count - start);
	if (count == 0)
		return;
	ranking->groups = db_array(db, arena, count, sizeof *ranking->groups);
	c->totals = db_array(db, arena, count, sizeof *c->totals);
	int64_t *timelines = db_array(db, arena, count * steps, sizeof *timelines);
	if (!ranking->groups || !c->totals || !timelines)
		return;
	const struct contender *chosen = c->contenders.items + start;
	for (size_t i = 0; i < count; i++) {
		c->places[chosen[i].group] = (uint16_t)(i + 1);
		ranking->groups[i].timeline = timelines + i * steps;
		ranking->groups[i].previous_count = chosen[i].standing.previous_count;
	}
	filter_scan(&c->filter, add_details, c);
	for (size_t i = 0; i < count; i++) {
		struct ranked_group ranked = ranking->groups[i];
		ranked.figures = totals_finish(&c->totals[i], db);
		if (group_read(db, chosen[i].group, arena, &ranked.group))
			ranking->groups[page->count++] = ranked;
	}
	page->next = start + count < c->contenders.count ? (int64_t)(start + count) : 0;
}

void ranking_read(struct db *db, void *context)
{
	struct contest c = { .ranking = context };
	struct query *query = c.ranking->query;
	filter_init(&c.filter, db, query);
	c.filter.wants_counted = true;
	c.ranking->axis = time_axis_for(&c.filter, ledger_earliest(db), query->now, 0);
	c.group_limit = (size_t)db_int(db, "SELECT max(number) FROM crash_groups") + 1;
	c.standings = calloc(c.group_limit, sizeof *c.standings);
	c.places = calloc(c.group_limit, sizeof *c.places);
	if (c.ranking->order == BY_INSTALLATIONS)
		c.installations = calloc(c.group_limit, sizeof *c.installations);
	bool has_room = c.standings && c.places &&
			(c.installations || c.ranking->order != BY_INSTALLATIONS);
	if (has_room)
		rank(&c);
	if (has_room && !c.contenders.failed)
		fill_page(&c, db);
	else
		db_fail_for_memory(db);
	free(c.standings);
	free(c.installations);
	free(c.places);
	vector_deinit(&c.contenders);
	filter_deinit(&c.filter);
}
