#include "store/search/filter.h"

#include "store/clock.h"
#include "store/search/clause_sets.h"
#include "store/search/entries.h"
#include "store/search/ledger.h"

#include <stdlib.h>

struct test {
	struct clause_sets sets;
	bool is_negated;
	bool has_alternative; // the next test, which may pass in its place
};

static void add_test(struct filter *filter, struct query *query, size_t position)
{
	const struct clause *clause = &query->clauses[position];
	bool has_alternative = position + 1 < query->count && clause[1].is_alternative;
	if (field_is_time(clause->field) && !clause->is_negated && !clause->is_alternative &&
	    !has_alternative) {
		filter->period.since = latest(filter->period.since, clause->period.since);
		filter->period.until = earliest(filter->period.until, clause->period.until);
		return;
	}
	struct test *test = &filter->tests[filter->test_count++];
	test->is_negated = clause->is_negated;
	test->has_alternative = has_alternative;
	clause_sets_fill(&test->sets, filter->db, query, clause);
}

void filter_init(struct filter *filter, struct db *db, struct query *query)
{
	*filter = (struct filter){ .period = ALL_TIME, .db = db };
	filter->tests = calloc(query->count + 1, sizeof *filter->tests);
	if (!filter->tests) {
		db_fail_for_memory(db);
		return;
	}
	for (size_t i = 0; i < query->count; i++)
		add_test(filter, query, i);
	struct rows rows = db_query(
		db, "SELECT number, merged_into FROM crash_groups WHERE merged_into IS NOT NULL");
	while (rows_next(&rows))
		counter_add(&filter->merges, (uint64_t)column_int(&rows, 0), column_int(&rows, 1));
	if (filter->merges.failed)
		db_fail_for_memory(db);
	bool needs_reports = false;
	for (size_t i = 0; i < filter->test_count; i++)
		needs_reports |=
			filter->tests[i].sets.needs_report && !filter->tests[i].sets.period.until;
	if (needs_reports)
		warn_of_partial_entries(db, query);
}

void filter_deinit(struct filter *filter)
{
	for (size_t i = 0; i < filter->test_count; i++)
		clause_sets_deinit(&filter->tests[i].sets);
	free(filter->tests);
	counter_deinit(&filter->merges);
}

static inline bool is_during(struct period period, const struct hit *hit)
{
	return hit->last >= period.since && hit->last < period.until;
}

static inline bool passes(const struct test *test, const struct hit *hit)
{
	const struct clause_sets *sets = &test->sets;
	if (bitset_has(&sets->groups, hit->group) || bitset_has(&sets->releases, hit->release) ||
	    is_during(sets->period, hit))
		return !test->is_negated;
	if (!hit->crash)
		return test->is_negated && !sets->needs_report;
	return test->is_negated != (bitset_has(&sets->shapes, hit->shape) ||
				    bitset_has(&sets->crashes, (uint64_t)hit->crash));
}

// The tests see its own group, and the visitor the one that it is merged into.
__attribute__((always_inline)) static inline bool admit(const struct filter *filter,
							struct hit *hit)
{
	if (!is_during(filter->period, hit))
		return false;
	bool has_passed = false;
	for (const struct test *test = filter->tests; test < filter->tests + filter->test_count;
	     test++) {
		has_passed = has_passed || passes(test, hit);
		if (test->has_alternative)
			continue;
		if (!has_passed)
			return false;
		has_passed = false;
	}
	hit->group = (uint32_t)counter_get(&filter->merges, hit->group) ?: hit->group;
	return !filter->group || hit->group == filter->group;
}

// A test that names crashes and nothing else, as an id does, spares reading the rows without any.
static bool may_match_in_row(const struct filter *filter, int64_t first_crash)
{
	for (size_t i = 0; i < filter->test_count; i++) {
		const struct test *test = &filter->tests[i];
		const struct clause_sets *sets = &test->sets;
		bool may_pass = test->is_negated || test->has_alternative ||
				(i > 0 && test[-1].has_alternative) || sets->period.until ||
				sets->shapes.words || sets->releases.words || sets->groups.words;
		for (uint64_t word = 0; !may_pass && word < LEDGER_ROW_LINES / 64; word++)
			may_pass = bitset_word(&sets->crashes, (uint64_t)first_crash / 64 + word);
		if (!may_pass)
			return false;
	}
	return true;
}

static bool scan_row(const struct filter *filter, int64_t first_crash, hit_visitor *visit,
		     void *context)
{
	const uint8_t *lines = ledger_lines(filter->db, first_crash);
	for (size_t i = lines ? LEDGER_ROW_LINES : 0; i-- > 0;) {
		struct line line = ledger_line(lines, i);
		struct hit hit = {
			.crash = first_crash + (int64_t)i,
			.count = 1,
			.is_imported = line.is_imported,
			.first = line.crashed_at,
			.last = line.crashed_at,
			.group = line.group,
			.release = line.release,
			.shape = line.shape,
			.installation = line.installation,
		};
		if (line.is_held && (!filter->crash || hit.crash == filter->crash) &&
		    admit(filter, &hit) && !visit(context, &hit))
			return false;
	}
	return true;
}

// A tally belongs to a period if its last crash does.
static void scan_tallies(const struct filter *filter, hit_visitor *visit, void *context)
{
	struct rows rows = db_query(
		filter->db,
		"SELECT crashes, is_dropped, earliest, latest, group_number, release_number"
		" FROM tallies WHERE start > $1 AND start < $2",
		sql_int(filter->period.since - DAY_SECONDS), sql_int(filter->period.until));
	while (rows_next(&rows)) {
		struct hit hit = {
			.count = column_int(&rows, 0),
			.is_dropped = column_int(&rows, 1),
			.first = column_int(&rows, 2),
			.last = column_int(&rows, 3),
			.group = (uint32_t)column_int(&rows, 4),
			.release = (uint32_t)column_int(&rows, 5),
		};
		if (admit(filter, &hit) && !visit(context, &hit))
			return;
	}
}

void filter_scan(const struct filter *filter, hit_visitor *visit, void *context)
{
	struct rows rows = ledger_rows(filter->db, filter->period, filter->crash ?: INT64_MAX);
	while (rows_next(&rows)) {
		int64_t first_crash = column_int(&rows, 0);
		if (may_match_in_row(filter, first_crash) &&
		    !scan_row(filter, first_crash, visit, context))
			return;
		if (filter->crash)
			return;
	}
	if (filter->wants_counted && !filter->crash)
		scan_tallies(filter, visit, context);
}
