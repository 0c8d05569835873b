#include "store/search/ranking.h"

#include "store/clock.h"
#include "store/search/ledger.h"
#include "store/search/shapes.h"

#include <sys/mman.h>

// What the ranking needs of a crash that is kept.
struct note {
	uint32_t group, time;
	uint64_t installation;
};

struct contender {
	uint32_t group;
	int64_t score, count;
};

// The first pass finds the order. The figures are then worked out for the page alone: from that
// pass's notes, and by a second pass over what it had no room to note. Each loop over notes does
// one thing, so that its misses in the cache overlap.
struct contest {
	struct ranking *ranking;
	struct filter filter;
	int64_t since;

	size_t group_limit; // these are by a group's number, which is less
	int64_t *counts, *previous_counts, *scores;
	struct installations *installations; // only to sort by
	uint16_t *places;		     // on the page, plus one

	struct note *notes; // with room for one run past the limit
	size_t note_count, note_limit;
	int64_t last_unnoted; // the crash at which the notes ran out, or 0

	VECTOR(struct contender) contenders;
	struct totals *totals; // by place
};

static inline struct hit hit_of(struct note note)
{
	return (struct hit){
		.count = 1,
		.first = note.time,
		.last = note.time,
		.group = note.group,
		.installation = note.installation,
	};
}

// Those of the period before are counted instead.
static size_t take_notes(struct contest *c, struct run run, struct note *notes)
{
	size_t count = 0;
	for (struct hit hit; run_next(&run, &hit);) {
		if (hit.group >= c->group_limit)
			continue;
		if (hit.last < c->since)
			c->previous_counts[hit.group]++;
		else
			notes[count++] =
				(struct note){ hit.group, (uint32_t)hit.last, hit.installation };
	}
	return count;
}

static inline void add_score(struct contest *c, struct hit hit)
{
	int64_t *score = &c->scores[hit.group];
	if (c->ranking->order == BY_INSTALLATIONS)
		installations_add(&c->installations[hit.group], hit.installation);
	else if (c->ranking->order == BY_FIRST_SEEN)
		*score = earliest(*score, hit.first);
	else if (c->ranking->order == BY_LAST_SEEN)
		*score = latest(*score, hit.last);
}

static bool count_run(void *context, struct run run)
{
	struct contest *c = context;
	struct note *notes = c->notes + c->note_count;
	size_t count = take_notes(c, run, notes);
	int64_t *counts = c->counts;
	for (size_t i = 0; i < count; i++)
		counts[notes[i].group]++;
	for (size_t i = 0; c->ranking->order != BY_COUNT && i < count; i++)
		add_score(c, hit_of(notes[i]));
	if (!c->last_unnoted && c->note_count + count <= c->note_limit)
		c->note_count += count;
	else if (!c->last_unnoted)
		c->last_unnoted = run.first_crash + RUN_SIZE - 1;
	return true;
}

static bool count_tally(void *context, const struct hit *hit)
{
	struct contest *c = context;
	if (hit->group >= c->group_limit)
		return true;
	(hit->last < c->since ? c->previous_counts : c->counts)[hit->group] += hit->count;
	if (hit->last >= c->since)
		add_score(c, *hit);
	return true;
}

// At most a run of them.
static void detail_notes(struct contest *c, const struct note *notes, size_t count)
{
	uint64_t on_page = 0;
	for (size_t i = 0; i < count; i++)
		on_page |= (uint64_t)(c->places[notes[i].group] != 0) << i;
	const struct time_axis *axis = &c->ranking->axis;
	struct period step = { 0 }; // neighbours mostly share one, and a division is slow
	size_t position = 0;
	for (; on_page; on_page &= on_page - 1) {
		struct hit hit = hit_of(notes[__builtin_ctzll(on_page)]);
		if (!is_during(step, hit.last)) {
			position = time_axis_position(axis, hit.last);
			step.since = axis->start + (int64_t)position * axis->step;
			step.until = step.since + axis->step;
		}
		size_t place = c->places[hit.group] - 1U;
		c->ranking->groups[place].timeline[position]++;
		totals_add(&c->totals[place], &hit);
	}
}

static bool detail_run(void *context, struct run run)
{
	struct note notes[RUN_SIZE];
	detail_notes(context, notes, take_notes(context, run, notes));
	return true;
}

static bool detail_tally(void *context, const struct hit *hit)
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
	return COMPARE(b->score, a->score) ?:
	       COMPARE(b->count, a->count) ?: COMPARE(a->group, b->group);
}

