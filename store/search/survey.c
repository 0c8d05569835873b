#include "store/search/survey.h"

#include "store/search/entries.h"
#include "store/search/ledger.h"
#include "store/search/releases.h"
#include "store/search/slips.h"
#include "store/search/typical.h"
#include "store/versions.h"

#include <inttypes.h>

struct surveyor {
	struct survey *survey;
	struct totals totals;
	struct census census;
	struct typical typical;
	struct counter cells; // by release and step: the release is the key's upper half
	int64_t latest_crash;
};

static bool add_hit(void *context, const struct hit *hit)
{
	struct surveyor *s = context;
	size_t position = time_axis_position(&s->survey->axis, hit->last);
	s->latest_crash = s->latest_crash ?: hit->crash;
	s->survey->timeline[position] += hit->count;
	counter_add(&s->cells, (uint64_t)hit->release << 32 | (position + 1), hit->count);
	totals_add(&s->totals, hit);
	census_add(&s->census, hit);
	if (s->survey->group_number)
		typical_add(&s->typical, hit);
	return true;
}

static bool read_group(struct db *db, struct survey *survey)
{
	struct arena *arena = survey->query->arena;
	if (!group_read(db, survey->group_number, arena, &survey->group)) {
		struct error err;
		error_set(&err, ERR_NOT_FOUND, "no group has the id %" PRId64,
			  survey->group_number);
		db_fail(db, &err);
		return false;
	}
	group_read_dates(db, &survey->group);
	struct value head = sql_int(survey->group.number);
	size_t count = (size_t)db_int(
		db, "SELECT count(*) FROM crash_groups WHERE merged_into = $1", head);
	survey->merged = db_array(db, arena, count + 1, sizeof *survey->merged);
	struct rows rows = db_query(db,
				    "SELECT number, product, signature FROM crash_groups"
				    " WHERE merged_into = $1 ORDER BY number",
				    head);
	while (survey->merged_count < count && rows_next(&rows))
		survey->merged[survey->merged_count++] = (struct group){
			.number = column_int(&rows, 0),
			.product = column_copy_text(&rows, 1, arena) ?: "",
			.signature = column_copy_text(&rows, 2, arena),
		};
	return true;
}

static void draw_versions(struct db *db, struct surveyor *s)
{
	struct survey *survey = s->survey;
	struct arena *arena = survey->query->arena;
	struct breakdown most =
		census_break_down(&s->census, db, "version", MAX_VERSION_LINES, arena);
	size_t steps = survey->axis.count;
	int64_t *timelines = db_array(db, arena, MAX_VERSION_LINES * steps, sizeof *timelines);
	if (!timelines)
		return;
	for (size_t i = 0; i < most.share_count; i++)
		survey->versions[survey->version_count++] =
			(struct version_line){ most.shares[i].value, timelines + i * steps };

	struct counter lines = { 0 }; // by release, plus one
	struct arena scratch = { 0 };
	counter_each(release, &s->census.releases) {
		const char *product, *version;
		release_read(db, (int64_t)release->key, &scratch, &product, &version);
		for (size_t i = 0; i < most.share_count; i++)
			if (strcmp(version, most.shares[i].value) == 0)
				counter_add(&lines, release->key, (int64_t)i + 1);
	}
	counter_each(cell, &s->cells) {
		int64_t line = counter_get(&lines, cell->key >> 32);
		if (line)
			survey->versions[line - 1].timeline[(uint32_t)cell->key - 1] += cell->count;
	}
	if (lines.failed || s->cells.failed)
		db_fail_for_memory(db);
	counter_deinit(&lines);
	arena_deinit(&scratch);
}

// By insertion, since the order need not be transitive.
static void put_latest_first(struct db *db, const char *product, struct breakdown *versions)
{
	struct share *shares = versions->shares;
	for (size_t sorted = 1; sorted < versions->share_count; sorted++) {
		struct share next = shares[sorted];
		size_t low = 0;
		for (size_t high = sorted; low < high;) {
			size_t middle = (low + high) / 2;
			if (versions_compare(db, product, next.value, shares[middle].value) > 0)
				high = middle;
			else
				low = middle + 1;
		}
		memmove(shares + low + 1, shares + low, (sorted - low) * sizeof *shares);
		shares[low] = next;
	}
}

static void break_down(struct db *db, struct survey *survey, struct census *census)
{
	static const char *const usual[] = { "version", "os", "arch", "signal", "diagnosis" };
	struct arena *arena = survey->query->arena;
	for (size_t i = 0; i < survey->field_count; i++)
		slips_check_field(db, survey->query, survey->fields[i]);
	if (survey->picks_fields && survey->field_count == 0) {
		memcpy(survey->fields, usual, sizeof usual);
		survey->field_count =
			COUNT_OF(usual) +
			census_telling_annotations(census, db, survey->fields + COUNT_OF(usual),
						   MAX_BREAKDOWNS - COUNT_OF(usual), arena);
	}
	if (survey->field_count > 0)
		warn_of_partial_entries(db, survey->query);
	for (size_t i = 0; i < survey->field_count; i++)
		survey->breakdowns[i] =
			census_break_down(census, db, survey->fields[i], survey->max_shares, arena);
	if (survey->ordered_as)
		put_latest_first(db, survey->ordered_as, survey->breakdowns);
}

static const char *id_of_crash(struct db *db, int64_t crash, struct arena *arena)
{
	struct rows row = db_query(db, "SELECT id FROM crashes WHERE number = $1", sql_int(crash));
	return rows_next(&row) ? column_copy_text(&row, 0, arena) : NULL;
}

void survey_read(struct db *db, void *context)
{
	struct survey *survey = context;
	struct query *query = survey->query;
	if (survey->group_number && !read_group(db, survey))
		return;
	struct filter filter;
	filter_init(&filter, db, query);
	filter.group = survey->group.number;
	int64_t first = filter.group ? survey->group.first_seen : ledger_earliest(db);
	survey->axis = time_axis_for(&filter, first, query->now, survey->step);
	survey->timeline = db_array(db, query->arena, survey->axis.count, sizeof *survey->timeline);

	struct surveyor s = {
		.survey = survey,
		.census.max_sample = survey->field_count > 0 ? FULL_SAMPLE : QUICK_SAMPLE,
	};
	if (survey->timeline)
		filter_scan_all(&filter, add_hit, &s);
	survey->figures = totals_finish(&s.totals, db);
	survey->latest_crash = id_of_crash(db, s.latest_crash, query->arena);
	struct contender typical = typical_finish(&s.typical, db);
	survey->typical_crash = id_of_crash(db, typical.crash, query->arena);
	survey->typical_count = typical.count;
	draw_versions(db, &s);
	break_down(db, survey, &s.census);
	counter_deinit(&s.cells);
	census_deinit(&s.census);
	filter_deinit(&filter);
}
