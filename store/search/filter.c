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
	*filter = (struct filter){ .period = ALL_TIME, .through = INT64_MAX, .db = db };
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

// Has a bit for each of the subject's crashes that passes.
typedef uint64_t tester(const struct test *test, const void *subject);

// Which of `left` pass every test, or one of its alternatives.
static inline uint64_t passing_all(const struct filter *filter, uint64_t left, tester *passing,
				   const void *subject)
{
	uint64_t passed = 0;
	for (size_t i = 0; left && i < filter->test_count; i++) {
		passed |= passing(&filter->tests[i], subject);
		if (!filter->tests[i].has_alternative) {
			left &= passed;
			passed = 0;
		}
	}
	return left;
}

// Lines are tested 64 at a time, and a word has a bit for each. What a crash matches is too random
// for the CPU to predict, so nothing in these loops branches on it.
#define LINES_WHERE(lines, condition)                              \
	({                                                         \
		uint64_t word_ = 0;                                \
		for (size_t i_ = RUN_SIZE; i_-- > 0;) {            \
			struct line line = ledger_line(lines, i_); \
			word_ = word_ << 1 | (condition);          \
		}                                                  \
		word_;                                             \
	})

// The set must have words.
static inline uint64_t bit_of(const struct bitset *set, uint32_t number)
{
	size_t word = min_u64(number / 64, set->word_count - 1);
	return set->words[word] >> number % 64 & (word == number / 64);
}

#define LINES_IN(lines, set, member) \
	((set)->word_count ? LINES_WHERE(lines, bit_of(set, line.member)) : 0)

static uint64_t lines_passing(const struct test *test, const void *subject)
{
	const struct run *run = subject;
	const uint8_t *lines = run->lines;
	const struct clause_sets *sets = &test->sets;
	uint64_t found = bitset_word(&sets->crashes, (uint64_t)run->first_crash / 64) |
			 LINES_IN(lines, &sets->groups, group) |
			 LINES_IN(lines, &sets->releases, release) |
			 LINES_IN(lines, &sets->shapes, shape);
	if (sets->period.until)
		found |= LINES_WHERE(lines, is_during(sets->period, line.crashed_at));
	return test->is_negated ? ~found : found;
}

// `members` are the groups that count as the filter's.
static uint64_t lines_admitted(const struct filter *filter, const struct bitset *members,
			       const struct run *run)
{
	if (run->first_crash > filter->through)
		return 0;
	uint64_t left = UINT64_MAX >> latest(63 - (filter->through - run->first_crash), 0);
	if (filter->group)
		left &= LINES_IN(run->lines, members, group);
	return passing_all(filter, left, lines_passing, run);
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

static bool scan_row(const struct filter *filter, const struct bitset *members, int64_t first_crash,
		     run_visitor *visit, void *context)
{
	const uint8_t *row = ledger_lines(filter->db, first_crash);
	for (size_t start = row ? LEDGER_ROW_LINES : 0; start > 0;) {
		start -= RUN_SIZE;
		struct run run = {
			.lines = row + start * sizeof(struct packed_line),
			.first_crash = first_crash + (int64_t)start,
			.period = filter->period,
			.merges = filter->merges,
		};
		run.left = lines_admitted(filter, members, &run);
		if (run.left && !visit(context, run))
			return false;
	}
	return true;
}

bool filter_scan_runs(const struct filter *filter, run_visitor *visit, void *context)
{
	struct bitset members = { 0 };
	if (filter->group)
		bitset_add(&members, (uint64_t)filter->group);
	counter_each(merge, &filter->merges)
		if (merge->count == filter->group)
			bitset_add(&members, merge->key);
	if (members.failed)
		db_fail_for_memory(filter->db);
	bool goes_on = true;
	struct rows rows = ledger_rows(filter->db, filter->period, filter->through);
	while (goes_on && rows_next(&rows)) {
		int64_t first_crash = column_int(&rows, 0);
		if (may_match_in_row(filter, first_crash))
			goes_on = scan_row(filter, &members, first_crash, visit, context);
	}
	bitset_deinit(&members);
	return goes_on;
}

static uint64_t tally_passing(const struct test *test, const void *subject)
{
	const struct hit *hit = subject;
	const struct clause_sets *sets = &test->sets;
	if (bitset_has(&sets->groups, hit->group) || bitset_has(&sets->releases, hit->release) ||
	    is_during(sets->period, hit->last))
		return !test->is_negated;
	return test->is_negated && !sets->needs_report;
}

// A tally belongs to a period if its last crash does.
static bool tally_is_admitted(const struct filter *filter, const struct hit *hit)
{
	return passing_all(filter, is_during(filter->period, hit->last), tally_passing, hit) &&
	       (!filter->group || head_of(&filter->merges, hit->group) == filter->group);
}

void filter_scan_counted(const struct filter *filter, hit_visitor *visit, void *context)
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
			.is_expired = !column_int(&rows, 1),
			.first = column_int(&rows, 2),
			.last = column_int(&rows, 3),
			.group = (uint32_t)column_int(&rows, 4),
			.release = (uint32_t)column_int(&rows, 5),
		};
		if (!tally_is_admitted(filter, &hit))
			continue;
		hit.group = head_of(&filter->merges, hit.group);
		if (!visit(context, &hit))
			return;
	}
}

struct visit {
	hit_visitor *visit;
	void *context;
};

static bool visit_run(void *context, struct run run)
{
	const struct visit *visit = context;
	for (struct hit hit; run_next(&run, &hit);)
		if (!visit->visit(visit->context, &hit))
			return false;
	return true;
}

bool filter_scan_kept(const struct filter *filter, hit_visitor *visit, void *context)
{
	return filter_scan_runs(filter, visit_run, &(struct visit){ visit, context });
}

void filter_scan_all(const struct filter *filter, hit_visitor *visit, void *context)
{
	if (filter_scan_kept(filter, visit, context))
		filter_scan_counted(filter, visit, context);
}