static void rank(struct contest *c, struct db *db)
{
	struct ranking *ranking = c->ranking;
	struct period *period = &c->filter.period;
	c->since = period->since;
	ranking->has_previous = period->since > 0;
	if (ranking->has_previous)
		period->since -= latest(earliest(period->until, ranking->query->now) - c->since, 0);
	for (size_t group = 0; ranking->order == BY_FIRST_SEEN && group < c->group_limit; group++)
		c->scores[group] = INT64_MAX;
	filter_scan_runs(&c->filter, count_run, c);
	filter_scan_counted(&c->filter, count_tally, c);
	period->since = c->since; // so that a second pass counts none of the period before again
	for (size_t group = 0; group < c->group_limit; group++) {
		struct contender contender = { (uint32_t)group, c->scores[group],
					       c->counts[group] };
		if (contender.count > 0 && c->installations) {
			struct installations *set = &c->installations[group];
			contender.score = installations_count(set);
			c->contenders.failed |= set->hashes.failed;
			vector_deinit(&set->hashes);
		}
		if (contender.count > 0 && ranking->order == BY_NEWEST) {
			struct group whole = { .number = (int64_t)group };
			group_read_dates(db, &whole);
			contender.score = whole.first_seen;
		}
		if (contender.count > 0 && group > 0) { // a queued crash is in none
			vector_push(&c->contenders, contender);
			ranking->crashes += contender.count;
		}
	}
	vector_sort(&c->contenders, by_score);
}

static void add_details(struct contest *c)
{
	for (size_t i = 0; i < c->note_count; i += RUN_SIZE)
		detail_notes(c, c->notes + i, min_u64(c->note_count - i, RUN_SIZE));
	c->filter.through = c->last_unnoted;
	if (c->last_unnoted)
		filter_scan_runs(&c->filter, detail_run, c);
	filter_scan_counted(&c->filter, detail_tally, c);
}

static void add_symptoms(struct db *db, struct ranked_group *ranked, struct arena *arena)
{
	int64_t crash = db_int(db,
			       "SELECT number FROM crashes WHERE group_number = $1"
			       " ORDER BY crashed_at DESC, number DESC LIMIT 1",
			       sql_int(ranked->group.number));
	size_t position = (size_t)crash % LEDGER_ROW_LINES;
	const uint8_t *row = crash ? ledger_lines(db, crash - (int64_t)position) : NULL;
	int64_t shape = row ? ledger_line(row, position).shape : 0;
	ranked->signal = shape_trait(db, shape, "signal", arena);
	ranked->diagnosis = shape_trait(db, shape, "diagnosis", arena);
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
		ranking->groups[i].previous_count = c->previous_counts[chosen[i].group];
	}
	add_details(c);
	for (size_t i = 0; i < count; i++) {
		struct ranked_group ranked = ranking->groups[i];
		ranked.figures = totals_finish(&c->totals[i], db);
		if (!group_read(db, chosen[i].group, arena, &ranked.group))
			continue;
		group_read_dates(db, &ranked.group);
		add_symptoms(db, &ranked, arena);
		ranking->groups[page->count++] = ranked;
	}
	page->next = start + count < c->contenders.count ? (int64_t)(start + count) : 0;
}

static size_t notes_size(const struct contest *c)
{
	return (c->note_limit + RUN_SIZE) * sizeof *c->notes;
}

// The heap would fault them in 4 KiB at a time, and then keep them for each thread.
static struct note *map_notes(size_t size)
{
	void *notes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (notes == MAP_FAILED)
		return NULL;
	madvise(notes, size, MADV_HUGEPAGE);
	return notes;
}

static bool make_room(struct contest *c, struct db *db)
{
	size_t groups = (size_t)db_int(db, "SELECT max(number) FROM crash_groups") + 1;
	c->group_limit = groups;
	c->counts = calloc(groups, sizeof *c->counts);
	c->previous_counts = calloc(groups, sizeof *c->previous_counts);
	c->scores = calloc(groups, sizeof *c->scores);
	c->places = calloc(groups, sizeof *c->places);
	c->note_limit = min_u64(c->ranking->max_notes,
				(uint64_t)db_int(db, "SELECT max(number) FROM crashes"));
	c->notes = map_notes(notes_size(c));
	if (c->ranking->order == BY_INSTALLATIONS)
		c->installations = calloc(groups, sizeof *c->installations);
	return c->counts && c->previous_counts && c->scores && c->places && c->notes &&
	       (c->installations || c->ranking->order != BY_INSTALLATIONS);
}

void ranking_read(struct db *db, void *context)
{
	struct contest c = { .ranking = context };
	struct query *query = c.ranking->query;
	filter_init(&c.filter, db, query);
	c.ranking->axis = time_axis_for(&c.filter, ledger_earliest(db), query->now, 0);
	bool has_room = make_room(&c, db);
	if (has_room)
		rank(&c, db);
	if (has_room && !c.contenders.failed)
		fill_page(&c, db);
	else
		db_fail_for_memory(db);
	free(c.counts);
	free(c.previous_counts);
	free(c.scores);
	free(c.places);
	if (c.notes)
		munmap(c.notes, notes_size(&c));
	free(c.installations);
	vector_deinit(&c.contenders);
	filter_deinit(&c.filter);
}
